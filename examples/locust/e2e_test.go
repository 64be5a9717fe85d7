package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

func TestSamplePassesAndReportsTheRequestsThatTheTargetCounted(t *testing.T) {
	s := newScenario(t)
	sample, err := os.ReadFile("config/samples/demo.yaml")
	require.NoError(t, err)
	scripts, test, _ := strings.Cut(strings.ReplaceAll(string(sample), "http://127.0.0.1:8080", s.target), "---\n")
	s.test.Name = "demo"

	mustKubectl(t, cluster.Get(t), test, "apply", "-n", s.test.Namespace, "-f", "-")
	assert.Contains(t, s.untilCondition(conditions.Ready, metav1.ConditionFalse, "ConfigMapNotFound"), "demo-scripts")
	assert.Equal(t, v2.PhasePending, s.test.Status.Phase)
	assert.False(t, s.exists(&batchv1.Job{}, "demo-master"))

	// A slow machine must not miss the sample's thresholds.
	s.patch(`{"thresholds":{"maxP95Ms":60000,"minRequests":1}}`)
	mustKubectl(t, cluster.Get(t), scripts+"    "+patient, "apply", "-n", s.test.Namespace, "-f", "-")
	assert.Equal(t, "Succeeded", s.gate())
	s.ends(v2.ReasonPassed)

	results := s.test.Status.Results
	assert.Equal(t, s.requests.Load(), results.Requests)
	assert.True(t, results.Complete)
	assert.Positive(t, results.P95Ms)
	assert.True(t, conditions.IsTrue(s.test, v2.WorkersConnected))
	assert.True(t, conditions.IsTrue(s.test, v2.PodsHealthy))
	assert.Len(t, s.pods(resources.Worker), 2, "the Pods stay, for their logs")
	assert.NotContains(t, s.log(resources.Master), "SIGTERM", "a master that is terminated writes no --html report")
	assert.Regexp(t, fmt.Sprintf(`PHASE +WORKERS +CONNECTED +REQUESTS +FAILURES +P95 .*\ndemo +Succeeded +2 +2 +%d +0 +%d `, results.Requests, results.P95Ms),
		mustKubectl(t, cluster.Get(t), "", "get", "lotest", "-n", s.test.Namespace))
	s.until("the event of success", func() bool {
		return len(slices.DeleteFunc(s.events(), func(e eventsv1.Event) bool { return e.Reason != "Succeeded" })) == 1
	})
}

func TestSlowEightWorkersReportTheRequestsThatTheTargetCounted(t *testing.T) {
	testcluster.Slow(t)
	s := newScenario(t)
	s.limit.Store(2000)
	s.test.Spec.Worker.Replicas = 8
	// Each worker also counts what it sent, so that none can have been idle.
	s.test.Spec.TestFiles.Locustfile = locustfile + `
from locust import events

UntilTold.ramp = 16, 16
sent = []
events.request.add_listener(lambda **_: sent.append(1))
events.quit.add_listener(lambda **_: print("sent", len(sent)))
`
	s.create()
	s.ends(v2.ReasonPassed)
	t.Log(s.test.Status.Verdict.Message)
	assert.Equal(t, s.requests.Load(), s.test.Status.Results.Requests)
	assert.EqualValues(t, 8, s.test.Status.ConnectedWorkers)
	workers := s.pods(resources.Worker)
	require.Len(t, workers, 8)
	for _, pod := range workers {
		log, err := shared.kubelet.Log(client.ObjectKeyFromObject(&pod))
		require.NoError(t, err)
		assert.Regexp(t, `sent [1-9]`, log)
	}
}

