package adoption

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// The operators' users, each bound to the role of that name.
const scaffoldedRole, documentedRole = "scaffolded", "documented"

// cluster makes ReplicaSets and Pods, and runs none.
type cluster struct {
	*testcluster.Cluster
	client.Client
}

func startCluster(t *testing.T, p *project) *cluster {
	started := testcluster.New(t, testcluster.Options{
		CRDs:        []string{filepath.Join(p.dir, "config/crd/bases")},
		Controllers: []string{"deployment", "replicaset", "garbagecollector"},
	})
	admin, err := client.New(started.Config, client.Options{})
	require.NoError(t, err)
	c := &cluster{Cluster: started, Client: admin}

	c.grant(t, p.read(t, "config/rbac/role.yaml"))
	c.grant(t, run(t, "testdata/rbac", nil, os.Getenv("CONTROLLER_GEN"), "rbac:roleName="+documentedRole, "paths=.", "output:stdout"))
	return c
}

func (c *cluster) grant(t *testing.T, manifest string) {
	role := &rbacv1.ClusterRole{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(manifest), role))
	require.NoError(t, c.Create(t.Context(), role))
	require.NoError(t, c.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
	}))
}

func (c *cluster) startOperator(t *testing.T, file, user, image string) *program {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, testcluster.WriteKubeconfig(kubeconfig, c.As(user)))
	operator := start(t, []string{"KUBECONFIG=" + kubeconfig, "MEMCACHED_IMAGE=" + image}, file, "--health-probe-bind-address=0")
	operator.awaitLog(t, "Starting workers")
	return operator
}

func key(namespace, name string) client.ObjectKey {
	return client.ObjectKey{Namespace: namespace, Name: name}
}

func object(apiVersion, kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
}

func (c *cluster) createMemcached(t *testing.T, namespace string) *unstructured.Unstructured {
	m := object("cache.example.com/v1alpha1", "Memcached")
	m.SetNamespace(namespace)
	m.SetName("cache")
	m.Object["spec"] = map[string]any{"size": int64(2), "containerPort": int64(11211)}
	require.NoError(t, c.Create(t.Context(), m))
	return m
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 2*time.Minute, 100*time.Millisecond)
}

// await reads m until a condition is as given, and returns its message.
func (c *cluster) await(t *testing.T, m *unstructured.Unstructured, typ string, status metav1.ConditionStatus, reason string) (message string) {
	t.Helper()
	eventually(t, func(check *assert.CollectT) {
		require.NoError(check, c.Get(t.Context(), client.ObjectKeyFromObject(m), m))
		got, _ := conditions.Get(m, typ)
		assert.True(check, got.Status == status && got.Reason == reason && conditions.IsCurrent(m, typ), "%s is %+v", typ, got)
		message = got.Message
	})
	return message
}

// awaitCleanup waits until m has gone with its Pods, and for the event that the scaffolded cleanup records.
func (c *cluster) awaitCleanup(t *testing.T, m *unstructured.Unstructured) {
	t.Helper()
	eventually(t, func(check *assert.CollectT) {
		assert.True(check, apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKeyFromObject(m), m)), "it is still there")
		events, pods := &corev1.EventList{}, &corev1.PodList{}
		require.NoError(check, c.List(t.Context(), events, client.MatchingFields{"involvedObject.uid": string(m.GetUID()), "reason": "Deleting"}))
		assert.NotEmpty(check, events.Items, "the cleanup has not run")
		require.NoError(check, c.List(t.Context(), pods, client.InNamespace(m.GetNamespace())))
		assert.Zero(check, len(pods.Items), "Pods are left")
	})
}

// readyPods waits for a number of Pods, and reports them ready as a kubelet would.
func (c *cluster) readyPods(t *testing.T, namespace string, count int) {
	t.Helper()
	eventually(t, func(check *assert.CollectT) {
		pods := &corev1.PodList{}
		require.NoError(check, c.List(t.Context(), pods, client.InNamespace(namespace)))
		require.Equal(check, count, len(pods.Items))
		for _, pod := range pods.Items {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			require.NoError(check, c.Status().Update(t.Context(), &pod))
		}
	})
}
