package kubelet_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/kubelet"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

var cluster testcluster.Shared

func TestMain(m *testing.M) { cluster.Run(m) }

// node is a stand-in that serves one new namespace.
type node struct {
	*kubelet.Kubelet
	t      *testing.T
	client client.Client
}

// startNode makes t parallel. Unless opts says otherwise, the entrypoint of every image is sh, which starts quickly.
func startNode(t *testing.T, opts kubelet.Options) *node {
	t.Parallel()
	cfg := cluster.Get(t).Config
	c, err := client.New(cfg, client.Options{})
	require.NoError(t, err)
	namespace := testcluster.Namespace(t, c)
	opts.Locust, opts.Dir, opts.Namespaces = cmp.Or(opts.Locust, "sh"), t.TempDir(), []string{namespace}
	if opts.SandboxStop == nil {
		opts.SandboxStop = func(*corev1.Pod) time.Duration { return 0 }
	}
	k, err := kubelet.Start(t.Context(), cfg, opts)
	require.NoError(t, err)
	t.Cleanup(k.Stop)
	return &node{Kubelet: k, t: t, client: client.NewNamespacedClient(c, namespace)}
}

func newPod(args ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: "locust", Args: args}},
		},
	}
}

func script(s string) *corev1.Pod { return newPod("-c", s) }

func mount(pod *corev1.Pod, m corev1.VolumeMount, source corev1.VolumeSource) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: m.Name, VolumeSource: source})
	pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, m)
}

func named(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }

func configMap(name string, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
}

func secret(name string, data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}
}

func (n *node) create(objs ...client.Object) {
	n.t.Helper()
	for _, obj := range objs {
		require.NoError(n.t, n.client.Create(n.t.Context(), obj))
	}
}

func (n *node) eventually(check func(*assert.CollectT)) {
	n.t.Helper()
	require.EventuallyWithT(n.t, check, 2*time.Minute, 50*time.Millisecond)
}

// await refreshes pod until check passes.
func (n *node) await(pod *corev1.Pod, check func(*assert.CollectT)) {
	n.t.Helper()
	n.eventually(func(c *assert.CollectT) {
		require.NoError(c, n.client.Get(n.t.Context(), client.ObjectKeyFromObject(pod), pod))
		check(c)
	})
}

func (n *node) awaitWaiting(pod *corev1.Pod, reason, message string) {
	n.t.Helper()
	n.await(pod, func(c *assert.CollectT) {
		require.Len(c, pod.Status.ContainerStatuses, 1)
		assert.Equal(c, &corev1.ContainerStateWaiting{Reason: reason, Message: message}, pod.Status.ContainerStatuses[0].State.Waiting)
	})
	assert.Equal(n.t, corev1.PodPending, pod.Status.Phase)
}

func (n *node) awaitEnd(pod *corev1.Pod, phase corev1.PodPhase) *corev1.ContainerStateTerminated {
	n.t.Helper()
	n.await(pod, func(c *assert.CollectT) {
		assert.Contains(c, []corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}, pod.Status.Phase)
	})
	log, _ := n.Log(client.ObjectKeyFromObject(pod))
	require.Equal(n.t, phase, pod.Status.Phase, log)
	return pod.Status.ContainerStatuses[0].State.Terminated
}

func (n *node) awaitLog(pod *corev1.Pod, text string) (log string) {
	n.t.Helper()
	n.eventually(func(c *assert.CollectT) {
		var err error
		log, err = n.Log(client.ObjectKeyFromObject(pod))
		require.NoError(c, err)
		assert.Contains(c, log, text)
	})
	return log
}

func condition(pod *corev1.Pod, typ corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == typ {
			return c
		}
	}
	return corev1.PodCondition{}
}
