package kubelet_test

import (
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/kubelet"
)

func newClaim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

func withClaim(pod *corev1.Pod) *corev1.Pod {
	mount(pod, corev1.VolumeMount{Name: "data", MountPath: "/data"},
		corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}})
	return pod
}

func (n *node) awaitReady(pod *corev1.Pod, want corev1.ConditionStatus) {
	n.t.Helper()
	n.await(pod, func(c *assert.CollectT) {
		assert.Equal(c, corev1.PodRunning, pod.Status.Phase)
		assert.Equal(c, want, condition(pod, corev1.PodReady).Status)
	})
}

func TestDataOutlivesPodsButNotItsClaim(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	const appendAndShow = `printf x >>"/data/f"; cat /data/f; echo .`
	first, claim := withClaim(script(appendAndShow)), newClaim()
	n.create(first)
	n.await(first, func(c *assert.CollectT) {
		assert.Contains(c, condition(first, corev1.PodScheduled).Message, `persistentvolumeclaim "data" not found`)
	})
	n.create(claim)
	assert.Equal(t, "x.\n", n.awaitLog(first, "."))
	second := withClaim(script(appendAndShow))
	n.create(second)
	assert.Equal(t, "xx.\n", n.awaitLog(second, "."))
	n.eventually(func(c *assert.CollectT) {
		require.NoError(c, n.client.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
		assert.Equal(c, corev1.ClaimBound, claim.Status.Phase)
		assert.Equal(c, "1Gi", claim.Status.Capacity.Storage().String())
	})

	require.NoError(t, n.client.Patch(t.Context(), claim, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	require.NoError(t, n.client.Delete(t.Context(), claim))
	third := withClaim(script(appendAndShow))
	n.create(newClaim(), third)
	assert.Equal(t, "x.\n", n.awaitLog(third, "."))
}

func TestServerIsRestartedAndIsReadyWhileItsProbePasses(t *testing.T) {
	n := startNode(t, kubelet.Options{Images: map[string]kubelet.Image{"server": {Programs: map[string]kubelet.Program{
		"serve": {Path: "sh", Args: []string{"sh", "$(POD_IP)"}},
		"check": {Path: "test"},
	}}}})
	pod, claim := withClaim(script("echo on $1; "+idle)), newClaim()
	pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	server := &pod.Spec.Containers[0]
	server.Image, server.Command = "server", []string{"serve"}
	server.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, FailureThreshold: 1, TimeoutSeconds: 60, ProbeHandler: corev1.ProbeHandler{
		Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "check -e /data/ready"}},
	}}
	n.create(claim, pod)
	n.awaitReady(pod, corev1.ConditionFalse)
	n.awaitLog(pod, "on "+pod.Status.PodIP)
	ready := filepath.Join(n.ClaimDir(claim), "ready")
	require.NoError(t, os.WriteFile(ready, nil, 0o600))
	n.awaitReady(pod, corev1.ConditionTrue)

	require.NoError(t, n.Signal(client.ObjectKeyFromObject(pod), syscall.SIGKILL))
	n.await(pod, func(c *assert.CollectT) { assert.EqualValues(c, 1, pod.Status.ContainerStatuses[0].RestartCount) })
	assert.EqualValues(t, 137, pod.Status.ContainerStatuses[0].LastTerminationState.Terminated.ExitCode)
	n.awaitReady(pod, corev1.ConditionTrue)
	require.NoError(t, os.Remove(ready))
	n.awaitReady(pod, corev1.ConditionFalse)
}

func TestHeadlessServiceNamesAPodOnceItsPortIsOpen(t *testing.T) {
	n := startNode(t, kubelet.Options{})
	server := script(idle)
	server.Labels, server.Spec.Hostname, server.Spec.Subdomain = map[string]string{"app": "db"}, "db-0", "db"
	server.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "db", ContainerPort: 16379}}
	server.Spec.Containers[0].ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{
		TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("db")},
	}}
	n.create(server, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: server.Labels},
	})
	caller := script("echo db-0.db $URL dump.rdb db")
	caller.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "URL", Value: "tcp://db-0.db." + server.Namespace + ".svc.cluster.local:1"}}
	n.create(caller)
	n.awaitWaiting(caller, "ContainerCreating", `resolving db-0.db: service "db" selects no such Pod that is ready`)

	n.awaitReady(server, corev1.ConditionFalse)
	ip := server.Status.PodIP
	listener, err := net.Listen("tcp", ip+":16379")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	assert.Equal(t, ip+" tcp://"+ip+":1 dump.rdb db\n", n.awaitLog(caller, "\n"))
	_, err = n.Resolve(t.Context(), server.Namespace, "db-1.db")
	assert.ErrorContains(t, err, "no such Pod")
}
