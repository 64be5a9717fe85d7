package run

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
)

const (
	// exitGrace is how long a Pod that is about to end is left to do so.
	exitGrace = 20 * time.Second
	// briefGrace replaces it for a master that may never have had its workers, and then would not end.
	briefGrace = 3 * time.Second
	// reportGrace is how long a master that has lost a worker is given to say whether the load had ended.
	reportGrace = 40 * time.Second
)

// Ending returns the Jobs that are about to finish by themselves, in a run that
// has its verdict. Suspending one would delete its Pods, and their logs.
func (o Observed) Ending(test *v2.LocustTest) (jobs []*batchv1.Job) {
	waited := time.Since(test.Status.Verdict.Time.Time)
	if waited >= exitGrace {
		return nil
	}
	// A master that loses its workers writes the results so far, and exits.
	loading := test.Status.Phase == v2.PhaseRunning && test.Status.Verdict.Reason != v2.ReasonScriptError
	worthWaiting := conditions.IsTrue(test, v2.WorkersConnected) || o.Worker.running() || waited < briefGrace
	if willReport := loading && o.Master.running() && worthWaiting; willReport || o.Master.exit() != nil {
		jobs = append(jobs, o.Master.Job)
	}
	// A kubelet reports a container's end a moment before its Pod's. Until then the Job counts the Pod as active.
	justExited := func(pod *corev1.Pod) bool {
		return state(pod).Terminated != nil && !ended(pod) && pod.DeletionTimestamp == nil
	}
	summary, _ := o.Summary()
	if toldToQuit := summary.Workers >= test.Status.ExpectedWorkers; toldToQuit || slices.ContainsFunc(o.Worker.Pods, justExited) {
		jobs = append(jobs, o.Worker.Job)
	}
	return slices.DeleteFunc(jobs, Idle)
}
