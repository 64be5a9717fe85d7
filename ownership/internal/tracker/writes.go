package tracker

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Write is our last write to a child.
type Write struct {
	At time.Time
	// Version is the resourceVersion that it returned, and empty for a delete.
	Version string
	deleted types.UID
}

// Supersedes reports whether obj may be from before the write. Where versions have no order, any other one may.
func (w *Write) Supersedes(obj metav1.Object) bool {
	version := obj.GetResourceVersion()
	older := live.Older(version, w.Version) || live.Unordered(version, w.Version)
	deletionUnseen := w.deleted != "" && w.deleted == obj.GetUID() && obj.GetDeletionTimestamp() == nil
	return older || deletionUnseen
}

// pendingWrite is a Write until the cache shows it.
type pendingWrite struct {
	Write
	writer Writer
	echo   echo

	inFlight int
	held     []Event // what arrived before the reply
	reported bool    // its owner has been woken, as the event is overdue
}

func (r *record) writing() bool { return r.write != nil && r.write.inFlight > 0 }

// Writer is the owner for which a write is made.
type Writer struct {
	OwnerID string
	Owner   types.NamespacedName
	// Watch is the Source of the owner's controller, if it has one.
	Watch *Watch
	// DropsEchoes is true if that is the only controller of the owner's kind, and so the one that wrote.
	DropsEchoes bool
}

// echo describes the one event that tells the writer nothing: the step from the version that it read to
// the version that its own write returned.
type echo struct {
	from, to string // from is empty for a create
	deletion bool   // the end of the deleted object is one too
}

// Result is what a write did. The zero value is for one that failed.
type Result struct {
	// Before is nil for a create, and After for a delete.
	Before, After metav1.Object
	// Changed is true if the difference between them is the write's doing.
	Changed bool
	// Gone is true if a deleted object did not linger.
	Gone bool
	// Watched is true if a cache may be going to show the write.
	Watched bool
}

// Writing runs send, which writes the child, and remembers the result. Events for the child are held
// meanwhile, because the echo may come before the reply that identifies it.
func (t *Tracker) Writing(key kinds.Key, writer Writer, send func() Result) {
	t.update(key, func(r *record) {
		if r.write == nil {
			r.write = &pendingWrite{}
		}
		r.write.inFlight++
	})
	var result Result
	defer func() { // Also if send panics.
		var news []Event
		t.update(key, func(r *record) {
			t.noteResult(r, writer, result)
			news = t.releaseEvents(r)
		})
		for _, event := range news {
			event.Wake()
		}
	}()
	result = send()
}

func (t *Tracker) noteResult(r *record, writer Writer, result Result) {
	w := r.write
	switch {
	case result.After != nil:
		t.setOwner(r, writer.OwnerID)
		from, to := "", result.After.GetResourceVersion()
		if result.Before != nil {
			from = result.Before.GetResourceVersion()
		}
		if from == to || !result.Watched {
			return
		}
		w.At, w.Version, w.writer, w.reported = t.clock.Now(), to, writer, false
		w.echo.from, w.echo.to = from, to
		if !result.Changed { // The new version is someone else's doing.
			w.echo.to = ""
		}
	case result.Before != nil:
		w.At, w.Version, w.deleted, w.writer = t.clock.Now(), "", result.Before.GetUID(), writer
		w.echo.deletion = result.Gone
		if result.Gone {
			r.MissingFromCache, r.LastWriteWasNoop = false, false
			t.setOwner(r, "")
		}
	}
}

// releaseEvents ends a write, and returns those of the events that it held which are news to the owner.
func (t *Tracker) releaseEvents(r *record) (news []Event) {
	w := r.write
	w.inFlight--
	if w.inFlight > 0 {
		return nil
	}
	held := w.held
	w.held = nil
	if w.At.IsZero() { // No write has succeeded that a cache will show.
		r.write = nil
	}
	for _, event := range held {
		if t.absorb(r.key, event) {
			news = append(news, event)
		}
	}
	return news
}
