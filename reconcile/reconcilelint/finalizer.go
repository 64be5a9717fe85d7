package reconcilelint

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// Finalizer reports a finalizer that is never removed, is added before deletion
// was checked, or is saved by a merge patch with no optimistic lock.
var Finalizer = newAnalyzer("finalizer", `report a finalizer that is never removed, added too early, or saved unsafely

One that the package never removes blocks deletion. One that is added before deletion was checked
is refused by the API server. One that is saved by an unlocked merge patch erases other controllers'.`, checkFinalizers)

func checkFinalizers(c *check) error {
	reconciling := c.inReconcile(anyRef)
	for _, fn := range c.Funcs {
		for n := range fn.Nodes() {
			edit, ok := c.finalizerEditOf(n)
			if !ok || !edit.adds {
				continue
			}
			// A webhook adds finalizers that a controller elsewhere removes.
			if reconciling[fn] || edit.saves || len(c.effectsOf(fn, updates, patches)) > 0 {
				c.checkRemoved(n, edit)
			}
			// Our own Add is safe on an object that is being deleted.
			if !edit.saves && c.deletionUnchecked(n, c.PlaceOf(edit.object), false, map[ast.Node]bool{}) {
				c.report(n, nil, "the finalizer is added before deletion was checked: the API server refuses a new finalizer "+
					"on an object that is being deleted, so the reconcile fails until the object is gone; "+
					"add it only if GetDeletionTimestamp().IsZero()")
			}
		}
		c.checkLocked(fn)
	}
	for _, call := range c.Calls {
		if c.isUnlockedRawPatch(call) {
			c.report(call, nil, unlockedMessage+"put the object's metadata.resourceVersion in the patch")
		}
	}
	for _, u := range c.upserts() {
		if u.patches && slices.ContainsFunc(c.mutations(u, addsFinalizer, dropsFinalizer), func(e effect) bool {
			return e.place.Same(c.PlaceOf(u.object)) && !c.onlyWhenNew(e.origin)
		}) {
			c.report(u.call, nil, unlockedMessage+"use CreateOrUpdate, or Patch with client.MergeFromWithOptimisticLock{}")
		}
	}
	return nil
}

func (c *check) checkRemoved(at ast.Node, edit finalizerEdit) {
	for _, e := range edit.names {
		for _, value := range c.Values(e) {
			name, constant := c.String(value)
			label := strconv.Quote(name)
			if !constant {
				if c.Owner(c.Var(value)) != nil {
					continue // the caller's business
				}
				label = types.ExprString(value)
			}
			if !removedByKubernetes(name) && !c.mayRemove(name) {
				c.report(at, nil, "finalizer %s is added but never removed in this package, so deleting the object will hang: "+
					"remove it once cleanup is done", label)
			}
		}
	}
}

func removedByKubernetes(name string) bool {
	domain, _, _ := strings.Cut(name, "/")
	return name == "orphan" || name == "foregroundDeletion" || domain == "kubernetes.io" || strings.HasSuffix(domain, ".kubernetes.io")
}

var patchOfFinalizers = regexp.MustCompile(`/metadata/finalizers|"finalizers"|^finalizers$`)

// mayRemove reports whether anything in the package may remove the finalizer, or any if name is "".
func (c *check) mayRemove(name string) bool {
	isName := func(e ast.Expr) bool {
		return slices.ContainsFunc(c.Values(e), func(value ast.Expr) bool {
			s, ok := c.String(value)
			return ok && s == name || !ok && name == "" && types.Identical(c.Info.TypeOf(value), types.Typ[types.String])
		})
	}
	mayBeName := func(e ast.Expr) bool {
		return name == "" || slices.ContainsFunc(c.Values(e), func(value ast.Expr) bool {
			s, ok := c.String(value)
			return !ok || s == name
		})
	}
	removes := func(n ast.Node) bool {
		if edit, ok := c.finalizerEditOf(n); ok {
			return !edit.adds && (edit.names == nil || slices.ContainsFunc(edit.names, mayBeName))
		}
		switch n := n.(type) {
		case *ast.BasicLit:
			text, _ := c.String(n)
			logged := asCall(c.Parent(n))
			return patchOfFinalizers.MatchString(text) && (text != "finalizers" || logged == nil || !c.takesAnything(logged))
		case *ast.CompositeLit:
			return isType(c.Info.TypeOf(n), kitFinalizerPkg, "Finalizer")
		case *ast.CallExpr:
			if c.calls(n, runtimePkg+"/pkg/finalizer", "Register") {
				return true
			}
			// Code that we cannot see is given an object and the name.
			return c.FuncOf(n.Fun) == nil && !c.calls(n, utilPkg) && slices.ContainsFunc(n.Args, isName) &&
				slices.ContainsFunc(append([]ast.Expr{c.Receiver(n)}, n.Args...), func(e ast.Expr) bool { return isObject(c.Info.TypeOf(e)) }) &&
				!c.takesAnything(n)
		}
		return false
	}
	return slices.ContainsFunc(c.Files, func(file *ast.File) bool { return program.Any(file, removes) })
}

