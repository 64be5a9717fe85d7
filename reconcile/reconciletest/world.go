package reconciletest

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// key identifies an object, in any of its API versions.
type key struct {
	kind            schema.GroupKind
	namespace, name string
}

func keyOf(obj *unstructured.Unstructured) key {
	return key{obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
}

func (k key) compare(o key) int {
	return cmp.Or(cmp.Compare(k.kind.Kind, o.kind.Kind), cmp.Compare(k.kind.Group, o.kind.Group),
		cmp.Compare(k.namespace, o.namespace), cmp.Compare(k.name, o.name))
}

// actor is who sends a write.
type actor string

const (
	byReconciler actor = "the reconciler"
	byScenario   actor = "the scenario"
	byStandIn    actor = "the stand-in"
	byCollector  actor = "the garbage collector"
	byRival      actor = "another controller"
	byServer     actor = "the API server"
	byInvariant  actor = "the invariant"
)

// change is one watch event. before is nil for a creation and after for a removal. The objects are
// shared, and never modified.
type change struct {
	key
	before, after *unstructured.Unstructured
	by            actor
}

// deletes is true of the change with which an object begins to go.
func (ch change) deletes() bool {
	wasLive := ch.before != nil && !isTerminating(ch.before)
	isLive := ch.after != nil && !isTerminating(ch.after)
	return wasLive && !isLive
}

// world is what the API server holds of one run. Every write passes through the checker, so it needs
// no watch, and there is never an event still on its way to wait for.
type world struct {
	mu      sync.Mutex
	log     []change
	objects map[key]*unstructured.Unstructured // nil for one that is gone
	births  map[types.UID]change
}

func newWorld() *world {
	return &world{objects: map[key]*unstructured.Unstructured{}, births: map[types.UID]change{}}
}

// record notes that k is now obj, or gone if obj is nil.
func (w *world) record(k key, obj *unstructured.Unstructured, by actor) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.objects[k]
	stillAbsent := old == nil && obj == nil
	unchanged := old != nil && obj != nil && old.GetResourceVersion() == obj.GetResourceVersion()
	if stillAbsent || unchanged {
		return
	}
	ch := change{k, old, obj, by}
	if old == nil {
		w.births[obj.GetUID()] = ch
	}
	w.objects[k] = obj
	w.log = append(w.log, ch)
}

// get returns nil for an object that is gone. known is false if this run never had it.
func (w *world) get(k key) (obj *unstructured.Unstructured, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	obj, known = w.objects[k]
	return obj, known
}

// birth returns the creation of the object with this UID, if this run made it.
func (w *world) birth(uid types.UID) (change, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ch, ok := w.births[uid]
	return ch, ok
}

func (w *world) alive(uid types.UID) bool {
	born, _ := w.birth(uid)
	obj, _ := w.get(born.key)
	return obj != nil && obj.GetUID() == uid
}

// controllerOf returns nil unless obj's controller is alive, and the run's.
func (w *world) controllerOf(obj *unstructured.Unstructured) *unstructured.Unstructured {
	ref := metav1.GetControllerOf(obj)
	if ref == nil || !w.alive(ref.UID) {
		return nil
	}
	born, _ := w.birth(ref.UID)
	controller, _ := w.get(born.key)
	return controller
}

func (w *world) all() []*unstructured.Unstructured {
	w.mu.Lock()
	defer w.mu.Unlock()
	return inOrder(w.objects)
}

// version counts the changes so far.
func (w *world) version() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.log)
}

func (w *world) since(version int) []change {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.log[version:])
}

func inOrder(objects map[key]*unstructured.Unstructured) []*unstructured.Unstructured {
	var all []*unstructured.Unstructured
	for _, k := range slices.SortedFunc(maps.Keys(objects), key.compare) {
		if obj := objects[k]; obj != nil {
			all = append(all, obj)
		}
	}
	return all
}
