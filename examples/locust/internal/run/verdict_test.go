package run

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/locust"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
)

func running(pod *corev1.Pod) *corev1.Pod {
	pod.Status.Phase = corev1.PodRunning
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: resources.Container, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	return pod
}

func exit(pod *corev1.Pod, code int32, message string) {
	pod.Status.Phase = map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[code == 0]
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}}
}

func summaryOf(ending locust.Ending) string {
	text, _ := json.Marshal(locust.Summary{Ending: ending, Workers: 1, Results: v2.Results{Complete: ending == locust.Complete, Requests: 10}})
	return string(text)
}

func TestJudgeNamesTheCauseAndNotItsEffects(t *testing.T) {
	var (
		test           *v2.LocustTest
		seen           Observed
		master, worker *corev1.Pod
	)
	failJob := func(job *batchv1.Job, reason string) {
		job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue, Reason: reason}}
	}
	pending := func() { test.Status.Phase, seen.Worker.Pods = v2.PhasePending, nil }
	justComplete := func() {
		exit(master, 0, summaryOf(locust.Complete))
		state(master).Terminated.FinishedAt = metav1.Now()
	}
	allReported := func() { exit(master, 0, `{"ending":"complete","allReported":true,"results":{"requests":10}}`) }
	justKilled := func() {
		exit(worker, 137, "")
		state(worker).Terminated.FinishedAt = metav1.Now()
	}
	masterWaits := func(message string) {
		pending()
		test.Status.Run = &v2.Run{StartSeconds: 7200}
		master.Name, master.Status.ContainerStatuses[0].State = "m", corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Message: message}}
	}
	for _, c := range []struct {
		name            string
		arrange         func()
		reason, message string
	}{
		{"running past the start deadline", func() {}, "", ""},
		{"workers exit first", func() { exit(worker, 0, "") }, "", ""},
		{"waiting within the deadline", func() { pending(); test.Status.Run.StartSeconds = 7200 }, "", ""},
		{"complete", func() { exit(master, 0, summaryOf(locust.Complete)) }, v2.ReasonPassed, "10 requests"},
		{"complete, and a worker has yet to exit", justComplete, "", ""},
		{"complete, and the workers have exited", func() { justComplete(); exit(worker, 0, "") }, v2.ReasonPassed, ""},
		{"complete before the abort", func() { justComplete(); test.Spec.Abort = true }, v2.ReasonPassed, ""},
		{"complete, but a worker died", func() { exit(master, 0, summaryOf(locust.Complete)); exit(worker, 137, "") }, v2.ReasonWorkersLost, "code 137"},
		{"worker killed after its last report", func() { allReported(); justKilled() }, v2.ReasonPassed, ""},
		{"worker deleted after its last report", func() { allReported(); seen.Worker.Pods = nil; failJob(seen.Worker.Job, "BackoffLimitExceeded") }, v2.ReasonPassed, ""},
		{"worker's script failed after its last report", func() { allReported(); exit(worker, 3, "Shutting down (exit code 3)") }, v2.ReasonScriptError, "code 3"},
		{"worker killed, and the master has yet to report", justKilled, "", ""},
		{"worker killed, and the master never reports", func() { exit(worker, 137, "") }, v2.ReasonWorkersLost, "code 137"},
		{"worker killed in mid-run", func() { justKilled(); exit(master, 0, summaryOf(locust.WorkersLost)) }, v2.ReasonWorkersLost, "code 137"},
		{"unwritten report", func() { exit(master, 0, `{"ending":"deadline","problem":"Could not write 100%s"}`) }, v2.ReasonDeadlineExceeded, "\nCould not write 100%s"},
		{"old Locust, which fails the worker too", func() {
			exit(master, 1, `{"ending":"unsupported","problem":"Locust 2.20.1"}`)
			exit(worker, 1, "log")
		}, v2.ReasonUnsupportedVersion, "2.20.1"},
		{"image runs as root", func() { masterWaits("container has runAsNonRoot and image will run as root") }, v2.ReasonMasterNeverStarted, "as root. Set"},
		{"user 0", func() { masterWaits("container's runAsUser breaks non-root policy") }, v2.ReasonMasterNeverStarted, "runAsUser"},
		{"missing key, which can be added", func() { masterWaits("couldn't find key runAsNonRoot in Secret a/b") }, "", ""},
		{"exit 0 without results", func() { exit(master, 0, "") }, v2.ReasonInterrupted, "without results"},
		{"other JSON in the log", func() { exit(master, 1, `{"level":"error"}`) }, v2.ReasonScriptError, "level"},
		{"bad option", func() { exit(master, 2, "unrecognized arguments") }, v2.ReasonScriptError, "unrecognized"},
		{"worker's script", func() { exit(worker, 1, "1\n2\n3\n4\n5\n6\nImportError") }, v2.ReasonScriptError, ":\n2\n3\n4\n5\n6\nImportError"},
		{"worker quit after failed requests", func() { exit(worker, 1, "Shutting down (exit code 1)") }, v2.ReasonWorkersLost, "code 1"},
		{"script set a worker's exit code", func() { exit(worker, 1, "Got quit message from master\nShutting down (exit code 1)") }, v2.ReasonScriptError, ""},
		{"worker gave up", func() { exit(worker, 255, "Failed to connect to the Locust master") }, v2.ReasonWorkersNeverConnected, ""},
		{"master gave up", func() { exit(master, 1, "Gave up waiting for workers to connect") }, v2.ReasonWorkersNeverConnected, ""},
		{"bad user config", func() { exit(master, 255, "Error applying user config") }, v2.ReasonScriptError, "user config"},
		{"log of a Pod with a Secret", func() {
			master.Spec.Containers = []corev1.Container{{Name: resources.Container, EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{}}}}}
			exit(master, 1, "hunter2\n  File \"/a.py\", line 3, in <module>\n    int(token)\nValueError: invalid literal 'hunter2'")
		}, v2.ReasonScriptError, "(Error):\n  File \"/a.py\", line 3\nValueError\nThe Pod uses a Secret"},
		{"worker evicted", func() { exit(worker, 1, "log"); worker.Status.Reason = "Evicted" }, v2.ReasonWorkersLost, "Evicted"},
		{"worker deleted", func() { seen.Worker.Pods = nil; failJob(seen.Worker.Job, "BackoffLimitExceeded") }, v2.ReasonWorkersLost, ""},
		{"master deleted", func() { seen.Master.Pods = nil }, v2.ReasonInterrupted, ""},
		{"master hangs", func() { seen.Master.Pods = nil; failJob(seen.Master.Job, "DeadlineExceeded") }, v2.ReasonDeadlineExceeded, ""},
		{"Job deleted", func() { seen.Worker = Role{}; exit(master, 0, summaryOf(locust.WorkersLost)) }, v2.ReasonInterrupted, "Job"},
		{"Job replaced", func() { seen.Worker.Job.UID = "another" }, v2.ReasonInterrupted, "Job"},
		{"workers unschedulable", func() {
			pending()
			conditions.MarkFalse(test, v2.PodsHealthy, "Unschedulable", "no room")
		}, v2.ReasonWorkersNeverConnected, "0 of 1 workers started within 60 s: no room"},
		{"master never starts", func() {
			pending()
			test.Status.Run.WorkerJobUID, seen.Master.Pods = "", nil
		}, v2.ReasonMasterNeverStarted, "60 s"},
	} {
		test = &v2.LocustTest{Status: v2.LocustTestStatus{Phase: v2.PhaseRunning, ExpectedWorkers: 1, Run: &v2.Run{StartSeconds: 60, WorkerJobUID: "w"}}}
		master, worker = running(&corev1.Pod{}), running(&corev1.Pod{})
		seen = Observed{
			Master: Role{&batchv1.Job{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(time.Now().Add(-time.Hour))}}, []*corev1.Pod{master}},
			Worker: Role{&batchv1.Job{ObjectMeta: metav1.ObjectMeta{UID: "w"}}, []*corev1.Pod{worker}},
		}
		c.arrange()
		got := ptr.Deref(Judge(test, seen), v2.Verdict{})
		assert.Equal(t, c.reason, got.Reason, c.name)
		assert.Contains(t, got.Message, c.message, c.name)
		assert.NotContains(t, got.Message, "hunter2", c.name)
	}
}

