package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/run"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

const (
	reasonStarting    = "Starting"
	waitingForMaster  = "Waiting for the master to start"
	waitingForWorkers = "Waiting for the workers to start"
	// startPoll is how often Pods that have not started are looked into.
	startPoll = 5 * time.Second
)

var referencedKinds = []string{"ConfigMap", "Secret"}

func metadataOf(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

// checkReferences returns a Wait for the first missing ConfigMap or Secret. A watch ends the wait.
func (r *reconciler) checkReferences(ctx context.Context, test *v2.LocustTest) error {
	for _, kind := range referencedKinds {
		for _, key := range resources.References(test, kind) {
			if err := r.metadata.Get(ctx, key, metadataOf(kind)); apierrors.IsNotFound(err) {
				return reconcile.After(5*time.Minute, unhealthy(test, kind+"NotFound", kind+" "+key.Name+" does not exist"))
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// waitForPods returns a Wait that says what keeps a role's Pods from starting.
func (r *reconciler) waitForPods(ctx context.Context, test *v2.LocustTest, role run.Role, message string) error {
	if reason, message := role.Obstacle(); reason != "" {
		return unhealthy(test, reason, message)
	}
	// A quota, an admission policy or a failed mount shows nowhere but in an event.
	if stuck := role.Stuck(startPoll / 2); stuck != nil {
		var warnings corev1.EventList
		// A Pod that is stuck has a node, so the scheduler's warnings are past.
		current := fields.ParseSelectorOrDie("type=Warning,reason!=FailedScheduling,involvedObject.uid=" + string(stuck.GetUID()))
		if err := r.live.List(ctx, &warnings, &client.ListOptions{Namespace: test.Namespace, FieldSelector: current}); err != nil {
			return err
		}
		if len(warnings.Items) > 0 {
			last := slices.MaxFunc(warnings.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
			return unhealthy(test, last.Reason, last.InvolvedObject.Kind+" "+stuck.GetName()+": "+last.Message)
		}
	}
	conditions.MarkUnknown(test, v2.PodsHealthy, reasonStarting, "Not every Pod has started")
	return reconcile.After(startPoll, reconcile.Wait(reasonStarting, "%s", message))
}

// showHealth gives PodsHealthy its last value, when the run has its verdict.
func showHealth(test *v2.LocustTest, seen run.Observed) {
	if verdict := test.Status.Verdict; seen.Crash() != nil {
		conditions.MarkFalse(test, v2.PodsHealthy, verdict.Reason, "%s", verdict.Message)
	} else if reason, message := seen.Master.Obstacle(); reason != "" {
		conditions.MarkFalse(test, v2.PodsHealthy, reason, "%s", message)
	} else if conditions.IsTrue(test, v2.WorkersConnected) {
		conditions.MarkTrue(test, v2.PodsHealthy, "PodsStarted", "Every Pod has started")
	}
}

func unhealthy(test *v2.LocustTest, reason, message string) error {
	conditions.MarkFalse(test, v2.PodsHealthy, reason, "%s", message)
	return reconcile.After(startPoll, reconcile.Wait(reason, "%s", message))
}
