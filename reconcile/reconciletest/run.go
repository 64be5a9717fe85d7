package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/history"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

// role is what a run is for.
type role int

const (
	trying     role = iota // a case
	recording              // the first undisturbed run, with which all others are compared
	learning               // the second, which shows what varies anyway
	relearning             // a later one, for what the first two had in common by chance
)

// run plays the scenario once. Only one party acts at a time: a step, the stand-in, the collector or a pass.
type run struct {
	*check
	trial       trial
	role        role
	strikes     []trial // trial, if it is at a write, or the cases of a batch
	keepOutside bool    // do not call Reset

	failures []*failure
	cutShort bool            // by one of them
	judged   int             // the world's version at the last checkpoint
	names    map[string]bool // see baseline.stable

	ctx     context.Context // for what happens inside the reconciler's requests
	world   *world
	events  *world // see isEvent
	clients map[actor]client.Client
	start   state.Tree // the outside state before the first step
	history history.History
	process *process
	pass    atomic.Pointer[pass]
	aborted atomic.Pointer[error]

	// writing is held during each of the reconciler's writes, which may come from several goroutines.
	// Only they touch the fields below while a pass runs.
	writing      sync.Mutex
	step         int // len(Steps) during the final deletion
	played       int // how many steps have been called since the scenario last started over
	writes       []write
	sentAtRest   []write
	creators     map[types.UID]reconcile.Request
	hits         []hit // those of strikes that have met their write
	resting      bool
	stale        *staleness
	recreating   bool
	startedOver  bool
	deletedEarly bool
	squashNext   bool
}

func (c *check) newRun(t trial) *run {
	r := &run{
		check: c, trial: t, world: newWorld(), events: newWorld(), names: map[string]bool{},
		clients: map[actor]client.Client{}, creators: map[types.UID]reconcile.Request{},
	}
	if t.write > 0 {
		r.strikes = []trial{t}
	}
	return r
}

// play returns an error if the run could not be made. The rules that it broke are in r.failures.
func (r *run) play(ctx context.Context) (err error) {
	r.ctx = ctx
	// Deferred, because a step may end the test's goroutine with t.Fatal.
	defer func() {
		r.halt()
		err = errors.Join(err, r.purge(ctx))
	}()
	if err = r.prepare(ctx); err == nil {
		err = r.script(ctx)
	}
	// A failure inside a request also reaches its sender, whose error is only a consequence.
	if cause := r.aborted.Load(); cause != nil {
		err = *cause
	}
	f := &failure{headline: fmt.Sprint(err), cause: err}
	switch errors.As(err, &f); {
	case ctx.Err() != nil:
		return fmt.Errorf("reconciletest: stopped in case %s: %w", r.trial, context.Cause(ctx))
	case err == nil:
		return nil
	case errors.Is(err, errCutShort):
	case f.rule == "":
		return r.explain(f)
	default:
		r.failures = append(r.failures, r.explain(f))
	}
	r.cutShort = true
	return nil
}

// abort fails the run from a place that cannot return the error. The first one counts.
func (r *run) abort(err error) {
	if err != nil {
		r.aborted.CompareAndSwap(nil, &err)
	}
}

func (r *run) prepare(ctx context.Context) error {
	fresh, err := newViewCache(r.server, r.world, cache.Options{})
	if err != nil {
		return err
	}
	reads := &client.CacheOptions{Reader: freshReader{fresh}, Unstructured: true}
	for _, by := range []actor{byScenario, byStandIn, byCollector, byRival, byInvariant} {
		if r.clients[by], err = r.client(r.transportFor(by), reads); err != nil {
			return err
		}
	}
	if r.Reset != nil && !r.keepOutside {
		if err := r.Reset(ctx); err != nil {
			return fmt.Errorf("resetting the outside state: %w", err)
		}
	}
	if r.start, err = r.state(ctx); err != nil {
		return err
	}
	return r.boot(ctx)
}

func (r *run) script(ctx context.Context) error {
	if r.trial.name == ruleFresh {
		return r.playFresh(ctx)
	}
	// A fault may move r.step: back to recreate the objects, or on to their deletion.
	for ; r.step < len(r.Steps); r.step++ {
		if err := r.act(ctx, r.doStep); err != nil {
			return err
		}
		if r.trial.name == relist && r.step == r.firstActiveStep() {
			if err := r.act(ctx, r.recreate); err != nil {
				return err
			}
		}
		if r.recreating || r.step == len(r.Steps) {
			break
		}
		if err := r.checkpoint(ctx); err != nil {
			return err
		}
	}
	r.step, r.recreating = len(r.Steps), false
	r.history.Step("the end: everything is deleted")
	for _, objects := range []func() []*unstructured.Unstructured{r.reconciled, r.created} {
		if len(objects()) == 0 {
			continue
		}
		if err := r.act(ctx, func(ctx context.Context) error { return r.remove(ctx, objects()) }); err != nil {
			return err
		}
	}
	return r.judge(ctx, r.confirmNothingLeft)
}

