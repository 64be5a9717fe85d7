package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/run"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

var errStopping = reconcile.Wait("Stopping", "Waiting for the Pods to end")

// stop ends the Pods of a run that has its verdict, and then sets the final phase.
func (r *reconciler) stop(ctx context.Context, test *v2.LocustTest) error {
	status, verdict := &test.Status, test.Status.Verdict
	seen, err := observe(ctx, r.client, test)
	if err != nil {
		return err
	}
	showSummary(test, seen)
	if spared := seen.Ending(test); len(spared) > 0 {
		seen.Jobs = slices.DeleteFunc(seen.Jobs, func(job *batchv1.Job) bool { return slices.Contains(spared, job) })
		return errors.Join(r.halt(ctx, seen), reconcile.After(time.Second, errStopping))
	}
	if err := r.endLoad(ctx, test); err != nil {
		return err
	}

	status.Phase, status.CompletionTime, status.Live = v2.PhaseFailed, ptr.To(metav1.Now()), nil
	switch verdict.Reason {
	case v2.ReasonPassed:
		status.Phase = v2.PhaseSucceeded
	case v2.ReasonWorkersLost, v2.ReasonWorkersNeverConnected:
		conditions.MarkFalse(test, v2.WorkersConnected, verdict.Reason, "%s", verdict.Message)
	}
	conditions.MarkTrue(test, v2.TestCompleted, "Test"+string(status.Phase), "%s", verdict.Message)
	return nil
}

// endLoad stops every Pod of test. It returns a Wait until the API server itself shows that all have ended.
func (r *reconciler) endLoad(ctx context.Context, test *v2.LocustTest) error {
	for _, reader := range []client.Reader{r.client, r.live} {
		seen, err := observe(ctx, reader, test)
		if err == nil {
			err = r.halt(ctx, seen)
		}
		if err != nil {
			return err
		}
		if len(seen.Pods) > 0 {
			return errStopping
		}
	}
	return nil
}

// halt suspends the Jobs, which terminates their Pods but keeps those that have
// ended, and deletes the Pods that have lost their Job.
func (r *reconciler) halt(ctx context.Context, seen run.Observed) error {
	var errs []error
	for _, job := range seen.Jobs {
		if !run.Idle(job) {
			patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"suspend":true}}`, job.UID)
			errs = append(errs, client.IgnoreNotFound(r.client.Patch(ctx, job, client.RawPatch(types.MergePatchType, patch))))
		}
	}
	for _, pod := range seen.Pods {
		if metav1.GetControllerOf(pod) == nil && pod.DeletionTimestamp == nil {
			errs = append(errs, client.IgnoreNotFound(r.client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})))
		}
	}
	return errors.Join(errs...)
}

// report turns the verdict into the pass's outcome, and removes the children after the TTL.
func (r *reconciler) report(ctx context.Context, test *v2.LocustTest) (result ctrl.Result, err error) {
	if ttl := test.Spec.TTLSecondsAfterFinished; ttl != nil {
		if left := time.Until(test.Status.CompletionTime.Add(time.Duration(*ttl) * time.Second)); left > 0 {
			result.RequeueAfter = left
		} else if _, err := r.children.Prune(ctx, test); err != nil {
			return result, err
		}
	}
	if verdict := test.Status.Verdict; verdict.Reason != v2.ReasonPassed {
		return result, reconcile.Terminal(verdict.Reason, errors.New(verdict.Message))
	}
	return result, nil
}

// settled reports whether nothing is left to do for test, short of an edit.
func settled(test *v2.LocustTest) bool {
	return test.Status.CompletionTime != nil && test.Status.ObservedGeneration == test.Generation &&
		test.Spec.TTLSecondsAfterFinished == nil
}
