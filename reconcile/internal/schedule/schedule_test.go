package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/backoff"
)

const s = time.Second

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// step is a pass that starts and ends at a time since the epoch, and the delay that must follow it.
type step struct {
	at          time.Duration
	ending      Ending
	after, want time.Duration
}

func (st step) pass() Pass {
	now := epoch.Add(st.at)
	return Pass{Ending: st.ending, Started: now, Ended: now, After: st.after, Conflicted: st.ending == QuietConflict}
}

func TestNextPass(t *testing.T) {
	for name, tc := range map[string]struct {
		policy Policy
		steps  []step
	}{
		"success has no next pass": {steps: []step{{0, Done, 0, 0}}},
		"a resync yields to a named delay": {
			policy: Policy{Resync: 60 * s},
			steps:  []step{{0, Done, 0, 60 * s}, {60 * s, Done, 600 * s, 600 * s}},
		},
		"failures double up to the cap": {
			policy: Policy{Backoff: backoff.Policy{Base: 20 * s, Cap: 60 * s}},
			steps:  []step{{0, Failed, 0, 20 * s}, {20 * s, Failed, 0, 40 * s}, {60 * s, Failed, 0, 60 * s}},
		},
		"waits have a lower cap": {
			policy: Policy{Backoff: backoff.Policy{Base: 20 * s, Cap: 60 * s}},
			steps:  []step{{0, Waiting, 0, 20 * s}, {20 * s, Waiting, 0, 30 * s}},
		},
		"success, a wait and a terminal error each end a run of failures": {steps: []step{
			{0, Failed, 0, s}, {s, Done, 0, 0},
			{10 * s, Failed, 0, s}, {11 * s, Waiting, 0, s},
			{20 * s, Failed, 0, s}, {21 * s, Terminal, 0, 0},
			{30 * s, Failed, 0, s},
		}},
		"a pass that an event brought forward keeps the timer": {steps: []step{
			{0, Failed, 0, s}, {s, Failed, 0, 2 * s}, {2 * s, Failed, 0, s}, {3 * s, Failed, 0, 4 * s},
		}},
		"a failure does not keep the timer of a wait": {steps: []step{{0, Waiting, 600 * s, 600 * s}, {s, Failed, 0, s}}},
		"a named delay binds only the pass that named it": {steps: []step{
			{0, Waiting, 600 * s, 600 * s}, {5 * s, Waiting, 900 * s, 900 * s}, {10 * s, Waiting, 0, s}, {11 * s, Waiting, 0, 2 * s},
		}},
		"the lower bound holds for all but success": {
			policy: Policy{Resync: s, MinDelay: func() time.Duration { return 3 * s }},
			steps:  []step{{0, Failed, 0, 3 * s}, {3 * s, Waiting, s, 3 * s}, {6 * s, QuietConflict, 0, 3 * s}, {9 * s, Done, 0, s}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tc.policy.Backoff.Jitter = -1
			var streak Streak
			for i, st := range tc.steps {
				assert.Equal(t, st.want, streak.Next(tc.policy, st.pass()), "step %d", i)
			}
		})
	}
}

func TestAPassThatOutlastsItsTimerIsFollowedAtOnce(t *testing.T) {
	var streak Streak
	streak.Next(Policy{}, step{ending: Failed}.pass())
	assert.Equal(t, time.Millisecond, streak.Next(Policy{}, Pass{Ending: Failed, Started: epoch, Ended: epoch.Add(time.Hour)}))
}

func TestRetriesCountOnlyTimedPassesAndOutlastExhaustion(t *testing.T) {
	var streak Streak
	assert.Zero(t, streak.Retries(epoch))
	streak.Next(Policy{}, step{ending: Failed, after: 10 * s}.pass())
	assert.Zero(t, streak.Retries(epoch.Add(9*s)))
	assert.Equal(t, 1, streak.Retries(epoch.Add(10*s)))

	assert.Zero(t, streak.Next(Policy{}, step{ending: Exhausted}.pass()))
	assert.Equal(t, 1, streak.Retries(epoch))
}

func TestOnlyFiveConflictsInARowAreTolerated(t *testing.T) {
	var streak Streak
	for i := range 5 {
		assert.True(t, streak.ToleratesConflict())
		assert.InEpsilon(t, 50*time.Millisecond<<i, streak.Next(Policy{}, step{ending: QuietConflict}.pass()), 0.25)
	}
	assert.False(t, streak.ToleratesConflict())
	streak.Next(Policy{}, Pass{Ending: Failed, Conflicted: true})
	assert.False(t, streak.ToleratesConflict())
	streak.Next(Policy{}, Pass{Ending: Failed})
	assert.True(t, streak.ToleratesConflict())
}

func TestRepairsBackOffInADisputeAndStartAgainAfterIt(t *testing.T) {
	var repairs Repairs
	now := epoch
	for i := range 100 {
		delay := repairs.Next(now)
		assert.InEpsilon(t, min(100*time.Millisecond<<min(i, 10), 10*s), delay, 0.25)
		now = now.Add(delay)
	}
	assert.LessOrEqual(t, repairs.Next(now.Add(time.Minute)), 100*time.Millisecond)
}

func TestALaggingCacheGetsAboutSixSeconds(t *testing.T) {
	var lag Lag
	var total time.Duration
	for delay, ok := lag.Next(); ok; delay, ok = lag.Next() {
		total += delay
	}
	assert.InDelta(t, 6, total.Seconds(), 0.5)
}