func TestMissedThresholdFailsAndOnlyANewTokenRunsItAgain(t *testing.T) {
	s := newScenario(t)
	s.endSoon()
	s.test.Spec.TestFiles.Locustfile = strings.Replace(locustfile, `"/"`, `"/broken"`, 1)
	s.test.Spec.Thresholds.MaxFailureRatio = ptr.To(0.5)
	s.test.Spec.TTLSecondsAfterFinished = ptr.To[int32](2)
	s.create()
	assert.Equal(t, "Failed", s.gate())
	assert.Contains(t, s.ends(v2.ReasonThresholdMissed), "above maxFailureRatio 0.5")
	first := s.requests.Load()
	assert.Equal(t, first, s.test.Status.Results.Failures)

	s.until("the TTL", func() bool {
		return !s.exists(&batchv1.Job{}, "load-master") && !s.exists(&batchv1.Job{}, "load-worker") && !s.exists(&corev1.Service{}, "load-master")
	})
	s.until("an event that names a removed child", func() bool {
		return slices.ContainsFunc(s.events(), func(e eventsv1.Event) bool { return strings.Contains(e.Note, "load-worker") })
	})
	s.patch(`{"thresholds":{"maxFailureRatio":1}}`)
	s.ends(v2.ReasonThresholdMissed)
	assert.True(t, conditions.IsTrue(s.test, v2.SpecDrifted))
	assert.False(t, s.exists(&batchv1.Job{}, "load-master"))

	s.endSoon()
	s.patch(`{"runToken":"2"}`)
	s.ends(v2.ReasonPassed)
	assert.Equal(t, s.requests.Load()-first, s.test.Status.Results.Requests)
	assert.False(t, conditions.IsTrue(s.test, v2.SpecDrifted))
}

func TestSyntaxErrorShowsTheEndOfTheTraceback(t *testing.T) {
	s := newScenario(t)
	s.test.Spec.TestFiles.Locustfile = "def broken(:  # 100%s\n"
	s.create()
	message := s.ends(v2.ReasonScriptError)
	assert.Contains(t, message, "/lotest/src/locustfile.py\", line 1")
	assert.Contains(t, message, "# 100%s")
	assert.Contains(t, message, "SyntaxError")
	assert.True(t, conditions.IsFalse(s.test, v2.PodsHealthy))
}

func TestExceptionInATaskIsAScriptErrorThatShowsNoSecret(t *testing.T) {
	s := newScenario(t)
	s.endSoon()
	for name, value := range map[string]string{"all": "hunter @[1", "one": "hunter\\2", "file": "hunter/3\n"} {
		require.NoError(t, s.client.Create(t.Context(), s.named(&corev1.Secret{StringData: map[string]string{"KEY": value}}, name)))
	}
	one := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "one"}, Key: "KEY"}
	s.test.Spec.Env = v2.Env{
		SecretRefs:   []v2.EnvSource{{Name: "all"}},
		SecretMounts: []v2.SecretMount{{Name: "file", MountPath: "/creds"}},
		Variables:    []corev1.EnvVar{{Name: "ONE", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: one}}, {Name: "FILE", Value: "/creds/KEY"}},
	}
	s.test.Spec.TestFiles.Locustfile = "from os import environ as e\n" + locustfile +
		`        raise ValueError(f"no basket {e['KEY']} {e['ONE']!r} {open(e['FILE']).read().strip()} {requests.Request('GET', self.host + '/' + e['KEY']).prepare().path_url} " + "\U0001f600" * 5000)`
	s.test.Spec.Master.ExtraArgs = []string{"--headless"}
	s.create()
	assert.Contains(t, s.ends(v2.ReasonScriptError), "no basket *** '***' *** /*** ")
	assert.True(t, s.test.Status.Results.Complete)
}

// Left alone, Locust goes on ramping up, which starts each stopped worker again.
func TestRunTimeThatEndsDuringTheRampUpStopsTheLoad(t *testing.T) {
	s := newScenario(t)
	s.test.Spec.Master.ExtraArgs = []string{"--users=1000", "--spawn-rate=2", "--run-time=2s", "--stop-timeout=0", "--autoquit=2"}
	s.test.Spec.Thresholds.MinRequests = ptr.To[int64](0)
	s.test.Spec.TestFiles.Locustfile = patient + `
import requests
from locust import User, constant, events

class Idle(User):
    wait_time = constant(1)
    tasks = [lambda _: None]

@events.test_start.add_listener
def count_start(environment, **_):
    if environment.parsed_options.worker:
        requests.get(environment.host)
`
	s.create()
	s.ends(v2.ReasonPassed)
	assert.EqualValues(t, 1, s.requests.Load(), "the times that the worker started")
}

