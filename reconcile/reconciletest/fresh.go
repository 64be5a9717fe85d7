package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

// freshStart is what Scenario.CompareFresh needs of the undisturbed run.
type freshStart struct {
	objects  []*unstructured.Unstructured // as a user would create them now, oldest first
	children state.Tree
}

func (r *run) freshStart() freshStart {
	start := freshStart{children: r.children()}
	for _, obj := range slices.Backward(r.created()) {
		if !isTerminating(obj) {
			start.objects = append(start.objects, r.asTheUserWroteIt(obj))
		}
	}
	return start
}

// children is the state of what the reconciler created, without status, which tells of the way taken.
func (r *run) children() state.Tree {
	children := state.Tree{}
	for _, obj := range r.world.all() {
		if born, _ := r.world.birth(obj.GetUID()); born.by == byReconciler {
			obj = obj.DeepCopy()
			delete(obj.Object, "status")
			r.place(children, obj)
		}
	}
	return children
}

// asTheUserWroteIt returns obj without status, and with only the metadata that steps gave it: a reconciler's
// note that the work is done must not reach a new object. The UID stays, for playFresh to replace.
func (r *run) asTheUserWroteIt(obj *unstructured.Unstructured) *unstructured.Unstructured {
	labels, annotations := map[string]string{}, map[string]string{}
	for _, ch := range r.world.since(0) {
		if ch.by != byScenario || ch.after == nil || ch.after.GetUID() != obj.GetUID() {
			continue
		}
		before := ch.before
		if before == nil {
			before = &unstructured.Unstructured{}
		}
		replay(labels, before.GetLabels(), ch.after.GetLabels())
		replay(annotations, before.GetAnnotations(), ch.after.GetAnnotations())
	}
	born, _ := r.world.birth(obj.GetUID())
	made := obj.DeepCopy()
	delete(made.Object, "status")
	made.Object["metadata"] = blank(obj.GroupVersionKind(), keyOf(obj)).Object["metadata"]
	made.SetUID(obj.GetUID())
	made.SetOwnerReferences(born.after.GetOwnerReferences())
	made.SetLabels(labels)
	made.SetAnnotations(annotations)
	return made
}

// replay makes in m the edit that led from before to after.
func replay(m, before, after map[string]string) {
	maps.DeleteFunc(m, func(name, _ string) bool {
		_, kept := after[name]
		return !kept
	})
	for name, value := range after {
		if old, had := before[name]; !had || old != value {
			m[name] = value
		}
	}
}

// playFresh creates the steps' objects in their final form, and compares the children that they get.
func (r *run) playFresh(ctx context.Context) error {
	r.step = r.lastInhabitedStep()
	edited := r.steps[r.step]
	if len(edited.fresh.objects) == 0 {
		return errors.New("no step leaves an object for CompareFresh to create")
	}
	r.history.Step("the objects are created in their final form")
	if err := r.act(ctx, func(ctx context.Context) error { return r.createAll(ctx, edited.fresh.objects) }); err != nil {
		return err
	}
	found := state.Compare(edited.fresh.children, r.children(), edited.volatile)
	if len(found) == 0 {
		return nil
	}
	for i, d := range found {
		found[i].Want, found[i].Got = d.Got, d.Want // The new object's children are the right ones.
	}
	return r.found(problem(ruleFresh, "an edited object's children differ from a new one's").with(damageOf(found, state.Difference.String)...))
}

func (r *run) createAll(ctx context.Context, objects []*unstructured.Unstructured) error {
	successors := map[types.UID]types.UID{}
	for _, original := range objects {
		obj := original.DeepCopy()
		obj.SetUID("")
		owners := obj.GetOwnerReferences()
		for i, owner := range owners {
			if uid, ok := successors[owner.UID]; ok {
				owners[i].UID = uid
			}
		}
		obj.SetOwnerReferences(owners)
		if err := r.clients[byScenario].Create(ctx, obj); err != nil {
			return fmt.Errorf("creating %s in its final form, for CompareFresh: %w", r.label(keyOf(obj)), err)
		}
		successors[original.GetUID()] = obj.GetUID()
	}
	return nil
}
