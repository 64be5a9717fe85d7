package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/fields"
	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/internal/status"
	"github.com/reconcilekit/reconcilekit/reconcile/internal/schedule"
)

// saveTimeout is the time that a status write gets after the pass's own has run out.
const saveTimeout = 10 * time.Second

// pass is one call of Reconcile.
type pass[T client.Object] struct {
	*Loop[T]
	req     Request
	state   *state
	started time.Time
	// managed means that a controller made the call, and usesLimiter that its queue uses our limiter.
	managed, usesLimiter bool

	// before is the object as it was read, never to be edited; obj is the copy that the user's code gets.
	before, obj T
	status      *status.Pass
	// result is the handler's.
	result Result
	// conflicted means that the pass ended in a conflict, quiet or not.
	conflicted bool
	// recovered is the value of a panic in the user's code.
	recovered any
}

// run takes the object that was read through the steps that the package comment lists.
func (p *pass[T]) run(ctx context.Context, stored T) (_ Result, err error) {
	p.before, p.obj = stored, stored.DeepCopyObject().(T)
	p.obj.GetObjectKind().SetGroupVersionKind(p.gvk) // As the cache does for the copies that it makes.
	ctx, p.status = status.Follow(ctx, p.before, p.obj)
	p.recognise()
	p.state.guard.expect(p.obj, "", "", false)
	defer func() {
		if p.recovered != nil && p.passesPanicOn(err) {
			panic(p.recovered)
		}
	}()

	if p.state.deleting {
		return p.cleanUp(ctx)
	}
	if p.opts.Paused != nil && p.opts.Paused(p.obj) {
		if p.canMark() {
			conditions.MarkTrue(p.obj, conditions.Paused, "Paused", "Reconciliation is paused")
		}
		return p.idle(ctx)
	}
	p.unmarkPaused()
	switch deleting, err := p.opts.Finalizer.Handle(ctx, p.client, p.obj); {
	case deleting: // The event that brings the deletion is still to come.
		return Result{}, nil
	case apierrors.IsNotFound(err):
		return p.gone()
	case err != nil && p.finished():
		return p.finish(ctx, p.classify(err))
	case err != nil:
		return p.conclude(ctx, err)
	}
	p.status.Wrote()
	if p.finished() {
		return p.idle(ctx)
	}
	return p.conclude(ctx, p.handle(ctx))
}

// passesPanicOn reports whether a panic that status now tells of should go on, in a pass that returns err.
func (p *pass[T]) passesPanicOn(err error) bool {
	if recovers := p.opts.Controller.RecoverPanic; recovers != nil && !*recovers {
		return true
	}
	// A controller recovers it again, and so counts it and calls the panic handlers. It also retries, which a
	// Terminal outcome rules out.
	return p.managed && !isTerminal(err)
}

// recognise starts afresh with a new object, and with the backoff for a new generation or a deletion.
func (p *pass[T]) recognise() {
	st, deleting := p.state, p.obj.GetDeletionTimestamp() != nil
	// Where UIDs are empty, as on the fake client, only this tells of a successor.
	backFromDeletion := st.deleting && !deleting
	if st.uid != p.obj.GetUID() || backFromDeletion {
		p.resetStreak()
		st.object = object{uid: p.obj.GetUID()}
	}
	if !live.Older(p.obj.GetResourceVersion(), st.minResourceVersion) {
		st.minResourceVersion = p.obj.GetResourceVersion()
	}
	if st.generation != p.obj.GetGeneration() || st.deleting != deleting {
		st.generation, st.deleting = p.obj.GetGeneration(), deleting
		p.resetStreak()
	}
}

func (p *pass[T]) finished() bool { return p.opts.Finished != nil && p.opts.Finished(p.obj) }

func (p *pass[T]) canMark() bool { return p.hasConditions && conditions.Check(p.obj) == nil }

// unmarkPaused does nothing without Options.Paused, since the condition is then someone else's.
func (p *pass[T]) unmarkPaused() {
	if p.opts.Paused != nil && p.canMark() {
		conditions.Delete(p.obj, conditions.Paused)
	}
}

