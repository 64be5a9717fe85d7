package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilekit/reconcilekit/backoff"
	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/internal/finalizername"
)

// Handler is your part of a pass: it brings the world in line with one object. It gets its own copy of the object. It
// may edit the status, which the Loop then saves.
//
// A nil error means Ready, even with a RequeueAfter. To say "not yet", return a [Wait]. A RequeueAfter beside an error
// sets the delay, as [After] does. A conflict is the exception, and is retried at once.
type Handler[T client.Object] func(context.Context, T) (Result, error)

// Options tunes a Loop. The zero value works.
type Options[T client.Object] struct {
	// Name is the controller's, in logs and metrics. The default is the kind in lower case.
	Name string
	// Finalizer is added before the first call of the handler, and its Cleanup runs at deletion. A Terminal
	// error from Cleanup counts as Blocked, or the object could never go. The zero value adds none.
	Finalizer finalizer.Finalizer[T]
	// Paused skips the handler while it is true, but never the cleanup. It sets Paused=True and nothing else.
	// A cleanup that fails or waits removes that condition.
	Paused func(T) bool
	// Finished is for an object that runs to completion. Once it is true, the handler is not called, the conditions
	// stay as they are, and there are no resyncs. So make it true only in a pass that returns nil or a Terminal.
	Finished func(T) bool
	// Classify replaces the package's Classify, which it can call for the errors that it does not know.
	// It is not called for a nil error. Fields that it leaves empty get their defaults.
	Classify func(error) Outcome
	// Mark records an outcome in the object's status, in memory. It is not called for a quiet Retry. The
	// default is o.Mark(obj, conditions.Ready), or nothing for a built-in kind or one without conditions.
	Mark func(T, Outcome)
	// Resync is the time from a successful pass to the next, less Backoff's jitter. Zero means none.
	Resync time.Duration
	// Backoff spaces failed passes, and those that wait, which it caps at 30 s.
	Backoff backoff.Policy
	// MaxRetries is how often a Retry or Blocked failure is retried before it turns Terminal. Zero means no limit. A
	// pass that an event brings forward does not count. A cleanup is never given up.
	MaxRetries int
	// Recorder gets an event whenever the class or the reason changes. Nil means no events.
	Recorder events.EventRecorder
	// Predicate filters the events of the object itself. The default is predicates.SpecOrMetadataChanged(). Yours
	// should drop status changes, or a failure whose message changes is retried with no delay. It does not filter
	// timers or children's events, so to share objects between instances, limit the cache instead.
	Predicate predicate.Predicate
	// Controller is given to the builder. A RateLimiter here sets a lower bound on the delay after a pass
	// that is not Done.
	Controller controller.Options
}

func (o *Options[T]) validate(gvk schema.GroupVersionKind) error {
	f := o.Finalizer
	if err := finalizername.Consistent(f.Name, f.Legacy, f.Cleanup != nil); err != nil {
		return err
	}
	if f.Name != "" {
		if err := finalizername.Validate(f.Name); err != nil {
			return err
		}
		// A custom resource's group always has a dot.
		if !strings.Contains(f.Name, "/") && !strings.Contains(gvk.Group, ".") {
			return fmt.Errorf("invalid finalizer name %q: on a %s it needs a path, as in %q", f.Name, gvk.Kind, f.Name+"/cleanup")
		}
	}
	switch {
	case !utf8.ValidString(o.Name):
		return fmt.Errorf("the Name %q is not valid UTF-8", o.Name)
	case o.Resync < 0:
		return fmt.Errorf("a negative Resync (%v) makes no sense; use zero for none", o.Resync)
	case o.MaxRetries < 0:
		return fmt.Errorf("a negative MaxRetries (%d) makes no sense; use zero for no limit", o.MaxRetries)
	case o.Controller.Reconciler != nil:
		return errors.New("the Controller.Reconciler option must be nil; pass the Loop to the builder's Complete")
	}
	return nil
}
