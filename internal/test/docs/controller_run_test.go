package docs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

var cluster = testcluster.Shared{Options: testcluster.Options{CRDs: v1.CRDs()}}

func TestMain(m *testing.M) { cluster.Run(m) }

func TestTheWholeControllerTakesAnAppFromInvalidToReady(t *testing.T) {
	ctx, cfg := t.Context(), cluster.Get(t).Config
	c, err := client.New(cfg, client.Options{Scheme: v1.NewScheme()})
	require.NoError(t, err)
	mgr := testcluster.NewManager(t, cfg, ctrl.Options{Scheme: c.Scheme()})
	r := &AppReconciler{Client: mgr.GetClient()}
	require.NoError(t, r.SetupWithManager(mgr))
	testcluster.StartManager(t, mgr)

	app := &v1.App{ObjectMeta: metav1.ObjectMeta{Namespace: testcluster.Namespace(t, c), Name: "web"}}
	key := client.ObjectKeyFromObject(app)
	await := func(typ, reason string) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			require.NoError(t, c.Get(ctx, key, app))
			got, _ := conditions.Get(app, typ)
			assert.Equal(t, metav1.ConditionTrue, got.Status)
			assert.Equal(t, reason, got.Reason)
		}, time.Minute, 20*time.Millisecond)
	}
	require.NoError(t, c.Create(ctx, app))
	await(conditions.Stalled, "InvalidSpec")

	app.Spec = v1.AppSpec{Image: "web:1", Config: map[string]string{"MODE": "fast"}}
	require.NoError(t, c.Update(ctx, app))
	await(conditions.Reconciling, "ChildNotReady")
	config, workload := &corev1.ConfigMap{}, &appsv1.Deployment{}
	require.NoError(t, c.Get(ctx, key, config))
	assert.Equal(t, app.Spec.Config, config.Data)

	require.NoError(t, c.Get(ctx, key, workload))
	workload.Status = appsv1.DeploymentStatus{
		ObservedGeneration: workload.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
	require.NoError(t, c.Status().Update(ctx, workload))
	await(conditions.Ready, "Succeeded")
}
