package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilekit/reconcilekit/backoff"
)

const (
	// maxQuiet is how many conflicts in a row stay quiet.
	maxQuiet = 5
	// maxWait caps a Wait's backoff, since what it waits for may send no event.
	maxWait = 30 * time.Second

	reasonExhausted = "RetriesExhausted"
)

// timed is false for a pass that an event brought forward. Those leave the counts alone, or a busy child
// would spend MaxRetries in a moment.
func (p *pass[T]) timed() bool { return p.state.waiting || !p.started.Before(p.state.due) }

// escalate adjusts o for what Classify cannot know: the handler's result and the passes before.
func (p *pass[T]) escalate(o Outcome) Outcome {
	if o = p.loud(o); p.result.RequeueAfter > 0 {
		o.After = p.result.RequeueAfter
	}
	retries := p.state.failures - 1
	if p.timed() {
		retries++
	}
	switch limit := p.opts.MaxRetries; {
	case p.state.deleting && o.Class == ClassTerminal:
		o.Class = ClassBlocked
	case !p.state.deleting && limit > 0 && retries >= limit && o.failed() && o.Class != ClassTerminal:
		err := fmt.Errorf("gave up after %d retries: %w", limit, o.Err)
		o = Outcome{Class: ClassTerminal, Reason: reasonExhausted, Message: fmt.Sprintf("gave up after %d retries: %s", limit, o.Message), Err: err}
	}
	return o
}

// loud ends the quiet of a conflict that keeps coming.
func (p *pass[T]) loud(o Outcome) Outcome {
	if o.Quiet {
		p.conflicted = true
		o.Quiet = p.state.conflicts < maxQuiet
	}
	return o
}

// finish counts the outcome and schedules the next pass. Every path must: an event consumes the pending timer.
func (p *pass[T]) finish(ctx context.Context, o Outcome) (Result, error) {
	if o.failed() && errors.Is(ctx.Err(), context.Canceled) {
		return p.interrupted()
	}
	o = p.loud(o)
	p.count(o)
	delay, result := p.plan(o), Result{Priority: p.result.Priority}
	switch {
	case o.Class == ClassTerminal && o.After <= 0:
		return o.Result()
	case !o.failed():
		p.state.expected, result.RequeueAfter = true, delay
		return result, nil
	case p.limited || o.After <= 0:
		p.state.expected = true
		p.state.delay.Store(int64(delay))
		return result, retriable(o.Err)
	}
	logf.FromContext(ctx).Error(o.Err, "Reconciler error", "retryAfter", delay)
	result.RequeueAfter = delay
	return result, nil
}

// plan updates the streak and returns the time until the next pass, or 0 for none.
func (p *pass[T]) plan(o Outcome) time.Duration {
	st := p.state
	if st.conflicts++; !p.conflicted {
		st.conflicts = 0
	}
	switch {
	case o.Quiet:
		return p.bound(o, quietBackoff.Delay(st.conflicts-1))
	case o.Class == ClassDone && (o.After > 0 || !p.result.Requeue): //nolint:staticcheck // Existing handlers return it.
		p.resetStreak()
		if o.After > 0 || p.opts.Resync == 0 || p.finished() {
			return o.After
		}
		return backoff.Policy{Base: p.opts.Resync, Cap: p.opts.Resync, Jitter: p.opts.Backoff.Jitter}.Delay(0)
	case o.Class == ClassTerminal && o.After <= 0:
		if o.Reason == reasonExhausted {
			st.due = time.Time{} // An event gets one more try, not a new allowance.
		} else {
			p.resetStreak()
		}
		return 0
	}

	waiting := !o.failed()
	now := time.Now()
	policy, count := p.opts.Backoff, &st.failures
	if waiting {
		if policy.Cap <= 0 || policy.Cap > maxWait {
			policy.Cap = maxWait
		}
		st.failures, count = 0, &st.waits
	}
	if waiting == st.waiting && p.started.Before(st.due) {
		return p.broughtForward(o, policy.Delay(*count-1), now)
	}
	delay := p.bound(o, policy.Delay(*count))
	*count++
	st.due, st.waiting, st.named = now.Add(delay), waiting, o.After > 0
	return delay
}

// broughtForward keeps to the schedule after a pass that an event caused, except that a named delay binds only
// the outcome that named it. usual is the backoff's delay for the pending step.
func (p *pass[T]) broughtForward(o Outcome, usual time.Duration, now time.Time) time.Duration {
	st := p.state
	if o.After > 0 || st.named {
		delay := p.bound(o, usual)
		if due := now.Add(delay); due.Before(st.due) {
			st.due, st.named = due, o.After > 0
		}
		if o.After > 0 {
			return delay
		}
	}
	return max(st.due.Sub(now), time.Millisecond)
}

// bound returns o's own delay, else the usual one, but no less than the user's rate limiter allows.
func (p *pass[T]) bound(o Outcome, usual time.Duration) time.Duration {
	if o.After > 0 {
		usual = o.After
	}
	if limiter := p.opts.Controller.RateLimiter; limiter != nil {
		return max(usual, limiter.When(p.req))
	}
	return usual
}

func (p *pass[T]) resetStreak() {
	if limiter := p.opts.Controller.RateLimiter; limiter != nil && p.state.streak != (streak{}) {
		limiter.Forget(p.req)
	}
	p.state.streak = streak{}
}
