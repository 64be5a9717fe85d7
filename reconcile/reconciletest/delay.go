package reconciletest

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

const (
	// defaultRealDelay is Check's for a scenario that sets none.
	defaultRealDelay = 3 * time.Second
	// maxRealWaits bounds the changes that one step waits for. A heartbeat has no last one, and the passes at rest report it.
	maxRealWaits = 12
)

func (c *check) realDelay() time.Duration {
	if c.RealDelay == 0 && c.thorough {
		return defaultRealDelay
	}
	return c.RealDelay
}

// outwait lets real time pass for a reconciler that reads the wall clock, which a skipped delay does not move. It
// waits while a short RequeueAfter is pending, until nothing has changed for realDelay.
func (r *run) outwait(ctx context.Context) error {
	deadline := time.Now().Add(r.realDelay())
	for waits := 0; waits < maxRealWaits && time.Now().Before(deadline); {
		due, pending := r.nextShortRequeue()
		if !pending {
			return nil
		}
		if needed, err := r.needsRealTime(ctx); err != nil || !needed {
			return err
		}
		before, err := r.now(ctx)
		if err != nil {
			return err
		}
		select {
		case <-time.After(min(time.Until(due), time.Until(deadline))):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := r.runUntilQuiet(ctx); err != nil {
			return err
		}
		after, err := r.now(ctx)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(before, after) {
			waits++
			deadline = time.Now().Add(r.realDelay())
		}
	}
	return nil
}

func (r *run) nextShortRequeue() (due time.Time, pending bool) {
	var times []time.Time
	for _, p := range r.process.lastPasses() {
		if after := p.result.RequeueAfter; p.err == nil && after > 0 && after <= r.realDelay() {
			times = append(times, p.ended.Add(after))
		}
	}
	if len(times) == 0 {
		return due, false
	}
	return slices.MinFunc(times, time.Time.Compare), true
}

// needsRealTime spares a run the default wait if it is already where it should be, so that a reconciler which
// always polls does not cost seconds in every case.
func (r *run) needsRealTime(ctx context.Context) (bool, error) {
	ending := r.step == len(r.Steps)
	settingTheStandard := r.role != trying && !ending
	if r.RealDelay > 0 || r.recreating || r.trial.name == ruleFresh || settingTheStandard {
		return true, nil
	}
	got, err := r.state(ctx)
	if ending {
		return len(r.leftovers(got)) > 0, err
	}
	step := r.steps[r.step]
	return len(state.Compare(step.want, got, step.volatile)) > 0, err
}
