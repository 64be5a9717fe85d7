package conditions_test

import (
	"context"
	"fmt"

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
