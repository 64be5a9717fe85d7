package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilekit/reconcilekit/reconcile/internal/schedule"
)

const reasonExhausted = "RetriesExhausted"

// escalate adjusts o for what Classify cannot know: the handler's result and the passes before.
func (p *pass[T]) escalate(o Outcome) Outcome {
	o = p.escalateConflict(o)
	// A conflict cut the handler short, so the delay that it had in mind for finished work does not apply.
	if p.result.RequeueAfter > 0 && !p.conflicted {
		o.After = p.result.RequeueAfter
	}
	if p.state.deleting { // A cleanup is never given up, or the object could never go.
		if o.Class == ClassTerminal {
			o.Class = ClassBlocked
		}
		return o
	}
	limit := p.opts.MaxRetries
	retriesSpent := limit > 0 && p.state.streak.Retries(p.started) >= limit
	if retriesSpent && o.failed() && o.Class != ClassTerminal {
		return Outcome{
			Class:   ClassTerminal,
			Reason:  reasonExhausted,
			Message: fmt.Sprintf("gave up after %d retries: %s", limit, o.Message),
			Err:     fmt.Errorf("gave up after %d retries: %w", limit, o.Err),
		}
	}
	return o
}

// escalateConflict ends the quiet of a conflict that keeps coming.
func (p *pass[T]) escalateConflict(o Outcome) Outcome {
	if o.Quiet {
		p.conflicted = true
		o.Quiet = p.state.streak.ToleratesConflict()
	}
	return o
}

// finish counts the outcome and schedules the next pass. Every path must: an event consumes the pending timer.
func (p *pass[T]) finish(ctx context.Context, o Outcome) (Result, error) {
	if o.failed() && errors.Is(ctx.Err(), context.Canceled) {
		return p.interrupted()
	}
	o = p.escalateConflict(o)
	p.count(o)
	delay := p.nextDelay(o)
	result := Result{Priority: p.result.Priority}
	switch {
	case o.final():
		return o.Result()
	case !o.failed():
		p.state.expectsLimiterCall = true
		result.RequeueAfter = delay
		return result, nil
	case p.usesLimiter || o.After <= 0:
		p.state.expectsLimiterCall = true
		p.state.delay.Store(int64(delay))
		return result, retriable(o.Err)
	default:
		// Without our limiter a named delay needs a nil error, so the failure is ours to log.
		logf.FromContext(ctx).Error(o.Err, "Reconciler error", "retryAfter", delay)
		result.RequeueAfter = delay
		return result, nil
	}
}

// nextDelay records the pass in the streak, and returns the time until the next, or 0 for none.
func (p *pass[T]) nextDelay(o Outcome) time.Duration {
	ending := p.ending(o)
	policy := schedule.Policy{Backoff: p.opts.Backoff, Resync: p.opts.Resync}
	if limiter := p.opts.Controller.RateLimiter; limiter != nil {
		req := p.req
		policy.MinDelay = func() time.Duration { return limiter.When(req) }
	}
	if ending == schedule.Done && p.finished() {
		policy.Resync = 0
	}
	if ending == schedule.Done || ending == schedule.Terminal {
		p.resetStreak() // For the user's limiter, which the schedule does not know.
	}
	return p.state.streak.Next(policy, schedule.Pass{
		Ending: ending, Started: p.started, Ended: time.Now(), After: o.After, Conflicted: p.conflicted,
	})
}

func (p *pass[T]) ending(o Outcome) schedule.Ending {
	asksForBackoff := p.result.Requeue && o.After <= 0 //nolint:staticcheck // Existing handlers return it.
	switch {
	case o.Quiet:
		return schedule.QuietConflict
	case o.Class == ClassDone && !asksForBackoff:
		return schedule.Done
	case o.final() && o.Reason == reasonExhausted:
		return schedule.Exhausted
	case o.final():
		return schedule.Terminal
	case o.failed():
		return schedule.Failed
	default:
		return schedule.Waiting
	}
}

// resetStreak starts the backoff again, and that of the user's rate limiter with it.
func (p *pass[T]) resetStreak() {
	if limiter := p.opts.Controller.RateLimiter; limiter != nil && p.state.streak != (schedule.Streak{}) {
		limiter.Forget(p.req)
	}
	p.state.streak = schedule.Streak{}
}
