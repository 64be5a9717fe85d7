package run

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/locust"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
)

// refusedAsRoot matches each way in which a kubelet enforces runAsNonRoot. No wait can cure that.
var refusedAsRoot = regexp.MustCompile(`^Pod \S+: container( has runAsNonRoot|'s runAsUser breaks)`)

// Judge returns how the run has ended, or nil while it goes on. One fault sets
// off others, so causes come before their effects.
func Judge(test *v2.LocustTest, seen Observed) *v2.Verdict {
	v := judge(test, seen)
	if summary, _ := seen.Summary(); v != nil && summary.Problem != "" && summary.Ending != locust.Unsupported {
		v.Message += "\n" + summary.Problem
	}
	return v
}

func judge(test *v2.LocustTest, seen Observed) *v2.Verdict {
	run, master, worker := test.Status.Run, seen.Master, seen.Worker
	summary, _ := seen.Summary()
	crash := seen.Crash()
	_, masterObstacle := master.Obstacle()
	lostAt, workerLost := worker.lostAt()
	jobGone := master.Job == nil || worker.Job == nil || worker.Job.UID != run.WorkerJobUID
	masterGone := Committed(test) && len(master.Pods) == 0
	late := test.Status.Phase == v2.PhasePending && master.Job != nil &&
		time.Since(master.Job.CreationTimestamp.Time) > time.Duration(run.StartSeconds)*time.Second

	switch {
	case summary.Ending == locust.Complete && crash == nil:
		// The workers exit with the master, and their codes must count whichever is reported first.
		if worker.running() && !test.Spec.Abort && time.Since(master.exit().FinishedAt.Time) < exitGrace {
			return nil
		}
		return grade(run.Thresholds, summary, master.exit().ExitCode)
	case test.Spec.Abort:
		return verdict(v2.ReasonAborted, "spec.abort was set")
	case Committed(test) && jobGone:
		return verdict(v2.ReasonInterrupted, "A Job of the run was deleted")
	case summary.Ending == locust.Unsupported:
		return verdict(v2.ReasonUnsupportedVersion, "%s", summary.Problem)
	case summary.Ending == locust.Deadline || master.failure().Reason == batchv1.JobReasonDeadlineExceeded:
		return verdict(v2.ReasonDeadlineExceeded, "The load had not ended by the run deadline: set --run-time, or raise spec.deadlines.runSeconds")
	case summary.Ending == locust.WorkersNeverConnected:
		return verdict(v2.ReasonWorkersNeverConnected, "%d of %d workers connected within %d s%s",
			summary.Workers, test.Status.ExpectedWorkers, run.StartSeconds, obstacle(test))
	case summary.Ending == locust.Interrupted:
		return verdict(v2.ReasonInterrupted, "The master was terminated before the load had ended")
	case crash != nil && crash.Reason != v2.ReasonWorkersLost:
		return crash
	case workerLost && master.running() && time.Since(lostAt) < reportGrace:
		// Only the master knows whether the load had ended. The Job stops the other workers, and it then reports.
		return nil
	case workerLost || summary.Ending == locust.WorkersLost:
		return cmp.Or(crash, verdict(v2.ReasonWorkersLost, "A worker quit, was deleted or stopped answering"))
	case masterGone || master.exit() != nil || master.failure().Reason != "":
		return verdict(v2.ReasonInterrupted, "The master was deleted, or ended without results")
	case refusedAsRoot.MatchString(masterObstacle):
		return verdict(v2.ReasonMasterNeverStarted, "%s. Set spec.security.podSecurityContext.runAsUser, which is %d "+
			"for the official image, and change spec.runToken", masterObstacle, resources.LocustUser)
	case late && !Committed(test) && master.Started() == 0:
		return verdict(v2.ReasonMasterNeverStarted, "The master did not start within %d s%s", run.StartSeconds, obstacle(test))
	case late && worker.Started() < int(test.Status.ExpectedWorkers):
		return verdict(v2.ReasonWorkersNeverConnected, "%d of %d workers started within %d s%s",
			worker.Started(), test.Status.ExpectedWorkers, run.StartSeconds, obstacle(test))
	}
	return nil
}