// takesAnything reports whether call is of a function like a logger's, which ends in ...any.
func (c *check) takesAnything(call *ast.CallExpr) bool {
	sig, ok := c.Info.TypeOf(call.Fun).(*types.Signature)
	if !ok || !sig.Variadic() {
		return false
	}
	rest, ok := sig.Params().At(sig.Params().Len() - 1).Type().(*types.Slice)
	return ok && types.IsInterface(rest.Elem()) && named(rest.Elem()) == nil
}

// deletionUnchecked reports whether a reconcile can get to n, with a stored object, and never ask whether it is being deleted.
func (c *check) deletionUnchecked(n ast.Node, object program.Place, stored bool, seen map[ast.Node]bool) bool {
	fn := c.Enclosing(n)
	if fn == nil || seen[n] || slices.Contains(c.handlers, fn) {
		return false
	}
	seen[n] = true
	if slices.ContainsFunc(c.effectsOf(fn, mayTestDeletion), func(e effect) bool { return c.Precedes(e.at, n) }) {
		return false
	}
	if slices.ContainsFunc(c.effectsOf(fn, creates), func(e effect) bool { return e.place.Same(object) && c.Precedes(n, e.at) }) {
		return false
	}
	if c.onlyWhenNew(n) || c.mayBeCreatedByUpsert(n, object) {
		return false
	}
	stored = stored || slices.ContainsFunc(c.effectsOf(fn, fetches), func(e effect) bool {
		return c.Precedes(e.at, n) && (e.place.Same(object) ||
			slices.ContainsFunc(c.Defs(object.Root), func(d program.Def) bool { return program.Contains(d.At, e.at) }))
	})
	if slices.Contains(c.reconciles, fn) && !c.isSubReconciler(fn) {
		return stored || object.Root == fn.Sig.Params().At(1)
	}
	return slices.ContainsFunc(fn.In, func(ref program.Ref) bool {
		return c.waitsFor(ref) && c.deletionUnchecked(ref.At, c.InCaller(ref, object), stored, seen)
	})
}

// onlyWhenNew reports whether n runs only for an object that is not stored yet.
func (c *check) onlyWhenNew(n ast.Node) bool {
	stored := c.Suppose(func(e ast.Expr, _ int) constant.Value {
		call := asCall(e)
		if call != nil && c.callsMethod(call, "IsZero") && program.Any(c.Resolve(c.Receiver(call)), func(id *ast.Ident) bool {
			return is(c.Info.Uses[id], metav1Pkg, "CreationTimestamp", "GetCreationTimestamp")
		}) {
			return constant.MakeBool(false)
		}
		if c.calls(call, apiErrorsPkg, "IsNotFound") {
			return constant.MakeBool(false)
		}
		sel, _ := e.(*ast.SelectorExpr)
		isField := sel != nil && is(c.Info.Uses[sel.Sel], metav1Pkg, "ResourceVersion", "UID")
		if isField || c.calls(call, metav1Pkg, "GetResourceVersion", "GetUID") {
			return constant.MakeString("not empty")
		}
		return nil
	})
	return !stored.Reaches(n)
}

// mayBeCreatedByUpsert reports whether n prepares an object that its function has built for CreateOrUpdate.
func (c *check) mayBeCreatedByUpsert(n ast.Node, object program.Place) bool {
	fn := c.Enclosing(n)
	return slices.ContainsFunc(c.effectsOf(fn, createsOrUpdates), func(e effect) bool {
		if !e.place.Same(object) || !c.Precedes(n, e.at) {
			return false
		}
		// What is set before the call counts only for a new object: a stored one is read over it.
		beforeTheCall := !program.Contains(e.at, n)
		isBuiltHere := program.Declares(fn.Body, object.Root) && len(c.refetches(fn, object)) == 0
		return beforeTheCall || isBuiltHere
	})
}

const unlockedMessage = "finalizers are saved by a merge patch with no optimistic lock: it replaces the whole list, " +
	"and so undoes what another controller added or removed meanwhile; "

func (c *check) checkLocked(fn *program.Func) {
	for _, change := range c.effectsOf(fn, addsFinalizer, dropsFinalizer) {
		var saves []ast.Node
		for _, save := range c.effectsOf(fn, updates, patches, creates, fetches) {
			if save.place.Same(change.place) && !c.Deferred(save.at) {
				saves = append(saves, save.at)
			}
		}
		for _, save := range c.effectsOf(fn, patches) {
			call := asCall(save.origin)
			if !save.place.Same(change.place) || len(call.Args) < 3 || !c.Precedes(change.at, save.at, saves...) ||
				c.savedIfChanged(change, save, saves) {
				continue
			}
			values := c.Values(call.Args[2])
			if !slices.ContainsFunc(values, func(patch ast.Expr) bool { return !c.isUnlocked(asCall(patch), change, save) }) && len(values) > 0 {
				c.report(call, c.withLock(call), unlockedMessage+"use client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})")
			}
		}
	}
}

