// Package agenda takes the place of work queues, so that passes run one at a time, in a repeatable order and on
// a virtual clock.
package agenda

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Item is one request of one controller.
type Item struct {
	queue *queue
	reconcile.Request
}

// Controller returns the name of the item's controller.
func (a Item) Controller() string { return a.queue.name }

// Start hands the item to a worker of its controller. The channel receives when the pass has ended.
func (a Item) Start() <-chan struct{} {
	a.queue.work <- a.Request
	return a.queue.done
}

// Compare orders items by controller, then by name.
func (a Item) Compare(b Item) int {
	return cmp.Or(cmp.Compare(a.queue.index, b.queue.index), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

type timer struct {
	due   time.Duration
	retry bool // set by the rate limiter, not by RequeueAfter
}

// Agenda is the work of a process's controllers, on a virtual clock.
type Agenda struct {
	mu     sync.Mutex
	now    time.Duration
	round  int
	ready  map[Item]int // to the round in which it was added
	timers map[Item]timer
	queues int
}

// New returns an empty Agenda.
func New() *Agenda {
	return &Agenda{ready: map[Item]int{}, timers: map[Item]timer{}}
}

// Next takes the item that has been ready for longest. Within a round the order is by name, because
// handlers add in the order of Go maps, and runs must repeat.
func (a *Agenda) Next() (first Item, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.round++
	for it, round := range a.ready {
		if !ok || cmp.Or(cmp.Compare(round, a.ready[first]), it.Compare(first)) < 0 {
			first, ok = it, true
		}
	}
	if ok {
		delete(a.ready, first)
		if !first.queue.classic {
			delete(a.timers, first)
		}
	}
	return first, ok
}

// Add makes an item ready.
func (a *Agenda) Add(it Item) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, ok := a.ready[it]; !ok {
		a.ready[it] = a.round
	}
}

// schedule sets a timer, unless an earlier one is set.
func (a *Agenda) schedule(it Item, after time.Duration, retry bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	due := max(a.now+after, a.now) // against overflow
	if old, ok := a.timers[it]; !ok || due < old.due {
		a.timers[it] = timer{due, retry}
	}
}

// Cancel drops the item's timer.
func (a *Agenda) Cancel(it Item) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.timers, it)
}

// Fire moves the clock to the item's timer, if it still has one, and makes it ready.
func (a *Agenda) Fire(it Item) {
	a.mu.Lock()
	t, ok := a.timers[it]
	delete(a.timers, it)
	a.now = max(a.now, t.due)
	a.mu.Unlock()
	if ok {
		a.Add(it)
	}
}

// Pending returns the items that have a timer, and whether any of those is a retry.
func (a *Agenda) Pending() (items []Item, retrying bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for it, t := range a.timers {
		items, retrying = append(items, it), retrying || t.retry
	}
	return slices.SortedFunc(slices.Values(items), Item.Compare), retrying
}
