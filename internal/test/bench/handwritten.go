package main

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// handWritten is the start of a Reconcile that uses no library: get the App and see to its finalizer.
func handWritten(c client.Client, meter *workload.Meter, sync func(context.Context, client.Client, *testapi.App) error) reconcile.Reconciler {
	pass := func(ctx context.Context, key client.ObjectKey) error {
		app := &testapi.App{}
		if err := c.Get(ctx, key, app); err != nil {
			return client.IgnoreNotFound(err)
		}
		if app.DeletionTimestamp != nil {
			if controllerutil.RemoveFinalizer(app, workload.Finalizer) {
				return client.IgnoreNotFound(c.Update(ctx, app))
			}
			return nil
		}
		if controllerutil.AddFinalizer(app, workload.Finalizer) {
			if err := c.Update(ctx, app); err != nil {
				return err
			}
		}
		meter.Handled()
		return sync(ctx, c, app)
	}
	return meter.Wrap(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, pass(ctx, req.NamespacedName)
	}))
}

// childSync sees to one child of app, which is named after part.
type childSync func(ctx context.Context, c client.Client, app, part *testapi.App) error

// inStages writes app's children one after another, a kind at a time.
func inStages(ctx context.Context, c client.Client, app *testapi.App, stages ...childSync) error {
	parts := workload.Parts(app)
	for _, sync := range stages {
		for _, part := range parts {
			if err := sync(ctx, c, app, part); err != nil {
				return err
			}
		}
	}
	return nil
}

// createOrUpdate is controllerutil's, for a child of app.
func createOrUpdate(ctx context.Context, c client.Client, app, part *testapi.App, child client.Object, mutate func()) error {
	_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
		mutate()
		if wanted := workload.ChildLabels(part); wanted != nil {
			labels := child.GetLabels()
			setKeys(&labels, wanted)
			child.SetLabels(labels)
		}
		return controllerutil.SetControllerReference(app, child, c.Scheme())
	})
	return err
}

func markReady(app *testapi.App) {
	app.Status.ObservedGeneration = app.Generation
	meta.SetStatusCondition(&app.Status.Conditions, metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Succeeded", ObservedGeneration: app.Generation,
	})
}

// saveReady writes the status only if it changes, and with a patch that cannot conflict.
func saveReady(ctx context.Context, c client.Client, app *testapi.App) error {
	if app.Status.ObservedGeneration == app.Generation && meta.IsStatusConditionTrue(app.Status.Conditions, "Ready") {
		return nil
	}
	patch := client.MergeFrom(app.DeepCopy())
	markReady(app)
	return c.Status().Patch(ctx, app, patch)
}