// savedIfChanged reports whether change is tested, as in "if AddFinalizer(...) { Update }", by an if
// statement that has a save of its own. The path around that save carries no change to a later patch.
func (c *check) savedIfChanged(change, patch effect, saves []ast.Node) bool {
	for outer := range c.Ancestors(change.at) {
		if stmt, ok := outer.(*ast.IfStmt); ok {
			return change.at == change.origin && change.at.End() <= stmt.Body.Pos() && !program.Contains(stmt.Body, patch.at) &&
				slices.ContainsFunc(saves, func(save ast.Node) bool { return program.Contains(stmt.Body, save) })
		}
	}
	return false
}

// isUnlocked reports whether patch is a merge patch that holds change and no resourceVersion.
func (c *check) isUnlocked(patch *ast.CallExpr, change, save effect) bool {
	if !c.calls(patch, clientPkg, "MergeFrom", "MergeFromWithOptions") || len(patch.Args) > 1 {
		return false
	}
	var helpers []*program.Func // that make the save
	for _, ref := range c.Enclosing(save.at).Out {
		if ref.At == save.at {
			helpers = append(helpers, ref.To)
		}
	}
	later := program.Reachable(helpers, anyRef)
	for _, base := range c.Values(patch.Args[0]) {
		// A base that is copied after the change leaves the finalizers out of the patch.
		if c.Precedes(change.at, base) && !c.isCopyOf(change.place, base) || later[c.Enclosing(base)] && c.PlaceOf(base).Root == nil {
			return false
		}
	}
	// Blanking the base's version puts the object's into the patch.
	fn := c.Enclosing(patch)
	return fn != nil && !slices.ContainsFunc(c.effectsOf(fn, assigns), func(e effect) bool {
		return strings.HasSuffix(e.place.Path, ".ResourceVersion") || c.calls(asCall(e.origin), metav1Pkg, "SetResourceVersion")
	})
}

// isCopyOf reports whether object was made by original.DeepCopy().
func (c *check) isCopyOf(object program.Place, original ast.Expr) bool {
	return slices.ContainsFunc(c.Defs(object.Root), func(def program.Def) bool {
		call := asCall(def.Value)
		return call != nil && c.callsMethod(call, "DeepCopy") && c.PlaceOf(c.Receiver(call)).Same(c.PlaceOf(original))
	})
}

var mergedFinalizers = regexp.MustCompile(`^\s*\{\s*"metadata"\s*:\s*\{\s*"finalizers"`)

// isUnlockedRawPatch reports whether call makes a merge patch, from a constant or a format, that sets finalizers and no version.
func (c *check) isUnlockedRawPatch(call *ast.CallExpr) bool {
	if !c.calls(call, clientPkg, "RawPatch") || len(call.Args) != 2 {
		return false
	}
	if patchType, _ := c.String(call.Args[0]); patchType != "application/merge-patch+json" {
		return false
	}
	return slices.ContainsFunc(c.Values(call.Args[1]), func(data ast.Expr) bool {
		if format := asCall(data); c.calls(format, "fmt", "Sprintf") {
			data = format.Args[0]
		}
		text, _ := c.String(data)
		return mergedFinalizers.MatchString(text) && !strings.Contains(text, "resourceVersion")
	})
}

// withLock adds the lock, unless another write shares the patch or outdates its base, and so would cause a conflict.
func (c *check) withLock(write *ast.CallExpr) *analysis.SuggestedFix {
	patch := asCall(c.Resolve(write.Args[2]))
	if !c.calls(patch, clientPkg, "MergeFrom") || len(c.Uses(c.Var(write.Args[2]))) > 1 {
		return nil
	}
	for _, other := range c.effectsOf(c.Enclosing(write), updates, patches, maySaveStatus) {
		if other.place.Same(c.PlaceOf(write.Args[1])) && c.Precedes(other.at, write) &&
			slices.ContainsFunc(c.Values(patch.Args[0]), func(base ast.Expr) bool { return !c.Precedes(other.at, base) }) {
			return nil
		}
	}
	sel, ok := patch.Fun.(*ast.SelectorExpr)
	if !ok {
		return nil
	}
	return newFix("Add an optimistic lock",
		insert(sel.End(), "WithOptions"),
		insert(patch.Args[0].End(), ", "+c.text(sel.X)+".MergeFromWithOptimisticLock{}"))
}
