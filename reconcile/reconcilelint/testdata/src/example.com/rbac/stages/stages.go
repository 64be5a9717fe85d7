package stages

import (
	"context"

	"github.com/reconcilekit/reconcilekit/ownership"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"example.com/api"
)

func stages() []ownership.Stage {
	return []ownership.Stage{{Children: []client.Object{&corev1.Service{}}}} // want `grants create, patch, delete on services`
}

func run(ctx context.Context, mgr ctrl.Manager, other cluster.Cluster, app *api.App) {
	children, _ := ownership.New(mgr.GetClient(), "example.com", ownership.Options{
		OptionalKinds: []client.Object{&appsv1.StatefulSet{}}, // want `grants list, delete on statefulsets`
	})
	children.SyncStages(ctx, app, stages()...)
	children.Teardown(ctx, app, stages()...)
	children.Get(ctx, app, &corev1.PersistentVolumeClaim{})        // want `grants get on persistentvolumeclaims`
	ownership.NewReferences(mgr, app, &corev1.Pod{}, nil).Source() // want `grants get, list, watch on pods`
	ownership.NewReferences(other, app, &appsv1.Deployment{}, nil)
}
