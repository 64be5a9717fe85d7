package reconcile

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/backoff"
	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/predicates"
)

// Builder starts the set-up of the Loop's controller. It returns controller-runtime's builder with the name, For, the
// predicate and the options set. Add your watches, and call Complete with the Loop. Call it once, before the manager
// starts.
//
// Give controller options in Options.Controller, and not with WithOptions. That would replace the Loop's rate limiter,
// so that failures no longer follow Options.Backoff. The Loop logs it once if that happens.
func (l *Loop[T]) Builder(mgr manager.Manager) *builder.Builder {
	if _, ok := client.Object(l.blank).(runtime.Unstructured); ok {
		l.cache = mgr.GetCache() // The manager's client would read these live, though For caches them.
	}
	opts := l.opts.Controller
	opts.RateLimiter, l.limiter.installed = &l.limiter, true
	filter := l.opts.Predicate
	if filter == nil {
		filter = predicates.SpecOrMetadataChanged()
	}
	return builder.ControllerManagedBy(mgr).Named(l.opts.Name).
		For(live.Blank(l.blank), builder.WithPredicates(filter)).
		WatchesRawSource(source.Kind[client.Object](mgr.GetCache(), live.Blank(l.blank), l.housekeeping())).
		WithOptions(opts)
}

// housekeeping sees the events that the predicate may drop but the Loop's own memory depends on.
func (l *Loop[T]) housekeeping() handler.Funcs {
	type queue = workqueue.TypedRateLimitingInterface[Request]
	return handler.Funcs{
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			if st := l.memory.find(Request{NamespacedName: client.ObjectKeyFromObject(e.ObjectNew)}); st != nil {
				st.guard.observe(update{e.ObjectNew, q})
			}
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
			if req := (Request{NamespacedName: client.ObjectKeyFromObject(e.Object)}); l.memory.find(req) != nil {
				q.Add(req) // The pass frees the state.
			}
		},
	}
}

// limiter hands the queue the delay that a pass planned. controller-runtime drops a RequeueAfter beside an
// error, so this is the only way to both report a failure and time its retry.
type limiter struct {
	memory    *memory
	fallback  backoff.Policy
	installed bool
	// called shows that the queue has this limiter; missed, that it was found not to.
	called, missed atomic.Bool
}

func (l *limiter) When(req Request) time.Duration {
	l.called.Store(true)
	st := l.memory.find(req)
	if st == nil {
		return l.fallback.Delay(0)
	}
	if delay := time.Duration(st.delay.Swap(0)); delay > 0 {
		st.unplanned.Store(0)
		return delay
	}
	return l.fallback.Delay(int(st.unplanned.Add(1) - 1))
}

// Forget keeps the counts: controller-runtime calls it for every error-free requeue, a Wait's too.
func (l *limiter) Forget(req Request) {
	l.called.Store(true)
	if st := l.memory.find(req); st != nil {
		st.unplanned.Store(0)
	}
}

// NumRequeues is not used by controller-runtime.
func (l *limiter) NumRequeues(Request) int { return 0 }

// inUse reports whether the queue has this limiter, as far as is known.
func (l *limiter) inUse(ctx context.Context, st *state) bool {
	if !l.installed || l.called.Load() {
		return l.installed
	}
	if st.expectsLimiterCall && !l.missed.Swap(true) {
		logf.FromContext(ctx).Info("WithOptions has replaced the Loop's rate limiter, so Options.Backoff does not apply " +
			"to failures: pass controller options in Options.Controller instead")
	}
	return !l.missed.Load()
}
