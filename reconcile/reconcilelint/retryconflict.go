package reconcilelint

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// RetryConflict reports a RetryOnConflict that never reads its object again, or that reads it and then
// overwrites its whole status.
var RetryConflict = newAnalyzer("retryconflict", `report a RetryOnConflict that never reads again, or then overwrites the whole status

Without a read, every attempt has the same conflict. With the whole status replaced, the write that caused it is undone.`, checkRetries)

func checkRetries(c *check) error {
	for _, call := range c.Calls {
		attempt := c.retried(call)
		if attempt == nil || !c.retriesConflicts(call) {
			continue
		}
		for _, save := range c.saves(attempt) {
			if c.carriesVersion(save.request) && c.staysStale(attempt, save.place) {
				c.report(save.at, nil, "%s never reads the object again, so after one conflict every attempt sends the same old "+
					"resourceVersion and fails: Get it at the start of each attempt, and then make the change", c.Callee(call).Name())
			}
		}
		for fn := range program.Reachable([]*program.Func{attempt}, anyRef) {
			for _, save := range c.saves(fn) {
				if save.status {
					c.checkWholeStatus(fn, save.effect)
				}
			}
		}
	}
	return nil
}

type save struct {
	effect
	request
}

// saves returns fn's updates and patches of known objects.
func (c *check) saves(fn *program.Func) (found []save) {
	for _, e := range c.effectsOf(fn, updates, patches, maySaveStatus) {
		if r, ok := c.requestOf(asCall(e.origin)); ok && e.place.Root != nil {
			found = append(found, save{e, r})
		}
	}
	return found
}

func (c *check) retriesConflicts(call *ast.CallExpr) bool {
	if c.calls(call, retryPkg, "RetryOnConflict") {
		return true
	}
	retriable, ok := c.Resolve(call.Args[1]).(*ast.SelectorExpr)
	return ok && is(c.Info.Uses[retriable.Sel], apiErrorsPkg, "IsConflict")
}

// carriesVersion reports whether r is refused if its object is out of date.
func (c *check) carriesVersion(r request) bool {
	const patchArg = 2
	if r.method != "Patch" || len(r.call.Args) <= patchArg {
		return r.method == "Update"
	}
	patch := asCall(c.Resolve(r.call.Args[patchArg]))
	return patch != nil && slices.ContainsFunc(patch.Args, func(option ast.Expr) bool {
		return isType(c.Info.TypeOf(option), clientPkg, "MergeFromWithOptimisticLock")
	})
}

// staysStale reports whether the object comes from before the first attempt, and nothing in an attempt can renew it.
func (c *check) staysStale(attempt *program.Func, object program.Place) bool {
	if program.Declares(attempt.Node, object.Root) {
		defs := c.Defs(object.Root)
		if len(defs) != 1 || c.mayRenew(attempt, object) {
			return false
		}
		copied := asCall(defs[0].Value)
		if copied == nil || !c.callsMethod(copied, "DeepCopy") {
			return false
		}
		object = c.PlaceOf(c.Receiver(copied))
		if object.Root == nil || program.Declares(attempt.Node, object.Root) {
			return false
		}
	}
	// An object that is built from nothing has no version, and its update is unconditional.
	isBuilt := slices.ContainsFunc(c.Defs(object.Root), func(def program.Def) bool { return program.Literal(def.Value) != nil })
	if isBuilt && object.Path == "" && len(c.refetches(c.Enclosing(c.Defs(object.Root)[0].At), object)) == 0 {
		return false
	}
	return !c.mayRenew(attempt, object)
}

func (c *check) mayRenew(attempt *program.Func, object program.Place) bool {
	for _, e := range c.effects[attempt] {
		r, isWrite := c.requestOf(asCall(e.origin))
		switch {
		case e.action == fetches && e.place.Root == nil:
			return true
		case e.action == maySaveStatus && !isWrite: // code that we cannot see has the object and a client
			return true
		case !object.Within(e.place):
		case e.action == fetches, e.action == assigns && !c.calls(asCall(e.origin), kitConditionsPkg):
			return true
		case isWrite && !c.carriesVersion(r): // it succeeds, and brings back the stored object
			return true
		}
	}
	for fn := range program.Reachable([]*program.Func{attempt}, anyRef) {
		reassigns := func(def program.Def) bool {
			return c.Enclosing(def.At) == fn && !program.Declares(fn.Node, object.Root)
		}
		if slices.ContainsFunc(c.Defs(object.Root), reassigns) || c.touchesVersion(fn) || slices.ContainsFunc(callsIn(fn), c.mayDoAnything) {
			return true
		}
	}
	return false
}