// Locust's web server outlives runner.quit(), and these workers take too long to say that they have gone.
func TestSlowLocustfileThatQuitsAndRaisesOnTheMasterEndsAsAScriptError(t *testing.T) {
	testcluster.Slow(t)
	s := newScenario(t)
	s.test.Spec.Thresholds.MaxFailureRatio = ptr.To(1.0)
	s.test.Spec.Master.ExtraArgs = []string{"--run-time=240s"}
	s.test.Spec.TestFiles.Locustfile = patient + `
import gevent
from locust import HttpUser, constant, events

class Visitor(HttpUser):
    wait_time = constant(0.1)
    tasks = [lambda user: user.client.get("/broken")]

    def on_stop(self):
        gevent.sleep(2)

@events.init.add_listener
def quit_at_first_failure(runner, **_):
    events.worker_report.add_listener(lambda data, **_: data["errors"] and gevent.spawn(runner.quit))

@events.test_stop.add_listener
def broken(environment, **_):
    assert environment.parsed_options.worker
`
	s.create()
	assert.Contains(t, s.ends(v2.ReasonScriptError), "on the master", "failed requests must not hide the listener's exception")
	assert.True(t, s.test.Status.Results.Complete)
}

// With --headless and a load shape, Locust installs no SIGTERM handler until the load has ended.
func TestHeadlessRunStopsAtItsDeadline(t *testing.T) {
	s := newScenario(t)
	s.test.Spec.Master.ExtraArgs = []string{"--headless"}
	s.test.Spec.Deadlines.RunSeconds = ptr.To[int32](4)
	s.create()
	s.ends(v2.ReasonDeadlineExceeded)
	s.assertNoMoreLoad()
}

// A stopped process is silent while its Pod still shows Running, as on a lost node.
func TestSlowHeadlessRunWithASilentWorkerNeverSucceeds(t *testing.T) {
	testcluster.Slow(t)
	s := newScenario(t)
	s.test.Spec.Master.ExtraArgs = []string{"--headless"}
	s.test.Spec.Worker.Replicas = 2
	// The load ends as soon as Locust misses a worker, which it does after ten seconds.
	s.test.Spec.TestFiles.Locustfile = strings.NewReplacer("LIVENESS = 60", "LIVENESS = 10",
		"if self.get_run_time()", "if not self.runner.clients.missing and self.get_run_time()").Replace(locustfile)
	s.create()
	s.untilLoad()
	s.signal(resources.Worker, syscall.SIGSTOP)
	s.until("the verdict", func() bool { return s.test.Status.Verdict != nil })
	assert.Equal(t, v2.ReasonWorkersLost, s.test.Status.Verdict.Reason)
}

func TestRunWhoseProcessesAreEndedNeverSucceeds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		workers int32
		role    string
		signal  syscall.Signal
		reason  string
	}{
		"killed worker": {2, resources.Worker, syscall.SIGKILL, v2.ReasonWorkersLost},
		// After SIGTERM every process exits 0, and both Jobs are Complete.
		"terminated worker": {1, resources.Worker, syscall.SIGTERM, v2.ReasonWorkersLost},
		"terminated master": {1, resources.Master, syscall.SIGTERM, v2.ReasonInterrupted},
		// Left alone, its workers would send load for another minute.
		"killed master": {1, resources.Master, syscall.SIGKILL, v2.ReasonInterrupted},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.test.Spec.Worker.Replicas = c.workers
			s.create()
			s.untilLoad()
			s.signal(c.role, c.signal)
			s.ends(c.reason)
			assert.False(t, ptr.Deref(s.test.Status.Results, v2.Results{}).Complete)
			s.assertNoMoreLoad()
		})
	}
}

