package outcome

import (
	"context"
	"errors"
	"net"
	"net/http"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Verdict is what Classify finds.
type Verdict struct {
	Class  Class
	Reason string
	After  time.Duration
	Quiet  bool
}

var terminalType = reflect.TypeOf(crreconcile.TerminalError(nil))

// Classify walks err from the outside in. It cannot use errors.As, which takes the first match in a
// joined error where the most urgent is wanted.
func Classify(err error) Verdict {
	if err == nil {
		return Verdict{Class: ClassDone, Reason: ClassDone.DefaultReason()}
	}
	switch e := err.(type) { //nolint:errorlint // One layer at a time.
	case *classified:
		v := Verdict{Class: e.class, Reason: e.reason}
		if e.class != ClassTerminal {
			v.After = Classify(e.error).After
		}
		return v
	case *delayed:
		v := Classify(e.error)
		v.After = e.after
		return v
	case utilerrors.Aggregate:
		return mostUrgent(e.Errors())
	case interface{ Unwrap() []error }:
		return mostUrgent(e.Unwrap())
	}
	if reflect.TypeOf(err) == terminalType {
		v := Verdict{Class: ClassTerminal, Reason: ClassTerminal.DefaultReason()}
		if inner := (*classified)(nil); errors.As(err, &inner) {
			v.Reason = inner.reason
		}
		return v
	}
	if inner := errors.Unwrap(err); inner != nil {
		if v := Classify(inner); v != unknown() {
			return v
		}
		// A wrapper such as url.Error may know more than the error inside it.
	}
	return infer(err)
}

func unknown() Verdict { return Verdict{Class: ClassRetry, Reason: ClassRetry.DefaultReason()} }

// mostUrgent picks by class, then the first reason, and the soonest delay asked for in that class.
func mostUrgent(errs []error) Verdict {
	best, found := unknown(), false
	for _, err := range errs {
		if err == nil {
			continue
		}
		switch v := Classify(err); {
		case !found || urgency(v) > urgency(best):
			best, found = v, true
		case urgency(v) == urgency(best) && sooner(v.After, best.After):
			best.After = v.After
		}
	}
	return best
}

// sooner compares two delays, of which zero means that none was asked for.
func sooner(delay, than time.Duration) bool {
	if delay == 0 {
		return false
	}
	return than == 0 || delay < than
}

// urgency ranks first what a retry could cure soonest, so that nothing curable is given up.
func urgency(v Verdict) int {
	switch {
	case v.Class == ClassRetry && !v.Quiet:
		return 4
	case v.Class == ClassRetry:
		return 3
	case v.Class == ClassBlocked:
		return 2
	case v.Class == ClassWait:
		return 1
	}
	return 0
}

// infer classifies err by its own type, without looking inside it.
func infer(err error) Verdict {
	switch e := err.(type) { //nolint:errorlint // One layer at a time.
	case apierrors.APIStatus:
		return fromStatus(err, e.Status().Code)
	case *meta.NoKindMatchError, *meta.NoResourceMatchError:
		return Verdict{Class: ClassBlocked, Reason: "UnknownKind"}
	case net.Error:
		if e.Timeout() || errors.Is(err, context.DeadlineExceeded) {
			return Verdict{Class: ClassRetry, Reason: "Timeout"}
		}
	}
	if runtime.IsNotRegisteredError(err) {
		return Verdict{Class: ClassBlocked, Reason: "UnknownKind"}
	}
	return unknown()
}

func fromStatus(err error, code int32) Verdict {
	v := unknown()
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		v.Reason, v.Quiet = "Conflict", true
	case apierrors.IsUnauthorized(err):
		v.Class, v.Reason = ClassBlocked, "Unauthorized"
	case apierrors.IsForbidden(err):
		v.Class, v.Reason = ClassBlocked, "Forbidden"
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		v.Class, v.Reason = ClassBlocked, "Invalid"
	case apierrors.IsTooManyRequests(err):
		v.Reason = "Throttled"
	case apierrors.IsTimeout(err), apierrors.IsServerTimeout(err), code == http.StatusRequestTimeout:
		v.Reason = "Timeout"
	}
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok && seconds > 0 {
		v.After = time.Duration(seconds) * time.Second
	}
	return v
}
