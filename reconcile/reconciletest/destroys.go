package reconciletest

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// confirmNothingDestroyed fails if, since the last step, a fault led to the deletion of an object that the undisturbed
// run keeps. Comparing states cannot show that: a claim that was made again looks the same, but is empty.
func (r *run) confirmNothingDestroyed() error {
	// Once the objects have been created again, their predecessors' children are due to go.
	if !r.thorough || r.role != trying || r.startedOver {
		return nil
	}
	f := problem(ruleDestroys, "an object is deleted that the undisturbed run keeps")
	for _, ch := range r.world.since(r.judged) {
		// A deletion that comes early may be collected before the reconciler can release anything.
		collected := ch.by == byCollector && !r.deletedEarly
		avoidable := ch.by == byReconciler || collected
		if avoidable && ch.deletes() && r.isKept(ch.key) {
			f = f.with(r.damageTo(ch.key, " was deleted by "+string(ch.by)))
		}
	}
	if len(f.damage) == 0 {
		return nil
	}
	return r.found(f)
}

// isKept reports whether the undisturbed run has the counterpart of k after the current step, and did not replace it.
func (r *run) isKept(k key) bool {
	name := r.stableName(k.name)
	if name == anyName && !r.existedAt(k, r.judged) {
		return false // Deleting a duplicate is a repair.
	}
	isCounterpart := func(other key) bool {
		return other.kind == k.kind && other.namespace == k.namespace && r.stableName(other.name) == name
	}
	steps := r.steps[r.step : r.step+1]
	if r.step == len(r.Steps) {
		// The deletion may have come early: in the middle of one step, and before another that asks to keep the object.
		if r.leftOutAnEdit() {
			return false
		}
		steps = r.steps
	}
	for _, step := range steps {
		if slices.ContainsFunc(step.changes, func(ch change) bool { return ch.deletes() && isCounterpart(ch.key) }) {
			return false
		}
	}
	return slices.ContainsFunc(r.steps[r.step].objects, func(obj *unstructured.Unstructured) bool { return isCounterpart(keyOf(obj)) })
}

func (r *run) existedAt(k key, version int) bool {
	return slices.ContainsFunc(r.world.since(0)[:version], func(ch change) bool { return ch.key == k })
}

func (r *run) leftOutAnEdit() bool {
	return slices.ContainsFunc(r.steps[r.played:len(r.Steps)], func(s settled) bool { return len(s.changes) > 0 })
}
