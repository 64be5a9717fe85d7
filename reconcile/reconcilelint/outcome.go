package reconcilelint

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// outcome is how a call ends. But for success, it is the reason of the API server's error.
type outcome string

const (
	succeeded     outcome = ""
	alreadyExists outcome = "AlreadyExists"
	// failed is an error that no code treats in a way of its own.
	failed outcome = "failed"
)

// aftermath is what a function may go on to do once a call in it has had some outcome.
type aftermath struct {
	err   *types.Var // that is given the call's error, or nil
	steps []ast.Node
	// holding are those of the steps at which err still has that error.
	holding []ast.Node
}

// after follows every path from call on. A path ends early at a step for which stop, if not nil, is true.
func (x *index) after(call *ast.CallExpr, how outcome, stop func(ast.Node) bool) aftermath {
	a := aftermath{err: x.errorVar(call)}
	visit := func(step ast.Node) bool {
		if stop != nil && stop(step) {
			return true
		}
		a.steps = append(a.steps, step)
		return false
	}
	// On the way out with an earlier error, that error is still there.
	earlier := func(e ast.Expr, _ int) constant.Value {
		if tested, isNil, ok := x.nilTest(e); ok && x.Var(tested) != a.err && x.failedEarlier(x.Var(tested), call) {
			return constant.MakeBool(!isNil)
		}
		return nil
	}
	isErr := func(e ast.Expr) bool {
		isVariable := a.err != nil && x.Var(e) == a.err
		return isVariable || e == call
	}
	scenario := x.Suppose(func(e ast.Expr, index int) constant.Value {
		if value := x.testOfOutcome(e, how, isErr); value != nil {
			return value
		}
		return earlier(e, index)
	})
	var reassignments []ast.Node
	scenario.Forward(call, func(step ast.Node) bool {
		if visit(step) {
			return true
		}
		a.holding = append(a.holding, step)
		reassigns := slices.ContainsFunc(x.Defs(a.err), func(def program.Def) bool { return program.Contains(step, def.At) })
		if reassigns {
			reassignments = append(reassignments, step)
		}
		return reassigns
	})
	for _, step := range reassignments {
		x.Suppose(earlier).Forward(step, visit)
	}
	return a
}

// returns lists the return statements among the steps.
func (a aftermath) returns() (found []*ast.ReturnStmt) {
	for _, step := range a.steps {
		if ret, ok := step.(*ast.ReturnStmt); ok {
			found = append(found, ret)
		}
	}
	return found
}

func (x *index) failedEarlier(v *types.Var, n ast.Node) bool {
	return v != nil && isError(v.Type()) && v.Pos() < n.Pos() && x.failedAt(v, n)
}

// filtered widens a call to take in client.IgnoreNotFound, or its like, around it.
func (x *index) filtered(call *ast.CallExpr) ast.Expr {
	if filter := asCall(x.Parent(call)); filter != nil && ast.Unparen(x.unfiltered(filter)) == call {
		return filter
	}
	return call
}

// errorVar returns the variable that is given the last result of call, or nil.
func (x *index) errorVar(call *ast.CallExpr) *types.Var {
	whole := x.filtered(call)
	v := x.AssignedTo(whole)
	if assign, ok := x.Parent(whole).(*ast.AssignStmt); ok && len(assign.Rhs) == 1 {
		v = x.Var(assign.Lhs[len(assign.Lhs)-1])
	}
	if v == nil || !isError(v.Type()) {
		return nil
	}
	return v
}

// nilTest reads "tested == nil" and "tested != nil".
func (x *index) nilTest(e ast.Expr) (tested ast.Expr, isNil, ok bool) {
	test, ok := e.(*ast.BinaryExpr)
	if !ok {
		return nil, false, false
	}
	tested, other := test.X, test.Y
	if x.Info.Types[tested].IsNil() {
		tested, other = other, tested
	}
	return ast.Unparen(tested), test.Op == token.EQL, x.Info.Types[other].IsNil()
}

// testOfOutcome returns the value of e if that is a test of the error that isErr picks out, or else nil.
func (x *index) testOfOutcome(e ast.Expr, how outcome, isErr func(ast.Expr) bool) constant.Value {
	if tested, isNil, ok := x.nilTest(e); ok && isErr(ast.Unparen(x.unfiltered(tested))) {
		ignored := x.calls(asCall(tested), clientPkg, "Ignore"+string(how))
		return constant.MakeBool(isNil == (how == succeeded || ignored))
	}
	if call := asCall(e); x.calls(call, apiErrorsPkg) && len(call.Args) == 1 && isErr(ast.Unparen(call.Args[0])) {
		if reason, classifies := strings.CutPrefix(x.Callee(call).Name(), "Is"); classifies {
			return constant.MakeBool(outcome(reason) == how)
		}
	}
	return nil
}

// isEmptyResult reports whether e is a Result that surely asks for no requeue.
func (x *index) isEmptyResult(e ast.Expr) bool {
	lit := program.Literal(e)
	return lit != nil && len(lit.Elts) == 0 && isType(x.Info.TypeOf(lit), reconcilePkg, "Result")
}

// returnsNothing reports whether ret, in fn, gives its caller no error, no requeue and no other news.
func (x *index) returnsNothing(fn *program.Func, ret *ast.ReturnStmt) bool {
	if len(ret.Results) != fn.Sig.Results().Len() {
		return false
	}
	for i, e := range ret.Results {
		t := fn.Sig.Results().At(i).Type()
		nilMeansNothing := isError(t) || isType(t, reconcilePkg, "Result")
		isNothing := nilMeansNothing && x.Info.Types[e].IsNil()
		if !isNothing && !x.isEmptyResult(e) {
			return false
		}
	}
	return true
}
