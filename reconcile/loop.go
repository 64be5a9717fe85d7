package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/internal/status"
)

// Loop is a reconciler that runs a Handler, and turns its error into the retry, the conditions, the event
// and the metric. It is safe for concurrent passes of different objects.
type Loop[T client.Object] struct {
	client  client.Client
	handler Handler[T]
	opts    Options[T]
	gvk     schema.GroupVersionKind
	blank   T
	// hasConditions is false for a kind whose conditions, if any, are not ours to write.
	hasConditions bool
	outcomes      *prometheus.CounterVec
	memory        memory
	limiter       limiter

	// Set by Builder.
	cache client.Reader
}

// New returns a Loop that reconciles obj's kind with h. Its error names an invalid argument.
//
// It sends no request. The first Loop registers reconcile_outcomes_total with controller-runtime's registry.
func New[T client.Object](c client.Client, obj T, h Handler[T], opts Options[T]) (*Loop[T], error) {
	switch {
	case c == nil:
		return nil, errors.New("reconcile: the client is nil")
	case status.IsNil(obj):
		return nil, errors.New("reconcile: the object is nil; pass an empty one of the kind to reconcile")
	case h == nil:
		return nil, errors.New("reconcile: the handler is nil")
	}
	gvk, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return nil, fmt.Errorf("reconcile: cannot tell the kind of %T; add it to the client's scheme, or set the kind of an unstructured object: %w", obj, err)
	}
	if err := opts.validate(gvk); err != nil {
		return nil, fmt.Errorf("reconcile: %w", err)
	}
	outcomes, err := registerOutcomes()
	if err != nil {
		return nil, fmt.Errorf("reconcile: %w", err)
	}
	opts.Name = cmp.Or(opts.Name, strings.ToLower(gvk.Kind))
	opts.Finalizer.Legacy = slices.Clone(opts.Finalizer.Legacy)
	l := &Loop[T]{client: c, handler: h, opts: opts, gvk: gvk, blank: live.Blank(obj), outcomes: outcomes}
	l.blank.GetObjectKind().SetGroupVersionKind(gvk)
	l.limiter.memory, l.limiter.fallback = &l.memory, opts.Backoff
	l.hasConditions = markable(obj)
	// Any unstructured object passes Check, but the scheme may know better.
	if typed, err := c.Scheme().New(gvk); err == nil {
		if typed, ok := typed.(client.Object); ok && !markable(typed) {
			l.hasConditions = false
		}
	}
	return l, nil
}

// markable is false for the built-in kinds that have metav1.Conditions, too. Their status is another
// controller's: eviction, for one, trusts the observedGeneration of a PodDisruptionBudget.
func markable(obj client.Object) bool {
	return conditions.Check(obj) == nil && !strings.HasPrefix(reflect.TypeOf(obj).Elem().PkgPath(), "k8s.io/api/")
}

// Reconcile runs one pass. A test can call it with no manager.
//
// With a manager's client, a settled object costs no request. Otherwise it sends one patch for the finalizer and one
// for the status, each only if needed. A conflict costs a GET and another patch. If the handler had read its object
// again, it also costs a list.
//
// It returns nil for a Wait and a quiet Retry. If the controller was set up with [Loop.Builder], it returns every
// other failure, and the Loop's rate limiter delays the retry. If not, it returns what [Outcome.Result] does.
func (l *Loop[T]) Reconcile(ctx context.Context, req Request) (Result, error) {
	// Before the read: a deletion's event is passed on only for an object that is remembered.
	st := l.memory.get(req)
	p := pass[T]{Loop: l, req: req, state: st, started: time.Now(), managed: controller.ReconcileIDFromContext(ctx) != ""}
	p.usesLimiter = p.managed && l.limiter.inUse(ctx, st)

	st.guard.begin()
	defer st.guard.end()

	stored, wait, err := p.read(ctx)
	switch {
	case apierrors.IsNotFound(err):
		l.forget(req)
		return Result{}, nil
	case err != nil:
		return p.finish(ctx, l.classify(fmt.Errorf("reading the object: %w", err)))
	case st.released && st.uid == stored.GetUID():
		return Result{}, nil // A stale read, or another's finalizer. The deletion's event is still to come.
	case wait > 0:
		// The event that we wait for is our own write's, which the predicate drops: only a timer can wake us.
		return Result{RequeueAfter: wait}, nil
	}
	return p.run(ctx, stored)
}

func (l *Loop[T]) classify(err error) Outcome {
	if err == nil || l.opts.Classify == nil {
		return Classify(err)
	}
	o := l.opts.Classify(err)
	if o.Err == nil {
		o.Err = err
	}
	return o.complete()
}

func (l *Loop[T]) forget(req Request) {
	l.memory.forget(req)
	if bound := l.opts.Controller.RateLimiter; bound != nil {
		bound.Forget(req)
	}
}
