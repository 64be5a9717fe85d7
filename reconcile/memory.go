package reconcile

import (
	"maps"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconcile/internal/schedule"
)

// state is what a Loop remembers of one object. The queue gives a key to one worker at a time, so what
// only a pass touches needs no lock.
type state struct {
	object
	guard conditionGuard
	// delay is what the limiter answers. Without one, as after a panic in an option's function, it backs off
	// by unplanned. They are atomic because an event handler may call the limiter too.
	delay     atomic.Int64
	unplanned atomic.Int32
	// expectsLimiterCall means that the queue was to call the limiter after the last pass.
	expectsLimiterCall bool
}

// object is the part of a state that a successor of the same name does not inherit.
type object struct {
	uid        types.UID
	generation int64
	deleting   bool
	// released means that the object is gone, or our finalizer is off it. Neither gives a version to wait for.
	released bool

	// minResourceVersion is the version that the cache must reach, and lag the passes that have waited for it.
	minResourceVersion string
	lag                schedule.Lag
	// versionUnknown means that the server may hold a write of ours beyond that, as when a reply was lost.
	versionUnknown bool

	// class and reason are those of the last outcome that was not quiet.
	class  Class
	reason string

	streak schedule.Streak
}

// memory holds a state for each object that exists.
type memory struct {
	mu     sync.Mutex
	states map[Request]*state
	peak   int
}

func (m *memory) get(req Request) *state {
	m.mu.Lock()
	defer m.mu.Unlock()
	st := m.states[req]
	if st == nil {
		if m.states == nil {
			m.states = map[Request]*state{}
		}
		st = &state{}
		m.states[req] = st
		m.peak = max(m.peak, len(m.states))
	}
	return st
}

// find is get, but returns nil for an unknown object.
func (m *memory) find(req Request) *state {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.states[req]
}

func (m *memory) forget(req Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.states, req)
	if len(m.states) < m.peak/8 { // A Go map never shrinks.
		smaller := make(map[Request]*state, len(m.states))
		maps.Copy(smaller, m.states)
		m.states, m.peak = smaller, len(smaller)
	}
}
