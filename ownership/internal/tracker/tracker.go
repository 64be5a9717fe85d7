// Package tracker holds what is remembered of each child: what has been verified, which of our writes the cache
// has yet to show, whose child it is, and how often it has been repaired. Losing any of it costs CPU time or a
// request, never correctness.
package tracker

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Tracker has one record for each child. It is safe for concurrent use.
type Tracker struct {
	clock clock.WithDelayedExecution
	// stillCached reports whether the client's cache has a child. It is asked only of kinds that are cached.
	stillCached func(kinds.Key) bool

	mu      sync.Mutex
	records map[kinds.Key]*record
	// byOwner is keyed by the owner label. An owner has few children, and a sets.Set of three keys takes more
	// memory than their three records.
	byOwner  map[string][]*record
	peak     int // of len(records), since the maps were last rebuilt
	sweeping bool
}

type record struct {
	key     kinds.Key
	ownerID string
	Facts
	write   *pendingWrite
	waiters []waiter
	// watch is the Source whose cache has the child. The record lives as long as that does. With none, it expires.
	watch      *Watch
	idleSweeps uint16
}

// Facts are what the library's operations note of a child.
type Facts struct {
	// VerifiedVersion and VerifiedContent say that a desired child needs no write. Both are hashes of that
	// child and the live one's UID. The first includes the live resourceVersion. The second includes the live
	// content, and so outlasts a change of status.
	VerifiedVersion, VerifiedContent uint64
	// RestampedGeneration is one that we raised without changing the spec.
	RestampedGeneration int64

	// NotByApply is true for a child of CreateOrUpdate.
	NotByApply bool
	// MissingFromCache is true for an object that exists although the cache lacks it.
	MissingFromCache bool
	// LastWriteWasNoop is true if forgetting the verified hashes would cost a write that changes nothing.
	LastWriteWasNoop bool
	// CacheLacksManagedFields is true if forgetting them would cost a GET.
	CacheLacksManagedFields bool
}

// Snapshot is a copy of what is remembered of a child.
type Snapshot struct {
	Facts
	// LastWrite is the zero value unless the cache has yet to show it.
	LastWrite Write
}

// New returns an empty Tracker.
func New(c clock.WithDelayedExecution, stillCached func(kinds.Key) bool) *Tracker {
	return &Tracker{clock: c, stillCached: stillCached, records: map[kinds.Key]*record{}, byOwner: map[string][]*record{}}
}

// Snapshot returns what is remembered of a child, and keeps it from expiring.
func (t *Tracker) Snapshot(key kinds.Key) (s Snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.records[key]; r != nil {
		r.idleSweeps, s.Facts = 0, r.Facts
		if r.write != nil {
			s.LastWrite = r.write.Write
		}
	}
	return s
}

// Note changes the facts of a child.
func (t *Tracker) Note(key kinds.Key, change func(*Facts)) {
	t.update(key, func(r *record) { change(&r.Facts) })
}

// Cached notes that the cache has the child, as obj.
func (t *Tracker) Cached(key kinds.Key, obj metav1.Object) {
	t.update(key, func(r *record) {
		r.MissingFromCache = false
		if w := r.write; w != nil && !w.Supersedes(obj) {
			w.Version = ""
		}
	})
}

// Overtaken notes that the API server has shown a later version than the one written, so that a cache with that one
// is current. It is for versions that have no order.
func (t *Tracker) Overtaken(key kinds.Key, written, later string) {
	t.update(key, func(r *record) {
		if r.write != nil && r.write.Version == written {
			r.write.Version = later
		}
	})
}

// Absent notes that the API server does not have the child.
func (t *Tracker) Absent(key kinds.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.records[key]; r != nil {
		r.MissingFromCache, r.LastWriteWasNoop = false, false
		if r.watch == nil {
			t.setOwner(r, "")
		}
	}
}

// ChildrenOf returns an owner's children, except those that spare accepts. It must not call the Tracker.
func (t *Tracker) ChildrenOf(ownerID string, spare func(kinds.Key, Facts) bool) (keys []kinds.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.byOwner[ownerID] {
		if !spare(r.key, r.Facts) {
			keys = append(keys, r.key)
		}
	}
	return keys
}

// Len returns how many children and owners are remembered.
func (t *Tracker) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.records) + len(t.byOwner)
}

// update changes key's record under the lock, making one if there is none.
func (t *Tracker) update(key kinds.Key, change func(*record)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.ensure(key)
	change(r)
	if r.needsSweeping() {
		t.startSweeping()
	}
}

func (t *Tracker) ensure(key kinds.Key) *record {
	r := t.records[key]
	if r == nil {
		r = &record{key: key}
		t.records[key] = r
		t.peak = max(t.peak, len(t.records))
	}
	r.idleSweeps = 0
	return r
}

// setOwner files r under an owner, or under none.
func (t *Tracker) setOwner(r *record, ownerID string) {
	if r.ownerID == ownerID {
		return
	}
	if siblings := slices.DeleteFunc(t.byOwner[r.ownerID], func(other *record) bool { return other == r }); len(siblings) > 0 {
		t.byOwner[r.ownerID] = siblings
	} else {
		delete(t.byOwner, r.ownerID)
	}
	r.ownerID = ownerID
	if ownerID != "" {
		t.byOwner[ownerID] = append(t.byOwner[ownerID], r)
	}
}

func (t *Tracker) forget(r *record) {
	t.setOwner(r, "")
	delete(t.records, r.key)
	// A Go map never gives memory back.
	if t.peak >= 64 && len(t.records) <= t.peak/4 {
		t.peak = len(t.records)
		t.records, t.byOwner = maps.Collect(maps.All(t.records)), maps.Collect(maps.All(t.byOwner))
	}
}
