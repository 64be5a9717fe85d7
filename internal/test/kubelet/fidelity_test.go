package kubelet_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/kubelet"
)

func TestContainerEndsWhileThePodIsStillRunning(t *testing.T) {
	var stop atomic.Int64
	stop.Store(int64(time.Hour))
	n := startNode(t, kubelet.Options{SandboxStop: func(*corev1.Pod) time.Duration { return time.Duration(stop.Load()) }})
	pod := script("exit 3")
	n.create(pod)
	n.await(pod, func(c *assert.CollectT) {
		require.Len(c, pod.Status.ContainerStatuses, 1)
		assert.NotNil(c, pod.Status.ContainerStatuses[0].State.Terminated)
	})
	assert.Equal(t, corev1.PodRunning, pod.Status.Phase)
	stop.Store(0)
	assert.EqualValues(t, 3, n.awaitEnd(pod, corev1.PodFailed).ExitCode)
}

func TestFilesOfAConfigMapAreLinksIntoData(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	pod := script("cd /src; readlink a.py ..data; find . -name a.py | wc -l; echo end")
	mount(pod, corev1.VolumeMount{Name: "src", MountPath: "/src"},
		corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named("files")}})
	n.create(configMap("files", map[string]string{"a.py": ""}), pod)
	assert.Regexp(t, `^\.\.data/a.py\n\.\.\d{4}_[\d_.]+\n *2\n`, n.awaitLog(pod, "end"))
}

func TestFirstProcessIgnoresASignalWithNoHandlerUnlessItIsNotPID1(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows which signals a process handles")
	}
	n := startNode(t, kubelet.Options{})
	for shared, exitCode := range map[bool]int32{false: 137, true: 143} {
		// A shell blocks signals while it forks, so this one does not.
		pod := script("echo up; exec sleep 240")
		pod.Finalizers, pod.Spec.ShareProcessNamespace = []string{"example.com/hold"}, &shared
		n.create(pod)
		n.awaitLog(pod, "up")
		require.NoError(t, n.client.Delete(t.Context(), pod, client.GracePeriodSeconds(2)))
		assert.Equal(t, exitCode, n.awaitEnd(pod, corev1.PodFailed).ExitCode)
	}
}

func TestRunAsNonRootNeedsAUserThatIsANumber(t *testing.T) {
	n := startNode(t, kubelet.Options{Images: map[string]kubelet.Image{"root": {Entrypoint: "sh"}, "numbered": {Entrypoint: "sh", User: "7"}}})
	for _, tc := range []struct {
		image   string
		user    *int64
		refusal string
	}{
		{"locust", nil, "non-numeric user (locust)"},
		{"root", nil, "will run as root"},
		{"numbered", ptr.To[int64](0), "breaks non-root policy"},
		{"numbered", nil, ""},
		{"locust", ptr.To[int64](1000), ""},
	} {
		pod := script("true")
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsNonRoot: ptr.To(true)}
		pod.Spec.Containers[0].Image, pod.Spec.Containers[0].SecurityContext = tc.image, &corev1.SecurityContext{RunAsUser: tc.user}
		n.create(pod)
		if tc.refusal == "" {
			n.awaitEnd(pod, corev1.PodSucceeded)
			continue
		}
		n.await(pod, func(c *assert.CollectT) { assert.Len(c, pod.Status.ContainerStatuses, 1) })
		waiting := pod.Status.ContainerStatuses[0].State.Waiting
		require.NotNil(t, waiting)
		assert.Equal(t, "CreateContainerConfigError", waiting.Reason)
		assert.Contains(t, waiting.Message, tc.refusal)
	}
}

func TestEvictedPodFailsAndStays(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	pod := script("trap 'exit 0' TERM; " + idle)
	n.create(pod)
	n.awaitLog(pod, "up")
	require.NoError(t, n.Evict(client.ObjectKeyFromObject(pod)))
	assert.Zero(t, n.awaitEnd(pod, corev1.PodFailed).ExitCode)
	assert.Equal(t, "Evicted", pod.Status.Reason)
	assert.Equal(t, corev1.ConditionTrue, condition(pod, corev1.DisruptionTarget).Status)
}
