package finalizer_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilekit/reconcilekit/finalizer"
)

func ExampleFinalizer_Handle() {
	ctx := context.Background()
	zone := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "zone"}}
	c := fake.NewClientBuilder().WithObjects(zone).Build()

	f := finalizer.Finalizer[*corev1.ConfigMap]{
		Name: "example.com/dns",
		Cleanup: func(_ context.Context, cm *corev1.ConfigMap) error {
			fmt.Println("removing the records of", cm.Name)
			return nil
		},
	}
	pass := func() {
		if err := c.Get(ctx, client.ObjectKeyFromObject(zone), zone); err != nil {
			panic(err)
		}
		deleting, err := f.Handle(ctx, c, zone)
		fmt.Println(deleting, err, zone.Finalizers)
	}

	pass()
	if err := c.Delete(ctx, zone); err != nil {
		panic(err)
	}
	pass()
	// Output:
	// false <nil> [example.com/dns]
	// removing the records of zone
	// true <nil> []
}

func ExampleAdd() {
	ctx := context.Background()
	zone := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "zone"}}
	c := fake.NewClientBuilder().WithObjects(zone).Build()

	fmt.Println(finalizer.Add(ctx, c, zone, "example.com/dns"))
	fmt.Println(finalizer.Add(ctx, c, zone, "example.com/dns"))
	fmt.Println(finalizer.Remove(ctx, c, zone, "example.com/dns"))
	// Output:
	// true <nil>
	// false <nil>
	// true <nil>
}
