package reconcilelint

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/markers"
	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// request is a write by any client, in enough detail to tell whether another write may do the same job.
type request struct {
	call   *ast.CallExpr
	method string
	status bool     // or another subresource
	object ast.Expr // nil if the call is not given exactly one
}

// requestOf recognises the writes of controller-runtime, client-go and reconcilekit.
func (x *index) requestOf(call *ast.CallExpr) (request, bool) {
	if call == nil || x.Callee(call) == nil {
		return request{}, false
	}
	if w, ok := x.writeOf(call); ok {
		return request{call, w.method, w.subresource, w.object}, true
	}
	r := request{call: call, method: x.Callee(call).Name()}
	if u, ok := x.upsertOf(call); ok {
		r.object = u.object
		return r, true
	}
	switch {
	case x.isClientsetWrite(call):
		r.method, r.status = strings.CutSuffix(r.method, "Status")
		if len(call.Args) > 1 && isObject(x.Info.TypeOf(call.Args[1])) {
			r.object = call.Args[1]
		}
	case x.calls(call, kitConditionsPkg, "PatchStatus"):
		r.status, r.object = true, call.Args[len(call.Args)-1]
	case x.calls(call, kitOwnershipPkg, "Apply"):
		r.object = call.Args[len(call.Args)-1]
	case x.calls(call, kitFinalizerPkg, "Add", "Remove", "Handle"):
	case x.calls(call, kitOwnershipPkg, "Sync", "SyncStages", "Prune", "Teardown"):
	default:
		return request{}, false
	}
	return r, true
}

// kindsWritten returns the kinds that r is known to write.
func (x *index) kindsWritten(r request) []*types.TypeName {
	if r.object == nil {
		return nil
	}
	return x.kindsOf(r.object)
}

// mayRepeat reports whether b may do the job of a.
func (x *index) mayRepeat(a, b request) bool {
	bothSaveStatus := a.status && b.status
	sameMethod := a.status == b.status && a.method == b.method
	sameSort := bothSaveStatus || sameMethod
	return sameSort && mayOverlap(x.kindsWritten(a), x.kindsWritten(b))
}

// mayOverlap reports whether two lists of kinds may have one in common. An empty list stands for any kind.
func mayOverlap(a, b []*types.TypeName) bool {
	return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(a, func(kind *types.TypeName) bool { return slices.Contains(b, kind) })
}

// recordsEvent reports whether r records an Event, which nobody expects to be retried.
func (x *index) recordsEvent(r request) bool {
	return slices.ContainsFunc(x.kindsWritten(r), func(kind *types.TypeName) bool {
		return markers.IsBuiltIn(kind.Pkg()) && kind.Name() == "Event"
	})
}

// retried returns the function that call runs again after a failure, or nil.
func (x *index) retried(call *ast.CallExpr) *program.Func {
	if !x.calls(call, retryPkg, "RetryOnConflict", "OnError") {
		return nil
	}
	return x.FuncOf(call.Args[len(call.Args)-1])
}

// runs returns the function of this package that call runs, itself or with retries, or nil.
func (x *index) runs(call *ast.CallExpr) *program.Func {
	return cmp.Or(x.retried(call), x.FuncOf(call.Fun))
}

// callsIn returns the calls of fn itself, and not those of the literals in it.
func callsIn(fn *program.Func) (calls []*ast.CallExpr) {
	for n := range fn.Nodes() {
		if call, ok := n.(*ast.CallExpr); ok {
			calls = append(calls, call)
		}
	}
	return calls
}

// requestsBehind returns the writes that call may make in a scenario, itself or through functions of the package.
func (x *index) requestsBehind(call *ast.CallExpr, scenario *program.Scenario) (found []request) {
	seen := map[*program.Func]bool{nil: true}
	for todo := []*ast.CallExpr{call}; len(todo) > 0; todo = todo[1:] {
		if r, ok := x.requestOf(todo[0]); ok {
			found = append(found, r)
		} else if fn := x.runs(todo[0]); !seen[fn] {
			seen[fn] = true
			todo = append(todo, slices.DeleteFunc(callsIn(fn), func(inner *ast.CallExpr) bool { return !scenario.Reaches(inner) })...)
		}
	}
	return found
}

// failuresBehind returns the writes whose error call may return, wrapped or not.
func (x *index) failuresBehind(call *ast.CallExpr) (found []request) {
	seen := map[ast.Node]bool{}
	var trace func(ast.Expr)
	traceVar := func(v *types.Var, at ast.Node) {
		defs, _ := x.DefsAt(v, at)
		for _, def := range defs {
			trace(cmp.Or(def.Value, def.Tuple))
		}
	}
	traceResults := func(call *ast.CallExpr) {
		if r, ok := x.requestOf(call); ok {
			found = append(found, r)
			return
		}
		fn := x.runs(call)
		if fn == nil || errorResult(fn) == nil {
			return
		}
		for _, ret := range fn.Returns {
			if len(ret.Results) == 0 {
				traceVar(errorResult(fn), ret)
			} else {
				trace(ret.Results[len(ret.Results)-1])
			}
		}
	}
	trace = func(e ast.Expr) {
		if e == nil || seen[e] {
			return
		}
		seen[e] = true
		if v := x.Var(e); v != nil {
			traceVar(v, e)
		}
		if inner := asCall(e); inner != nil {
			traceResults(inner)
			// A function that is given errors, and whose result is returned as one, wraps them.
			for _, arg := range inner.Args {
				if holdsErrors(x.Info.TypeOf(arg)) {
					trace(arg)
				}
			}
		}
	}
	traceResults(call)
	return found
}

// errorResult returns fn's last result if that is an error, or else nil.
func errorResult(fn *program.Func) *types.Var {
	if results := fn.Sig.Results(); results.Len() > 0 && isError(results.At(results.Len()-1).Type()) {
		return results.At(results.Len() - 1)
	}
	return nil
}

func holdsErrors(t types.Type) bool {
	if list, ok := t.(*types.Slice); ok {
		return isError(list.Elem())
	}
	return isError(t)
}

// withCallers returns fn and every function that leads to it.
func withCallers(fn *program.Func) []*program.Func {
	all := []*program.Func{fn}
	for i := 0; i < len(all); i++ {
		for _, ref := range all[i].In {
			if ref.From != nil && !slices.Contains(all, ref.From) {
				all = append(all, ref.From)
			}
		}
	}
	return all
}