func TestLiveStateShowsAnEditIsOnlyReportedAndAbortStopsTheLoad(t *testing.T) {
	s := newScenario(t)
	s.test.Spec.WebUI.Enabled = true
	s.create()
	s.untilLoad()
	assert.True(t, s.exists(&corev1.Service{}, "load-webui"))

	s.patch(`{"worker":{"replicas":3}}`)
	s.untilCondition(v2.SpecDrifted, metav1.ConditionTrue, "SpecChangeIgnored")
	s.until("live state", func() bool {
		status := s.test.Status
		return status.Live != nil && status.Live.Users == 2 && status.Live.RequestsPerSecond > 0 && status.Results.Requests > 0
	})
	assert.Equal(t, "running", s.test.Status.Live.State)
	assert.Equal(t, []int32{1, 1}, []int32{s.test.Status.ExpectedWorkers, s.test.Status.ConnectedWorkers})
	assert.Len(t, s.pods(resources.Worker), 1)

	s.patch(`{"abort":true}`)
	s.ends(v2.ReasonAborted)
	assert.False(t, s.test.Status.Results.Complete)
	s.patch(`{"abort":false}`)
	s.ends(v2.ReasonAborted)
	s.assertNoMoreLoad()
}

func TestDeletionStopsTheLoadBeforeTheObjectGoes(t *testing.T) {
	s := newScenario(t)
	// These workers go on for two seconds after SIGTERM, so an operator that did not wait would be seen.
	s.test.Spec.TestFiles.Locustfile = locustfile + `
import time
from locust import events

@events.quitting.add_listener
def linger(environment, **_):
    for _ in range(20 if environment.parsed_options.worker else 0):
        requests.get(environment.host)
        time.sleep(0.1)
`
	s.create()
	s.untilLoad()
	require.NoError(t, s.client.Delete(t.Context(), s.test))
	require.Eventually(t, func() bool { return !s.exists(&v2.LocustTest{}, "load") }, patience, 20*time.Millisecond)
	gone := time.Now()
	s.assertNoPodRuns()
	s.assertNoMoreLoad()
	assert.Less(t, s.lastRequest.Load(), gone.UnixNano())
}

