package docs

import (
	"fmt"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func Example_notYet() {
	sync := func(percent int) (ctrl.Result, error) {
		return ctrl.Result{}, reconcile.After(time.Minute, reconcile.Wait("Restoring", "%d%% restored", percent))
	}
	_, err := sync(40)
	outcome := reconcile.Classify(err)
	fmt.Println(outcome.Class, outcome.After, outcome.Message)
	// Output: Wait 1m0s 40% restored
}

func Example_twoSummaries() {
	opts := reconcile.Options[*v1.App]{
		Mark: func(app *v1.App, o reconcile.Outcome) {
			o.Mark(app, conditions.Ready)
			o.Mark(app, "Available")
		},
	}
	app := &v1.App{}
	app.Generation = 3
	opts.Mark(app, reconcile.Classify(nil))
	fmt.Println(conditions.IsTrue(app, conditions.Ready), conditions.IsTrue(app, "Available"), app.Status.ObservedGeneration)
	// Output: true true 3
}
