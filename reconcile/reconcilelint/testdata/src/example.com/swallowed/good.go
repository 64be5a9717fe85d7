package swallowed

import (
	"context"
	"errors"
	"log"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/api"
)

type requeues struct{ base }

func (r requeues) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	if err := r.save(ctx, app); err != nil {
		log.Print(err)
	}
	return ctrl.Result{RequeueAfter: 1}, nil
}

type failsAnyway struct{ base }

func (r failsAnyway) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	err := r.Get(ctx, client.ObjectKey{}, app)
	if err != nil {
		_ = r.save(ctx, app)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, nil
}

type callerFails struct{ base }

func (r callerFails) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	if err := r.Get(ctx, client.ObjectKey{}, app); err != nil {
		r.tell(ctx, app)
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, nil
}

func (r base) tell(ctx context.Context, app *api.App) { _ = r.save(ctx, app) }

type remembers struct{ base }

func (r remembers) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	var errs []error
	if err := r.save(ctx, app); err != nil {
		errs = append(errs, err)
	}
	if len(errs) > 0 {
		return ctrl.Result{}, errors.Join(errs...)
	}
	return ctrl.Result{}, nil
}

type savesAgain struct{ base }

func (r savesAgain) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	if err := r.save(ctx, app); err != nil {
		log.Print(err)
	}
	if err := r.Status().Patch(ctx, app, nil); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, nil
}

type expectsAConflict struct{ base }

func (r expectsAConflict) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	if err := r.save(ctx, app); err != nil {
		if apierrors.IsConflict(err) {
			return ctrl.Result{}, nil
		}
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, nil
}

type exits struct{ base }

func (r exits) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	if err := r.save(ctx, app); err != nil {
		log.Fatal(err)
	}
	return ctrl.Result{}, nil
}

type noRetryIsWanted struct{ base }

func (r noRetryIsWanted) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	if err := r.Create(ctx, &corev1.Event{}); err != nil {
		log.Print(err)
	}
	go func() { _ = r.save(ctx, app) }()
	_ = r.Update(ctx, app) // writeerror reports it
	return ctrl.Result{}, nil
}

type requeuesLater struct{ base }

func (r requeuesLater) Reconcile(ctx context.Context, app *api.App) (result ctrl.Result, err error) {
	defer func() { result.RequeueAfter = 1 }()
	_ = r.save(ctx, app)
	return ctrl.Result{}, nil
}