func TestDeletedJobIsNeverMadeAgainAndItsOrphansStop(t *testing.T) {
	s := newScenario(t)
	s.create()
	s.untilLoad()
	require.NoError(t, s.client.Delete(t.Context(), s.named(&batchv1.Job{}, "load-worker"), client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	s.ends(v2.ReasonInterrupted)
	s.until("the garbage collector to release the Job", func() bool { return !s.exists(&batchv1.Job{}, "load-worker") })
	s.assertNoMoreLoad()
	assert.False(t, s.exists(&batchv1.Job{}, "load-worker"))
}

func TestOperatorKilledInMidRunNeitherRepeatsNorLosesTheRun(t *testing.T) {
	s := newScenario(t)
	s.test.Labels = map[string]string{"shard": "killed"}
	flags := []string{"--selector=shard=killed", "--namespaces=" + s.test.Namespace}
	first := ownOperator(t, serviceAccount(t), flags...)
	s.create()
	s.untilLoad()
	first.stop(syscall.SIGKILL)
	s.endSoon()
	worker := s.pods(resources.Worker)[0].UID

	s.until("the run to end with no operator", func() bool { return s.pods(resources.Master)[0].Status.Phase == corev1.PodSucceeded })
	require.Nil(t, s.test.Status.Verdict, "the other shard's operator leaves this test alone")
	ownOperator(t, serviceAccount(t), flags...)
	s.ends(v2.ReasonPassed)
	assert.Equal(t, s.requests.Load(), s.test.Status.Results.Requests)
	require.Len(t, s.pods(resources.Worker), 1)
	assert.Equal(t, worker, s.pods(resources.Worker)[0].UID)
}

func TestSlowTwoTestsRunAtOnceAndANewTokenReplacesOnlyItsOwn(t *testing.T) {
	testcluster.Slow(t)
	a := newScenario(t)
	b := scenarioIn(t, a.client, client.ObjectKey{Namespace: a.test.Namespace, Name: "other"})
	b.endSoon()
	a.create()
	a.untilLoad()
	b.create()
	b.ends(v2.ReasonPassed)
	assert.Equal(t, b.requests.Load(), b.test.Status.Results.Requests)
	a.untilLoad()

	old := a.pods(resources.Worker)[0].Name
	a.patch(`{"runToken":"2"}`)
	a.untilCondition(v2.TestCompleted, metav1.ConditionFalse, "TestInProgress")
	a.untilLoad()
	// The operator waits for the old Pods to end. Removing them is up to the garbage collector and the kubelet.
	a.until("the old worker to go", func() bool {
		var pod corev1.Pod
		if !a.exists(&pod, old) {
			return true
		}
		require.Contains(t, []corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}, pod.Status.Phase)
		return false
	})
	a.endSoon()
	a.ends(v2.ReasonPassed)
	assert.Less(t, a.test.Status.Results.Requests, a.requests.Load())
	assert.Len(t, b.pods(resources.Worker), 1)
}

func TestEachObstacleShowsAndTheTestGoesOnUntilItsDeadline(t *testing.T) {
	s := newScenario(t)
	ctx := t.Context()
	noPods := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: noPods}}
	require.NoError(t, s.client.Create(ctx, s.named(quota, "none")))
	quota.Status = corev1.ResourceQuotaStatus{Hard: noPods, Used: noPods} // The quota controller is not running.
	require.NoError(t, s.client.Status().Update(ctx, quota))
	s.test.Spec.Image = missingImage
	s.test.Spec.Env.SecretRefs = []v2.EnvSource{{Name: "token"}}
	pool := s.test.Namespace // The Node is shared, and keeps the label of this test's earlier runs.
	s.test.Spec.Scheduling.NodeSelector = map[string]string{"pool": pool}
	s.test.Spec.Deadlines.RunSeconds = ptr.To[int32](4)
	s.create()

	assert.Contains(t, s.untilCondition(v2.PodsHealthy, metav1.ConditionFalse, "SecretNotFound"), "token")
	require.NoError(t, s.client.Create(ctx, s.named(&corev1.Secret{}, "token")))

	assert.Contains(t, s.untilCondition(v2.PodsHealthy, metav1.ConditionFalse, "FailedCreate"), "exceeded quota")
	require.NoError(t, s.client.Delete(ctx, quota))

	s.untilCondition(v2.PodsHealthy, metav1.ConditionFalse, "Unschedulable")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: shared.kubelet.NodeName()}}
	require.NoError(t, s.client.Patch(ctx, node, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"pool":"`+pool+`"}}}`))))

	assert.Contains(t, s.untilCondition(v2.PodsHealthy, metav1.ConditionFalse, "ImagePullFailed"), "load-master")
	assert.Empty(t, s.pods(resources.Worker))
	s.patch(`{"image":"locustio/locust:2.43.3"}`)

	s.ends(v2.ReasonDeadlineExceeded)
	assert.False(t, s.test.Status.Results.Complete)
	assert.False(t, conditions.IsTrue(s.test, v2.SpecDrifted))
	s.assertNoMoreLoad()
}

func TestSlowWorkersThatNeverConnectFailTheRunAtTheStartDeadline(t *testing.T) {
	testcluster.Slow(t)
	s := newScenario(t)
	s.test.Spec.TestFiles.Locustfile = "import sys, time\nif '--worker' in sys.argv: time.sleep(240)\n" + locustfile
	s.test.Spec.Deadlines.StartSeconds = ptr.To[int32](15)
	s.create()
	assert.Contains(t, s.ends(v2.ReasonWorkersNeverConnected), "0 of 1 workers")
	assert.True(t, conditions.IsFalse(s.test, v2.WorkersConnected))
	assert.Zero(t, s.requests.Load())
}
