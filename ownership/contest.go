package ownership

import (
	"fmt"
	"hash/maphash"
	"strings"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
)

// attempt identifies one desired form of the child to the count of repairs.
func (ch *child) attempt(desired uint64) tracker.Attempt {
	return tracker.Attempt{Desired: desired, Child: maphash.Comparable(ch.c.seed, struct {
		owner string
		key   kinds.Key
	}{ch.Owner.ID, ch.Key})}
}

// begin comes before each write. Until one has changed something, it says what kind of change this is. Its error
// holds back a repair of a contested child.
func (ch *child) begin(change *pendingChange, action Action, attempt tracker.Attempt) error {
	if change.happened {
		return nil
	}
	// To create or adopt a child that we already had undoes someone's work, as a repair does.
	regains := action != ActionUpdate && ch.c.repairs.Repeats(attempt)
	change.action, change.attempt, change.undoes = action, attempt, action == ActionRepair || regains
	if change.undoes && !ch.c.repairs.Allow(attempt) {
		return ch.contested(attempt, false)
	}
	return nil
}

// fillUnlessContested ends a call that has left the child as desired. A contest outlasts such moments.
func (ch *child) fillUnlessContested(desired uint64, live childcache.View) error {
	if ch.c.repairs.Any() {
		if err := ch.contested(ch.attempt(desired), true); err != nil {
			return err
		}
	}
	return ch.fill(live)
}

// contested returns ErrContested if the child is, and asks for the pass that repairs it or ends the contest.
// The message holds nothing that changes from one pass to the next, as that would cost a write of the owner's status.
func (ch *child) contested(attempt tracker.Attempt, settled bool) error {
	contest, ok := ch.c.repairs.Contested(attempt, settled)
	if !ok {
		return nil
	}
	ch.c.cache.WakeAfter(ch.Owner, contest.Wait)
	sharedName := fmt.Sprintf("another controller that passes the same name, %q, to ownership.New", ch.Manager)
	fields := strings.Join(contest.Fields, ", ")
	var why string
	switch {
	case contest.Deleted:
		why = "someone keeps deleting it, perhaps " + sharedName
	case contest.Manager != "":
		why = fmt.Sprintf("the field manager %q keeps changing %s; stop it, or list those fields in Policy.Yield", contest.Manager, fields)
	case fields != "":
		why = fmt.Sprintf("someone keeps changing %s, perhaps %s; stop it, or stop setting those fields, or list them in Policy.Yield", fields, sharedName)
	default:
		why = "someone keeps changing our label, annotation or owner reference, perhaps " + sharedName
	}
	return outcome.After(contest.Wait, fmt.Errorf("%w, so repairs are slowed down: %s", ErrContested, why))
}
