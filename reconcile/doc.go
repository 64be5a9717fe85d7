// Package reconcile lets one returned error drive the retry, the conditions, the event and the metric.
//
// In a stock Reconcile, classify the error, mark the object and return the result:
//
//	before := app.DeepCopy()
//	outcome := reconcile.Classify(r.sync(ctx, app))
//	outcome.Mark(app, conditions.Ready)
//	if _, err := conditions.PatchStatus(ctx, r.Client, before, app); err != nil {
//		return ctrl.Result{}, client.IgnoreNotFound(err)
//	}
//	return outcome.Result()
//
// Or let a [Loop] do that and the rest of a pass, and write only the [Handler]:
//
//	loop, err := reconcile.New(mgr.GetClient(), &v1.App{}, r.sync, reconcile.Options[*v1.App]{})
//	if err != nil {
//		return err
//	}
//	return loop.Builder(mgr).Owns(&appsv1.Deployment{}).Complete(loop)
//
// # Classes
//
//	Class     From                                 Conditions                Next pass
//	Done      nil                                  Ready=True                RequeueAfter, Resync or none
//	Wait      Wait                                 Ready=False, Reconciling  backoff, capped at 30 s
//	Retry     timeouts, 429, 5xx, all unknown      Ready=False, Reconciling  backoff, or Retry-After
//	  quiet   Conflict, AlreadyExists              unchanged                 50 ms, doubling, five times
//	Blocked   Blocked, 400, 401, 403, 413, 422,    Ready=False, Stalled      backoff
//	          unknown kind, ownership.ErrNotOwned
//	Terminal  Terminal, TerminalError, MaxRetries  Ready=False, Stalled      only on an event
//
// Forbidden and Invalid need a person but are not final: a quota, a role binding or an admission policy
// can clear with no event on the object. Retry, Blocked and Terminal count as errors, and reach
// controller-runtime's own logs and metrics; the sixth conflict in a row is an ordinary Retry.
//
// # Default reasons
//
//	Done      Succeeded
//	Wait      Progressing
//	Retry     Error, Timeout, Throttled, Conflict, Panic
//	Blocked   Blocked, Unauthorized, Forbidden, Invalid, UnknownKind, NoStatusSubresource
//	Terminal  Failed, RetriesExhausted
//
// # A pass
//
// A Loop gets the object; waits if the cache is behind its own last write; runs the cleanup of an object
// being deleted; stops if it is paused; adds the finalizer; stops if it is finished; calls the handler;
// classifies; marks; saves the status if it changed; records an event if the outcome did; counts the pass
// in reconcile_outcomes_total{controller,class,reason}; and schedules the next.
//
// Under Builder, a status write that contradicts the last outcome, by anyone, brings another pass. A panic
// or a timeout is a Retry, and shows in status. A pass cut short by shutdown writes nothing. The failure
// count lives in memory, and starts again on success, a Wait, a new generation, a new UID or deletion.
//
// A Loop needs get, list, watch and patch on the kind, patch on its status, and create and patch on
// events.k8s.io events if it has a Recorder.
//
// # Saving status before the next step
//
// Some steps must not be taken until a decision is on record, such as deleting the Job that a verdict came
// from. Save the status with conditions.PatchStatus, giving it the handler's own context and object, and go on
// if that succeeds. The Loop stores the final status on top, and hands no later pass a copy from before the
// save. The Loop's example shows this.
package reconcile
