package predicates_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/predicates"
)

type app = testapi.App

// update returns the event of a write that edits obj.
func update[T client.Object](obj T, edit func(T)) event.UpdateEvent {
	obj.SetResourceVersion("1")
	after := obj.DeepCopyObject().(T)
	after.SetResourceVersion("2")
	edit(after)
	return event.UpdateEvent{ObjectOld: obj, ObjectNew: after}
}

func TestEachChangePassesOnlyThePredicatesThatItConcerns(t *testing.T) {
	all := map[string]predicate.Predicate{
		"spec": predicates.SpecChanged(), "metadata": predicates.SpecOrMetadataChanged(),
		"label": predicates.LabelChanged("a"), "anyLabel": predicates.LabelChanged(),
		"annotation": predicates.AnnotationChanged("a"), "anyAnnotation": predicates.AnnotationChanged(),
		"ready": predicates.ConditionChanged("Ready"), "anyCondition": predicates.ConditionChanged(),
		"phase": predicates.FieldChanged(func(a *app) string { return a.Status.Phase }),
	}
	everything := []string{"spec", "metadata", "label", "anyLabel", "annotation", "anyAnnotation", "ready", "anyCondition", "phase"}
	for name, c := range map[string]struct {
		edit func(*app)
		want []string
	}{
		"generation":           {func(a *app) { a.Generation++ }, []string{"spec", "metadata"}},
		"named empty label":    {func(a *app) { a.Labels = map[string]string{"a": ""} }, []string{"metadata", "label", "anyLabel"}},
		"other label":          {func(a *app) { a.Labels = map[string]string{"b": "x"} }, []string{"metadata", "anyLabel"}},
		"annotation removed":   {func(a *app) { a.Annotations = nil }, []string{"metadata", "annotation", "anyAnnotation"}},
		"owner added":          {func(a *app) { a.OwnerReferences = make([]metav1.OwnerReference, 1) }, []string{"metadata"}},
		"finalizer added":      {func(a *app) { a.Finalizers = append(a.Finalizers, "a.io/b") }, nil},
		"finalizer removed":    {func(a *app) { a.Finalizers = nil }, []string{"metadata"}},
		"resync":               {func(a *app) { a.ResourceVersion = "1" }, []string{"metadata"}},
		"status field":         {func(a *app) { a.Status.Phase = "Up" }, []string{"phase"}},
		"condition status":     {func(a *app) { conditions.MarkFalse(a, "Ready", "R", "") }, []string{"ready", "anyCondition"}},
		"condition reason":     {func(a *app) { conditions.MarkTrue(a, "Ready", "Other", "") }, []string{"ready", "anyCondition"}},
		"condition removed":    {func(a *app) { a.Status.Conditions = nil }, []string{"ready", "anyCondition"}},
		"other condition":      {func(a *app) { conditions.MarkTrue(a, "Other", "R", "") }, []string{"anyCondition"}},
		"condition time":       {func(a *app) { a.Status.Conditions[0].LastTransitionTime = metav1.Time{} }, nil},
		"replaced by a double": {func(a *app) { a.UID = "second" }, everything},
		"deletion starts":      {func(a *app) { a.DeletionTimestamp = &metav1.Time{} }, everything},
	} {
		before := &app{ObjectMeta: metav1.ObjectMeta{UID: "first", Generation: 1, Annotations: map[string]string{"a": "x"}, Finalizers: []string{"a.io/a"}}}
		conditions.MarkTrue(before, "Ready", "R", "")
		e := update(before, c.edit)
		var passed []string
		for label, p := range all {
			if p.Update(e) {
				passed = append(passed, label)
			}
		}
		assert.ElementsMatch(t, c.want, passed, name)
	}
	for name, p := range all {
		assert.True(t, p.Create(event.CreateEvent{}) && p.Delete(event.DeleteEvent{}) && p.Generic(event.GenericEvent{}), name)
		assert.True(t, p.Update(event.UpdateEvent{ObjectNew: (*app)(nil)}), "%s with no objects", name)
	}
}

