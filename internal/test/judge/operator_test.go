package judge

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/backoff"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

var shared = testcluster.Shared{Options: testcluster.Options{CRDs: testapi.CRDs()}}

func TestMain(m *testing.M) { shared.Run(m) }

const patience, poll = 2 * time.Minute, 25 * time.Millisecond

// stage is a namespace with one App, whose operator keeps a Deployment. The test plays the Deployment's controller.
type stage struct {
	t       *testing.T
	cluster *testcluster.Cluster
	client  client.WithWatch
	meta    metav1.ObjectMeta
	// before, if set, runs at the start of each pass. An error from it ends the pass.
	before func(context.Context, *testapi.App) error
}

func newStage(t *testing.T) *stage {
	t.Parallel()
	cluster := shared.Get(t)
	c, err := client.NewWithWatch(cluster.Config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	return &stage{t: t, cluster: cluster, client: c, meta: metav1.ObjectMeta{Namespace: testcluster.Namespace(t, c), Name: "web"}}
}

func (s *stage) startOperator() (stop func()) {
	mgr := testcluster.NewManager(s.t, s.cluster.Config, manager.Options{
		Scheme: scheme, Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{s.meta.Namespace: {}}},
	})
	children, err := ownership.New(mgr.GetClient(), "app.test.example.com", ownership.Options{Kinds: []client.Object{&appsv1.Deployment{}}})
	require.NoError(s.t, err)
	sync := func(ctx context.Context, app *testapi.App) (reconcile.Result, error) {
		if s.before != nil {
			if err := s.before(ctx, app); err != nil {
				return reconcile.Result{}, err
			}
		}
		if app.Spec.Image == "" {
			return reconcile.Result{}, reconcile.Terminal("InvalidSpec", errors.New("spec.image is empty"))
		}
		report, err := children.Sync(ctx, app, deploymentFor(app))
		if err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, report.Err()
	}
	loop, err := reconcile.New(mgr.GetClient(), &testapi.App{}, sync, reconcile.Options[*testapi.App]{
		Finalizer: finalizer.Finalizer[*testapi.App]{Name: "test.example.com/cleanup", Cleanup: func(context.Context, *testapi.App) error { return nil }},
		Paused:    func(app *testapi.App) bool { return app.Spec.Config["paused"] != "" },
		Backoff:   backoff.Policy{Base: 50 * time.Millisecond},
	})
	require.NoError(s.t, err)
	require.NoError(s.t, loop.Builder(mgr).WatchesRawSource(children.Source(mgr, &testapi.App{})).Complete(loop))
	return testcluster.StartManager(s.t, mgr)
}

func deploymentFor(app *testapi.App) *appsv1.Deployment {
	labels := map[string]string{"app": app.Name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](2),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: app.Spec.Image}}},
			},
		},
	}
}

func (s *stage) app() *testapi.App { return &testapi.App{ObjectMeta: s.meta} }

func (s *stage) create(image string) {
	app := s.app()
	app.Spec.Image = image
	require.NoError(s.t, s.client.Create(s.t.Context(), app))
}

func (s *stage) edit(spec string) {
	require.NoError(s.t, s.client.Patch(s.t.Context(), s.app(), client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
}

// await waits until a condition is True for this generation of the App, with this text in its message.
func (s *stage) await(typ string, generation int64, text string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		app := s.app()
		require.NoError(t, s.client.Get(s.t.Context(), client.ObjectKeyFromObject(app), app))
		c, _ := conditions.Get(app, typ)
		assert.Equal(t, metav1.ConditionTrue, c.Status, app.Status)
		assert.Equal(t, generation, c.ObservedGeneration)
		assert.Contains(t, c.Message, text)
	}, patience, poll)
}

// roll waits for the Deployment to have this image, and reports that many of its two pods as ready.
func (s *stage) roll(image string, ready int32, reason string) {
	s.t.Helper()
	d := &appsv1.Deployment{ObjectMeta: s.meta}
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		require.NoError(t, s.client.Get(s.t.Context(), client.ObjectKeyFromObject(d), d))
		require.Equal(t, image, d.Spec.Template.Spec.Containers[0].Image)
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: ready, AvailableReplicas: ready,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: reason},
			},
		}
		require.NoError(t, s.client.Status().Update(s.t.Context(), d))
	}, patience, poll)
}

func (s *stage) finishRollout(image string, generation int64) {
	s.t.Helper()
	s.roll(image, 2, "NewReplicaSetAvailable")
	s.await(conditions.Ready, generation, "")
}
