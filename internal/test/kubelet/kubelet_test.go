package kubelet_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/kubelet"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

const idle = "echo up; while :; do sleep 1; done"

func TestExitCodeAndTerminationMessageAreTheProcesses(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	var last80 strings.Builder
	for i := 21; i <= 100; i++ {
		fmt.Fprintln(&last80, i)
	}
	for _, tc := range []struct {
		script   string
		fallback bool
		phase    corev1.PodPhase
		code     int32
		message  string
	}{
		{"echo result > /dev/termination-log", false, corev1.PodSucceeded, 0, "result\n"},
		{"echo noise", true, corev1.PodSucceeded, 0, ""},
		{"echo noise; exit 3", false, corev1.PodFailed, 3, ""},
		{"echo noise; echo why > /dev/termination-log; exit 1", true, corev1.PodFailed, 1, "why\n"},
		{"seq 100 >&2; exit 1", true, corev1.PodFailed, 1, last80.String()},
		{"printf %05000d 1; exit 1", true, corev1.PodFailed, 1, fmt.Sprintf("%02048d", 1)},
		{"printf %05000d 1 > /dev/termination-log", false, corev1.PodSucceeded, 0, fmt.Sprintf("%04096d", 1)},
	} {
		pod := script(tc.script)
		if tc.fallback {
			pod.Spec.Containers[0].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
		}
		n.create(pod)
		end := n.awaitEnd(pod, tc.phase)
		assert.Equal(t, tc.code, end.ExitCode, tc.script)
		assert.Equal(t, tc.message, end.Message, tc.script)
	}
}

func TestEnvironmentIsBuiltAsOnANode(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	pod := newPod("-c", `printf '%s|' "$CM_A" "$B" "$KEY" "$NAME" "$JOINED" "${ABSENT-unset}" "$KUBEBUILDER_ASSETS" "$@"`,
		"sh", "$(CM_A)", "$$(CM_A)", "$(UNKNOWN)")
	c := &pod.Spec.Containers[0]
	c.EnvFrom = []corev1.EnvFromSource{
		{Prefix: "CM_", ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("settings")}},
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("keys")}},
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("absent"), Optional: ptr.To(true)}},
	}
	c.Env = []corev1.EnvVar{
		{Name: "KEY", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: named("keys"), Key: "B"}}},
		{Name: "B", Value: "overridden"},
		{Name: "JOINED", Value: "$(KEY)-$(NAME)"},
		{Name: "NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
		{Name: "ABSENT", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
			LocalObjectReference: named("settings"), Key: "absent", Optional: ptr.To(true),
		}}},
	}
	n.create(configMap("settings", map[string]string{"A": "a"}), secret("keys", map[string]string{"B": "b"}), pod)

	n.awaitEnd(pod, corev1.PodSucceeded)
	assert.Equal(t, "a|overridden|b|"+pod.Name+"|b-$(NAME)|unset||a|$(CM_A)|$(UNKNOWN)|", n.awaitLog(pod, "|"))
}

func TestVolumesAreFoundAtTheirMountPaths(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	pod := newPod("-c", `echo e > /scratch/f; IFS=,:; cat ${1#--files=} $LIST /scratch/f; ls /keys; ls -d $2 /src`,
		"sh", "--files=/src/a,/keys/dir/k", "/usr")
	pod.Annotations = map[string]string{"note": "d"}
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "LIST", Value: "/one.txt:/all/b:/all/note"}}
	files := corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named("files")}}
	mount(pod, corev1.VolumeMount{Name: "src", MountPath: "/src/"}, files)
	mount(pod, corev1.VolumeMount{Name: "one", MountPath: "/one.txt", SubPath: "b"}, files)
	mount(pod, corev1.VolumeMount{Name: "scratch", MountPath: "/scratch"}, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mount(pod, corev1.VolumeMount{Name: "prefix-of-usr", MountPath: "/us"}, files)
	mount(pod, corev1.VolumeMount{Name: "keys", MountPath: "/keys"}, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
		SecretName: "keys", Items: []corev1.KeyToPath{{Key: "k", Path: "dir/k"}},
	}})
	mount(pod, corev1.VolumeMount{Name: "all", MountPath: "/all"}, corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{
			{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: named("files")}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
				{Path: "note", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['note']"}},
			}}},
		},
	}})
	n.create(configMap("files", map[string]string{"a": "a", "b": "b"}), secret("keys", map[string]string{"k": "k", "other": "o"}), pod)

	n.awaitEnd(pod, corev1.PodSucceeded)
	assert.ElementsMatch(t, []string{"akbbde", "dir", "/src", "/usr"}, strings.Fields(n.awaitLog(pod, "/src")))
}

