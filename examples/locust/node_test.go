package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// These tests are of what a kubelet does and a shell does not.

func TestWorkerThatFailsKeepsItsPodAndLog(t *testing.T) {
	s := newScenario(t)
	s.test.Spec.TestFiles.Locustfile = "import sys\nassert '--worker' not in sys.argv, 'no data file'\n" + locustfile
	s.test.Spec.Worker.Annotations = map[string]string{slowSandbox: "true"}
	s.create()
	assert.Contains(t, s.ends(v2.ReasonScriptError), "no data file")
	workers := s.pods(resources.Worker)
	require.Len(t, workers, 1)
	assert.Nil(t, workers[0].DeletionTimestamp)
}

func TestAbortEndsAWorkerThatHasNoSignalHandlerYet(t *testing.T) {
	s := newScenario(t)
	// Nothing listens on this port of the master's address, so the worker goes on connecting.
	s.test.Spec.Worker.ExtraArgs = []string{"--master-port=5559"}
	s.create()
	s.until("the worker to run", func() bool { return s.test.Status.Phase == v2.PhaseRunning })
	worker := &s.pods(resources.Worker)[0]
	hold := `[{"op":"add","path":"/metadata/finalizers/-","value":"example.com/hold"}]`
	require.NoError(t, s.client.Patch(t.Context(), worker, client.RawPatch(types.JSONPatchType, []byte(hold))))

	s.patch(`{"abort":true}`)
	s.ends(v2.ReasonAborted)
	exit := s.pods(resources.Worker)[0].Status.ContainerStatuses[0].State.Terminated
	assert.EqualValues(t, 143, exit.ExitCode, "137 is SIGKILL, at the end of the grace period")
}

func TestRunAsNonRootWithNoUserFailsAtOnceAndSaysWhatToSet(t *testing.T) {
	s := newScenario(t)
	s.test.Spec.Security.PodSecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot: ptr.To(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	s.create()
	message := s.ends(v2.ReasonMasterNeverStarted)
	assert.Contains(t, message, "non-numeric user (locust)")
	assert.Contains(t, message, "spec.security.podSecurityContext.runAsUser")
}

func TestFolderLoadsEachFileOnceAndUnwritableReportsCostNoResults(t *testing.T) {
	s := newScenario(t)
	s.endSoon()
	scripts := &corev1.ConfigMap{Data: map[string]string{"visitor.py": locustfile, "announce.py": "print('loaded')", "_draft.py": "raise"}}
	require.NoError(t, s.client.Create(t.Context(), s.named(scripts, "scripts")))
	s.test.Spec.TestFiles = v2.TestFiles{ConfigMapRef: "scripts"}
	// Not even root can write below a file.
	both := []string{"-f", "/lotest/src", "--html=/lotest/src/visitor.py/report.html", "--csv=/lotest/src/visitor.py/csv/run"}
	s.test.Spec.Master.ExtraArgs, s.test.Spec.Worker.ExtraArgs = append(both, "--csv-full-history"), both
	s.create()

	message := s.ends(v2.ReasonPassed)
	assert.Equal(t, s.requests.Load(), s.test.Status.Results.Requests)
	assert.Contains(t, message, "Could not write /lotest/src/visitor.py/csv: Not a directory")
	assert.Contains(t, message, "/lotest/src/visitor.py/report.html: Not a directory")
	for _, role := range []string{resources.Master, resources.Worker} {
		assert.Equal(t, 1, strings.Count(s.log(role), "loaded\n"), role)
	}
}

func TestSlowWorkerEvictedAfterTheLoadChangesNeitherVerdictNorReport(t *testing.T) {
	testcluster.Slow(t)
	s := newScenario(t)
	s.endSoon()
	reports := t.TempDir()
	s.test.Spec.Master.Autoquit.Timeout = ptr.To[int32](600)
	s.test.Spec.Master.ExtraArgs = []string{"--loglevel=DEBUG", "--html", reports + "/report.html", "--csv", reports + "/new/run"}
	s.create()
	s.untilLoad()
	s.until("autoquit", func() bool { return strings.Contains(s.log(resources.Master), "Autoquit time limit set") })
	require.NoError(t, shared.kubelet.Evict(client.ObjectKeyFromObject(&s.pods(resources.Worker)[0])))

	assert.NotContains(t, s.ends(v2.ReasonPassed), "Could not write")
	assert.Equal(t, "Evicted", s.pods(resources.Worker)[0].Status.Reason)
	assert.Equal(t, s.requests.Load(), s.test.Status.Results.Requests)
	assert.True(t, conditions.IsTrue(s.test, v2.PodsHealthy))
	for name, text := range map[string]string{"report.html": "</html>", "new/run_stats.csv": "Aggregated"} {
		report, err := os.ReadFile(filepath.Join(reports, name))
		require.NoError(t, err)
		assert.True(t, strings.Contains(string(report), text), name)
	}
}

func TestUndecodableValueStallsItsOwnTestAndNoOther(t *testing.T) {
	s := newScenario(t)
	s.test.Labels = map[string]string{"shard": "undecodable"}
	bad := scenarioIn(t, s.client, client.ObjectKey{Namespace: s.test.Namespace, Name: "bad"})
	bad.test.Labels, bad.test.Spec.Image = s.test.Labels, missingImage
	bad.create()
	bad.patch(`{"master":{"resources":{"limits":{"cpu":"1e1.5"}}}}`)
	s.create()
	ownOperator(t, serviceAccount(t), "--selector=shard=undecodable", "--namespaces="+s.test.Namespace)

	assert.Contains(t, bad.untilCondition(conditions.Stalled, metav1.ConditionTrue, "InvalidValue"), "spec.master.resources.limits.cpu")
	assert.False(t, bad.exists(&batchv1.Job{}, "bad-master"))
	bad.patch(`{"master":{"resources":null}}`)
	bad.untilCondition(v2.PodsHealthy, metav1.ConditionFalse, "ImagePullFailed")

	s.untilLoad()
	s.patch(`{"volumes":[{"name":"data","configMap":{"name":"data","defaultMode":4294967296}}]}`)
	assert.Contains(t, s.untilCondition(conditions.Stalled, metav1.ConditionTrue, "InvalidValue"), "spec.volumes[0].configMap.defaultMode")
	s.patch(`{"abort":true}`)
	s.untilCondition(v2.TestCompleted, metav1.ConditionTrue, "TestFailed")
	assert.Equal(t, v2.ReasonAborted, s.test.Status.Verdict.Reason)
	s.assertNoPodRuns()
}

func TestSlowLocustThatIsTooOldIsNamedInTheVerdict(t *testing.T) {
	testcluster.Slow(t)
	t.Parallel()
	for version, want := range map[string]string{
		"2.20.1": "The image has Locust 2.20.1, but the operator needs 2.21.0 or later",
		"2.42.3": "The image has Locust 2.42.3, but OpenTelemetry needs 2.42.4 or later",
	} {
		t.Run(version, func(t *testing.T) {
			s := newScenario(t)
			s.test.Spec.TestFiles.Locustfile = "import locust\nlocust.__version__ = '" + version + "'\n" + locustfile
			s.test.Spec.Master.ExtraArgs = []string{"--otel"}
			// No worker starts, which spares a process.
			s.test.Spec.Worker.ExtraArgs = []string{"--master-host=absent"}
			s.create()
			assert.Equal(t, want, s.ends(v2.ReasonUnsupportedVersion))
		})
	}
}
