package reconciletest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

// state returns the cluster's and the outside state, without what cannot be the same in two runs.
func (r *run) state(ctx context.Context) (state.Tree, error) {
	all := state.Tree{}
	for _, obj := range r.world.all() {
		r.place(all, obj)
	}
	snapshot, err := r.outsideState(ctx)
	if value := r.normaliser().Normalise(state.Outside, snapshot); value != nil {
		all[state.Outside] = value
	}
	return all, err
}

// place adds obj, if there is one, to a state.
func (r *run) place(all state.Tree, obj *unstructured.Unstructured) {
	if obj == nil || r.ignores(obj.GetKind()) {
		return
	}
	generation := obj.GetGeneration()
	obj = withoutBookkeeping(obj)
	withoutRival(obj)
	// Generations depend on the path taken. What matters is whether status has caught up.
	if status, ok := obj.Object["status"].(map[string]any); ok {
		conditions, _ := status["conditions"].([]any)
		for _, holder := range slices.Concat(conditions, []any{status}) {
			if fields, _ := holder.(map[string]any); fields["observedGeneration"] == generation {
				fields["observedGeneration"] = state.Placeholder("the current generation")
			} else if fields["observedGeneration"] != nil {
				fields["observedGeneration"] = state.Placeholder("another generation")
			}
		}
	}
	kind, name := obj.GetKind(), r.shortName(obj.GetNamespace(), obj.GetName())
	if all[kind] == nil {
		all[kind] = state.Tree{}
	}
	named := all[kind].(state.Tree)
	if named[name] != nil { // Two API groups have this kind.
		name += " (" + obj.GroupVersionKind().Group + ")"
	}
	named[name] = r.normaliser().Normalise(kind, obj.Object)
}

// withoutBookkeeping returns a copy without the fields that change with every write.
func withoutBookkeeping(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	return obj
}

func (r *run) normaliser() state.Normaliser {
	return state.Normaliser{Ignore: r.Ignore, NameUID: r.nameUID}
}

// nameUID says whose a UID is, so that a reference to a predecessor still shows.
func (r *run) nameUID(uid string) string {
	born, ours := r.world.birth(types.UID(uid))
	switch {
	case !ours:
		return uid
	case r.world.alive(types.UID(uid)):
		return "<UID of " + r.label(born.key) + ">"
	}
	return "<UID of a deleted " + born.kind.Kind + ">"
}

// outsideState returns Scenario.Snapshot's result as plain JSON values, which it cannot change later.
func (r *run) outsideState(ctx context.Context) (value any, err error) {
	if r.Snapshot == nil {
		return nil, nil
	}
	snapshot, err := r.Snapshot(ctx)
	if err != nil {
		return nil, fmt.Errorf("taking a snapshot of the outside state: %w", err)
	}
	data, err := json.Marshal(snapshot)
	if err != nil {
		return nil, fmt.Errorf("encoding the snapshot of the outside state: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return state.SortLists(value), err
}

func (c *check) ignores(kind string) bool { return slices.Contains(c.Ignore, kind) }

func (c *check) label(k key) string { return k.kind.Kind + " " + c.shortName(k.namespace, k.name) }

// shortName leaves the run's namespace out, whose name is random.
func (c *check) shortName(namespace, name string) string {
	if namespace == c.namespace {
		return name
	}
	return path.Join(namespace, name)
}
