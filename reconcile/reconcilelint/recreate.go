package reconcilelint

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/markers"
	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// RecreateAll reports ownership options that replace a child of any kind, when one of the kinds holds data.
var RecreateAll = newAnalyzer("recreateall", `report Recreate for every kind, where Kinds holds a volume claim or a StatefulSet

One edit of an immutable field then deletes the claim with its data, or stops all of the StatefulSet's Pods at once.`, checkRecreateAll)

func checkRecreateAll(c *check) error {
	for _, options := range c.literals(kitOwnershipPkg, "Options") {
		at, strategy := c.replacesEveryKind(options)
		if at == nil {
			continue
		}
		for _, object := range c.listedKinds(options) {
			for _, kind := range c.kindsOf(object) {
				switch {
				case !markers.IsBuiltIn(kind.Pkg()):
				case kind.Name() == "PersistentVolumeClaim":
					c.report(at, nil, "%s applies to every kind, PersistentVolumeClaim too, so an edit such as a new storage class "+
						"deletes the claim and its data: return Update for claims", strategy)
				case kind.Name() == "StatefulSet" && strategy == "Recreate":
					c.report(at, nil, "Recreate applies to every kind, StatefulSet too, so an edit such as a larger volume "+
						"stops all of its Pods at once: return Update or RecreateKeepingPods for it")
				}
			}
		}
	}
	return nil
}

// replacesEveryKind returns the function in options that has every child replaced, and the name of its strategy.
// It returns nil if any child may be spared.
func (c *check) replacesEveryKind(options *ast.CompositeLit) (at ast.Expr, strategy string) {
	at = program.Field(options, "OnChange")
	strategyIn := func(result ast.Expr) ast.Expr { return result }
	if at == nil {
		at, strategyIn = program.Field(options, "Policy"), c.strategyOfPolicy
	}
	fn := c.onlyFunc(at)
	if fn == nil {
		return nil, ""
	}
	var names []string
	for _, ret := range fn.Returns {
		if len(ret.Results) != 1 {
			return nil, ""
		}
		for _, value := range c.Values(strategyIn(ret.Results[0])) {
			names = append(names, c.replacingStrategy(value))
		}
	}
	if names = slices.Compact(names); len(names) != 1 || names[0] == "" {
		return nil, ""
	}
	return at, names[0]
}

// strategyOfPolicy returns the OnChange of a Policy, or nil if that is unknown or the child may be retained.
func (c *check) strategyOfPolicy(policy ast.Expr) ast.Expr {
	values := c.Values(policy)
	if len(values) != 1 || c.assignsPolicy("OnChange", "Retain") {
		return nil
	}
	lit := program.Literal(values[0])
	if lit == nil || c.retains(lit) {
		return nil
	}
	return program.Field(lit, "OnChange")
}

// replacingStrategy returns the name of the strategy e if that deletes children, or else "".
func (c *check) replacingStrategy(e ast.Expr) string {
	known := c.Info.Types[e]
	if known.Value == nil || !isType(known.Type, kitOwnershipPkg, "Strategy") {
		return ""
	}
	for _, name := range []string{"Recreate", "RecreateKeepingPods"} {
		declared, ok := named(known.Type).Obj().Pkg().Scope().Lookup(name).(*types.Const)
		if ok && constant.Compare(declared.Val(), token.EQL, known.Value) {
			return name
		}
	}
	return ""
}
