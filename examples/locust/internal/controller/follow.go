package controller

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/locust"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/run"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

const (
	// releasedAnnotation keeps a worker Job that was suspended again from being released twice.
	releasedAnnotation = "locust.io/released"
	// Stored times lose their fraction, so this keeps probes at least ten seconds apart.
	probeInterval = 11 * time.Second
)

// follow releases the workers and shows the run's progress.
func (r *reconciler) follow(ctx context.Context, test *v2.LocustTest, seen run.Observed) error {
	status := &test.Status
	if job := seen.Worker.Job; !metav1.HasAnnotation(job.ObjectMeta, releasedAnnotation) {
		patch := client.MergeFromWithOptions(job.DeepCopy(), client.MergeFromWithOptimisticLock{})
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, releasedAnnotation, "true")
		job.Spec.Suspend = ptr.To(false)
		if err := r.client.Patch(ctx, job, patch); err != nil {
			return err
		}
	}
	if untilProbe(test) <= 0 {
		probe(ctx, test, seen.Master.Pods[0].Status.PodIP)
	}
	if status.Phase == v2.PhasePending {
		if seen.Worker.Started() < int(status.ExpectedWorkers) && !conditions.IsTrue(test, v2.WorkersConnected) {
			return r.waitForPods(ctx, test, seen.Worker, waitingForWorkers)
		}
		status.Phase = v2.PhaseRunning
		conditions.MarkTrue(test, v2.PodsHealthy, "PodsStarted", "Every Pod has started")
	}
	return reconcile.After(max(untilProbe(test), time.Second), reconcile.Wait("Running", "The test is running"))
}

func untilProbe(test *v2.LocustTest) time.Duration {
	last := ptr.Deref(test.Status.StartTime, metav1.Time{})
	if live := test.Status.Live; live != nil {
		last = live.ProbeTime
	}
	return time.Until(last.Add(probeInterval))
}

// probe copies the master's statistics into status. The run does not depend on it.
func probe(ctx context.Context, test *v2.LocustTest, ip string) {
	stats, err := locust.FetchStats(ctx, ip, locust.WebPort)
	if err != nil {
		ctrl.LoggerFrom(ctx).V(1).Info("Cannot read the master's statistics", "cause", err)
		test.Status.Live = &v2.Live{State: "unreachable", ProbeTime: metav1.Now()}
		if !conditions.IsTrue(test, v2.WorkersConnected) {
			conditions.MarkUnknown(test, v2.WorkersConnected, "MasterUnreachable", "The operator cannot reach the master's web port")
		}
		return
	}
	test.Status.Live = &v2.Live{State: stats.State, Users: stats.Users, RequestsPerSecond: stats.RequestsPerSecond, ProbeTime: metav1.Now()}
	show(test, stats.Workers, stats.Results)
}

// showSummary copies the master's last word into status, if it has left one.
func showSummary(test *v2.LocustTest, seen run.Observed) {
	if summary, ok := seen.Summary(); ok && summary.Ending != locust.Unsupported {
		show(test, summary.Workers, summary.Results)
	}
}

func show(test *v2.LocustTest, workers int32, results v2.Results) {
	test.Status.ConnectedWorkers, test.Status.Results = workers, &results
	if workers >= test.Status.ExpectedWorkers {
		conditions.MarkTrue(test, v2.WorkersConnected, "AllWorkersConnected", "Every worker has connected")
	} else if !conditions.IsTrue(test, v2.WorkersConnected) { // Workers leave and rejoin as the load ends.
		conditions.MarkFalse(test, v2.WorkersConnected, "WaitingForWorkers", "Not every worker has connected")
	}
}
