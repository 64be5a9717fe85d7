package reconcile

import (
	"time"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
)

// Wait returns an error that says "not yet": nothing is wrong, but the object is not ready. It is
// checked again with backoff, at least every 30 s, and is neither logged nor counted as an error.
func Wait(reason, format string, args ...any) error { return outcome.Wait(reason, format, args...) }

// Blocked marks err as needing a person, for a cause that can clear with no event on the object, such
// as a quota. The object is Stalled and retried with backoff. It returns nil for a nil err.
func Blocked(reason string, err error) error { return outcome.Blocked(reason, err) }

// Terminal marks err as one that only a change can cure, such as an invalid spec. The object is Stalled
// and left until the next event. It returns nil for a nil err.
func Terminal(reason string, err error) error { return outcome.Terminal(reason, err) }

// After sets the time of the next pass after an error, in place of the backoff. The error keeps its class. It returns
// nil for a nil err, and err itself if d is not positive.
func After(d time.Duration, err error) error { return outcome.After(d, err) }