func TestKindsWithoutAGenerationAreComparedByContent(t *testing.T) {
	p := predicates.SpecChanged()
	assert.True(t, p.Update(update(&corev1.Secret{}, func(s *corev1.Secret) { s.Data = map[string][]byte{"k": nil} })))
	assert.False(t, p.Update(update(&corev1.Secret{}, func(s *corev1.Secret) { s.Labels = map[string]string{"k": ""} })))
	assert.True(t, p.Update(update(&corev1.Service{}, func(s *corev1.Service) { s.Spec.ClusterIP = "None" })))
	assert.False(t, p.Update(update(&corev1.Service{}, func(s *corev1.Service) { s.Status.Conditions = make([]metav1.Condition, 1) })))

	type raw = unstructured.Unstructured
	assert.True(t, p.Update(update(&raw{Object: map[string]any{"data": "x"}}, func(u *raw) { delete(u.Object, "data") })))
	assert.False(t, p.Update(update(&raw{Object: map[string]any{"data": "x"}}, func(u *raw) { u.Object["status"] = "x" })))
	assert.True(t, p.Update(update(&metav1.PartialObjectMetadata{}, func(*metav1.PartialObjectMetadata) {})), "content unseen")
}

func TestConditionsOfBuiltInKindsAreSeenButNotTheirHeartbeats(t *testing.T) {
	job := func() *batchv1.Job {
		return &batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: "Complete", Status: "False"}}}}
	}
	p := predicates.ConditionChanged("Complete")
	assert.True(t, p.Update(update(job(), func(j *batchv1.Job) { j.Status.Conditions[0].Status = "True" })))
	assert.False(t, p.Update(update(job(), func(j *batchv1.Job) { j.Status.Conditions[0].LastProbeTime = metav1.Now() })))
	assert.False(t, p.Update(update(&corev1.ConfigMap{}, func(*corev1.ConfigMap) {})))
}

func TestATypedPredicatePassesOtherKindsWithoutPanic(t *testing.T) {
	p := predicates.FieldChanged(func(a *app) string { return a.Spec.Image })
	assert.True(t, p.Update(update(&corev1.Secret{}, func(*corev1.Secret) {})))
	assert.PanicsWithValue(t, "predicates: FieldChanged needs a function", func() { predicates.FieldChanged[*app, int](nil) })
}

func TestFieldsAreComparedAsKubernetesDoes(t *testing.T) {
	size := predicates.FieldChanged(func(a *app) resource.Quantity { return resource.MustParse(a.Spec.Image) })
	assert.False(t, size.Update(update(&app{Spec: testapi.AppSpec{Image: "1Gi"}}, func(a *app) { a.Spec.Image = "1073741824" })))
	opaque := predicates.FieldChanged(func(a *app) time.Time { return time.Unix(a.Generation, 0) })
	assert.True(t, opaque.Update(update(&app{}, func(a *app) { a.Generation++ })))
	assert.False(t, opaque.Update(update(&app{}, func(*app) {})))
}

func TestScopePredicatesFilterEveryEvent(t *testing.T) {
	in := &app{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Labels: map[string]string{"shard": "1"}}}
	out := &app{ObjectMeta: metav1.ObjectMeta{Namespace: "b"}}
	for _, p := range []predicate.Predicate{predicates.InNamespaces("a", "c"), predicates.MatchesLabels(labels.Set(in.Labels).AsSelector())} {
		for obj, want := range map[*app]bool{in: true, out: false, nil: false} {
			assert.Equal(t, want, p.Create(event.CreateEvent{Object: obj}))
			assert.Equal(t, want, p.Delete(event.DeleteEvent{Object: obj}))
			assert.Equal(t, want, p.Generic(event.GenericEvent{Object: obj}))
			assert.Equal(t, want, p.Update(event.UpdateEvent{ObjectOld: obj, ObjectNew: out}), "leaving")
			assert.Equal(t, want, p.Update(event.UpdateEvent{ObjectOld: out, ObjectNew: obj}), "arriving")
		}
	}
	assert.True(t, predicates.InNamespaces().Create(event.CreateEvent{Object: out}))
	assert.True(t, predicates.MatchesLabels(nil).Create(event.CreateEvent{Object: out}))
}
