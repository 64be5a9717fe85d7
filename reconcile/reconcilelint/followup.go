package reconcilelint

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// FollowUp reports a write that is made only when CreateOrUpdate, or its like, has just changed something.
var FollowUp = newAnalyzer("followup", `report a write that is made only when CreateOrUpdate has just changed something

If that write fails, the next pass finds nothing to change, and so never makes it.`, checkFollowUps)

const followUpMessage = "%s only if an earlier write of this pass changed something: after a failure or a restart in between, " +
	"the next pass finds no change and skips it for good; decide from what is stored, such as a checksum in an annotation"

// followUps compares the pass that makes a change with the one that retries it.
type followUps struct {
	*check
	first, retry *program.Scenario
}

func checkFollowUps(c *check) error {
	if !slices.ContainsFunc(c.Calls, func(call *ast.CallExpr) bool { return c.unchanged(call, 0) != nil }) {
		return nil
	}
	f := followUps{c, c.Suppose(nil), c.Suppose(c.unchanged)}
	for _, fn := range c.Funcs {
		if !f.rollsBack(fn) {
			f.checkCalls(fn)
			f.checkEdits(fn)
		}
	}
	for _, u := range c.upserts() {
		for _, edit := range c.mutations(u, assigns) {
			f.checkEdit(edit, c.PlaceOf(u.object), c.mutations(u, assigns))
		}
	}
	return nil
}

// unchanged gives the results of a pass that finds everything as it should be.
func (c *check) unchanged(e ast.Expr, index int) constant.Value {
	const none = "unchanged" // controllerutil.OperationResultNone
	call := asCall(e)
	if call == nil {
		return nil
	}
	if index == 0 && c.calls(call, kitOwnershipPkg, "Apply", "CreateOrUpdate") {
		return constant.MakeBool(false)
	}
	results, ok := c.Info.TypeOf(call).(*types.Tuple)
	if ok && index < results.Len() && isType(results.At(index).Type(), utilPkg, "OperationResult") {
		return constant.MakeString(none)
	}
	return nil
}

func (f followUps) skipped(n ast.Node) bool { return !f.retry.Reaches(n) && f.first.Reaches(n) }

func (f followUps) checkCalls(fn *program.Func) {
	for _, call := range callsIn(fn) {
		if !f.skipped(call) {
			continue
		}
		if slices.ContainsFunc(f.requestsBehind(call, f.first), func(r request) bool { return !f.recordsEvent(r) && !f.madeOnRetry(r, fn) }) {
			f.report(call, nil, followUpMessage, types.ExprString(call.Fun)+" writes")
		}
	}
}

// madeOnRetry reports whether the retry may make up for r by another way. Status is often saved further out, at the end of a pass.
func (f followUps) madeOnRetry(r request, fn *program.Func) bool {
	funcs := []*program.Func{fn}
	if r.status {
		funcs = withCallers(fn)
	}
	for _, fn := range funcs {
		if r.status && slices.Contains(f.handlers, fn) {
			return true
		}
		for _, call := range callsIn(fn) {
			if f.retry.Reaches(call) && slices.ContainsFunc(f.requestsBehind(call, f.retry), func(other request) bool {
				return f.mayRepeat(r, other) && !f.isAnotherObject(r, other)
			}) {
				return true
			}
		}
	}
	return false
}

// isAnotherObject reports whether one function makes both writes, from different variables.
func (f followUps) isAnotherObject(a, b request) bool {
	if a.object == nil || b.object == nil || a.status || f.Enclosing(a.call) != f.Enclosing(b.call) {
		return false
	}
	return a.call != b.call && !f.PlaceOf(a.object).Same(f.PlaceOf(b.object))
}

// checkEdits looks at the changes in memory that a write of every pass then saves.
func (f followUps) checkEdits(fn *program.Func) {
	edits := f.effectsOf(fn, assigns)
	for _, save := range f.effectsOf(fn, updates, patches) {
		for _, edit := range edits {
			if f.Precedes(edit.at, save.at) && f.retry.Reaches(save.at) {
				f.checkEdit(edit, save.place, edits)
			}
		}
	}
}

func (f followUps) checkEdit(edit effect, object program.Place, others []effect) {
	assign, ok := edit.origin.(*ast.AssignStmt)
	if !ok || !edit.place.Within(object) || edit.place.Within(object.Field("Status")) {
		return
	}
	// Making room for an entry, as in "annotations = map[string]string{}", changes nothing by itself.
	if slices.ContainsFunc(others, func(other effect) bool { return other.place.Within(edit.place) && other.place != edit.place }) {
		return
	}
	isSkipped := func(e effect) bool { return f.skipped(e.at) || f.skipped(e.origin) }
	setAnyway := slices.ContainsFunc(others, func(other effect) bool { return other.place.Same(edit.place) && !isSkipped(other) })
	if isSkipped(edit) && !setAnyway {
		f.report(assign, nil, followUpMessage, types.ExprString(assign.Lhs[0])+" is set")
	}
}

// rollsBack reports whether fn deletes what it has just made, so that the retry makes it again.
func (f followUps) rollsBack(fn *program.Func) bool {
	return slices.ContainsFunc(callsIn(fn), func(call *ast.CallExpr) bool {
		r, ok := f.requestOf(call)
		if !ok || r.method != "Delete" || r.object == nil || !f.skipped(call) {
			return false
		}
		return slices.ContainsFunc(f.effectsOf(fn, createsOrUpdates), func(e effect) bool { return e.place.Same(f.PlaceOf(r.object)) })
	})
}
