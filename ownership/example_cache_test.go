package ownership_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func ExampleChildCache() {
	const name = "app.example.com" // as given to ownership.New
	options := ctrl.Options{Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
		&corev1.Secret{}:     ownership.ChildCache(name),
		&appsv1.Deployment{}: ownership.ChildCache(name),
	}}}

	for _, kind := range options.Cache.ByObject {
		fmt.Println("selects", kind.Label)
	}
	// Output:
	// selects app.example.com/owner-uid
	// selects app.example.com/owner-uid
}

func ExampleNewReferences() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Scheme: testapi.NewScheme()})
	if err != nil {
		log.Fatal(err)
	}
	children, err := ownership.New(mgr.GetClient(), "app.example.com", ownership.Options{Kinds: []client.Object{&appsv1.Deployment{}}})
	if err != nil {
		log.Fatal(err)
	}
	secrets := ownership.NewReferences(mgr, &testapi.App{}, &corev1.Secret{}, func(app *testapi.App) []client.ObjectKey {
		return []client.ObjectKey{{Name: app.Spec.SecretName}}
	})

	sync := func(ctx context.Context, app *testapi.App) (ctrl.Result, error) {
		found, err := secrets.Get(ctx, app)
		if err != nil {
			return ctrl.Result{}, err // A missing Secret is a Wait, and its creation wakes the App.
		}
		report, err := children.Sync(ctx, app, deploymentUsing(app, found))
		if err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, report.Err()
	}

	loop, err := reconcile.New(mgr.GetClient(), &testapi.App{}, sync, reconcile.Options[*testapi.App]{
		Controller: controller.Options{MaxConcurrentReconciles: 4},
	})
	if err != nil {
		log.Fatal(err)
	}
	err = loop.Builder(mgr).
		WatchesRawSource(children.Source(mgr, &testapi.App{})).
		WatchesRawSource(secrets.Source()).
		Complete(loop)
	if err != nil {
		log.Fatal(err)
	}
}

// deploymentUsing returns a Deployment whose Pods restart when its Secret changes.
func deploymentUsing(app *testapi.App, secrets []*corev1.Secret) *appsv1.Deployment {
	selector := map[string]string{"app": app.Name}
	pod := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector}}
	main := corev1.Container{Name: "app", Image: app.Spec.Image}
	for _, secret := range secrets { // There is one, unless the spec names none.
		pod.Annotations = map[string]string{"app.example.com/secret": ownership.Checksum(secret)}
		source := corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name}}
		main.EnvFrom = append(main.EnvFrom, corev1.EnvFromSource{SecretRef: &source})
	}
	pod.Spec.Containers = []corev1.Container{main}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app.Name},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: pod},
	}
}