func TestGradeAppliesThresholdsAndLocustsExitCode(t *testing.T) {
	clean := locust.Summary{Results: v2.Results{Requests: 100, P95Ms: 20, P99Ms: 40}}
	failing := locust.Summary{Results: v2.Results{Requests: 100, Failures: 7}}
	chosen, raising := failing, failing
	chosen.ExitCodeSet, raising.Exception = true, "KeyError"
	ratio := func(limit float64) v2.Thresholds { return v2.Thresholds{MaxFailureRatio: &limit} }
	n := ptr.To[int64]
	for _, c := range []struct {
		limits          v2.Thresholds
		summary         locust.Summary
		exitCode        int32
		reason, message string
	}{
		{v2.Thresholds{MaxP95Ms: n(20), MaxP99Ms: n(40), MinRequests: n(100), MaxFailureRatio: ptr.To(0.0)}, clean, 0, v2.ReasonPassed, ""},
		{v2.Thresholds{MaxP95Ms: n(19), MaxP99Ms: n(39), MinRequests: n(101)}, clean, 0, v2.ReasonThresholdMissed,
			"p95 is 20 ms, above maxP95Ms 19; p99 is 40 ms, above maxP99Ms 39; 100 requests were made, below minRequests 101"},
		{ratio(0.07), failing, 1, v2.ReasonPassed, "7 failures"},
		{ratio(0.069), failing, 1, v2.ReasonThresholdMissed, "7 of 100"},
		{ratio(0), failing, 0, v2.ReasonThresholdMissed, "7 of 100"},
		{v2.Thresholds{}, failing, 1, v2.ReasonRequestsFailed, "7 of 100"},
		{v2.Thresholds{}, failing, 0, v2.ReasonPassed, ""},
		{ratio(1), chosen, 3, v2.ReasonThresholdMissed, "exit code 3"},
		{ratio(1), raising, 1, v2.ReasonScriptError, "KeyError"},
		{ratio(1), locust.Summary{Results: failing.Results, Unhandled: true}, 1, v2.ReasonScriptError, "on the master"},
		{ratio(1), clean, 2, v2.ReasonScriptError, "code 2"},
		{ratio(0.5), locust.Summary{}, 0, v2.ReasonThresholdMissed, "0 requests"},
		{v2.Thresholds{}, locust.Summary{}, 0, v2.ReasonThresholdMissed, "below minRequests 1"},
		{v2.Thresholds{MinRequests: n(0)}, locust.Summary{}, 0, v2.ReasonPassed, "0 requests"},
	} {
		got := grade(c.limits, c.summary, c.exitCode)
		assert.Equal(t, c.reason, got.Reason, got.Message)
		assert.Contains(t, got.Message, c.message)
	}
}
