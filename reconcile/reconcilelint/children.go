package reconcilelint

import (
	"go/ast"
	"go/constant"
	"slices"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// This file reads what a program tells our ownership package.

// firstChildArg is where the children, or the stages, follow the context and the owner.
const firstChildArg = 2

// listedKinds returns the known elements of Kinds and OptionalKinds in a literal of Options.
func (x *index) listedKinds(options *ast.CompositeLit) (kinds []ast.Expr) {
	for _, name := range []string{"Kinds", "OptionalKinds"} {
		if list := program.Field(options, name); list != nil {
			elements, _ := x.Elements(list)
			kinds = append(kinds, elements...)
		}
	}
	return kinds
}

// stages returns the known stages of a call of SyncStages or Teardown.
func (x *index) stages(call *ast.CallExpr) (stages []*ast.CompositeLit) {
	if !x.calls(call, kitOwnershipPkg, "SyncStages", "Teardown") {
		return nil
	}
	args, _ := x.Rest(call, firstChildArg)
	for _, arg := range args {
		for _, value := range x.Values(arg) {
			if stage := program.Literal(value); stage != nil {
				stages = append(stages, stage)
			}
		}
	}
	return stages
}

// appliedChildren returns the known children that call applies.
func (x *index) appliedChildren(call *ast.CallExpr) (children []ast.Expr) {
	if x.calls(call, kitOwnershipPkg, "Sync", "Apply") {
		children, _ = x.Rest(call, firstChildArg)
	}
	if x.calls(call, kitOwnershipPkg, "SyncStages") {
		children = x.stagedChildren(call)
	}
	return children
}

func (x *index) stagedChildren(call *ast.CallExpr) (children []ast.Expr) {
	for _, stage := range x.stages(call) {
		if list := program.Field(stage, "Children"); list != nil {
			elements, _ := x.Elements(list)
			children = append(children, elements...)
		}
	}
	return children
}

// setsStageConditions reports whether call sets conditions on its owner, in memory.
func (x *index) setsStageConditions(call *ast.CallExpr) bool {
	return x.calls(call, kitOwnershipPkg, "SyncStages") &&
		slices.ContainsFunc(x.stages(call), func(stage *ast.CompositeLit) bool { return program.Field(stage, "Condition") != nil })
}

// retains reports whether a literal of Policy may set Retain.
func (x *index) retains(policy *ast.CompositeLit) bool {
	retain := program.Field(policy, "Retain")
	if retain == nil {
		return false
	}
	value := x.Info.Types[retain].Value
	return value == nil || constant.BoolVal(value)
}

// assignsPolicy reports whether the package assigns to one of the named fields of a Policy.
func (x *index) assignsPolicy(fields ...string) bool {
	isField := func(target ast.Expr) bool {
		sel, ok := target.(*ast.SelectorExpr)
		return ok && isType(x.Info.TypeOf(sel.X), kitOwnershipPkg, "Policy") && slices.Contains(fields, sel.Sel.Name)
	}
	return slices.ContainsFunc(x.Files, func(file *ast.File) bool {
		return program.Any(file, func(assign *ast.AssignStmt) bool { return slices.ContainsFunc(assign.Lhs, isField) })
	})
}

// mayRetain reports whether a literal of Options may have some children retained.
func (x *index) mayRetain(options *ast.CompositeLit) bool {
	policy := program.Field(options, "Policy")
	if policy == nil {
		return false
	}
	fn := x.onlyFunc(policy)
	if fn == nil || x.assignsPolicy("Retain") {
		return true
	}
	return slices.ContainsFunc(fn.Returns, func(ret *ast.ReturnStmt) bool {
		return len(ret.Results) == 1 && slices.ContainsFunc(x.Values(ret.Results[0]), func(value ast.Expr) bool {
			lit := program.Literal(value)
			return lit == nil || x.retains(lit)
		})
	})
}
