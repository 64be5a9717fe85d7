package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// setUpTutorial is the usual style: assign each child's whole spec, and always write the status. The
// assignment erases the server's defaults, so the Deployment and the Service differ on every pass.
func setUpTutorial(mgr manager.Manager, meter *workload.Meter) error {
	return watch(mgr, &testapi.App{}, handWritten(mgr.GetClient(), meter, syncTutorial))
}

func syncTutorial(ctx context.Context, c client.Client, app *testapi.App) error {
	configMap := &corev1.ConfigMap{ObjectMeta: workload.Meta(app)}
	if err := createOrUpdate(ctx, c, app, configMap, func() { configMap.Data = workload.ConfigMap(app).Data }); err != nil {
		return err
	}
	deployment := &appsv1.Deployment{ObjectMeta: workload.Meta(app)}
	if err := createOrUpdate(ctx, c, app, deployment, func() { deployment.Spec = workload.Deployment(app).Spec }); err != nil {
		return err
	}
	service := &corev1.Service{ObjectMeta: workload.Meta(app)}
	if err := createOrUpdate(ctx, c, app, service, func() { service.Spec = workload.Service(app).Spec }); err != nil {
		return err
	}
	markReady(app)
	return c.Status().Update(ctx, app)
}
