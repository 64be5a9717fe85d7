package tracker

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"
)

const fightTick = 10 * time.Millisecond

// fightFor has a rival edit the child at each multiple of its period until stop, and repairs it as soon as that is allowed.
// It returns when the repairs were sent, and when the contest began and ended.
func fightFor(period, stop time.Duration) (repairs, changes []time.Duration) {
	clock := clocktesting.NewFakeClock(time.Now())
	r, child := NewRepairs(10, clock), Attempt{Child: 1, Desired: 2}
	edited, wasContested := false, false
	for now := time.Duration(0); now < stop+5*time.Minute; now += fightTick {
		if now < stop && now%period == 0 {
			edited = true
		}
		if edited && r.Allow(child) {
			r.Repaired(child, Edit{Manager: "rival"})
			edited, repairs = false, append(repairs, now)
		}
		if _, contested := r.Contested(child, !edited); contested != wasContested {
			wasContested, changes = contested, append(changes, now)
		}
		clock.Step(fightTick)
	}
	return repairs, changes
}

func TestAFightIsOneContestThatEndsSoonAfterTheRivalStops(t *testing.T) {
	for _, period := range []time.Duration{fightTick, 70 * time.Millisecond, time.Second, 5 * time.Second} {
		for _, stop := range []time.Duration{time.Minute, 125 * time.Second, 10 * time.Minute} {
			repairs, changes := fightFor(period, stop)
			require.Len(t, changes, 2, "period %v, stop %v", period, stop)
			assert.Less(t, changes[1], stop+90*time.Second)
			assert.Greater(t, changes[1], repairs[len(repairs)-1], "the last edit is repaired before the contest ends")
		}
	}
}

func TestAFastFightCostsUnderOneWriteASecondAfterThreeSeconds(t *testing.T) {
	for _, period := range []time.Duration{fightTick, 70 * time.Millisecond, 250 * time.Millisecond} {
		repairs, _ := fightFor(period, 10*time.Minute)
		for i := 1; i < len(repairs); i++ {
			if gap := repairs[i] - repairs[i-1]; repairs[i-1] >= 3*time.Second {
				assert.Greater(t, gap, time.Second)
				assert.LessOrEqual(t, gap, time.Minute)
			}
		}
	}
}

func TestEditsBelowTheLimitAreNeverHeldBack(t *testing.T) {
	repairs, changes := fightFor(6*time.Second, 10*time.Minute)
	assert.Len(t, repairs, 100)
	assert.Empty(t, changes)
}

func TestOnlyTheLastWriteOfAChildThatWeDidNotDeleteRepeats(t *testing.T) {
	r := NewRepairs(10, clocktesting.NewFakeClock(time.Now()))
	first, second := Attempt{Child: 1, Desired: 1}, Attempt{Child: 1, Desired: 2}
	r.Wrote(first)
	assert.True(t, r.Repeats(first))
	r.Wrote(second)
	assert.False(t, r.Repeats(first))
	r.Deleted(second.Child)
	assert.False(t, r.Repeats(second))
}

// A rival that deletes one child usually deletes them all, and the queue then takes their owners in turn.
func TestManyChildrenThatAreMadeAgainInTurnAreAllDamped(t *testing.T) {
	r, random := NewRepairs(10, clocktesting.NewFakeClock(time.Now())), rand.New(rand.NewPCG(1, 2))
	children := make([]Attempt, 1000)
	for i := range children {
		children[i] = Attempt{Child: random.Uint64(), Desired: random.Uint64()}
	}
	creates := 0
	for range 200 {
		creates = 0
		for _, child := range children {
			if r.Repeats(child) {
				if !r.Allow(child) {
					continue
				}
				r.Repaired(child, Edit{Deleted: true})
			}
			r.Wrote(child)
			creates++
		}
	}
	// A child that has lost its place is made once more.
	assert.Less(t, creates, len(children)/10)
}

func TestAHistoryIsFreedWithoutAFurtherRepair(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	r := NewRepairs(1, clock)
	repairedOnce, contested := Attempt{Child: 1}, Attempt{Child: 2}
	r.Repaired(repairedOnce, Edit{})
	r.Repaired(contested, Edit{})
	require.False(t, r.Allow(contested))

	clock.Step(repairWindow)
	r.freeIfEnded(contested) // Its first timer has fired, at some time that the test cannot wait for.
	_, lasts := r.Contested(contested, true)
	assert.True(t, lasts, "the contest ended with the window of its first repair")

	clock.Step(quietPeriod - repairWindow)
	assert.Eventually(t, func() bool { return !r.Any() }, time.Minute, time.Millisecond)
}
