package reconcile

import (
	"cmp"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/internal/status"
	"github.com/reconcilekit/reconcilekit/internal/text"
	"github.com/reconcilekit/reconcilekit/reconcile/internal/schedule"
)

// Request is controller-runtime's, so that one import serves.
type Request = crreconcile.Request

// Result is controller-runtime's, so that one import serves.
type Result = crreconcile.Result

// Class says what an error calls for. Its value is the class label of reconcile_outcomes_total.
type Class string

const (
	// ClassDone is a nil error: Ready is True.
	ClassDone = Class(outcome.ClassDone)
	// ClassWait is a Wait: Ready is False and Reconciling True.
	ClassWait = Class(outcome.ClassWait)
	// ClassRetry is a failure that may pass by itself: Ready is False and Reconciling True.
	ClassRetry = Class(outcome.ClassRetry)
	// ClassBlocked is a failure that needs a person, and is retried: Ready is False and Stalled True.
	ClassBlocked = Class(outcome.ClassBlocked)
	// ClassTerminal is a failure that is not retried: Ready is False and Stalled True.
	ClassTerminal = Class(outcome.ClassTerminal)
)

// Outcome is what a pass's error means.
type Outcome struct {
	Class Class
	// Reason and Message go into the conditions and the event. Reason is also a metric label, so it
	// should come from a fixed set.
	Reason, Message string
	// After is the delay before the next pass; zero leaves it to the class.
	After time.Duration
	// Quiet marks a Retry that is not yet worth a condition, an event or a log line. One that is
	// put off for more than 30 s is never quiet.
	Quiet bool
	// Err is the error that was classified.
	Err error

	// asRead is the object as a Loop read it. It is set only on the way to Mark.
	asRead client.Object
}

// Classify says what an error calls for: its class, its reason and any delay. It sends and changes nothing.
//
//   - A conflict or AlreadyExists is a quiet Retry. It is routine with a cache, so it changes no condition.
//   - A 400, 401, 403, 413 or 422 is Blocked, and so is an unknown kind. These need a person. They are still retried,
//     because a quota, a role binding or an admission policy can clear with no event on the object.
//   - controller-runtime's TerminalError is Terminal.
//   - Any other error is a Retry. A 429 keeps its Retry-After.
//
// If an error has been given a class twice, the outer one wins. If errors are joined, the first of Retry, Blocked,
// Wait and Terminal wins, so that nothing which a retry could cure is given up. The delay is the soonest one in that
// class. A format with two %w is a join too, so put the class around it and not inside.
func Classify(err error) Outcome {
	v := outcome.Classify(err)
	o := Outcome{Class: Class(v.Class), Reason: v.Reason, After: v.After, Quiet: v.Quiet, Err: err}
	return o.complete()
}

// complete fills in what a hand-made Outcome leaves out.
func (o Outcome) complete() Outcome {
	if outcome.Class(o.Class).DefaultReason() == "" {
		o.Class = Class(outcome.Classify(o.Err).Class)
	}
	o.Reason = text.Reason(cmp.Or(o.Reason, outcome.Class(o.Class).DefaultReason()), text.MaxReason)
	// Silence is only excusable if the next pass comes soon.
	o.Quiet = o.Quiet && o.Class == ClassRetry && o.After <= schedule.MaxWait
	switch {
	case o.Class == ClassDone:
	case o.Err == nil:
		o.Err = errors.New(cmp.Or(o.Message, o.Reason))
	case o.Message == "":
		o.Message = o.Err.Error()
	}
	return o
}

// failed reports whether o counts as an error.
func (o Outcome) failed() bool { return o.Class != ClassDone && o.Class != ClassWait && !o.Quiet }

// final reports whether o rules out a timed pass.
func (o Outcome) final() bool { return o.Class == ClassTerminal && o.After <= 0 }

// Condition returns a condition for one component of an object, to pass to conditions.Set. It is True if the outcome
// is Done. Otherwise it is False, with the outcome's reason and message. It sends and changes nothing.
//
// A quiet Retry gives False too. To keep a brief conflict from showing, check Quiet first.
func (o Outcome) Condition(typ string) metav1.Condition {
	o = o.complete()
	return outcome.Class(o.Class).Condition(typ, o.Reason, o.Message)
}

// Mark records the outcome in obj's status, in memory. Save the result with conditions.PatchStatus.
//
// It sets the condition summaryType (unless that is ""), Reconciling, Stalled and status.observedGeneration. A quiet
// Retry changes nothing. It panics on an object that conditions.Check rejects.
func (o Outcome) Mark(obj client.Object, summaryType string) {
	if o = o.complete(); o.Quiet {
		return
	}
	summaryUnchanged := false
	if summaryType != "" {
		summaryUnchanged = !conditions.Set(obj, o.Condition(summaryType))
	}
	o.markAbnormal(obj, conditions.Reconciling, o.Class == ClassWait || o.Class == ClassRetry)
	o.markAbnormal(obj, conditions.Stalled, o.Class == ClassBlocked || o.Class == ClassTerminal)

	// If an earlier Mark was stored without observedGeneration, the schema has no such field: setting it
	// again would cost a write on every pass.
	schemaLacksField := summaryUnchanged && status.ObservedGeneration(obj) == 0 && status.ConditionIsAsRead(o.asRead, obj, summaryType)
	if !schemaLacksField {
		status.Observe(obj)
	}
}

// markAbnormal keeps a condition that, as kstatus expects, is either True or absent.
func (o Outcome) markAbnormal(obj client.Object, typ string, holds bool) {
	if !holds {
		conditions.Delete(obj, typ)
		return
	}
	conditions.Set(obj, metav1.Condition{Type: typ, Status: metav1.ConditionTrue, Reason: o.Reason, Message: o.Message})
}

// Result returns what your own Reconcile should return for this outcome. It sends and changes nothing.
//
// controller-runtime ignores a delay beside an error. So a Wait, a quiet Retry and an error with [After] become a
// RequeueAfter with a nil error; a Wait's is 10 s by default. Log Err if it should be seen. A Terminal becomes a
// TerminalError. Any other failure is returned as it is, for the controller's rate limiter.
func (o Outcome) Result() (Result, error) {
	switch o = o.complete(); {
	case o.After > 0:
		return Result{RequeueAfter: o.After}, nil
	case o.Class == ClassDone:
		return Result{}, nil
	case o.Class == ClassWait:
		return Result{RequeueAfter: 10 * time.Second}, nil
	case o.Quiet:
		return Result{RequeueAfter: schedule.ConflictDelay(1)}, nil
	case o.Class == ClassTerminal && isTerminal(o.Err):
		return Result{}, o.Err
	case o.Class == ClassTerminal:
		return Result{}, crreconcile.TerminalError(o.Err)
	}
	return Result{}, retriable(o.Err)
}

func isTerminal(err error) bool { return errors.Is(err, crreconcile.TerminalError(nil)) }

// retriable hides a TerminalError inside err, which would make controller-runtime drop the retry.
func retriable(err error) error {
	if isTerminal(err) {
		return notTerminal{err}
	}
	return err
}

// notTerminal has no Unwrap, so errors.Is and errors.As see only what it lets through.
type notTerminal struct{ error }

func (e notTerminal) Is(target error) bool { return !isTerminal(target) && errors.Is(e.error, target) }
func (e notTerminal) As(target any) bool   { return errors.As(e.error, target) }
