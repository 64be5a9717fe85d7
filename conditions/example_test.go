package conditions_test

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

func ExamplePatchStatus() {
	app := &v1.App{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	c := fake.NewClientBuilder().WithScheme(v1.NewScheme()).WithObjects(app).WithStatusSubresource(app).Build()

	for range 2 {
		before := app.DeepCopy()
		conditions.MarkTrue(app, conditions.Ready, "Serving", "%d replicas are up", 3)
		fmt.Println(conditions.PatchStatus(context.Background(), c, before, app))
	}
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleSummary_Of() {
	app := &v1.App{}
	conditions.MarkTrue(app, "Deployed", "Available", "")
	conditions.MarkFalse(app, "Migrated", "JobRunning", "2 of 5 steps are done")

	conditions.Set(app, conditions.Summary{Type: conditions.Ready, True: []string{"Deployed", "Migrated"}}.Of(app))
	ready, _ := conditions.Get(app, conditions.Ready)
	fmt.Printf("%s, %s, %s\n", ready.Status, ready.Reason, ready.Message)
	// Output: False, JobRunning, Migrated: 2 of 5 steps are done
}

func ExampleSet() {
	app := &v1.App{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
	conditions.Set(app, metav1.Condition{Type: "Migrated", Status: metav1.ConditionFalse, Reason: "job running"})

	migrated, _ := conditions.Get(app, "Migrated")
	fmt.Println(migrated.Reason, migrated.ObservedGeneration)
	app.Generation++
	fmt.Println(conditions.IsFalse(app, "Migrated"), conditions.IsCurrent(app, "Migrated"))
	// Output:
	// JobRunning 2
	// true false
}

func ExampleMirror() {
	database, app := &v1.App{}, &v1.App{}
	conditions.MarkFalse(database, conditions.Ready, "Restoring", "40%% restored")

	conditions.Set(app, conditions.Mirror(database, conditions.Ready, "DatabaseReady"))
	mirrored, _ := conditions.Get(app, "DatabaseReady")
	fmt.Println(mirrored.Status, mirrored.Reason)
	// Output: False Restoring
}

func ExampleAggregate() {
	shards := &v1.AppList{Items: []v1.App{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, {ObjectMeta: metav1.ObjectMeta{Name: "b"}}}}
	conditions.MarkTrue(&shards.Items[0], conditions.Ready, "Serving", "")
	conditions.MarkFalse(&shards.Items[1], conditions.Ready, "Starting", "no replica is up")

	all := conditions.Aggregate(shards, conditions.Ready, "ShardsReady")
	fmt.Println(all.Type, all.Status, all.Reason)
	// Output: ShardsReady False Starting
}

func ExampleNewCollector() {
	app := &v1.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
	conditions.MarkTrue(app, conditions.Ready, "Serving", "")
	c := fake.NewClientBuilder().WithScheme(v1.NewScheme()).WithObjects(app).Build()

	collector, err := conditions.NewCollector(c, &v1.App{})
	if err != nil {
		panic(err)
	}
	registry := prometheus.NewRegistry() // In an operator, use controller-runtime's metrics.Registry.
	registry.MustRegister(collector)

	families, err := registry.Gather()
	fmt.Println(families[0].GetName(), len(families[0].GetMetric()), err)
	// Output: reconcile_condition 1 <nil>
}
