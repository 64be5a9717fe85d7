package reconciletest

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/agenda"
)

const (
	// A run has settled when every timer has fired this often and changed nothing. Retries get longer,
	// because a reconciler may give up after some number of them.
	quietRounds, quietRetryRounds = 3, 12
	// busyRounds is how long timers that keep changing things can hold the stand-in back.
	busyRounds = 3
	// stalePasses is how many more passes of the same request find the cache behind.
	stalePasses = 2
	// A run never settles if one request's passes change something this often, or after this many rounds.
	maxChanges, maxRounds = 100, 500
)

// staleness is a lagging cache, and the request that will meet it.
type staleness struct {
	agenda.Item
	passesLeft int
}

// lag holds some kinds back in the cache, for the rest of this pass and stalePasses more.
func (r *run) lag(kinds func(schema.GroupKind) bool) {
	r.process.cache.view.hold(kinds)
	r.stale = &staleness{r.pass.Load().Item, 1 + stalePasses}
}

// moment is enough to tell whether anything changed, in the cluster or outside.
type moment struct {
	version int
	outside any
}

func (r *run) now(ctx context.Context) (moment, error) {
	outside, err := r.outsideState(ctx)
	return moment{r.world.version(), outside}, err
}

func neverSettles() *failure { return problem(ruleRestless, "the reconciler never settles") }

// settle runs everything that is due, now or within Scenario.RealDelay.
func (r *run) settle(ctx context.Context) error {
	if err := r.runUntilQuiet(ctx); err != nil {
		return err
	}
	return r.outwait(ctx)
}

// runUntilQuiet skips delays, until nothing changes any more. In a round, events come first,
// then garbage collection, then timers, and then, once those are quiet, the other controllers.
func (r *run) runUntilQuiet(ctx context.Context) error {
	changes := map[agenda.Item]int{}
	last, err := r.now(ctx)
	if err != nil {
		return err
	}
	previous := last // before the latest change
	changed := func() (bool, error) {
		now, err := r.now(ctx)
		if err != nil || reflect.DeepEqual(now, last) {
			return false, err
		}
		previous, last = last, now
		return true, nil
	}
	for round, quiet, busy := 0, 0, 0; round < maxRounds; round++ {
		if err := r.work(ctx, changes); err != nil {
			return err
		}
		worked, err := changed()
		if err != nil {
			return err
		}
		if worked {
			quiet = 0
			if busy++; busy < busyRounds {
				continue
			}
		}
		busy = 0
		if err := r.othersAct(ctx); err != nil {
			return err
		}
		acted, err := changed()
		if err != nil {
			return err
		}
		if quiet++; worked || acted {
			quiet = 0
			continue
		}
		timers, retrying := r.process.agenda.Pending()
		enough := quietRounds
		if retrying {
			enough = quietRetryRounds
		}
		if len(timers) == 0 || quiet >= enough {
			return nil
		}
	}
	return neverSettles().with(r.changesBetween(previous, last)...)
}

func (r *run) work(ctx context.Context, changes map[agenda.Item]int) error {
	if err := r.drain(ctx, changes); err != nil {
		return err
	}
	if err := r.collect(ctx); err != nil {
		return err
	}
	if err := r.recreateIfGone(ctx); err != nil {
		return err
	}
	if err := r.drain(ctx, changes); err != nil {
		return err
	}
	due := r.process.agenda
	timers, _ := due.Pending()
	for _, it := range timers {
		due.Fire(it) // After a crash that is the dead process's, and nothing follows.
		if err := r.drain(ctx, changes); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) othersAct(ctx context.Context) error {
	if r.StandIn != nil {
		if err := r.call(ctx, string(byStandIn), r.StandIn, byStandIn); err != nil {
			return err
		}
	}
	return r.releaseAsRival(ctx, isTerminating)
}

// drain delivers events and runs passes until no request is ready.
func (r *run) drain(ctx context.Context, changes map[agenda.Item]int) error {
	for passes := 0; ; passes++ {
		p := r.process
		if r.stale != nil && r.stale.passesLeft == 0 {
			p.cache.view.hold(nil)
			r.stale = nil
			r.history.Add("the cache catches up")
		}
		squashed := r.squashNext
		r.squashNext = false
		if err := p.cache.deliver(ctx, squashed); err != nil {
			return err
		}
		if err := p.ownInformers.catchUp(ctx); err != nil {
			return err
		}
		it, ok := p.agenda.Next()
		if !ok && r.stale == nil {
			return nil
		}
		if !ok {
			// Any unrelated event could cause this pass. It cannot make up for a lost one, since it
			// runs before the cache catches up.
			p.agenda.Add(r.stale.Item)
			continue
		}
		version := r.world.version()
		if err := r.runPass(ctx, it); err != nil {
			return err
		}
		if r.stale != nil && r.stale.Item == it {
			r.stale.passesLeft--
		}
		if r.world.version() > version {
			changes[it]++
		}
		if changes[it] > maxChanges || passes > maxChanges*maxRounds/10 {
			return neverSettles().with(r.changesBetween(moment{version: version}, moment{version: r.world.version()})...)
		}
	}
}
