package reconcilelint

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/tools/go/analysis"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// ConditionReason reports a constant reason of a metav1.Condition that the API server would refuse.
var ConditionReason = newAnalyzer("conditionreason", `report a constant condition reason that the API server would refuse

The whole status write then fails. Conditions given to reconcilekit's conditions package,
which repairs reasons, are exempt.`, checkReasons)

const maxReason = 1024

var (
	validReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$`)
	reasonWord  = regexp.MustCompile(`[A-Za-z0-9]+`)
)

func checkReasons(c *check) error {
	for _, lit := range c.literals(metav1Pkg, "Condition") {
		if c.isRepaired(lit, map[ast.Node]bool{}) {
			continue
		}
		// A condition that is compared or filled in later needs no reason yet.
		complete := c.storedAsItIs(lit)
		if reason := program.Field(lit, "Reason"); reason != nil {
			c.checkReasonOf(program.Place{Root: c.variableOf(lit)}, reason, complete)
		} else if complete && program.Field(lit, "Type") != nil {
			c.report(lit, nil, "the condition has no reason, so the API server will refuse the whole status write: give it one in CamelCase")
		}
	}
	for _, file := range c.Files {
		for assign := range program.All[*ast.AssignStmt](file) {
			for i, target := range assign.Lhs {
				sel, ok := target.(*ast.SelectorExpr)
				if ok && len(assign.Lhs) == len(assign.Rhs) && assign.Tok == token.ASSIGN && sel.Sel.Name == "Reason" &&
					isType(c.Info.TypeOf(sel.X), metav1Pkg, "Condition") && !c.varIsRepaired(c.Var(sel.X), map[ast.Node]bool{}) {
					c.checkReasonOf(c.PlaceOf(sel.X), assign.Rhs[i], false)
				}
			}
		}
	}
	for _, call := range c.Calls {
		if c.callsMethod(call, "WithReason") &&
			isType(c.Info.TypeOf(call), "k8s.io/client-go/applyconfigurations/meta/v1", "ConditionApplyConfiguration") {
			c.checkReason(call.Args[0], true, map[ast.Expr]bool{})
		}
	}
	return nil
}

// variableOf returns the variable that is given lit or its address, or nil.
func (c *check) variableOf(lit *ast.CompositeLit) *types.Var {
	if address, ok := c.Parent(lit).(*ast.UnaryExpr); ok {
		return c.AssignedTo(address)
	}
	return c.AssignedTo(lit)
}

// checkReasonOf checks a reason that is given to a condition, unless it is only the beginning of one.
func (c *check) checkReasonOf(condition program.Place, reason ast.Expr, complete bool) {
	if !c.isExtended(condition.Field("Reason"), c.Enclosing(reason)) {
		c.checkReason(reason, complete, map[ast.Expr]bool{})
	}
}

// isExtended reports whether fn appends to the string at place.
func (c *check) isExtended(place program.Place, fn *program.Func) bool {
	return fn != nil && program.Any(fn.Body, func(assign *ast.AssignStmt) bool {
		if !c.PlaceOf(assign.Lhs[0]).Same(place) {
			return false
		}
		return assign.Tok == token.ADD_ASSIGN || program.Any(assign.Rhs[0], func(e ast.Expr) bool { return c.PlaceOf(e).Same(place) })
	})
}

// checkReason reports the bad constants that reason may be. complete is whether an empty one is bad.
func (c *check) checkReason(reason ast.Expr, complete bool, seen map[ast.Expr]bool) {
	if seen[reason] {
		return
	}
	seen[reason] = true
	text, constant := c.String(reason)
	switch {
	case !constant:
		v := c.Var(reason)
		// Code that tests a reason may also mend it.
		if v != nil && slices.ContainsFunc(c.Guards(reason), func(guard ast.Expr) bool { return c.Mentions(guard, v) }) {
			return
		}
		if len(c.Defs(v)) > 0 && c.Owner(v) != nil {
			return
		}
		if c.isExtended(program.Place{Root: v}, c.Enclosing(reason)) {
			return
		}
		sources, _ := c.Sources(reason)
		// An empty variable or result is often on a path that sets no condition. So is an argument beside a flag.
		call := asCall(reason)
		complete = complete && (c.Owner(v) != nil && !c.callerDecides(reason) || call != nil && c.Info.Types[call.Fun].IsType())
		for _, source := range sources {
			c.checkReason(source, complete, seen)
		}
	case text == "":
		if complete {
			c.report(reason, nil, "the condition's reason is empty, so the API server will refuse the whole status write: give it one in CamelCase")
		}
	case len(text) > maxReason:
		c.report(reason, nil, "the condition's reason is longer than %d characters, so the API server will refuse the whole status write: "+
			"move the detail to the message", maxReason)
	case !validReason.MatchString(text):
		c.report(reason, camelCase(reason, text), "the condition's reason %q does not match %s, so the API server will refuse the whole status write: "+
			"write it in CamelCase, and put prose in the message", text, validReason)
	}
}

// camelCase rewrites a literal. A named constant may have other uses.
func camelCase(reason ast.Expr, text string) *analysis.SuggestedFix {
	var mended string
	for _, word := range reasonWord.FindAllString(text, -1) {
		mended += strings.ToUpper(word[:1]) + word[1:]
	}
	if _, literal := reason.(*ast.BasicLit); !literal || !validReason.MatchString(mended) ||
		strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return nil
	}
	return newFix("Write the reason in CamelCase", replace(reason.Pos(), reason.End(), strconv.Quote(mended)))
}

// storedAsItIs reports whether lit goes into a list of conditions, with no chance to get a reason first.
func (c *check) storedAsItIs(lit *ast.CompositeLit) bool {
	stores := func(call *ast.CallExpr) bool {
		return c.calls(call, metaPkg, "SetStatusCondition") ||
			call != nil && c.IsBuiltin(call, "append") && strings.Contains(c.PlaceOf(call.Args[0]).Path, ".Status.")
	}
	v := c.AssignedTo(lit)
	if v == nil {
		return stores(asCall(c.Parent(lit)))
	}
	uses := c.Uses(v)
	return len(uses) > 0 && !slices.ContainsFunc(uses, func(use *ast.Ident) bool { return !stores(asCall(c.Parent(use))) })
}

// isRepaired reports whether the condition e may reach our conditions.Set.
func (c *check) isRepaired(e ast.Expr, seen map[ast.Node]bool) bool {
	if seen[e] {
		return false
	}
	seen[e] = true
	switch outer := c.Parent(e).(type) {
	case *ast.CallExpr:
		if c.IsBuiltin(outer, "append") {
			return c.isRepaired(outer, seen)
		}
		return c.calls(outer, kitConditionsPkg, "Set") || c.varIsRepaired(c.Parameter(e), seen)
	case *ast.ReturnStmt:
		return slices.ContainsFunc(c.Enclosing(e).In, func(ref program.Ref) bool { return c.isRepaired(ref.At, seen) })
	case *ast.AssignStmt:
		return slices.ContainsFunc(outer.Lhs, func(target ast.Expr) bool { return c.varIsRepaired(c.Var(target), seen) })
	case *ast.RangeStmt:
		return c.varIsRepaired(c.Var(outer.Value), seen)
	case *ast.UnaryExpr, *ast.StarExpr, *ast.CompositeLit, *ast.KeyValueExpr, *ast.IndexExpr:
		return c.isRepaired(outer.(ast.Expr), seen)
	}
	return c.varIsRepaired(c.AssignedTo(e), seen)
}

func (c *check) varIsRepaired(v *types.Var, seen map[ast.Node]bool) bool {
	return slices.ContainsFunc(c.Uses(v), func(use *ast.Ident) bool { return c.isRepaired(use, seen) })
}
