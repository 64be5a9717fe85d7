package workload

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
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
func Kit(mgr manager.Manager, meter *Meter) error { return kit{ready: onceStored}.setUp(mgr, meter) }

// KitFollowingRollouts is Kit, except that an App is Ready only while its Deployment is.
func KitFollowingRollouts(mgr manager.Manager, meter *Meter) error { return kit{}.setUp(mgr, meter) }

// LeanKit is Kit for a manager with LeanCache. It also reads each App's Secret, through References.
func LeanKit(mgr manager.Manager, meter *Meter) error {
	return kit{ready: onceStored, secrets: ownership.NewReferences(mgr, &testapi.App{}, &corev1.Secret{}, secretOf)}.setUp(mgr, meter)
}

// LeanCache has a ChildCache for each kind of child.
func LeanCache() cache.Options {
	opts := cache.Options{ByObject: map[client.Object]cache.ByObject{}}
	for _, kind := range childKinds() {
		opts.ByObject[kind] = ownership.ChildCache(FieldManager)
	}
	return opts
}

func onceStored(client.Object) error { return nil }

func childKinds() []client.Object {
	return []client.Object{&corev1.ConfigMap{}, &appsv1.Deployment{}, &corev1.Service{}}
}

func secretOf(app *testapi.App) []client.ObjectKey {
	return []client.ObjectKey{{Namespace: app.Namespace, Name: app.Spec.SecretName}}
}

type kit struct {
	ready func(client.Object) error
	// secrets is nil if Secrets are only watched, in the manager's cache.
	secrets  *ownership.References[*testapi.App, *corev1.Secret]
	children *ownership.Children
	meter    *Meter
}

func (k kit) setUp(mgr manager.Manager, meter *Meter) (err error) {
	k.meter = meter
	if k.children, err = ownership.New(mgr.GetClient(), FieldManager, ownership.Options{Kinds: childKinds(), Ready: k.ready}); err != nil {
		return err
	}
	loop, err := reconcile.New(mgr.GetClient(), &testapi.App{}, k.handle, reconcile.Options[*testapi.App]{
		Finalizer:  finalizer.Finalizer[*testapi.App]{Name: Finalizer, Cleanup: func(context.Context, *testapi.App) error { return nil }},
		Controller: controller.Options{MaxConcurrentReconciles: Workers},
	})
	if err != nil {
		return err
	}
	secrets := ownership.ReferenceSource(mgr, &testapi.App{}, &corev1.Secret{}, secretOf)
	if k.secrets != nil {
		secrets = k.secrets.Source()
	}
	return loop.Builder(mgr).
		WatchesRawSource(k.children.Source(mgr, &testapi.App{})).
		WatchesRawSource(secrets).
		Complete(meter.Wrap(loop))
}

func (k kit) handle(ctx context.Context, app *testapi.App) (reconcile.Result, error) {
	k.meter.Handled()
	if k.secrets != nil {
		// As in the rivals, an App does not wait for its Secret.
		if _, err := k.secrets.Get(ctx, app); err != nil && reconcile.Classify(err).Class != reconcile.ClassWait {
			return reconcile.Result{}, err
		}
	}
	if Staged(app) {
		stages := Stages(app)
		return reconcile.Result{}, k.children.SyncStages(ctx, app,
			ownership.Stage{Children: stages[0]}, ownership.Stage{Children: stages[1]}, ownership.Stage{Children: stages[2]})
	}
	report, err := k.children.Sync(ctx, app, ConfigMap(app), Deployment(app), Service(app))
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, report.Err()
}
