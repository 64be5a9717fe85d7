package ownership_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
)

// patchAs edits the object default/web as another field manager.
func patchAs(c client.Client, manager string, obj client.Object, patch string) {
	obj.SetNamespace("default")
	obj.SetName("web")
	if err := c.Patch(context.Background(), obj, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner(manager)); err != nil {
		log.Fatal(err)
	}
}

func ExampleChange() {
	// The fake client shows who has changed a field only if it returns managedFields.
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).WithReturnManagedFields().Build()
	children, err := ownership.New(c, "app.example.com", ownership.Options{
		Observe: func(_ context.Context, change ownership.Change) {
			fmt.Printf("%s %s %v %q\n", change.Action, change.Child.GetName(), change.Fields, change.Manager)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	apply := func(mode string) {
		config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Data: map[string]string{"mode": mode}}
		if _, err := children.Apply(context.Background(), app, config); err != nil {
			log.Fatal(err)
		}
	}

	apply("fast")
	apply("safe")
	apply("safe") // It changes nothing, so there is no Change.
	patchAs(c, "kubectl-edit", &corev1.ConfigMap{}, `{"data":{"mode":"off"}}`)
	apply("safe")
	// Output:
	// create web [] ""
	// update web [data.mode] ""
	// repair web [data.mode] "kubectl-edit"
}

func ExampleErrContested() {
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).WithReturnManagedFields().Build()
	children, err := ownership.New(c, "app.example.com", ownership.Options{})
	if err != nil {
		log.Fatal(err)
	}
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}

	for edits := 0; edits < 100; edits++ {
		config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Data: map[string]string{"mode": "safe"}}
		if _, err := children.Apply(context.Background(), app, config); errors.Is(err, ownership.ErrContested) {
			fmt.Println(edits, "edits:", err)
			break
		}
		patchAs(c, "tuner", &corev1.ConfigMap{}, `{"data":{"mode":"fast"}}`)
	}
	// Output:
	// 11 edits: ConfigMap default/web: contested, so repairs are slowed down: the field manager "tuner" keeps changing data.mode; stop it, or list those fields in Policy.Yield
}

func ExamplePolicy_yield() {
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).WithReturnManagedFields().Build()
	children, err := ownership.New(c, "app.example.com", ownership.Options{
		Kinds: []client.Object{&appsv1.Deployment{}},
		Policy: func(owner, desired client.Object) ownership.Policy {
			_, isDeployment := desired.(*appsv1.Deployment)
			if autoscaled := owner.(*testapi.App).Spec.Replicas == nil; isDeployment && autoscaled {
				return ownership.Policy{Yield: []string{"spec.replicas"}}
			}
			return ownership.Policy{}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	pass := func(when string) {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: app.Spec.Replicas}}
		if _, err := children.Apply(context.Background(), app, d); err != nil {
			log.Fatal(err)
		}
		fmt.Println(when, *d.Spec.Replicas)
	}

	app.Spec.Replicas = ptr.To[int32](5)
	pass("a fixed count:")
	app.Spec.Replicas = nil
	pass("autoscaling is on:")
	patchAs(c, "autoscaler", &appsv1.Deployment{}, `{"spec":{"replicas":9}}`)
	pass("the autoscaler has acted:")
	app.Spec.Replicas = ptr.To[int32](3)
	pass("autoscaling is off:")
	// Output:
	// a fixed count: 5
	// autoscaling is on: 5
	// the autoscaler has acted: 9
	// autoscaling is off: 3
}

func ExamplePolicy_injector() {
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).WithReturnManagedFields().Build()
	children, err := ownership.New(c, "app.example.com", ownership.Options{
		CrossNamespace: true,
		Policy: func(_, _ client.Object) ownership.Policy {
			return ownership.Policy{Yield: []string{"webhooks[*].clientConfig.caBundle"}}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	pass := func() *admissionv1.ValidatingWebhookConfiguration {
		config := &admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: "web"},
			Webhooks: []admissionv1.ValidatingWebhook{{
				Name: "check.example.com", ClientConfig: admissionv1.WebhookClientConfig{CABundle: []byte("a placeholder")},
			}},
		}
		changed, err := children.Apply(context.Background(), app, config)
		fmt.Println(string(config.Webhooks[0].ClientConfig.CABundle), changed, err)
		return config
	}

	config := pass()
	inject := client.StrategicMergeFrom(config.DeepCopy())
	config.Webhooks[0].ClientConfig.CABundle = []byte("the real CA")
	if err := c.Patch(context.Background(), config, inject, client.FieldOwner("injector")); err != nil {
		log.Fatal(err)
	}
	pass()
	// Output:
	// a placeholder true <nil>
	// the real CA false <nil>
}
