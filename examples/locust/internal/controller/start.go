package controller

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/run"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// trackSpec begins a new run for a new token, or for an edit that comes before
// any load. A later edit is only reported.
func trackSpec(test *v2.LocustTest) error {
	fixed := test.Spec
	fixed.Abort, fixed.RunToken, fixed.TTLSecondsAfterFinished = false, "", nil
	encoded, err := json.Marshal(fixed)
	if err != nil {
		return err
	}
	hash := fmt.Sprintf("%.8x", sha256.Sum256(encoded))

	current := test.Status.Run
	editedInTime := current != nil && current.SpecHash != hash && !run.Committed(test) && test.Status.Verdict == nil
	if current == nil || current.Token != test.Spec.RunToken || editedInTime {
		test.Status = v2.LocustTestStatus{
			Phase:           v2.PhasePending,
			ExpectedWorkers: test.Spec.Worker.Replicas,
			Conditions:      test.Status.Conditions,
			Run: &v2.Run{
				Generation: test.Generation, Token: test.Spec.RunToken, SpecHash: hash,
				Thresholds: test.Spec.Thresholds, StartSeconds: resources.StartSeconds(test),
			},
		}
		conditions.MarkUnknown(test, v2.PodsHealthy, reasonStarting, "Not every Pod has started")
		conditions.MarkFalse(test, v2.TestCompleted, "TestInProgress", "The run has not ended")
		conditions.MarkFalse(test, v2.WorkersConnected, "WaitingForWorkers", "Not every worker has connected")
	}
	if test.Status.Run.SpecHash == hash {
		conditions.Delete(test, v2.SpecDrifted)
	} else {
		conditions.MarkTrue(test, v2.SpecDrifted, "SpecChangeIgnored",
			"The run uses generation %d; change spec.runToken to run the current spec", test.Status.Run.Generation)
	}
	// These describe the run, so they hold for every generation, and kubectl wait must know it.
	for _, typ := range []string{v2.TestCompleted, v2.WorkersConnected, v2.PodsHealthy} {
		if c, ok := conditions.Get(test, typ); ok {
			conditions.Set(test, c)
		}
	}
	return nil
}

// start makes the children. Once the master runs it commits the run to its worker Job, in memory, and returns nil.
func (r *reconciler) start(ctx context.Context, test *v2.LocustTest, seen run.Observed) error {
	if seen.Leftovers {
		_, err := r.children.Prune(ctx, test)
		return errors.Join(err, r.halt(ctx, seen), reconcile.Wait("Replacing", "Removing the Jobs of the previous run"))
	}
	if test.Undecodable != "" {
		return reconcile.Wait(reasonStarting, "the test starts when that is corrected")
	}
	want, err := resources.Build(test)
	if err != nil {
		return reconcile.Terminal("InvalidCommand", err)
	}
	if err := r.checkReferences(ctx, test); err != nil {
		return err
	}
	jobs := ownership.Stage{Children: []client.Object{want.Master, want.Worker}}
	made := seen.Master.Job != nil && seen.Worker.Job != nil
	if made {
		// A held Job is still repaired, but an upgrade of the operator does not replace it.
		jobs.Hold = reconcile.Wait(reasonStarting, waitingForMaster)
	}
	err = r.children.SyncStages(ctx, test, ownership.Stage{Children: want.Support}, jobs)
	if onlyHeld := reconcile.Classify(err).Reason == reasonStarting; err != nil && !onlyHeld {
		return err
	}
	if !made || seen.Master.Started() == 0 {
		return r.waitForPods(ctx, test, seen.Master, waitingForMaster)
	}
	test.Status.Run.WorkerJobUID = seen.Worker.Job.UID
	test.Status.StartTime = ptr.To(metav1.Now())
	return nil
}
