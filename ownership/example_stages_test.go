package ownership_test

import (
	"context"
	"fmt"
	"log"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleChildren_SyncStages() {
	ctx := context.Background()
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).Build()
	children := must(ownership.New(c, "app.example.com", ownership.Options{}))
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	named := metav1.ObjectMeta{Name: "web"}

	err := children.SyncStages(ctx, app,
		ownership.Stage{Condition: "Configured", Children: []client.Object{&corev1.ConfigMap{ObjectMeta: named}}},
		ownership.Stage{Condition: "Migrated", Children: []client.Object{&batchv1.Job{ObjectMeta: named}}},
		ownership.Stage{Condition: "Serving", Children: []client.Object{&corev1.Service{ObjectMeta: named}}})

	fmt.Println(err)
	for _, c := range app.Status.Conditions {
		fmt.Println(c.Type, c.Status, c.Reason)
	}
	// Output:
	// waiting for Job default/web: it is not complete
	// Configured True Succeeded
	// Migrated False ChildNotReady
	// Serving False StageWaiting
}

func ExampleChildren_Teardown() {
	ctx := context.Background()
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).Build()
	children := must(ownership.New(c, "app.example.com", ownership.Options{
		Observe: func(_ context.Context, change ownership.Change) { fmt.Println(change.Action, change.Child.GetName()) },
	}))
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	stages := []ownership.Stage{
		{Children: []client.Object{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "credentials"}}}},
		{Children: []client.Object{&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "server"}}}},
	}

	fmt.Println(children.SyncStages(ctx, app, stages...))
	fmt.Println(children.Teardown(ctx, app, stages...)) // Call this in the finalizer's cleanup.
	// Output:
	// create credentials
	// create server
	// <nil>
	// prune server
	// prune credentials
	// <nil>
}

func ExampleChildren_Prune() {
	ctx := context.Background()
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).Build()
	children := must(ownership.New(c, "app.example.com", ownership.Options{Kinds: []client.Object{&corev1.ConfigMap{}}}))
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	old, current := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "old"}}, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "current"}}
	must(children.Sync(ctx, app, old, current))

	must(children.Prune(ctx, app, current))
	fmt.Println(children.Get(ctx, app, old))
	fmt.Println(children.Get(ctx, app, current))
	// Output:
	// false <nil>
	// true <nil>
}

func ExampleChildren_Get() {
	ctx := context.Background()
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).Build()
	children := must(ownership.New(c, "app.example.com", ownership.Options{}))
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	must(children.Apply(ctx, app, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Data: map[string]string{"version": "7"}}))

	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	found, err := children.Get(ctx, app, config)
	fmt.Println(found, err, config.Data["version"])
	// Output: true <nil> 7
}

func ExampleChildren_Serves() {
	monitor := &unstructured.Unstructured{}
	monitor.SetAPIVersion("monitoring.coreos.com/v1")
	monitor.SetKind("ServiceMonitor")
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).Build()
	children := must(ownership.New(c, "app.example.com", ownership.Options{OptionalKinds: []client.Object{monitor}}))

	// Build a ServiceMonitor only if this is true.
	fmt.Println(children.Serves(monitor))
	// Output: false <nil>
}

// A retained child has no owner reference, and is not pruned.
func ExamplePolicy_retain() {
	ctx := context.Background()
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).Build()
	children := must(ownership.New(c, "app.example.com", ownership.Options{
		Kinds: []client.Object{&corev1.PersistentVolumeClaim{}},
		Policy: func(_, desired client.Object) ownership.Policy {
			_, isClaim := desired.(*corev1.PersistentVolumeClaim)
			return ownership.Policy{Retain: isClaim}
		},
	}))
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}}

	must(children.Apply(ctx, app, claim))
	must(children.Prune(ctx, app))
	found := must(children.Get(ctx, app, claim))
	fmt.Println(found, len(claim.OwnerReferences))
	// Output: true 0
}

func ExampleMadeBy() {
	ctx := context.Background()
	restored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: "web", Labels: map[string]string{"app.example.com/owner-uid": "from-before-the-backup"},
	}}
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).WithObjects(restored).Build()
	children := must(ownership.New(c, "app.example.com", ownership.Options{Adopt: ownership.MadeBy("app.example.com")}))
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}

	child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	must(children.Apply(ctx, app, child))
	fmt.Println(metav1.GetControllerOf(child).Name)
	// Output: web
}
