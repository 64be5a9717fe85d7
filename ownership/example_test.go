package ownership_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
)

func ExampleChildren_Sync() {
	ctx := context.Background()
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).Build()
	children, err := ownership.New(c, "app.example.com", ownership.Options{
		Kinds: []client.Object{&corev1.ConfigMap{}, &batchv1.Job{}},
	})
	if err != nil {
		log.Fatal(err)
	}
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	config := func() client.Object {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ownership.ChildName(app.Name, "config")}}
	}
	migration := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: ownership.ChildName(app.Name, "migrate")}}

	report, err := children.Sync(ctx, app, config(), migration)
	fmt.Println(err, report.Err())

	// A child that is no longer listed is pruned.
	report, err = children.Sync(ctx, app, config())
	fmt.Println(err, report.Err())
	fmt.Println(c.Get(ctx, client.ObjectKeyFromObject(migration), migration))
	// Output:
	// <nil> waiting for Job default/web-migrate: it is not complete
	// <nil> <nil>
	// jobs.batch "web-migrate" not found
}

func ExampleChildren_Apply() {
	ctx := context.Background()
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "theirs"}}
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).WithObjects(theirs).Build()
	children, err := ownership.New(c, "app.example.com", ownership.Options{})
	if err != nil {
		log.Fatal(err)
	}
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}

	for _, name := range []string{"web", "web", "theirs"} {
		config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"mode": "fast"}}
		changed, err := children.Apply(ctx, app, config)
		if errors.Is(err, ownership.ErrNotOwned) {
			fmt.Println(err)
			continue
		}
		fmt.Println(changed, err)
	}
	// Output:
	// true <nil>
	// false <nil>
	// ConfigMap default/theirs: not owned: it exists with no controller, and Options.Adopt is not set
}

func ExampleChildren_CreateOrUpdate() {
	ctx := context.Background()
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).Build()
	children, err := ownership.New(c, "app.example.com", ownership.Options{})
	if err != nil {
		log.Fatal(err)
	}
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}

	for range 2 {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "web-password"}}
		fmt.Println(children.CreateOrUpdate(ctx, app, secret, func() error {
			if secret.Data["password"] == nil {
				secret.StringData = map[string]string{"password": rand.Text()}
			}
			return nil
		}))
	}
	// Output:
	// true <nil>
	// false <nil>
}

// This example is compiled but not run, since it needs a cluster.
func ExampleChildren_Source() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Scheme: testapi.NewScheme()})
	if err != nil {
		log.Fatal(err)
	}
	children, err := ownership.New(mgr.GetClient(), "app.example.com", ownership.Options{
		Kinds: []client.Object{&appsv1.Deployment{}},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Watch only the metadata of the Secrets that Apps refer to.
	secrets := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	references := ownership.ReferenceSource(mgr, &testapi.App{}, secrets, func(app *testapi.App) []client.ObjectKey {
		return []client.ObjectKey{{Name: app.Spec.SecretName}}
	})

	ctrl.NewControllerManagedBy(mgr).For(&testapi.App{}).
		WatchesRawSource(children.Source(mgr, &testapi.App{})).
		WatchesRawSource(references)
}

func ExampleCheckReady() {
	d := &appsv1.Deployment{Status: appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1}}
	fmt.Println(ownership.CheckReady(d))
	fmt.Println(ownership.CheckReady(&corev1.ConfigMap{}))
	// Output:
	// readyReplicas is 0 of 1
	// <nil>
}

func ExampleChildName() {
	fmt.Println(ownership.ChildName("web", "config"))
	fmt.Println(ownership.ChildName("v1.2", "config"))
	// Output:
	// web-config
	// v1-2-config-168fc8612b
}

func ExampleChecksum() {
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Data: map[string]string{"a": "1"}}

	var template corev1.PodTemplateSpec
	template.Annotations = map[string]string{"example.com/config": ownership.Checksum(config)}
	fmt.Println(template.Annotations)
	// Output: map[example.com/config:15496a86961a82f5bb919af9cc38ad96]
}

func ExampleFromApplyConfiguration() {
	child, err := ownership.FromApplyConfiguration(
		corev1ac.Service("web", "default").WithSpec(corev1ac.ServiceSpec().WithPublishNotReadyAddresses(false)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(child.GetKind(), child.Object["spec"])
	// Output: Service map[publishNotReadyAddresses:false]
}
