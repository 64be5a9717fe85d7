package docs

import (
	"fmt"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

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
