package spec

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/api"
)

func hashOutside(ctx context.Context, c client.Client, d, want *appsv1.Deployment, hash string) {
	if err := c.Get(ctx, client.ObjectKey{}, d); err == nil && d.Annotations["hash"] == hash {
		return
	}
	ctrl.CreateOrUpdate(ctx, c, d, func() error {
		d.Spec = want.Spec
		return nil
	})
}

func hashInTheCaller(ctx context.Context, c client.Client, app *api.App, d *appsv1.Deployment, hash string) {
	if outdated := app.Status.Phase != hash; outdated {
		rewrite(ctx, c, d)
	}
}

func rewrite(ctx context.Context, c client.Client, d *appsv1.Deployment) {
	ctrl.CreateOrUpdate(ctx, c, d, func() error {
		d.Spec = appsv1.DeploymentSpec{}
		return nil
	})
}

func onlyASwitch(ctx context.Context, c client.Client, app *api.App, d *appsv1.Deployment) {
	if app.Annotations["paused"] == "true" {
		return
	}
	ctrl.CreateOrUpdate(ctx, c, d, func() error {
		d.Spec = appsv1.DeploymentSpec{} // want `whole DeploymentSpec`
		return nil
	})
}
