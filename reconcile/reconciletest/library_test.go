package reconciletest_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

func expectReady(ctx context.Context, c client.Client, namespace string) error {
	app := &App{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "web"}, app); err != nil {
		return err
	}
	if ready, _ := conditions.Get(app, conditions.Ready); ready.Status != metav1.ConditionTrue || !conditions.IsCurrent(app, conditions.Ready) {
		return fmt.Errorf("the App is not ready: %s", ready.Message)
	}
	return nil
}

// threeChildren is a whole controller on the library: a finalizer, a ConfigMap, a Deployment and a Service.
func threeChildren() Scenario {
	setup := func(mgr ctrl.Manager) error {
		children, err := ownership.New(mgr.GetClient(), "app.example.com", ownership.Options{
			Kinds: []client.Object{&corev1.ConfigMap{}, &appsv1.Deployment{}, &corev1.Service{}},
		})
		if err != nil {
			return err
		}
		loop, err := reconcile.New(mgr.GetClient(), &App{}, func(ctx context.Context, app *App) (ctrl.Result, error) {
			report, err := children.Sync(ctx, app,
				&corev1.ConfigMap{ObjectMeta: named(app.Namespace, app.Name), Data: app.Spec.Config},
				deploymentFor(app),
				&corev1.Service{ObjectMeta: named(app.Namespace, app.Name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
			if err != nil {
				return ctrl.Result{}, err
			}
			return ctrl.Result{}, report.Err()
		}, reconcile.Options[*App]{
			Finalizer: finalizer.Finalizer[*App]{Name: cleanup, Cleanup: func(context.Context, *App) error { return nil }},
			Recorder:  mgr.GetEventRecorder("app"),
		})
		if err != nil {
			return err
		}
		return loop.Builder(mgr).WatchesRawSource(children.Source(mgr, &App{})).Complete(loop)
	}
	return Scenario{Scheme: scheme, Setup: setup, Steps: []Step{createApp, editApp, expectReady}, StandIn: rollOut}
}

func TestAControllerWithThreeChildrenPasses(t *testing.T) {
	long(t)
	passes(t, threeChildren())
}

func TestALoopBuiltFromAClientAlonePasses(t *testing.T) {
	long(t)
	require.NoError(t, converges(t, Scenario{For: &App{}, Steps: []Step{createApp, expectReady},
		New: func(c client.Client) (crreconcile.Reconciler, error) {
			children, err := ownership.New(c, "app.example.com", ownership.Options{Kinds: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}})
			if err != nil {
				return nil, err
			}
			return reconcile.New(c, &App{}, func(ctx context.Context, app *App) (ctrl.Result, error) {
				secret := &corev1.Secret{ObjectMeta: named(app.Namespace, app.Name)}
				if _, err := children.CreateOrUpdate(ctx, app, secret, func() error {
					if secret.Data == nil {
						secret.Data = map[string][]byte{"password": []byte(rand.Text())}
					}
					return nil
				}); err != nil {
					return ctrl.Result{}, err
				}
				_, err := children.Sync(ctx, app, &corev1.ConfigMap{
					ObjectMeta: named(app.Namespace, app.Name), Data: map[string]string{"checksum": ownership.Checksum(secret)},
				})
				return ctrl.Result{}, err
			}, reconcile.Options[*App]{Resync: time.Hour})
		},
	}))
}

func BenchmarkConvergesWithThreeChildren(b *testing.B) {
	cfg, s, runs := cluster.Get(b).Config, threeChildren(), 0
	s.Reset = func(context.Context) error { runs++; return nil }
	for b.Loop() {
		require.NoError(b, reconciletest.Converges(b.Context(), cfg, s))
	}
	b.ReportMetric(float64(runs)/float64(b.N)-1, "runs/op") // The first undisturbed run is reset too.
}
