// Package reconciletest checks that a controller-runtime reconciler is idempotent and survives faults.
// It works for any reconciler, built on reconcilekit or not, against an envtest API server.
//
// [Check] takes a way to build the reconciler, and the steps that a user would take:
//
//	report, err := reconciletest.Check(ctx, cfg, reconciletest.Scenario{
//		Scheme: scheme,
//		Setup: func(mgr ctrl.Manager) error {
//			return (&AppReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
//		},
//		Steps: []reconciletest.Step{createApp, changeImage},
//	})
//	if err := errors.Join(err, report.Err()); err != nil {
//		t.Fatal(err)
//	}
//
// It plays the steps undisturbed and notes the reconciler's writes. Then it plays them again for
// each case, a fault at one write, named as in "crash-after/create configmaps web":
//
//	500, 429           the write is refused
//	conflict           another writer changes the object, and the write is refused
//	lost-reply         the write lands, but the reconciler gets an error
//	crash-before       the process dies just before the write, and a new one takes over
//	crash-after        the same, just after the write
//	stale              the cache of the written kind stays behind for two more passes
//	stale-all          the same for all kinds
//	second-controller  another controller adds its finalizer and condition just before the write
//	delete             the reconciled objects are deleted just before the write
//	crash-delete       the same, and the process dies instead of sending the write
//	recreate           the objects are deleted, and the steps start over as soon as they are gone
//
// Three more cases strike between steps:
//
//	restart            the process restarts after each step
//	offline            each step happens while the process is down
//	relist             a delete and a create reach the controller as one update
//
// After each step a run must be in the undisturbed run's state, apart from UIDs, times and allocated
// values, and further passes must send no write. At the end everything is deleted, and nothing may be
// left, in the cluster or outside. [Finding] lists all the rules. The [Report] has each cause once, with the
// passes that led to it; [Converges] stops at the first instead.
//
// The controllers are the real ones, with their own watches and predicates, so a pass runs only for an
// event, an error or a requeue, and a lost retry stays lost. Passes run one at a time, and a delay is
// skipped instead of waited out. The reconciler's own time.Now is not affected: see Scenario.RealDelay.
//
// A [Recorder] is for plainer assertions, such as that a second pass sends no write.
package reconciletest
