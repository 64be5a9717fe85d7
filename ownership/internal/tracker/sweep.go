package tracker

import (
	"time"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Without a Source nothing tells us that a child has gone, so a timer frees the records that are not used. It runs
// only while there are such records. apimachinery's expiring cache would not do: it frees only when it is
// written to, which an idle operator never does.
const (
	// SweepInterval is longer than a read waits for the cache.
	SweepInterval = 3 * time.Second

	// How many sweeps an unused record survives.
	briefSweeps = 4   // forgetting costs only CPU time
	eventSweeps = 20  // an event may be due
	longSweeps  = 600 // forgetting costs a request; longer than the default backoff's cap
)

func (r *record) needsSweeping() bool { return r.watch == nil || len(r.waiters) > 0 }

func (t *Tracker) startSweeping() {
	if !t.sweeping {
		t.sweeping = true
		// A fake clock holds its lock while it calls, and Sweep asks it for the time.
		t.clock.AfterFunc(SweepInterval, func() { go t.Sweep() })
	}
}

// Sweep ages every record that no Source watches over, and wakes the owners of writes whose event is overdue.
func (t *Tracker) Sweep() {
	overdue, mayBeCached := t.age()
	for _, writer := range overdue {
		writer.Watch.Wake(writer.Owner)
	}
	for _, key := range mayBeCached {
		if !t.stillCached(key) {
			t.Note(key, func(f *Facts) { f.CacheLacksManagedFields = false })
		}
	}
}

func (t *Tracker) age() (overdue []Writer, mayBeCached []kinds.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweeping = false
	for _, r := range t.records {
		if !r.needsSweeping() {
			continue
		}
		t.startSweeping()
		awaited, isOverdue := t.awaitsEvent(r)
		if isOverdue {
			overdue = append(overdue, r.write.writer)
		}
		r.idleSweeps = min(r.idleSweeps+1, longSweeps+1)
		if awaited || r.idleSweeps <= r.lifetime() {
			continue
		}
		switch {
		case r.watch != nil:
			r.waiters = nil
		case r.CacheLacksManagedFields:
			r.idleSweeps, mayBeCached = 0, append(mayBeCached, r.key)
		default:
			t.forget(r)
		}
	}
	return overdue, mayBeCached
}

func (r *record) lifetime() uint16 {
	switch {
	case len(r.waiters) > 0, r.MissingFromCache, r.LastWriteWasNoop:
		return longSweeps
	case r.write != nil && r.write.writer.Watch != nil:
		return eventSweeps
	}
	return briefSweeps
}

// awaitsEvent judges a child that we wrote and that the cache has never had. If it is deleted while the watch is
// down, no event will ever come for it, and nothing else would wake its owner.
func (t *Tracker) awaitsEvent(r *record) (awaited, overdue bool) {
	w := r.write
	if w == nil || r.writing() {
		return r.writing(), false
	}
	watch := w.writer.Watch
	unseen := r.watch == nil && w.Version != "" && watch != nil && !watch.stopped
	if !unseen {
		return false, false
	}
	waited := t.clock.Since(w.At)
	switch progress, covered := watch.Progress(r.key); {
	case !covered:
		return false, false
	case waited < SweepInterval, live.Older(progress, w.Version):
		return waited < longSweeps*SweepInterval, false
	case progress == "" || live.Unordered(progress, w.Version):
		// It cannot be known when this cache has caught up, so the owner keeps looking for a while.
		recent := waited < eventSweeps*SweepInterval
		return recent, recent
	}
	// The cache has passed the write. One pass is enough to tell a deleted child from one that a selector hides.
	overdue = !w.reported
	w.reported = true
	return false, overdue
}