func (p *pass[T]) handle(ctx context.Context) error {
	version, finalizers := p.obj.GetResourceVersion(), slices.Clone(p.obj.GetFinalizers())
	err := p.catchPanic(ctx, func() (err error) {
		p.result, err = p.handler(ctx, p.obj)
		return err
	})
	if p.obj.GetResourceVersion() != version { // The handler wrote or read it, so a difference proves nothing.
		return err
	}
	if edited(p.before, p.obj) || !slices.Equal(finalizers, p.obj.GetFinalizers()) {
		logf.FromContext(ctx).Info("The handler edited the object's spec or metadata, which is not saved: only status is")
	}
	return err
}

func edited(a, b client.Object) bool {
	return !fields.SameContent(a, b) || !maps.Equal(a.GetLabels(), b.GetLabels()) ||
		!maps.Equal(a.GetAnnotations(), b.GetAnnotations()) || !reflect.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}

// catchPanic turns a panic into an error, so that the object's status tells of it.
func (p *pass[T]) catchPanic(ctx context.Context, f func() error) (err error) {
	defer func() {
		if p.recovered = recover(); p.recovered != nil {
			err = outcome.Retry("Panic", fmt.Errorf("panic: %v", p.recovered))
			logf.FromContext(ctx).Error(err, "Observed a panic", "stacktrace", string(debug.Stack()))
		}
	}()
	return f()
}

// idle ends a pass that does not run the handler.
func (p *pass[T]) idle(ctx context.Context) (Result, error) {
	switch err := p.save(ctx); {
	case apierrors.IsNotFound(err):
		return p.gone()
	case err != nil:
		return p.finish(ctx, p.classify(err))
	}
	p.resetStreak()
	return Result{}, nil
}

// interrupted ends a pass whose context was cancelled. The operator is stopping or has lost the lease, so
// the object has not failed and its status is no longer ours to write.
func (p *pass[T]) interrupted() (Result, error) {
	p.state.versionUnknown = true
	return Result{RequeueAfter: schedule.ConflictDelay(0)}, nil
}

// conclude classifies err, marks and saves the status, and tells of the outcome.
func (p *pass[T]) conclude(ctx context.Context, err error) (Result, error) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return p.interrupted()
	}
	o := p.escalate(p.classify(err))
	p.status.Checkpoint()
	// A write by the handler refills obj, perhaps with a newer spec than it acted on.
	p.obj.SetGeneration(p.before.GetGeneration())
	p.mark(o)
	switch err := p.save(ctx); {
	case apierrors.IsNotFound(err):
		return p.gone()
	case err != nil && errors.Is(ctx.Err(), context.Canceled):
		return p.interrupted()
	case err != nil:
		o = p.unsaved(o, err)
	default:
		p.guardConditions(o)
	}
	p.announce(o)
	return p.finish(ctx, o)
}

func (p *pass[T]) mark(o Outcome) {
	o.asRead = p.before
	switch {
	case o.Quiet:
	case p.opts.Mark != nil:
		p.opts.Mark(p.obj, o)
	case p.canMark():
		o.Mark(p.obj, conditions.Ready)
	}
}

// unsaved returns the outcome of a pass that ended in o but could not store that. It is never Terminal: the
// object must be tried until its status tells the truth.
func (p *pass[T]) unsaved(o Outcome, err error) Outcome {
	failure := p.escalateConflict(Classify(err))
	if o.failed() && o.Class != ClassTerminal {
		failure = o
	}
	if o.failed() {
		failure.Err = errors.Join(o.Err, err)
		failure.Message = failure.Err.Error()
	}
	return failure
}

// save stores the status, and notes the version that the next pass must see.
func (p *pass[T]) save(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < time.Second {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
		defer cancel()
	}
	err := p.status.Save(ctx, p.client)
	st := p.state
	lostReply := err != nil && mayHaveLanded(err)
	st.versionUnknown = lostReply || live.Unordered(p.obj.GetResourceVersion(), p.status.Latest)
	for _, version := range []string{p.obj.GetResourceVersion(), p.status.Latest} {
		if version != "" && !live.Older(version, st.minResourceVersion) {
			st.minResourceVersion = version
		}
	}
	return err
}

// mayHaveLanded is false for the errors with which the API server says that it stored nothing.
func mayHaveLanded(err error) bool {
	v := outcome.Classify(err)
	return v.Class == outcome.ClassRetry && !v.Quiet && !apierrors.IsTooManyRequests(err)
}
