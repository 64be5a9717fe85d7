package tracker

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	repairWindow = time.Minute
	firstDelay   = time.Second
	maxDelay     = time.Minute
	// quietPeriod is how long after the other side's last edit a contest ends. It is longer than maxDelay, as the
	// other side may be this library too.
	quietPeriod = 90 * time.Second
)

// Attempt is one desired form of one child. Both are hashes, so that nothing here keeps a deleted object's name.
type Attempt struct{ Child, Desired uint64 }

// Edit is what a repair undid.
type Edit struct {
	Manager string
	Fields  []string
	Deleted bool
}

// Contest is a fight over a child.
type Contest struct {
	Edit
	// Wait is the time until the next repair, or until the contest ends if nothing needs one.
	Wait time.Duration
}

// Repairs counts how often each child is repaired, and holds repairs back once that is too often. It is safe for
// concurrent use.
type Repairs struct {
	limit int
	clock clock.WithDelayedExecution

	mu sync.Mutex
	// lastWritten has to outlast a child's deletion, and cannot know when the owner goes. So it is a cache of a fixed
	// size, with a few places for each hash. Losing a place only delays the count.
	lastWritten [512][4]Attempt
	// histories are by Attempt, so a changed desired child starts afresh. The map is nil while there are none.
	histories map[Attempt]*history
}

type history struct {
	repairs []time.Time // within repairWindow
	edit    Edit        // the last
	endsAt  time.Time   // when it is forgotten

	// The rest is zero until the child is contested.
	delay      time.Duration
	nextRepair time.Time
	needsOne   bool // an edit has been seen since the last repair
}

// NewRepairs allows limit repairs of a child in a minute. A negative limit allows any number.
func NewRepairs(limit int, c clock.WithDelayedExecution) *Repairs {
	return &Repairs{limit: limit, clock: c}
}

// Wrote notes that the child is now as a desires.
func (r *Repairs) Wrote(a Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	places := r.places(a.Child)
	i := slices.IndexFunc(places, func(held Attempt) bool { return held.Child == a.Child })
	if i < 0 {
		i = slices.Index(places, Attempt{})
	}
	if i < 0 { // By any fixed rule, children that take turns would evict each other for ever.
		i = rand.IntN(len(places))
	}
	places[i] = a
}

// Deleted notes that we deleted a child, so that making it again is no repair.
func (r *Repairs) Deleted(child uint64) { r.Wrote(Attempt{Child: child}) }

// Repeats reports whether our last write to the child was of this same desired form.
func (r *Repairs) Repeats(a Attempt) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.places(a.Child), a)
}

func (r *Repairs) places(child uint64) []Attempt {
	return r.lastWritten[child%uint64(len(r.lastWritten))][:]
}

// Allow reports whether a repair may be sent now.
func (r *Repairs) Allow(a Attempt) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	h, now := r.history(a), r.clock.Now()
	if h.delay == 0 {
		h.repairs = slices.DeleteFunc(h.repairs, func(at time.Time) bool { return now.Sub(at) >= repairWindow })
		if r.limit < 0 || len(h.repairs) < r.limit {
			return true
		}
		h.delay, h.nextRepair = firstDelay, now.Add(firstDelay)
	}
	if !h.needsOne {
		h.needsOne = true
		r.keep(a, h, quietPeriod)
	}
	return !now.Before(h.nextRepair)
}

// Repaired notes a repair that changed something.
func (r *Repairs) Repaired(a Attempt, edit Edit) {
	if r.limit < 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	h, now := r.history(a), r.clock.Now()
	h.edit = edit
	if h.delay == 0 {
		h.repairs = append(h.repairs, now)
		r.keep(a, h, repairWindow)
		return
	}
	h.delay = min(2*h.delay, maxDelay)
	h.nextRepair, h.needsOne = now.Add(h.delay), false
}

// Any reports whether some child has been repaired lately. It spares a settled pass the rest.
func (r *Repairs) Any() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.histories) > 0
}

// Contested returns the contest over this desired form of a child, if there is one. It lasts through the moments
// in which the child is as desired, which settled says.
func (r *Repairs) Contested(a Attempt, settled bool) (Contest, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history(a)
	if h.delay == 0 {
		return Contest{}, false
	}
	next := h.nextRepair
	if settled {
		next = h.endsAt
	}
	return Contest{Edit: h.edit, Wait: max(next.Sub(r.clock.Now()), time.Millisecond)}, true
}

// history returns an empty one, which is not kept, if a has none.
func (r *Repairs) history(a Attempt) *history {
	if h := r.histories[a]; h != nil && r.clock.Now().Before(h.endsAt) {
		return h
	}
	return &history{}
}

// keep stores h until lifetime has passed. A timer frees it, as the child may be gone and never asked about again.
func (r *Repairs) keep(a Attempt, h *history, lifetime time.Duration) {
	if r.histories == nil {
		r.histories = map[Attempt]*history{}
	}
	r.histories[a], h.endsAt = h, r.clock.Now().Add(lifetime)
	// A fake clock holds its lock while it calls, and freeIfEnded asks it for the time.
	r.clock.AfterFunc(lifetime, func() { go r.freeIfEnded(a) })
}

func (r *Repairs) freeIfEnded(a Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if h := r.histories[a]; h != nil && !r.clock.Now().Before(h.endsAt) {
		delete(r.histories, a)
	}
	if len(r.histories) == 0 {
		r.histories = nil // A Go map never gives memory back.
	}
}
