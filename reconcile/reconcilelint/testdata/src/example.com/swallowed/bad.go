package swallowed

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/reconcilekit/reconcilekit/reconcile"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/api"
)

type base struct{ client.Client }

func (r base) save(ctx context.Context, app *api.App) error {
	if err := r.Status().Update(ctx, app); err != nil {
		return fmt.Errorf("saving the status: %w", err)
	}
	return nil
}

type discards struct{ base }

func (r discards) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	_ = r.save(ctx, app) // want `the error of r.save is discarded, and the pass then succeeds with no requeue, so the failed write is not made again`
	return ctrl.Result{}, nil
}

type logsARetry struct{ base }

func (r logsARetry) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { // want `the error of retry.RetryOnConflict is at most logged`
		err := r.Update(ctx, app)
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		log.Printf("update: %v", err)
		return ctrl.Result{}, nil
	}
	return ctrl.Result{RequeueAfter: 1}, nil
}

type inAHelper struct{ base }

func (r inAHelper) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	if err := r.prune(ctx, nil); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, nil
}

func (r base) prune(ctx context.Context, old []*corev1.Secret) error {
	for _, secret := range old {
		if err := client.IgnoreNotFound(r.Delete(ctx, secret)); err != nil { // want `r.Delete is at most logged`
			log.Print(err)
			continue
		}
		log.Print("deleted")
	}
	return nil
}

type deferred struct{ base }

func (r deferred) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	defer func() {
		if err := r.save(ctx, app); err != nil { // want `at most logged`
			log.Print(err)
		}
	}()
	return ctrl.Result{}, nil
}

type joined struct{ base }

func (r joined) Reconcile(ctx context.Context, app *api.App) (ctrl.Result, error) {
	r.both(ctx, app) // want `r.both is discarded`
	return ctrl.Result{}, nil
}

func (r base) both(ctx context.Context, app *api.App) (err error) {
	err = errors.Join(r.Update(ctx, app), r.save(ctx, app))
	return
}

var _, _ = reconcile.New(nil, &api.App{}, func(ctx context.Context, app *api.App) (ctrl.Result, error) {
	_ = base{}.both(ctx, app) // want `is discarded`
	_ = base{}.save(ctx, app) // the loop saves the status
	return ctrl.Result{}, nil
}, reconcile.Options[*api.App]{})