func TestPodWaitsForEachThingItLacksAndThenRuns(t *testing.T) {
	var pushed atomic.Bool
	n := startNode(t, kubelet.Options{Pull: func(string) error {
		if pushed.Load() {
			return nil
		}
		return errors.New("not found")
	}})
	pod := script("true")
	pod.Spec.NodeSelector = map[string]string{"pool": "load"}
	mount(pod, corev1.VolumeMount{Name: "src", MountPath: "/src"},
		corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named("files")}})
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("keys")}}}
	n.create(pod)

	n.await(pod, func(c *assert.CollectT) {
		assert.Equal(c, corev1.PodReasonUnschedulable, condition(pod, corev1.PodScheduled).Reason)
	})
	require.NoError(t, n.client.Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.NodeName()}},
		client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"pool":"load"}}}`))))

	n.awaitWaiting(pod, "ContainerCreating", "")
	var events corev1.EventList
	require.NoError(t, n.client.List(t.Context(), &events))
	require.Len(t, events.Items, 1)
	assert.Contains(t, events.Items[0].Message, `configmap "files" not found`)
	n.create(configMap("files", nil))

	n.awaitWaiting(pod, "ImagePullBackOff", `Back-off pulling image "locust": ErrImagePull: not found`)
	pushed.Store(true)

	n.awaitWaiting(pod, "CreateContainerConfigError", `secret "keys" not found`)
	n.create(secret("keys", nil))

	n.awaitEnd(pod, corev1.PodSucceeded)
}

func TestDeletionSendsSIGTERMAndReportsTheEndBeforeThePodGoes(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	pod := script("trap 'echo bye > /dev/termination-log; exit 0' TERM; " + idle)
	pod.Finalizers = []string{"example.com/hold"}
	pod.Spec.TerminationGracePeriodSeconds = ptr.To[int64](600)
	n.create(pod)
	n.awaitLog(pod, "up")
	n.await(pod, func(c *assert.CollectT) {
		assert.Equal(c, corev1.PodRunning, pod.Status.Phase)
		assert.Equal(c, corev1.ConditionTrue, condition(pod, corev1.PodReady).Status)
	})

	require.NoError(t, n.client.Delete(t.Context(), pod))
	assert.Equal(t, "bye\n", n.awaitEnd(pod, corev1.PodSucceeded).Message)
	assert.Equal(t, corev1.ConditionFalse, condition(pod, corev1.PodReady).Status)

	require.NoError(t, n.client.Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	n.eventually(func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(n.client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)))
	})
	n.awaitLog(pod, "up")
}

func TestProcessThatIgnoresSIGTERMIsKilledAfterTheGracePeriod(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	pod := script("trap '' TERM; " + idle)
	pod.Finalizers = []string{"example.com/hold"}
	n.create(pod)
	n.awaitLog(pod, "up")

	deleted := time.Now()
	require.NoError(t, n.client.Delete(t.Context(), pod, client.GracePeriodSeconds(3)))
	assert.EqualValues(t, 137, n.awaitEnd(pod, corev1.PodFailed).ExitCode)
	assert.GreaterOrEqual(t, time.Since(deleted), 3*time.Second)
}

func TestActiveDeadlineFailsThePodEvenIfItExitsWell(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	pod := script("trap 'exit 0' TERM; " + idle)
	n.create(pod)
	n.awaitLog(pod, "up")

	require.NoError(t, n.client.Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"activeDeadlineSeconds":1}}`))))
	assert.Zero(t, n.awaitEnd(pod, corev1.PodFailed).ExitCode)
	assert.Equal(t, "DeadlineExceeded", pod.Status.Reason)
}

