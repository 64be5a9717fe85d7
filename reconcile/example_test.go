package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func ExampleClassify() {
	outcome := reconcile.Classify(errors.Join(
		reconcile.Terminal("InvalidSpec", errors.New("spec.port is 0")),
		reconcile.Wait("Rollout", "1 of %d replicas is ready", 3),
	))
	fmt.Println(outcome.Class, outcome.Reason)

	app := &v1.App{}
	outcome.Mark(app, conditions.Ready)
	fmt.Println(conditions.IsFalse(app, conditions.Ready), conditions.IsTrue(app, conditions.Reconciling))

	result, err := outcome.Result()
	fmt.Println(result.RequeueAfter, err)
	// Output:
	// Wait Rollout
	// true true
	// 10s <nil>
}

func ExampleAfter() {
	sync := func(percent int) (ctrl.Result, error) {
		return ctrl.Result{}, reconcile.After(time.Minute, reconcile.Wait("Restoring", "%d%% restored", percent))
	}

	_, err := sync(40)
	outcome := reconcile.Classify(err)
	fmt.Println(outcome.Class, outcome.After, outcome.Message)
	// Output: Wait 1m0s 40% restored
}

func ExampleBlocked() {
	err := reconcile.Blocked("QuotaExceeded", errors.New("the account has no free address"))

	app := &v1.App{}
	reconcile.Classify(err).Mark(app, conditions.Ready)
	stalled, _ := conditions.Get(app, conditions.Stalled)
	fmt.Println(stalled.Status, stalled.Reason, stalled.Message)
	// Output: True QuotaExceeded the account has no free address
}

// Each component of an object can have a condition of its own.
func ExampleOutcome_Condition() {
	app := &v1.App{}
	conditions.Set(app, reconcile.Classify(nil).Condition("Database"))
	conditions.Set(app, reconcile.Classify(reconcile.Wait("Rollout", "1 of 3 replicas is ready")).Condition("Frontend"))

	for _, c := range app.Status.Conditions {
		fmt.Printf("%s %s %s %q\n", c.Type, c.Status, c.Reason, c.Message)
	}
	// Output:
	// Database True Succeeded ""
	// Frontend False Rollout "1 of 3 replicas is ready"
}

// A Loop can be called from a test, with no manager.
func ExampleLoop_Reconcile() {
	ctx := context.Background()
	app := &v1.App{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	c := fake.NewClientBuilder().WithScheme(v1.NewScheme()).WithObjects(app).WithStatusSubresource(app).Build()

	loop, err := reconcile.New(c, &v1.App{}, func(_ context.Context, app *v1.App) (reconcile.Result, error) {
		if app.Spec.Image == "" {
			return reconcile.Result{}, reconcile.Terminal("InvalidSpec", errors.New("spec.image is empty"))
		}
		return reconcile.Result{}, nil
	}, reconcile.Options[*v1.App]{})
	if err != nil {
		panic(err)
	}

	_, err = loop.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)})
	fmt.Println(err)
	if err := c.Get(ctx, client.ObjectKeyFromObject(app), app); err != nil {
		panic(err)
	}
	for _, c := range app.Status.Conditions {
		fmt.Println(c.Type, c.Status, c.Reason)
	}
	// Output:
	// terminal error: spec.image is empty
	// Ready False InvalidSpec
	// Stalled True InvalidSpec
}

// A state machine stores a decision before it acts on it, so that a crash in between loses nothing.
func ExampleLoop_saveStatusBeforeTheNextStep() {
	ctx := context.Background()
	app := &v1.App{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	c := fake.NewClientBuilder().WithScheme(v1.NewScheme()).WithObjects(app).WithStatusSubresource(app).Build()

	deleteEvidence := func(ctx context.Context, app *v1.App) error {
		var stored v1.App
		err := c.Get(ctx, client.ObjectKeyFromObject(app), &stored)
		fmt.Println("deleting the Job; the stored phase is", stored.Status.Phase)
		return err
	}
	loop, err := reconcile.New(c, &v1.App{}, func(ctx context.Context, app *v1.App) (reconcile.Result, error) {
		before := app.DeepCopy()
		if app.Status.Phase == "" {
			app.Status.Phase = "Passed"
		}
		// This sends nothing if an earlier pass has stored the decision.
		if _, err := conditions.PatchStatus(ctx, c, before, app); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, deleteEvidence(ctx, app)
	}, reconcile.Options[*v1.App]{})
	if err != nil {
		panic(err)
	}

	if _, err := loop.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)}); err != nil {
		panic(err)
	}
	// Output: deleting the Job; the stored phase is Passed
}

func ExamplePages() {
	c := fake.NewClientBuilder().WithScheme(v1.NewScheme()).WithObjects(&v1.App{ObjectMeta: metav1.ObjectMeta{Name: "web"}}).Build()

	for page, err := range reconcile.Pages(context.Background(), c, &v1.AppList{}) {
		if err != nil {
			panic(err)
		}
		for _, app := range page.Items {
			fmt.Println(app.Name)
		}
	}
	// Output: web
}
