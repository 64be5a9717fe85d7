// Package reconcile lets the error that you return decide the retry, the conditions, the event and the metric.
//
// A [Loop] is a whole reconciler. You write only its [Handler]:
//
//	loop, err := reconcile.New(mgr.GetClient(), &v1.App{}, r.sync, reconcile.Options[*v1.App]{})
//	if err != nil {
//		return err
//	}
//	return loop.Builder(mgr).Complete(loop) // Add your watches before Complete.
//
// To keep your own Reconcile, classify the error, mark the object and return the result:
//
//	before := app.DeepCopy()
//	outcome := reconcile.Classify(r.sync(ctx, app))
//	outcome.Mark(app, conditions.Ready)
//	if _, err := conditions.PatchStatus(ctx, r.Client, before, app); err != nil {
//		return ctrl.Result{}, client.IgnoreNotFound(err)
//	}
//	return outcome.Result()
//
// # What to return
//
//   - nil when all is done. The object is Ready.
//   - [Wait] when nothing is wrong, but something is not ready yet. The object is Reconciling.
//   - [Blocked] when a person is needed. The object is Stalled, and is still retried.
//   - [Terminal] when only an edit of the object can help. It is Stalled, and is not retried.
//   - Any other error as it is. [Classify] knows the API server's errors, and retries the rest with backoff.
//
// The module's docs/reference.md lists every class, reason, event and metric, and the RBAC rules.
//
// # A pass
//
// In each pass, a Loop does this:
//
//  1. It gets the object. If the cache does not show the Loop's own last write yet, it waits.
//  2. If the object is being deleted, it runs the cleanup and goes on at step 5.
//  3. It stops if the object is paused. It adds the finalizer, and stops if the object is finished.
//  4. It calls the handler. A panic or a timeout counts as a failure to be retried.
//  5. It classifies the error and sets the conditions. It saves the status if that has changed.
//  6. It records an event if the outcome has changed, counts the pass, and schedules the next.
//
// If a shutdown cuts a pass short, nothing is written. If anyone stores a status that contradicts the last outcome,
// a Loop that was set up with [Loop.Builder] runs another pass.
//
// The count of failures lives in memory. It starts again after a success or a Wait, and when the object is edited,
// replaced or deleted.
//
// # Saving status before the next step
//
// Some steps must not be taken until a decision is on record, such as deleting the Job that a verdict came from.
// Save the status with conditions.PatchStatus, and go on if that succeeds. Give it the handler's own context and
// object. The Loop stores the final status on top, and hands no later pass a copy from before the save. The Loop's
// example shows this.
package reconcile
