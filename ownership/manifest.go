package ownership

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/handover"
	"github.com/reconcilekit/reconcilekit/ownership/internal/plan"
	"github.com/reconcilekit/reconcilekit/ownership/internal/write"
)

// fieldsOf returns a stored child with the managers of its fields.
func (ch *child) fieldsOf(live client.Object) *fieldset.Field {
	document, _ := ch.codec().Document(live) // What the server returned can be encoded.
	return fieldset.Read(document, live, ch.Manager)
}

// document returns the desired child without what is never ours.
func (a *applier) document() (map[string]any, error) {
	document, err := a.codec().Document(a.desired)
	if a.isClusterRole() {
		plan.DropAggregatedRules(document)
	}
	return document, invalidChild(err)
}

func (ch *child) isClusterRole() bool {
	return ch.ref.Kind.Is("rbac.authorization.k8s.io", "ClusterRole")
}

// manifest returns what to apply to the live child, which for most children is simply the desired one.
func (a *applier) manifest() (m write.Manifest, err error) {
	m.Hash = a.hash
	if len(a.yield) == 0 && !a.isClusterRole() {
		return m, nil
	}
	m.Document, err = a.document()
	if err != nil || len(a.yield) == 0 || !a.live.Exists() {
		return m, err
	}
	live, want, yielded, err := a.yielded(m.Document)
	if err != nil {
		return m, err
	}
	m.Document = yielded.Apply(live, want).Document()
	if len(yielded.Carried) > 0 {
		m.Hash = a.carryingHash()
	}
	return m, nil
}

// liveAndSent returns the live child and a manifest for it, field by field.
func (a *applier) liveAndSent(m write.Manifest) (live, sent *fieldset.Field, err error) {
	if m.Document == nil {
		if m.Document, err = a.document(); err != nil {
			return nil, nil, err
		}
	}
	a.writer().Complete(m.Document)
	live = a.fieldsOf(a.live.Object)
	return live, live.Like(m.Document), nil
}

func (a *applier) yielded(document map[string]any) (live, want *fieldset.Field, y fieldset.Yielded, err error) {
	live = a.fieldsOf(a.live.Object)
	want = live.Like(document)
	if y, err = fieldset.Yield(live, want, a.yield); err != nil {
		err = invalidChild(fmt.Errorf("in Policy.Yield: %w", err))
	}
	if a.ref.Kind.Builtin {
		y.Left = fieldset.AndMirrors(y.Left)
	}
	return live, want, y, err
}

// newManifest returns what to create the child with. One that replaces another starts with its yielded values.
func (a *applier) newManifest(ctx context.Context) (write.Manifest, error) {
	manifest, err := a.manifest()
	if err == nil && a.inherited == nil && a.handsOver() {
		a.inherited, err = a.readHandover(ctx)
	}
	manifest.Document = a.inherited.Into(manifest.Document)
	return manifest, err
}

// handsOver reports whether a replacement of the child keeps its yielded values on the owner. A Secret's never go there.
func (ch *child) handsOver() bool {
	return len(ch.policy.Yield) > 0 && ch.policy.OnChange.replaces() && !ch.ref.Kind.IsSecret()
}

func (ch *child) handoverPending() bool {
	return ch.handsOver() && handover.Exists(ch.Owner.Object, &ch.Child)
}

// readHandover asks the API server, since the caller's copy of the owner may be from before the note was written.
func (a *applier) readHandover(ctx context.Context) (*handover.Note, error) {
	owner, err := a.c.cache.GetOwner(ctx, a.Owner)
	if err != nil {
		return nil, fmt.Errorf("reading its owner: %w", err)
	}
	return handover.Read(owner, &a.Child)
}

// yieldedValues returns what the live child would leave to a replacement, or nil.
func (a *applier) yieldedValues(document map[string]any) (*handover.Note, error) {
	live, _, yielded, err := a.yielded(document)
	if paths := yielded.All(); err == nil && len(paths) > 0 {
		return &handover.Note{From: a.live.GetUID(), Values: live.Only(paths), Paths: paths}, nil
	}
	return nil, err
}

// shareInherited gives a new child's inherited fields a manager beside us, so that our applies leave them alone, as
// they left them to whoever had set them. After a crash it has to come before the next apply. found is true if there is a note.
func (a *applier) shareInherited(ctx context.Context) (found bool, err error) {
	note := a.inherited
	if note == nil && a.handoverPending() {
		note, err = a.readHandover(ctx)
	}
	if note == nil || note.From == a.live.GetUID() { // The old child has not gone.
		return note != nil, err
	}
	reply, err := a.writer().Share(ctx, a.live, a.fieldsOf(a.live.Object).Only(note.Paths), a.YieldedManager)
	if err == nil {
		a.live = reply.View
	}
	return true, err
}

// completeHandover is for a child that is as desired. It removes the owner's note once that is no longer needed.
func (a *applier) completeHandover(ctx context.Context) error {
	if found, err := a.shareInherited(ctx); !found || err != nil {
		return err
	}
	a.rememberVerified(false)
	if !a.handsOver() {
		return nil
	}
	return handover.Store(ctx, a.c.client, &a.Child, nil)
}
