package reconcilelint

import (
	"go/ast"
	"slices"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// Sleep reports time.Sleep in a reconcile, or in a function of the package that a reconcile waits for.
var Sleep = newAnalyzer("sleep", `report time.Sleep in a reconcile

It holds one of the controller's workers, by default the only one, and cannot be cancelled.`, checkSleep)

func checkSleep(c *check) error {
	reconciling := c.inReconcile(c.waitsFor)
	for _, call := range c.Calls {
		if c.sleeps(call) && reconciling[c.Enclosing(call)] {
			c.report(call, nil, "time.%s holds a worker of the controller, so other objects wait and shutdown is delayed: "+
				"return a Result with RequeueAfter, and look again in the next pass", c.Callee(call).Name())
		}
	}
	return nil
}

// sleeps reports whether call is time.Sleep, or is "<-time.After(d)" outside a select.
func (c *check) sleeps(call *ast.CallExpr) bool {
	if receive, ok := c.Parent(call).(*ast.UnaryExpr); ok && c.calls(call, "time", "After") && c.Receiver(call) == nil {
		stmt, alone := c.Parent(receive).(*ast.ExprStmt)
		clause, selected := c.Parent(stmt).(*ast.CommClause)
		return alone && (!selected || clause.Comm != stmt)
	}
	return c.calls(call, "time", "Sleep") && !c.isSpawned(call)
}

// waitsFor reports whether ref.To runs on the goroutine of ref.From.
func (x *index) waitsFor(ref program.Ref) bool {
	if ref.Call != nil {
		return !x.isSpawned(ref.Call)
	}
	outer := asCall(x.Parent(ref.At))
	if outer == nil || x.isSpawned(outer) {
		return x.isStep(ref) && !x.maySpawnElements(x.Parent(ref.At).(ast.Expr))
	}
	if param := x.Parameter(ref.At); param != nil {
		return slices.ContainsFunc(x.Uses(param), func(use *ast.Ident) bool {
			call := asCall(x.Parent(use))
			return call != nil && call.Fun == use && !x.isSpawned(call) && x.Enclosing(call) == x.Owner(param)
		})
	}
	_, upserts := x.upsertOf(outer)
	return upserts || x.calls(outer, retryPkg) || x.calls(outer, waitPkg) && x.Receiver(outer) == nil
}

// maySpawnElements reports whether a loop over a list of functions runs them with go, or hands them to code that may.
func (x *index) maySpawnElements(list ast.Expr) bool {
	for _, file := range x.Files {
		for loop := range program.All[*ast.RangeStmt](file) {
			if !slices.Contains(x.Values(loop.X), list) {
				continue
			}
			element := x.Var(loop.Value)
			if loop.Value == nil {
				element = x.Var(loop.X) // it is indexed
			}
			if slices.ContainsFunc(x.Uses(element), func(use *ast.Ident) bool {
				return program.Contains(loop.Body, use) && x.mayRunApart(use, x.Enclosing(loop))
			}) {
				return true
			}
		}
	}
	return false
}

// mayRunApart reports whether the function that use names, within fn, may run on another goroutine.
func (x *index) mayRunApart(use ast.Expr, fn *program.Func) bool {
	if inner := x.Enclosing(use); inner != fn {
		return !slices.ContainsFunc(inner.In, x.waitsFor)
	}
	if indexed, ok := x.Parent(use).(*ast.IndexExpr); ok {
		use = indexed
	}
	call := asCall(x.Parent(use))
	if call == nil {
		return false
	}
	if call.Fun == use {
		return x.isSpawned(call)
	}
	return !x.waitsFor(program.Ref{At: use})
}

func (x *index) isSpawned(call *ast.CallExpr) bool {
	_, ok := x.Parent(call).(*ast.GoStmt)
	return ok
}