func TestSignalReachesARunningProcessOnly(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	pod := script(idle)
	n.create(pod)
	n.awaitLog(pod, "up")

	require.NoError(t, n.Signal(client.ObjectKeyFromObject(pod), syscall.SIGKILL))
	assert.EqualValues(t, 137, n.awaitEnd(pod, corev1.PodFailed).ExitCode)
	assert.Error(t, n.Signal(client.ObjectKeyFromObject(pod), syscall.SIGKILL))
	assert.ErrorContains(t, n.Signal(types.NamespacedName{Name: "absent"}, syscall.SIGKILL), "absent")
}

func TestNoProcessOutlivesAForcedDeletionOrStop(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	start := func() (*corev1.Pod, int) {
		pod := script("trap '' TERM; echo $$$$; " + idle)
		n.create(pod)
		pid, err := strconv.Atoi(strings.Fields(n.awaitLog(pod, "up"))[0])
		require.NoError(t, err)
		return pod, pid
	}
	deleted, deletedPID := start()
	_, keptPID := start()

	require.NoError(t, n.client.Delete(t.Context(), deleted, client.GracePeriodSeconds(0)))
	n.eventually(func(c *assert.CollectT) { assert.ErrorIs(c, syscall.Kill(deletedPID, 0), syscall.ESRCH) })
	require.NoError(t, syscall.Kill(keptPID, 0))

	n.Stop()
	assert.ErrorIs(t, syscall.Kill(keptPID, 0), syscall.ESRCH)
}

func TestWhatCannotBeRunFailsWithTheCause(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	onHost, missing := script("true"), newPod()
	mount(onHost, corev1.VolumeMount{Name: "data", MountPath: "/data"}, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}})
	missing.Spec.Containers[0].Command = []string{"no-such-program"}
	n.create(onHost, missing)

	n.awaitEnd(onHost, corev1.PodFailed)
	assert.Contains(t, onHost.Status.Message, `volume "data"`)
	assert.Contains(t, n.awaitEnd(missing, corev1.PodFailed).Message, "no-such-program")
}

func TestTwoLocustMastersRunAtOnceAndTheWorkerFindsItsOwn(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a loopback address for each Pod")
	}
	n := startNode(t, kubelet.Options{Locust: testcluster.Need(t, "locust")})
	var requests atomic.Int64
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(target.Close)
	locust := func(role string, args ...string) *corev1.Pod {
		pod := newPod(append(args, "-f", "/src/test.py")...)
		pod.Labels = map[string]string{"role": role}
		mount(pod, corev1.VolumeMount{Name: "src", MountPath: "/src"},
			corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named("test")}})
		return pod
	}
	worker := locust("worker", "--worker", "--master-host=master")
	other := locust("other", "--master")
	master := locust("master", "--master", "--autostart", "--host", target.URL)
	n.create(worker, other, configMap("test", map[string]string{"test.py": `
from locust import HttpUser, constant, task
class Visitor(HttpUser):
    wait_time = constant(0.1)
    @task
    def index(self):
        self.client.get("/")
`}), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "master"},
		Spec:       corev1.ServiceSpec{Selector: master.Labels, Ports: []corev1.ServicePort{{Port: 5557}}},
	})
	n.awaitLog(other, "Starting web interface")
	n.awaitWaiting(worker, "ContainerCreating", `resolving master: service "master" selects no such Pod that is ready`)

	n.create(master)
	n.eventually(func(c *assert.CollectT) { assert.Positive(c, requests.Load()) })
	for _, pod := range []*corev1.Pod{master, other} {
		n.await(pod, func(c *assert.CollectT) {
			require.NotEmpty(c, pod.Status.PodIP)
			response, err := http.Get("http://" + pod.Status.PodIP + ":8089/stats/requests")
			require.NoError(c, err)
			assert.NoError(c, response.Body.Close())
			assert.Equal(c, http.StatusOK, response.StatusCode)
		})
	}
	assert.NotEqual(t, master.Status.PodIP, other.Status.PodIP)
}
