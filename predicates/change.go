package predicates

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilekit/reconcilekit/internal/fields"
	"github.com/reconcilekit/reconcilekit/internal/status"
)

// onChange filters updates by changed, but passes those that no controller can afford to miss.
func onChange(changed func(before, after client.Object) bool) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld, e.ObjectNew
		if status.IsNil(before) || status.IsNil(after) {
			return true
		}
		replaced := before.GetUID() != after.GetUID() // After a relist, a delete and a create arrive as one update.
		deletionBegan := before.GetDeletionTimestamp() == nil && after.GetDeletionTimestamp() != nil
		return replaced || deletionBegan || changed(before, after)
	}}
}

// SpecChanged passes an update of an object's content, for any kind. That is an update which changes the generation.
//
// Some kinds have no generation, such as Secret and Service. For those it passes a change to anything but metadata and
// status. If such a kind is watched as metadata only, it cannot see what changed, and passes every write.
func SpecChanged() predicate.Predicate { return onChange(specChanged) }

func specChanged(before, after client.Object) bool {
	if before.GetGeneration() != 0 || after.GetGeneration() != 0 {
		return before.GetGeneration() != after.GetGeneration()
	}
	if _, ok := after.(*metav1.PartialObjectMetadata); ok {
		return before.GetResourceVersion() != after.GetResourceVersion()
	}
	return !fields.SameContent(before, after)
}

// SpecOrMetadataChanged is for the kind that a controller is For. It drops the events of the controller's own status
// writes, and of the finalizer that it adds.
//
// It passes what [SpecChanged] does. It also passes a change of labels, annotations or owners, the removal of a
// finalizer, and the cache's periodic resync.
//
// No pass follows a status write. So if a pass read the status from before that write, nothing corrects it until the
// next event. reconcile.Loop avoids that by waiting for the cache.
func SpecOrMetadataChanged() predicate.Predicate {
	return onChange(func(before, after client.Object) bool {
		return specChanged(before, after) ||
			!maps.Equal(before.GetLabels(), after.GetLabels()) ||
			!maps.Equal(before.GetAnnotations(), after.GetAnnotations()) ||
			!reflect.DeepEqual(before.GetOwnerReferences(), after.GetOwnerReferences()) ||
			slices.ContainsFunc(before.GetFinalizers(), func(name string) bool { return !slices.Contains(after.GetFinalizers(), name) }) ||
			isResync(before, after)
	})
}

// isResync recognises the update that a cache makes up from one version of an object.
func isResync(before, after client.Object) bool {
	if before == after {
		return true
	}
	version := after.GetResourceVersion()
	return version != "" && version == before.GetResourceVersion() && reflect.DeepEqual(before, after)
}

// AnnotationChanged passes an update that adds, changes or removes one of these annotations; with no
// keys, any annotation.
func AnnotationChanged(keys ...string) predicate.Predicate {
	return keyChanged(client.Object.GetAnnotations, slices.Clone(keys))
}

// LabelChanged is AnnotationChanged for labels.
func LabelChanged(keys ...string) predicate.Predicate {
	return keyChanged(client.Object.GetLabels, slices.Clone(keys))
}

func keyChanged(get func(client.Object) map[string]string, keys []string) predicate.Predicate {
	return onChange(func(before, after client.Object) bool {
		a, b := get(before), get(after)
		if len(keys) == 0 {
			return !maps.Equal(a, b)
		}
		return slices.ContainsFunc(keys, func(key string) bool {
			x, inA := a[key]
			y, inB := b[key]
			return x != y || inA != inB
		})
	})
}

// ConditionChanged passes an update in which a condition of one of these types appears, goes, or changes
// its status, reason, message or observed generation; with no types, any condition. Timestamps and order
// do not count. It understands the condition structs of built-in kinds.
func ConditionChanged(types ...string) predicate.Predicate {
	types = slices.Clone(types)
	differs := func(these, others []metav1.Condition) bool {
		return slices.ContainsFunc(these, func(c metav1.Condition) bool {
			if len(types) > 0 && !slices.Contains(types, c.Type) {
				return false
			}
			other := meta.FindStatusCondition(others, c.Type)
			if other == nil {
				return true
			}
			c.LastTransitionTime = other.LastTransitionTime
			return c != *other
		})
	}
	return onChange(func(before, after client.Object) bool {
		a, b := status.Conditions(before), status.Conditions(after)
		return differs(a, b) || differs(b, a)
	})
}

// FieldChanged passes an update of a T that changes what field returns, compared as Kubernetes does:
// "1Gi" equals "1024Mi", and an empty slice a nil one. Updates of other kinds pass, so it is safe in
// WithEventFilter. field must not mutate the object, which belongs to the cache; if it is nil,
// FieldChanged panics.
func FieldChanged[T client.Object, V any](field func(T) V) predicate.Predicate {
	if field == nil {
		panic("predicates: FieldChanged needs a function")
	}
	return onChange(func(before, after client.Object) bool {
		a, isT := before.(T)
		b, alsoT := after.(T)
		return !isT || !alsoT || !equal(field(a), field(b))
	})
}

func equal[V any](a, b V) (same bool) {
	defer func() {
		if recover() != nil { // Semantic panics on an unexported field, such as time.Time's.
			same = reflect.DeepEqual(a, b)
		}
	}()
	return equality.Semantic.DeepEqual(a, b)
}
