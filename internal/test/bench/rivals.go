package main

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// rival is one way to write the workload's operator.
type rival struct {
	name  string
	setup func(manager.Manager, *workload.Meter) error
	// scheme and cache are nil for the usual ones.
	scheme func() *runtime.Scheme
	cache  func() cache.Options
}

var (
	tutorial    = rival{name: "tutorial", setup: setUpTutorial}
	careful     = rival{name: "careful", setup: setUpCareful}
	leanCareful = rival{name: "careful-lean", setup: setUpLeanCareful, cache: leanCarefulCache}
	byHand      = rival{name: "by-hand", setup: setUpByHand}
	apply       = rival{name: "always-apply", setup: setUpApply}
	flux        = rival{name: "flux", setup: setUpFlux, scheme: fluxScheme}
	kit         = rival{name: "reconcilekit", setup: workload.Kit}
	leanKit     = rival{name: "reconcilekit-lean", setup: workload.LeanKit, cache: workload.LeanCache}

	others = []rival{tutorial, careful, leanCareful, byHand, apply, flux}
	ours   = []rival{kit, leanKit}
	rivals = slices.Concat(others, ours)
)

func findRival(name string) (rival, error) {
	i := slices.IndexFunc(rivals, func(r rival) bool { return r.name == name })
	if i < 0 {
		return rival{}, fmt.Errorf("no operator is called %q; there are %q", name, names(rivals))
	}
	return rivals[i], nil
}

func names(rivals []rival) (names []string) {
	for _, r := range rivals {
		names = append(names, r.name)
	}
	return names
}

func (r rival) inProcess(cfg *rest.Config, namespace string) *workload.InProcess {
	operator := &workload.InProcess{Config: cfg, Setup: r.setup, Cache: r.cache, Namespace: namespace}
	if r.scheme != nil {
		operator.Scheme = r.scheme()
	}
	return operator
}

// watch starts r on what every rival follows: the App, any change to its children, and its Secret, through an index.
func watch(mgr manager.Manager, app, secret client.Object, r reconcile.Reconciler, filters ...predicate.Predicate) error {
	const index = "spec.secretName"
	err := mgr.GetFieldIndexer().IndexField(context.Background(), app, index, func(obj client.Object) []string {
		if wrapped, ok := obj.(*fluxApp); ok {
			return []string{wrapped.Spec.SecretName}
		}
		return []string{obj.(*testapi.App).Spec.SecretName}
	})
	if err != nil {
		return err
	}
	users := func(ctx context.Context, secret client.Object) (requests []reconcile.Request) {
		list, err := mgr.GetScheme().New(testapi.GroupVersion.WithKind("AppList"))
		if err == nil {
			err = mgr.GetCache().List(ctx, list.(client.ObjectList),
				client.InNamespace(secret.GetNamespace()), client.MatchingFields{index: secret.GetName()}, client.UnsafeDisableDeepCopy)
		}
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
				return nil
			})
		}
		if err != nil {
			logf.FromContext(ctx).Error(err, "Cannot find the Apps that use a Secret")
		}
		return requests
	}
	return builder.ControllerManagedBy(mgr).
		For(app, builder.WithPredicates(filters...)).
		Owns(&corev1.ConfigMap{}).Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}).
		Watches(secret, handler.EnqueueRequestsFromMapFunc(users)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workload.Workers}).
		Complete(r)
}
