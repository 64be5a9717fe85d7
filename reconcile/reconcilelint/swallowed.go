package reconcilelint

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// SwallowedError reports a write whose error is only logged, or is dropped behind a helper that wraps it,
// when the pass then succeeds with no requeue.
var SwallowedError = newAnalyzer("swallowederror", `report a failed write after which the pass succeeds with no requeue

Its error is only logged, or is dropped behind a helper or RetryOnConflict. Nothing makes the write again.`, checkSwallowed)

// reporters are the packages that tell people of an error, and change nothing about the pass.
var reporters = []string{
	"fmt", "log", "log/slog", "k8s.io/klog", "github.com/go-logr/logr", "go.uber.org/zap", "github.com/sirupsen/logrus",
	"github.com/rs/zerolog", "github.com/prometheus/client_golang", "k8s.io/client-go/tools/record", "k8s.io/client-go/tools/events",
	"k8s.io/apimachinery/pkg/util/runtime",
}

func checkSwallowed(c *check) error {
	reconciling := c.inReconcile(c.waitsFor)
	for _, call := range c.Calls {
		if !reconciling[c.Enclosing(call)] || c.isSpawned(call) {
			continue
		}
		writes := slices.DeleteFunc(c.failuresBehind(call), c.recordsEvent)
		if len(writes) == 0 {
			continue
		}
		how := c.swallowed(call)
		isLost := func(write request) bool { return c.passSucceeds(call, failed, write, map[*ast.CallExpr]bool{}) }
		if how != "" && slices.ContainsFunc(writes, isLost) {
			c.report(call, nil, "the error of %s is %s, and the pass then succeeds with no requeue, so the failed write is not made again: "+
				"return the error", types.ExprString(call.Fun), how)
		}
	}
	return nil
}

// swallowed says how the error of call comes to nothing, or returns "".
func (c *check) swallowed(call *ast.CallExpr) string {
	if how := c.discarded(c.filtered(call)); how != "" {
		if c.failsAsWrite(call, map[*program.Func]bool{}) {
			return "" // WriteError reports it, however the pass ends
		}
		return how
	}
	fn, failure := c.Enclosing(call), c.after(call, failed, nil)
	if failure.err == nil || c.escapes(failure.err, fn) {
		return ""
	}
	usual := c.after(call, succeeded, nil).steps
	for _, step := range failure.steps {
		usesError := slices.Contains(failure.holding, step) && c.reads(step, failure.err)
		if !usesError && slices.Contains(usual, step) {
			continue
		}
		ret, returns := step.(*ast.ReturnStmt)
		givesUp := returns && c.returnsNothing(fn, ret)
		if !givesUp && !c.onlyReports(step) {
			return ""
		}
	}
	return "at most logged"
}

// reads reports whether step may use the value of err.
func (c *check) reads(step ast.Node, err *types.Var) bool {
	switch step := step.(type) {
	case *ast.AssignStmt:
		return slices.ContainsFunc(step.Rhs, func(e ast.Expr) bool { return c.Mentions(e, err) })
	case *ast.ReturnStmt:
		if len(step.Results) == 0 {
			return err.Kind() == types.ResultVar
		}
	}
	return c.Mentions(step, err)
}

// onlyReports reports whether step is a test that we can read, or a call of a logger, a recorder or a metric.
func (c *check) onlyReports(step ast.Node) bool {
	if cond, ok := step.(ast.Expr); ok {
		return !program.Any(cond, func(call *ast.CallExpr) bool { return !c.calls(call, apiErrorsPkg) && c.unfiltered(call) == call })
	}
	stmt, ok := step.(*ast.ExprStmt)
	if !ok || asCall(stmt.X) == nil || c.Callee(asCall(stmt.X)) == nil {
		return false
	}
	callee := c.Callee(asCall(stmt.X))
	if strings.HasPrefix(callee.Name(), "Fatal") || strings.HasPrefix(callee.Name(), "Panic") {
		return false
	}
	return slices.ContainsFunc(reporters, func(pkg string) bool { return strings.HasPrefix(pkgOf(callee)+"/", pkg+"/") })
}

// passSucceeds reports whether, after that outcome of call, a reconcile may end with no error and no requeue,
// and without another try at the write.
func (c *check) passSucceeds(call *ast.CallExpr, how outcome, write request, seen map[*ast.CallExpr]bool) bool {
	fn := c.Enclosing(call)
	if fn == nil || seen[call] || c.defersResults(fn) {
		return false
	}
	seen[call] = true
	_, handedOn := c.Parent(call).(*ast.ReturnStmt)
	rest := c.after(call, how, func(step ast.Node) bool { return c.triesAgain(step, call, write) })
	if !handedOn && !slices.ContainsFunc(rest.returns(), func(ret *ast.ReturnStmt) bool { return c.returnsNothing(fn, ret) }) {
		return false
	}
	if slices.Contains(c.handlers, fn) {
		// The loop saves the status, and may come back by itself.
		return !c.loopResyncs() && !write.status
	}
	isCalled := slices.ContainsFunc(fn.In, func(ref program.Ref) bool { return ref.Call != nil })
	if slices.Contains(c.reconciles, fn) && !isCalled {
		return !c.isSubReconciler(fn)
	}
	return slices.ContainsFunc(fn.In, func(ref program.Ref) bool {
		caller := ref.Call
		if outer := asCall(c.Parent(ref.At)); caller == nil && c.retried(outer) == fn {
			caller = outer
		}
		return caller != nil && !c.isSpawned(caller) && c.passSucceeds(caller, succeeded, write, seen)
	})
}

// defersResults reports whether a literal in fn, such as a deferred one, may change what fn returns.
func (c *check) defersResults(fn *program.Func) bool {
	for result := range fn.Sig.Results().Variables() {
		if c.escapes(result, fn) {
			return true
		}
	}
	return false
}

// triesAgain reports whether a call in step, other than first, may do the job of write.
func (c *check) triesAgain(step ast.Node, first *ast.CallExpr, write request) bool {
	return program.Any(step, func(call *ast.CallExpr) bool {
		return call != first && slices.ContainsFunc(c.failuresBehind(call), func(later request) bool { return c.mayRepeat(write, later) })
	})
}

func (c *check) loopResyncs() bool {
	return slices.ContainsFunc(c.literals(kitReconcilePkg, "Options"), func(lit *ast.CompositeLit) bool {
		return program.Field(lit, "Resync") != nil
	})
}
