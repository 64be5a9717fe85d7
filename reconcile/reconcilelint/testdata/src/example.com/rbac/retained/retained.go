package retained

import (
	"context"

	"github.com/reconcilekit/reconcilekit/ownership"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/api"
)

func run(ctx context.Context, c client.Client, app *api.App) {
	children, _ := ownership.New(c, "example.com", ownership.Options{
		Kinds:  []client.Object{&corev1.PersistentVolumeClaim{}}, // want `grants list on persistentvolumeclaims`
		Policy: func(_, _ client.Object) ownership.Policy { return ownership.Policy{Retain: true} },
	})
	children.SyncStages(ctx, app)
}
