package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/run"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

func TestPodThatFoundANodeIsNoLongerBlamedOnScheduling(t *testing.T) {
	c := strictClient(t)
	test := &v2.LocustTest{ObjectMeta: metav1.ObjectMeta{Namespace: testcluster.Namespace(t, c)}}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pulling", UID: "pulling"}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: resources.Container, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}},
	}}
	waitAfter := func(reason string) error {
		require.NoError(t, c.Create(t.Context(), &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: test.Namespace, GenerateName: "warning-"},
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: test.Namespace, UID: pod.UID},
			Type:           corev1.EventTypeWarning, Reason: reason, Message: reason,
		}))
		return (&reconciler{live: c}).waitForPods(t.Context(), test, run.Role{Job: &batchv1.Job{}, Pods: []*corev1.Pod{pod}}, waitingForWorkers)
	}
	assert.ErrorContains(t, waitAfter("FailedScheduling"), waitingForWorkers)
	assert.ErrorContains(t, waitAfter("FailedMount"), "Pod pulling: FailedMount")
}
