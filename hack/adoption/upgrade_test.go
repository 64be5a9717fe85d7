package adoption

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
)

// workload is what an upgrade must not disturb.
type workload struct {
	Owner, Deployment    types.UID
	OwnerGeneration      int64
	Finalizers           []string
	DeploymentGeneration int64
	Spec                 appsv1.DeploymentSpec
	ReplicaSets, Pods    []types.UID
}

// settled waits until m's Deployment is rolled out, and also returns the field managers of its main resource.
func (c *cluster) settled(t *testing.T, m *unstructured.Unstructured) (w workload, managers []string) {
	t.Helper()
	d := &appsv1.Deployment{}
	eventually(t, func(check *assert.CollectT) {
		require.NoError(check, c.Get(t.Context(), client.ObjectKeyFromObject(m), d))
		assert.NoError(check, ownership.CheckReady(d))
	})
	for _, entry := range d.ManagedFields {
		if entry.Subresource == "" {
			managers = append(managers, entry.Manager)
		}
	}
	require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(m), m))
	w = workload{
		Owner: m.GetUID(), OwnerGeneration: m.GetGeneration(), Finalizers: m.GetFinalizers(),
		Deployment: d.UID, DeploymentGeneration: d.Generation, Spec: d.Spec,
	}
	sets, pods := &appsv1.ReplicaSetList{}, &corev1.PodList{}
	require.NoError(t, c.List(t.Context(), sets, client.InNamespace(d.Namespace)))
	require.NoError(t, c.List(t.Context(), pods, client.InNamespace(d.Namespace)))
	for _, set := range sets.Items {
		w.ReplicaSets = append(w.ReplicaSets, set.UID)
	}
	for _, pod := range pods.Items {
		w.Pods = append(w.Pods, pod.UID)
	}
	return w, managers
}

// upgrade lets the adopted operator take over from the scaffolded one, and then hand back.
func (c *cluster) upgrade(t *testing.T, scaffolded, adopted string) {
	ctx := t.Context()
	operator := c.startOperator(t, scaffolded, scaffoldedRole, image)
	kept, deleted := c.createMemcached(t, testcluster.Namespace(t, c)), c.createMemcached(t, testcluster.Namespace(t, c))
	c.await(t, deleted, "Available", metav1.ConditionTrue, "Reconciling")
	c.await(t, kept, "Available", metav1.ConditionTrue, "Reconciling")
	c.readyPods(t, kept.GetNamespace(), 2)
	before, managers := c.settled(t, kept)
	require.Contains(t, managers, "manager")
	require.Equal(t, []string{"cache.example.com/finalizer"}, before.Finalizers)
	operator.stop()
	availableBefore, _ := conditions.Get(kept, "Available")

	t.Log("An object deleted between the two operators is cleaned up")
	require.NoError(t, c.Delete(ctx, deleted))
	operator = c.startOperator(t, adopted, documentedRole, image)
	c.awaitCleanup(t, deleted)

	t.Log("The other is taken over undisturbed")
	c.await(t, kept, "Available", metav1.ConditionTrue, "Succeeded")
	after, managers := c.settled(t, kept)
	before.DeploymentGeneration++ // A Deployment's counts changes of annotations too, and it has gained our hash.
	assert.Equal(t, before, after)
	assert.Contains(t, managers, "memcached.cache.example.com")
	assert.NotContains(t, managers, "manager")
	availableAfter, _ := conditions.Get(kept, "Available")
	assert.Equal(t, availableBefore.LastTransitionTime, availableAfter.LastTransitionTime, "Available must not blink")

	t.Log("It scales, and is not Available until the new Pod is ready")
	require.NoError(t, c.Patch(ctx, kept, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"size":3}}`))))
	c.await(t, kept, "Available", metav1.ConditionFalse, "ChildNotReady")
	c.readyPods(t, kept.GetNamespace(), 3)
	c.await(t, kept, "Available", metav1.ConditionTrue, "Succeeded")
	scaled, _ := c.settled(t, kept)
	assert.Equal(t, before.ReplicaSets, scaled.ReplicaSets)
	assert.Subset(t, scaled.Pods, before.Pods)

	t.Log("The documented rules cover a new object's whole life")
	fresh := c.createMemcached(t, testcluster.Namespace(t, c))
	c.readyPods(t, fresh.GetNamespace(), 2)
	c.await(t, fresh, "Available", metav1.ConditionTrue, "Succeeded")
	require.NoError(t, c.Delete(ctx, fresh))
	c.awaitCleanup(t, fresh)
	operator.stop()
	for _, trouble := range []string{"forbidden", "reconciler error"} {
		assert.NotContains(t, strings.ToLower(operator.log(t)), trouble)
	}

	t.Log("A new image changes the scaffolded selector, which stalls and harms nothing")
	operator = c.startOperator(t, adopted, documentedRole, "memcached:1.6.27")
	assert.Contains(t, c.await(t, kept, conditions.Stalled, metav1.ConditionTrue, "ImmutableField"), "spec.selector")
	stalled, _ := c.settled(t, kept)
	assert.Equal(t, scaled, stalled)
	operator.stop()

	t.Log("The scaffolded operator can come back")
	c.startOperator(t, scaffolded, scaffoldedRole, image)
	c.await(t, kept, "Available", metav1.ConditionTrue, "Reconciling")
	require.NoError(t, c.Delete(ctx, kept))
	c.awaitCleanup(t, kept)
}
