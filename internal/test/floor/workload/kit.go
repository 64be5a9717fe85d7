package workload

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// What every operator of the workload shares.
const (
	Finalizer    = "test.example.com/cleanup"
	FieldManager = "app.test.example.com"
	Workers      = 4
)

// Kit is the operator written with reconcilekit. As in its rivals, an App is Ready once its children are stored.
func Kit(mgr manager.Manager, meter *Meter) error {
	return kit(mgr, meter, func(client.Object) error { return nil })
}

// KitFollowingRollouts is Kit, except that an App is Ready only while its Deployment is.
func KitFollowingRollouts(mgr manager.Manager, meter *Meter) error {
	return kit(mgr, meter, nil)
}

func kit(mgr manager.Manager, meter *Meter, ready func(client.Object) error) error {
	children, err := ownership.New(mgr.GetClient(), FieldManager, ownership.Options{
		Kinds: []client.Object{&corev1.ConfigMap{}, &appsv1.Deployment{}, &corev1.Service{}},
		Ready: ready,
	})
	if err != nil {
		return err
	}
	sync := func(ctx context.Context, app *testapi.App) (reconcile.Result, error) {
		meter.Handled()
		report, err := children.Sync(ctx, app, ConfigMap(app), Deployment(app), Service(app))
		if err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, report.Err()
	}
	loop, err := reconcile.New(mgr.GetClient(), &testapi.App{}, sync, reconcile.Options[*testapi.App]{
		Finalizer:  finalizer.Finalizer[*testapi.App]{Name: Finalizer, Cleanup: func(context.Context, *testapi.App) error { return nil }},
		Controller: controller.Options{MaxConcurrentReconciles: Workers},
	})
	if err != nil {
		return err
	}
	secret := func(app *testapi.App) []client.ObjectKey {
		return []client.ObjectKey{{Namespace: app.Namespace, Name: app.Spec.SecretName}}
	}
	return loop.Builder(mgr).
		WatchesRawSource(children.Source(mgr, &testapi.App{})).
		WatchesRawSource(ownership.ReferenceSource(mgr, &testapi.App{}, &corev1.Secret{}, secret)).
		Complete(meter.Wrap(loop))
}
