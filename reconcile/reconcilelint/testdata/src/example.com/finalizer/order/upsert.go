package order

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cu "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"example.com/api"
)

type upsertsAChild struct{ client.Client }

func (r upsertsAChild) build(ctx context.Context) *api.App {
	r.Get(ctx, client.ObjectKey{}, &corev1.Secret{})
	return &api.App{}
}

func (r upsertsAChild) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	child := r.build(ctx)
	cu.AddFinalizer(child, name)
	_, err := cu.CreateOrUpdate(ctx, r.Client, child, nil)
	return ctrl.Result{}, err
}

type onlyWhenNew struct{ client.Client }

func (r onlyWhenNew) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	child := &api.App{}
	r.Get(ctx, req.NamespacedName, child)
	_, err := cu.CreateOrPatch(ctx, r.Client, child, func() error {
		if child.CreationTimestamp.IsZero() {
			cu.AddFinalizer(child, name)
		}
		return nil
	})
	return ctrl.Result{}, err
}

type upsertsItself struct{ client.Client }

func (r upsertsItself) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	_, err := cu.CreateOrUpdate(ctx, r.Client, app, func() error {
		cu.AddFinalizer(app, name) // want `before deletion was checked`
		return nil
	})
	return ctrl.Result{}, err
}
