package predicates_test

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilekit/reconcilekit/predicates"
)

// A Secret has no generation, so the stock predicate never sees it change.
func ExampleSpecChanged() {
	rotated := event.UpdateEvent{
		ObjectOld: &corev1.Secret{Data: map[string][]byte{"token": []byte("old")}},
		ObjectNew: &corev1.Secret{Data: map[string][]byte{"token": []byte("new")}},
	}
	fmt.Println(predicate.GenerationChangedPredicate{}.Update(rotated), predicates.SpecChanged().Update(rotated))
	// Output: false true
}

func ExampleFieldChanged() {
	phase := predicates.FieldChanged(func(pod *corev1.Pod) corev1.PodPhase { return pod.Status.Phase })

	pending, running := &corev1.Pod{}, &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	fmt.Println(phase.Update(event.UpdateEvent{ObjectOld: pending, ObjectNew: running}))
	fmt.Println(phase.Update(event.UpdateEvent{ObjectOld: running, ObjectNew: running}))
	// Output:
	// true
	// false
}

func ExampleSpecOrMetadataChanged() {
	before := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Generation: 1, ResourceVersion: "1"}}
	running, labelled := before.DeepCopy(), before.DeepCopy()
	running.ResourceVersion, running.Status.Phase = "2", corev1.PodRunning
	labelled.ResourceVersion, labelled.Labels = "2", map[string]string{"tier": "gold"}

	for _, after := range []*corev1.Pod{running, labelled} {
		fmt.Println(predicates.SpecOrMetadataChanged().Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}))
	}
	// Output:
	// false
	// true
}

func ExampleConditionChanged() {
	running, complete := &batchv1.Job{}, &batchv1.Job{}
	complete.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}

	fmt.Println(predicates.ConditionChanged("Complete", "Failed").Update(event.UpdateEvent{ObjectOld: running, ObjectNew: complete}))
	// Output: true
}