// Crash explains the failed Pod that spoils the run, or returns nil if there is none.
func (o Observed) Crash() *v2.Verdict {
	summary, summed := o.Summary()
	if pod := o.Master.failed(); pod != nil && !summed {
		return explain(pod, v2.ReasonInterrupted)
	}
	pod := o.Worker.failed()
	if pod == nil {
		return nil
	}
	crash := explain(pod, v2.ReasonWorkersLost)
	if crash.Reason == v2.ReasonWorkersLost && summary.AllReported {
		return nil
	}
	return crash
}

// grade judges a run that reached its end.
func grade(limits v2.Thresholds, summary locust.Summary, exitCode int32) *v2.Verdict {
	got := summary.Results
	var missed []string
	check := func(ok bool, format string, args ...any) {
		if !ok {
			missed = append(missed, fmt.Sprintf(format, args...))
		}
	}
	if limit := limits.MaxFailureRatio; limit != nil {
		check(got.Failures == 0 || float64(got.Failures)/float64(got.Requests) <= *limit,
			"%d of %d requests failed, above maxFailureRatio %v", got.Failures, got.Requests, *limit)
	}
	if limit := limits.MaxP95Ms; limit != nil {
		check(got.P95Ms <= *limit, "p95 is %d ms, above maxP95Ms %d", got.P95Ms, *limit)
	}
	if limit := limits.MaxP99Ms; limit != nil {
		check(got.P99Ms <= *limit, "p99 is %d ms, above maxP99Ms %d", got.P99Ms, *limit)
	}
	fewest := ptr.Deref(limits.MinRequests, 1) // Locust exits 0 when no user could start, as without --host.
	check(got.Requests >= fewest, "%d requests were made, below minRequests %d", got.Requests, fewest)
	check(exitCode == 0 || !summary.ExitCodeSet, "the locustfile set exit code %d", exitCode)

	exitUnexplained := exitCode != 0 && got.Failures == 0
	masterFailed := summary.Unhandled || exitUnexplained
	switch {
	case exitCode != 0 && summary.Exception != "":
		return verdict(v2.ReasonScriptError, "A task raised an exception:\n%s", locust.LogTail(summary.Exception))
	case masterFailed && !summary.ExitCodeSet:
		return verdict(v2.ReasonScriptError, "The script failed on the master, which exited with code %d; its log has the cause", exitCode)
	case missed != nil:
		return verdict(v2.ReasonThresholdMissed, "%s", strings.Join(missed, "; "))
	case exitCode != 0 && limits.MaxFailureRatio == nil:
		return verdict(v2.ReasonRequestsFailed, "%d of %d requests failed; spec.thresholds.maxFailureRatio can allow some", got.Failures, got.Requests)
	}
	return verdict(v2.ReasonPassed, "%d requests, %d failures, p95 %d ms", got.Requests, got.Failures, got.P95Ms)
}

// explain describes a failed Pod, with the given reason unless its exit code shows another.
func explain(pod *corev1.Pod, reason string) *v2.Verdict {
	exit := state(pod).Terminated
	switch {
	case exit == nil || pod.Status.Reason != "":
		return verdict(reason, "Pod %s failed: %s %s", pod.Name, pod.Status.Reason, pod.Status.Message)
	case locust.GaveUpConnecting(exit.ExitCode, exit.Message):
		reason = v2.ReasonWorkersNeverConnected
	case locust.ScriptFailed(exit.ExitCode, exit.Message):
		reason = v2.ReasonScriptError
	}
	tail := locust.LogTail(exit.Message)
	if resources.UsesSecrets(pod) {
		tail = locust.LogOutline(exit.Message)
	}
	return verdict(reason, "Pod %s exited with code %d (%s):\n%s", pod.Name, exit.ExitCode, cmp.Or(exit.Reason, "Error"), tail)
}

// obstacle returns, as the end of a sentence, what kept the Pods from starting.
func obstacle(test *v2.LocustTest) string {
	if c, _ := conditions.Get(test, v2.PodsHealthy); c.Status == metav1.ConditionFalse {
		return ": " + c.Message
	}
	return ""
}

func verdict(reason, format string, args ...any) *v2.Verdict {
	return &v2.Verdict{Reason: reason, Message: fmt.Sprintf(format, args...), Time: metav1.Now()}
}
