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
	return watch(mgr, &testapi.App{}, &corev1.Secret{}, handWritten(mgr.GetClient(), meter, syncTutorial))
}

func syncTutorial(ctx context.Context, c client.Client, app *testapi.App) error {
	if err := inStages(ctx, c, app, assignConfigMap, assignService, assignDeployment); err != nil {
		return err
	}
	markReady(app)
	return c.Status().Update(ctx, app)
}

func assignConfigMap(ctx context.Context, c client.Client, app, part *testapi.App) error {
	configMap := &corev1.ConfigMap{ObjectMeta: workload.Meta(part)}
	return createOrUpdate(ctx, c, app, part, configMap, func() { configMap.Data = workload.ConfigMap(part).Data })
}

func assignService(ctx context.Context, c client.Client, app, part *testapi.App) error {
	service := &corev1.Service{ObjectMeta: workload.Meta(part)}
	return createOrUpdate(ctx, c, app, part, service, func() { service.Spec = workload.Service(part).Spec })
}

func assignDeployment(ctx context.Context, c client.Client, app, part *testapi.App) error {
	deployment := &appsv1.Deployment{ObjectMeta: workload.Meta(part)}
	return createOrUpdate(ctx, c, app, part, deployment, func() { deployment.Spec = workload.Deployment(part).Spec })
}
