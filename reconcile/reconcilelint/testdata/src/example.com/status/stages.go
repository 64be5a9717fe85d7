package status

import (
	"context"

	"github.com/reconcilekit/reconcilekit/ownership"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/api"
)

func stagesSetConditions(ctx context.Context, c client.Client, children *ownership.Children, app *api.App) error {
	children.SyncStages(ctx, app, ownership.Stage{Condition: "Serving"})
	return c.Update(ctx, app) // want `the plain Update does not save status`
}

func stagesWithoutConditions(ctx context.Context, c client.Client, children *ownership.Children, app *api.App) error {
	children.SyncStages(ctx, app, ownership.Stage{})
	return c.Update(ctx, app)
}
