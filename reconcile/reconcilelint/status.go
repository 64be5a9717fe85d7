package reconcilelint

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/markers"
	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// StatusUpdate reports a status that is changed and then saved only with the plain Update or Patch.
var StatusUpdate = newAnalyzer("statusupdate", `report status that is changed and then saved only with the plain Update or Patch

The API server ignores the status in a write to the main resource. Kinds whose markers
declare no status subresource are exempt.`, checkStatus)

func checkStatus(c *check) error {
	for _, fn := range c.Funcs {
		for _, save := range c.effectsOf(fn, updates, patches) {
			for _, change := range c.effectsOf(fn, assigns) {
				reads := c.refetches(fn, save.place)
				if c.changesStatus(change, save.place) && c.Precedes(change.at, save.at, reads...) &&
					(len(reads) > 0 || !c.blanksOrCopiesStatus(change, save.place)) && c.statusIsLost(change.at, save.at, c.kindAt(change, save)) {
					name := c.Resolve(asCall(save.origin).Fun).(*ast.SelectorExpr).Sel.Name
					remedy := "Status()." + name
					if c.isClientsetWrite(asCall(save.origin)) {
						remedy = "UpdateStatus"
					}
					c.report(save.at, c.throughSubresource(fn, save),
						"the status was changed, but the plain %s does not save status, so the change is lost: save it with %s", name, remedy)
					break
				}
			}
		}
	}
	for _, u := range c.upserts() {
		if !u.patches {
			for _, change := range c.mutations(u, assigns) {
				if c.changesStatus(change, c.PlaceOf(u.object)) && c.statusIsLost(u.call, u.call, kindOf(c.Info.TypeOf(u.object))) {
					c.report(u.call, nil, "the mutate function changes the status, but CreateOrUpdate does not save status, "+
						"so the change is lost: save it with Status().Update afterwards")
				}
			}
		}
	}
	return nil
}

func (c *check) changesStatus(change effect, object program.Place) bool {
	call := asCall(change.origin)
	setsConditions := c.calls(call, kitConditionsPkg) || c.setsStageConditions(call)
	if setsConditions && change.place.Same(object) {
		return true
	}
	return change.place.Within(object.Field("Status"))
}

// blanksOrCopiesStatus reports whether change empties the status or takes another object's. On an object that
// was not just read, that prepares a desired object for a comparison or for another cluster, and is not meant to be saved.
func (c *check) blanksOrCopiesStatus(change effect, object program.Place) bool {
	assign, ok := change.origin.(*ast.AssignStmt)
	if !ok || !change.place.Same(object.Field("Status")) {
		return false
	}
	if lit := program.Literal(assign.Rhs[0]); lit != nil {
		return len(lit.Elts) == 0
	}
	source, ok := c.withoutDeepCopy(assign.Rhs[0]).(*ast.SelectorExpr)
	return ok && source.Sel.Name == "Status" && kindOf(c.Info.TypeOf(source.X)) != nil
}

// kindAt returns the kind that is saved, also where a helper takes it as a client.Object.
func (c *check) kindAt(change, save effect) *types.TypeName {
	if kind := kindOf(save.typ); kind != nil {
		return kind
	}
	for _, n := range []ast.Node{save.at, change.at} {
		for e := range program.All[ast.Expr](n) {
			if kind := kindOf(c.Info.TypeOf(e)); kind != nil && c.PlaceOf(e).Same(save.place) {
				return kind
			}
		}
	}
	return nil
}

// refetches returns where fn reads an object anew, which undoes its changes in memory.
func (c *check) refetches(fn *program.Func, object program.Place) (at []ast.Node) {
	for _, e := range c.effectsOf(fn, fetches) {
		if e.place.Same(object) {
			at = append(at, e.at)
		}
	}
	return at
}

func (c *check) statusIsLost(change, write ast.Node, kind *types.TypeName) bool {
	return kind != nil && !c.statusSavedAfter(change, write, kind, map[*program.Func]bool{}) &&
		!markers.Describe(c.pass.Fset, kind).StatusInline
}

// statusSavedAfter reports whether the status of an object of this kind may be saved after n, here or
// by a caller, when write succeeds.
func (c *check) statusSavedAfter(n, write ast.Node, kind *types.TypeName, seen map[*program.Func]bool) bool {
	fn := c.Enclosing(n)
	if fn == nil {
		return false
	}
	if slices.Contains(c.handlers, fn) && kindOf(fn.Sig.Params().At(1).Type()) == kind {
		return true
	}
	for _, save := range c.effectsOf(fn, maySaveStatus) {
		if saved := kindOf(save.typ); (saved == nil || saved == kind) && (save.at == n || c.Precedes(n, save.at)) && !c.onFailureOf(write, save.at) {
			return true
		}
	}
	if seen[fn] {
		return false
	}
	seen[fn] = true
	return slices.ContainsFunc(fn.In, func(ref program.Ref) bool { return c.statusSavedAfter(ref.At, write, kind, seen) })
}

// onFailureOf reports whether n runs only after write has failed.
func (c *check) onFailureOf(write, n ast.Node) bool {
	assign, ok := c.Parent(write).(*ast.AssignStmt)
	if !ok || c.Enclosing(write) != c.Enclosing(n) {
		return false
	}
	err := c.Var(assign.Lhs[len(assign.Lhs)-1])
	return c.holds(err, assign, n) && c.failedAt(err, n)
}

// throughSubresource inserts Status(), if the status is all that the write can be meant to save.
func (c *check) throughSubresource(fn *program.Func, save effect) *analysis.SuggestedFix {
	call := asCall(save.at)
	if save.at != save.origin || save.place.Path != "" || !program.Declares(fn.Body, save.place.Root) || len(c.refetches(fn, save.place)) == 0 {
		return nil
	}
	sel, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || len(call.Args) >= c.Info.TypeOf(sel).(*types.Signature).Params().Len() {
		return nil // the subresource has options of other types
	}
	if status := method(c.Info.TypeOf(sel.X), "Status"); !is(status, clientPkg) {
		return nil
	}
	for _, e := range c.effectsOf(fn, assigns, addsFinalizer, dropsFinalizer) {
		if e.place.Within(save.place) && !c.changesStatus(e, save.place) {
			return nil
		}
	}
	// Labels and annotations can be changed with no assignment to the object.
	if program.Any(fn.Body, func(sel *ast.SelectorExpr) bool {
		return is(c.Info.Uses[sel.Sel], metav1Pkg, "Labels", "Annotations", "GetLabels", "GetAnnotations") && c.PlaceOf(sel.X).Same(save.place)
	}) {
		return nil
	}
	for other := range program.All[*ast.CallExpr](fn.Body) {
		isRead := slices.Contains(c.refetches(fn, save.place), ast.Node(other))
		if other != call && !isRead && slices.ContainsFunc(other.Args, func(arg ast.Expr) bool {
			return program.IsReference(c.Info.TypeOf(arg)) && c.PlaceOf(arg).Within(save.place) && !c.PlaceOf(arg).Within(save.place.Field("Status"))
		}) {
			return nil
		}
	}
	return newFix("Write to the status subresource", insert(sel.Sel.Pos(), "Status()."))
}