// act makes a change as the user, and lets everything settle.
func (r *run) act(ctx context.Context, do func(context.Context) error) error {
	if r.trial.name == offline {
		r.halt()
	}
	if err := do(ctx); err != nil {
		return err
	}
	if r.process == nil {
		r.history.Add("a new process starts")
		if err := r.boot(ctx); err != nil {
			return err
		}
	}
	return r.settle(ctx)
}

func (r *run) doStep(ctx context.Context) error {
	r.history.Step(fmt.Sprint("step ", r.step+1))
	r.played = r.step + 1
	return r.call(ctx, fmt.Sprint("step ", r.step+1), r.Steps[r.step], byScenario)
}

// call bounds a step or the stand-in in time, since one that waits for the reconciler would wait for ever.
func (r *run) call(ctx context.Context, name string, step Step, by actor) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch err := step(ctx, r.clients[by], r.namespace); {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%s ran for %v; no pass runs meanwhile, so it must not wait for the reconciler: %w", name, patience, err)
	case r.role == recording:
		return fmt.Errorf("%s failed: %w", name, err)
	default: // It passed in the undisturbed run.
		return &failure{rule: ruleDiffers, headline: fmt.Sprintf("%s failed: %v", name, err), cause: err}
	}
}

func (r *run) reboot(ctx context.Context) error {
	r.halt()
	r.history.Add("a new process starts")
	return r.boot(ctx)
}

// created returns the objects that the steps made, newest first.
func (r *run) created() []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, ch := range slices.Backward(r.world.since(0)) {
		if ch.before == nil && ch.by == byScenario && r.world.alive(ch.after.GetUID()) {
			obj, _ := r.world.get(ch.key)
			objects = append(objects, obj)
		}
	}
	return objects
}

// reconciled returns those of created that passes are about, or all if no pass ever read its object.
func (r *run) reconciled() []*unstructured.Unstructured {
	return slices.DeleteFunc(r.created(), func(obj *unstructured.Unstructured) bool {
		return len(r.primary) > 0 && !r.primary[keyOf(obj).kind]
	})
}

// remove deletes objects as kubectl does.
func (r *run) remove(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, obj := range objects {
		if obj.GetDeletionTimestamp() != nil {
			continue
		}
		err := r.clients[byScenario].Delete(ctx, obj.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", r.label(keyOf(obj)), err)
		}
	}
	return nil
}

// deleteEarly deletes the reconciled objects, and leaves out the remaining steps.
func (r *run) deleteEarly(ctx context.Context) error {
	r.step, r.deletedEarly = len(r.Steps), true
	return r.remove(ctx, r.reconciled())
}

// recreate deletes the reconciled objects. The scenario starts over the moment that they are gone,
// while their children are still there and a pass may still hold an old copy.
func (r *run) recreate(ctx context.Context) error {
	r.recreating, r.startedOver = true, true
	if err := r.remove(ctx, r.reconciled()); err != nil {
		return err
	}
	return r.recreateIfGone(ctx)
}

func (r *run) recreateIfGone(ctx context.Context) error {
	if !r.recreating || len(r.reconciled()) > 0 {
		return nil
	}
	if err := r.remove(ctx, r.created()); err != nil || len(r.created()) > 0 {
		return err
	}
	r.recreating, r.squashNext = false, r.trial.name == relist
	for step := range r.firstActiveStep() + 1 {
		r.step = step
		if err := r.doStep(ctx); err != nil {
			return err
		}
	}
	return nil
}

// purge removes whatever the run left, so that the next starts alike. Namespaces go last.
func (r *run) purge(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	objects := slices.Concat(r.events.all(), r.world.all())
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return len(b.GetNamespace()) - len(a.GetNamespace()) })
	var errs []error
	for _, obj := range objects {
		err := r.destroy(ctx, obj)
		if err == nil && isCRD(keyOf(obj)) {
			err = r.followCRD(ctx, obj)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("reconciletest: cleaning up %s: %w", r.label(keyOf(obj)), err))
		}
	}
	return errors.Join(errs...)
}
