package controller

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "example.com/memcached/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func (r *MemcachedReconciler) syncAndReport(ctx context.Context, m *v1.Memcached) (ctrl.Result, error) {
	before := m.DeepCopy()
	result, err := r.sync(ctx, m)
	outcome := reconcile.Classify(err)
	if err == nil { // As in controller-runtime, a failure does not wait for RequeueAfter.
		outcome.After = result.RequeueAfter
	}
	outcome.Mark(m, "Available")
	if _, err := conditions.PatchStatus(ctx, r.Client, before, m); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return outcome.Result()
}

func (r *MemcachedReconciler) sync(ctx context.Context, m *v1.Memcached) (ctrl.Result, error) {
	want, err := r.deploymentForMemcached(m)
	if err != nil {
		return ctrl.Result{}, reconcile.Terminal("NoImage", err)
	}
	report, err := r.children.Sync(ctx, m, want)
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, report.Err()
}
