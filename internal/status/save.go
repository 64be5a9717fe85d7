package status

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/internal/outcome"
)

// Save implements conditions.PatchStatus.
func Save(ctx context.Context, c client.Client, before, after client.Object) (changed bool, err error) {
	if reflect.DeepEqual(value(before), value(after)) {
		return false, nil
	}
	base, err := documentOf(before)
	if err != nil {
		return false, err
	}
	h, version := history{bases: []document{base}}, after.GetResourceVersion()
	if version != before.GetResourceVersion() {
		h.outdated = 1
	}
	s, err := save(ctx, c, h, after)
	if pass := passOf(ctx, after); pass != nil {
		pass.note(version, s, err)
	}
	return s.Wrote, err
}

// history is what an object's status has been. Whatever now differs from one of its bases is our change.
type history struct {
	// A single base is taken for the status that was stored at the object's resourceVersion. With more,
	// that is unknown.
	bases []document
	// outdated is how many of them are from before a read or a write refilled the object. What others had
	// written by then differs from those too.
	outdated int
}

// merge returns stored, a newer status than obj's, with our changes.
func (h *history) merge(ctx context.Context, c client.Client, obj client.Object, ours, stored document) document {
	if h.outdated > 0 {
		if past := live.AsStored(ctx, c, obj); past != nil {
			base := knownIn(storedDocument(past), append([]document{ours}, h.bases...))
			h.bases = append([]document{base}, h.bases[h.outdated:]...)
		}
		h.outdated = 0
	}
	for _, base := range h.bases {
		stored = rebase(base, aligned(ours, base), stored)
	}
	return stored
}

// saved is the result of save.
type saved struct {
	live.Patched
	// sent is obj's status as it was when save asked the API server; nil if there was no need to.
	sent document
}

// save stores our changes to obj's status. It begins with a live read if the stored one is unknown.
func save(ctx context.Context, c client.Client, h history, obj client.Object) (saved, error) {
	ours, err := documentOf(obj)
	if err != nil {
		return saved{}, err
	}
	w := writer{client: c, history: h, obj: obj, ours: ours, storedKnown: len(h.bases) == 1, asRead: h.bases[0]}
	if w.storedKnown && reflect.DeepEqual(aligned(ours, w.asRead), w.asRead) {
		return saved{}, nil
	}
	patched, err := w.send(ctx)
	// Two refusals come from what this library added to the status, and are cured by sending it differently.
	if onlyOurFieldsAreUnknown(ctx, c, obj, w.lastPatch, err) {
		w.pruneUnknown = true
		patched, err = w.send(ctx)
	}
	if _, curable := withoutRefusedEmpties(w.lastPatch, err); curable {
		w.refusal = err
		patched, err = w.send(ctx)
	}
	if errors.Is(err, live.ErrRefused) {
		err = outcome.Blocked("NoStatusSubresource", fmt.Errorf("the kind has no status subresource: add +kubebuilder:subresource:status "+
			"to its type and install the CRD again, or on the fake client use WithStatusSubresource (%w)", err))
	}
	if err != nil {
		return saved{}, fmt.Errorf("saving status: %w", err)
	}
	return saved{patched, ours}, nil
}

// writer holds what the attempts of one save share.
type writer struct {
	client  client.Client
	history history
	obj     client.Object
	// ours is obj's status, and asRead what it started from. storedKnown means that the server holds asRead
	// at obj's version, so that no read is needed.
	ours, asRead document
	storedKnown  bool

	// refusal names the empty values to leave out, and pruneUnknown turns strict field validation off.
	refusal      error
	pruneUnknown bool
	lastPatch    document
}

func (w *writer) send(ctx context.Context) (live.Patched, error) {
	return live.Patch(ctx, w.client, w.obj, !w.storedKnown, func(current client.Object) (live.Edit, error) {
		stored, want := w.asRead, w.ours
		if current != w.obj {
			stored = storedDocument(current)
		}
		if current.GetResourceVersion() != w.obj.GetResourceVersion() {
			want = w.history.merge(ctx, w.client, w.obj, w.ours, stored)
		}
		if want = aligned(want, stored); reflect.DeepEqual(want, stored) {
			return live.Edit{}, nil
		}
		w.lastPatch, _ = withoutRefusedEmpties(mergePatch(stored, want), w.refusal)
		return live.Edit{Status: w.lastPatch, PruneUnknown: w.pruneUnknown}, nil
	})
}