func (c *check) touchesVersion(fn *program.Func) bool {
	return program.Any(fn.Body, func(id *ast.Ident) bool {
		return is(c.Info.Uses[id], metav1Pkg, "ResourceVersion", "SetResourceVersion", "GetResourceVersion")
	})
}

// mayDoAnything reports whether call is of a function value that we cannot trace, or of a writer that reads for itself.
func (c *check) mayDoAnything(call *ast.CallExpr) bool {
	_, declared := c.Callee(call).(*types.Func)
	isUnknownValue := !declared && c.isOpaque(call)
	return isUnknownValue || c.calls(call, kitOwnershipPkg) || c.calls(call, kitFinalizerPkg)
}

func (c *check) checkWholeStatus(attempt *program.Func, save effect) {
	status := save.place.Field("Status")
	for _, edit := range c.effectsOf(attempt, assigns) {
		target, value := c.replacement(edit.origin)
		if target == nil || !edit.place.Same(status) || !c.mayPrecede(edit, save) || !c.isReadBefore(attempt, save.place, edit) {
			continue
		}
		editor, object := c.Enclosing(edit.origin), c.holderOf(target)
		isWorkedOutAnew := func(e ast.Expr) bool {
			return c.PlaceOf(e).Within(object) || c.isComputation(asCall(e))
		}
		if c.dependsOn(value, editor, isWorkedOutAnew, map[ast.Node]bool{}) {
			continue
		}
		if !c.consults(attempt, save.place, edit.at) && !c.consults(editor, object, edit.origin) {
			c.report(edit.origin, nil, "the object is read again and then its whole status is overwritten, which undoes the write "+
				"that caused the conflict, or any since this pass began: set only the fields that this pass changed, or return the conflict")
		}
	}
}

func (c *check) isComputation(call *ast.CallExpr) bool {
	if call == nil || c.callsMethod(call, "DeepCopy") {
		return false
	}
	return c.FuncOf(call.Fun) != nil || c.isOpaque(call)
}

// mayPrecede is Precedes for effects, both of which one call of a helper may have.
func (c *check) mayPrecede(a, b effect) bool {
	if a.at == b.at {
		return c.Precedes(a.origin, b.origin)
	}
	return c.Precedes(a.at, b.at)
}

func (c *check) isReadBefore(attempt *program.Func, object program.Place, edit effect) bool {
	readInto := slices.ContainsFunc(c.effectsOf(attempt, fetches), func(read effect) bool {
		return read.place.Same(object) && c.mayPrecede(read, edit)
	})
	return readInto || slices.ContainsFunc(c.Defs(object.Root), func(def program.Def) bool {
		getter := asCall(def.Tuple)
		if getter == nil || !c.Precedes(getter, edit.at) {
			return false
		}
		return c.callsMethod(getter, "Get") || len(c.effectsOf(c.FuncOf(getter.Fun), fetches)) > 0
	})
}

// withoutDeepCopy returns x for x.DeepCopy() and *x.DeepCopy().
func (c *check) withoutDeepCopy(e ast.Expr) ast.Expr {
	if star, ok := e.(*ast.StarExpr); ok {
		e = star.X
	}
	if call := asCall(e); call != nil && c.callsMethod(call, "DeepCopy") {
		return c.Receiver(call)
	}
	return e
}

// holderOf returns the place of obj for obj.Status and &obj.Status, and otherwise that of status itself.
func (c *check) holderOf(status ast.Expr) program.Place {
	for sel := range program.All[*ast.SelectorExpr](status) {
		if sel.Sel.Name == "Status" {
			return c.PlaceOf(sel.X)
		}
	}
	return c.PlaceOf(status)
}

// consults reports whether fn may use the status or the version that it has just read, before edit overwrites it.
// To test the whole status for equality is no such use: it only spares a write.
func (c *check) consults(fn *program.Func, object program.Place, edit ast.Node) bool {
	reads := c.refetches(fn, object)
	return c.touchesVersion(fn) || program.Any(fn.Body, func(e ast.Expr) bool {
		if e.Pos() >= edit.Pos() {
			return false
		}
		place, outer := c.PlaceOf(e), asCall(c.Parent(e))
		if place.Same(object) {
			if outer == nil || slices.Contains(reads, ast.Node(outer)) {
				return false
			}
			return c.FuncOf(outer.Fun) != nil || c.isOpaque(outer)
		}
		if address, ok := c.Parent(e).(*ast.UnaryExpr); ok {
			outer = asCall(c.Parent(address))
		}
		_, compared := c.Parent(e).(*ast.BinaryExpr)
		compared = compared || c.isDeepEqual(outer)
		if place.Same(object.Field("Status")) {
			return !compared
		}
		return place.Within(object.Field("Status"))
	})
}
