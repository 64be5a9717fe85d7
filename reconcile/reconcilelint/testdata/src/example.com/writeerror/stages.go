package writeerror

import (
	"context"

	"github.com/reconcilekit/reconcilekit/ownership"
	corev1 "k8s.io/api/core/v1"

	"example.com/api"
)

func staged(ctx context.Context, children *ownership.Children, app *api.App) {
	children.SyncStages(ctx, app)   // want `is discarded`
	_ = children.Teardown(ctx, app) // want `is discarded`
	children.Get(ctx, app, &corev1.Secret{})
}
