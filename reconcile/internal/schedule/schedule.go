// Package schedule decides when an object's next pass is due. It has no client and reads no clock: every
// time is an argument.
package schedule

import (
	"time"

	"github.com/reconcilekit/reconcilekit/backoff"
)

const (
	// MaxWait caps the backoff of a pass that waits, since what it waits for may send no event.
	MaxWait = 30 * time.Second
	// maxQuietConflicts is how many conflicts in a row are retried without telling anyone.
	maxQuietConflicts = 5
)

// Ending is how a pass ended, as far as that decides the next.
type Ending int

const (
	// Done ends the streak. The next pass is the resync, if any.
	Done Ending = iota
	// Waiting backs off up to MaxWait, and ends a run of failures.
	Waiting
	// Failed backs off, and counts toward the limit on retries.
	Failed
	// QuietConflict is retried as soon as the cache may have caught up.
	QuietConflict
	// Terminal ends the streak, and has no next pass.
	Terminal
	// Exhausted has no next pass either, but keeps the count of failures.
	Exhausted
)

// Pass describes a pass that has ended.
type Pass struct {
	Ending         Ending
	Started, Ended time.Time
	// After is the delay that the pass asked for, in place of the usual one; zero if it named none.
	After time.Duration
	// Conflicted is true for any pass that met a conflict, also one that is no longer quiet.
	Conflicted bool
}

// Policy holds the user's settings.
type Policy struct {
	Backoff backoff.Policy
	// Resync is the time from a pass that is Done to the next; zero means none.
	Resync time.Duration
	// MinDelay, if set, gives a lower bound. It is called at most once for a pass, and only for one that
	// is not Done and sets a new time, because a rate limiter counts its calls.
	MinDelay func() time.Duration
}

// Streak is what is remembered of an object's passes since its last success. The zero value has none.
type Streak struct {
	failures, waits, conflicts int
	// due is when the pending timer fires. A pass that starts earlier was brought forward by an event.
	due time.Time
	// waiting means that a Waiting pass set due, and named that it came from Pass.After and not the backoff.
	waiting, named bool
}

// ConflictDelay is the delay after a quiet conflict that follows so many others. It lets the cache catch
// up with the write that won.
func ConflictDelay(earlier int) time.Duration {
	return backoff.Policy{Base: 50 * time.Millisecond}.Delay(earlier)
}

// ToleratesConflict reports whether one more conflict may still be quiet.
func (s *Streak) ToleratesConflict() bool { return s.conflicts < maxQuietConflicts }

// Retries returns how many timed passes have followed the first failure, the one that began at started
// included. A pass that an event brought forward does not count, or a busy child would spend a limit in a moment.
func (s *Streak) Retries(started time.Time) int {
	if !s.waiting && started.Before(s.due) {
		return s.failures - 1
	}
	return s.failures
}

// Next records pass, and returns the time from its end to the next one, or zero for none.
func (s *Streak) Next(policy Policy, pass Pass) time.Duration {
	if pass.Conflicted {
		s.conflicts++
	} else {
		s.conflicts = 0
	}
	switch pass.Ending {
	case Done:
		*s = Streak{}
		return policy.afterSuccess(pass)
	case QuietConflict:
		return policy.delay(pass, ConflictDelay(s.conflicts-1))
	case Terminal:
		*s = Streak{}
		return 0
	case Exhausted:
		s.due = time.Time{} // An event gets one more try, not a new allowance.
		return 0
	case Waiting:
		s.failures = 0
		if policy.Backoff.Cap <= 0 || policy.Backoff.Cap > MaxWait {
			policy.Backoff.Cap = MaxWait
		}
		return s.backOff(policy, pass, &s.waits)
	default:
		return s.backOff(policy, pass, &s.failures)
	}
}

// backOff takes the next step of the backoff, of which count have been taken.
func (s *Streak) backOff(policy Policy, pass Pass, count *int) time.Duration {
	waiting := pass.Ending == Waiting
	if broughtForward := waiting == s.waiting && pass.Started.Before(s.due); broughtForward {
		return s.keepTimer(policy, pass, policy.Backoff.Delay(*count-1))
	}
	delay := policy.delay(pass, policy.Backoff.Delay(*count))
	*count++
	s.due, s.waiting, s.named = pass.Ended.Add(delay), waiting, pass.After > 0
	return delay
}

// keepTimer sets the pending timer again, which the event has consumed. A named delay binds only the pass
// that named it, so there the time is worked out afresh. usual is the backoff's delay for the pending step.
func (s *Streak) keepTimer(policy Policy, pass Pass, usual time.Duration) time.Duration {
	named := pass.After > 0
	if named || s.named {
		delay := policy.delay(pass, usual)
		if due := pass.Ended.Add(delay); due.Before(s.due) {
			s.due, s.named = due, named
		}
		if named {
			return delay
		}
	}
	return max(s.due.Sub(pass.Ended), time.Millisecond) // Zero would mean no next pass.
}

func (p Policy) afterSuccess(pass Pass) time.Duration {
	if pass.After > 0 || p.Resync == 0 {
		return pass.After
	}
	// The jitter spreads objects that were created together.
	return backoff.Policy{Base: p.Resync, Cap: p.Resync, Jitter: p.Backoff.Jitter}.Delay(0)
}

// delay returns the delay that pass named, else the usual one, but no less than MinDelay.
func (p Policy) delay(pass Pass, usual time.Duration) time.Duration {
	if pass.After > 0 {
		usual = pass.After
	}
	if p.MinDelay == nil {
		return usual
	}
	return max(usual, p.MinDelay())
}
