package tracker

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Watch is a running Source.
type Watch struct {
	// Wake asks for a pass for an owner.
	Wake func(owner types.NamespacedName)
	// Progress returns the resourceVersion that the cache of a child's kind has reached, or "" if that is unknown.
	// covered is false if that cache does not look where the child is.
	Progress func(kinds.Key) (resourceVersion string, covered bool)

	stopped bool // guarded by Tracker.mu
}

// Event is a change to an object that belongs to some owner.
type Event struct {
	Watch *Watch
	// Old is nil for an add, and New for a delete.
	Old, New metav1.Object
	// OwnerID is New's owner label, and HasHash is true if it has the hash annotation.
	OwnerID string
	HasHash bool
	// Wake asks for a pass for its owner.
	Wake func()
}

// Observe takes in an event, and wakes the owner unless the event is the echo of our own write.
func (t *Tracker) Observe(key kinds.Key, event Event) {
	t.mu.Lock()
	isNews := false
	if r := t.records[key]; r != nil && r.writing() {
		r.write.held = append(r.write.held, event)
	} else {
		isNews = t.absorb(key, event)
	}
	t.mu.Unlock()
	if isNews {
		event.Wake()
	}
}

// absorb brings the record up to date with an event.
func (t *Tracker) absorb(key kinds.Key, event Event) (isNews bool) {
	if event.Watch.stopped {
		return false
	}
	if event.New == nil {
		return t.absorbDelete(key, event)
	}
	r := t.ensure(key)
	w := r.write
	r.watch, r.MissingFromCache = event.Watch, false
	// Our later write has left the record as it should be.
	superseded := w != nil && w.Supersedes(event.New)
	if !superseded {
		t.setOwner(r, event.OwnerID)
		r.write, r.NotByApply = nil, r.NotByApply && !event.HasHash
	}
	if !w.echoesTo(event.Watch) {
		return true
	}
	from := ""
	if event.Old != nil {
		from = event.Old.GetResourceVersion()
	}
	return w.echo.from != from || w.echo.to != event.New.GetResourceVersion()
}

func (t *Tracker) absorbDelete(key kinds.Key, event Event) (isNews bool) {
	r := t.records[key]
	if r == nil {
		return true
	}
	w := r.write
	if w != nil && live.Older(event.Old.GetResourceVersion(), w.Version) {
		// We have since created a successor, or restored the label that a filtered cache lost it by.
		r.watch = nil
		t.startSweeping()
	} else {
		t.forget(r)
	}
	isEcho := w.echoesTo(event.Watch) && w.echo.deletion && w.deleted == event.Old.GetUID()
	return !isEcho
}

func (w *pendingWrite) echoesTo(watch *Watch) bool {
	return w != nil && w.writer.DropsEchoes && w.writer.Watch == watch
}

// waiter is an owner that wants the name of an object which is not its own. Nothing on that object leads to
// the owner, so its events would otherwise not wake it.
type waiter struct {
	watch *Watch
	owner types.NamespacedName
}

// WakeOnChange has WakeWaiters wake owner.
func (t *Tracker) WakeOnChange(key kinds.Key, watch *Watch, owner types.NamespacedName) {
	t.update(key, func(r *record) {
		if w := (waiter{watch, owner}); !slices.Contains(r.waiters, w) {
			r.waiters = append(r.waiters, w)
		}
	})
}

// WakeWaiters is for any event of an object, whoever it belongs to.
func (t *Tracker) WakeWaiters(key kinds.Key) {
	var waiters []waiter
	t.mu.Lock()
	if r := t.records[key]; r != nil {
		waiters, r.waiters = r.waiters, nil
	}
	t.mu.Unlock()
	for _, w := range waiters {
		w.watch.Wake(w.owner)
	}
}

// Stop ends a watch. Its records then expire like any others.
func (t *Tracker) Stop(watch *Watch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	watch.stopped = true
	for _, r := range t.records {
		if r.watch == watch {
			r.watch, r.LastWriteWasNoop, r.CacheLacksManagedFields = nil, false, false
		}
		r.waiters = slices.DeleteFunc(r.waiters, func(w waiter) bool { return w.watch == watch })
	}
	t.startSweeping()
}

// ForgetKind is for a kind whose CRD has gone, and with it every object.
func (t *Tracker) ForgetKind(kind *kinds.Kind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, r := range t.records {
		if key.Kind == kind.ID && !r.writing() {
			t.forget(r)
		}
	}
}
