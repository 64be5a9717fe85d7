package ownership

import (
	"cmp"
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/handover"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/plan"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
	"github.com/reconcilekit/reconcilekit/ownership/internal/write"
)

// Apply makes the stored object match child, by a forced server-side apply with owner as its controller.
// Fields that child no longer sets go; those that only others set stay. child may be typed or
// unstructured. Its status is ignored, and with no namespace it is in the owner's.
//
// It sends nothing when nothing differs, and one PATCH to create, change or repair the child; a kind
// that is not cached costs a GET as well. If the cache has yet to show our last write, it waits for that
// for up to two seconds and then asks the API server. changed reports whether it changed what is stored.
//
// On success child holds a copy of the live object, so build it anew for each pass: edited and applied
// again, it would claim every field that it now has. On failure it is unchanged. The error wraps
// ErrNotOwned if the name is taken by an object that is not owner's, and ErrContested if someone keeps changing
// it. It classifies as a Wait while an old child is being deleted, and if the child is missing and owner is being deleted.
func (c *Children) Apply(ctx context.Context, owner, child client.Object) (changed bool, err error) {
	o, err := c.ownerOf(owner)
	if err != nil {
		return false, err
	}
	ch, err := c.writable(o, child)
	if err != nil {
		return false, err
	}
	return ch.apply(ctx, false)
}

// apply reads the child, and is done if this version is known to need nothing. Otherwise it judges the child
// and takes the next step, until that is done. With repairOnly it returns errPostponed in place of a change.
func (ch *child) apply(ctx context.Context, repairOnly bool) (changed bool, err error) {
	want, err := ch.fingerprints()
	if err != nil {
		return false, ch.named(err)
	}
	live, known, err := ch.c.cache.Get(ctx, ch.ref)
	if err != nil {
		return false, ch.named(err)
	}
	if !ch.verified(want, live.Object, known) {
		a := &applier{child: ch, want: want, known: known, live: live, repairOnly: repairOnly}
		if err := a.run(ctx); err != nil {
			return a.change.happened, ch.named(err)
		}
		live, changed = a.live, a.change.happened
	}
	return changed, ch.named(ch.fillUnlessContested(want.all, live))
}

// applyIfSettled is apply for a child that Source's cache shows to need nothing. It never waits or sends a request,
// so a stage needs no goroutine for such a child. Any other is left to apply, which reads it again when its turn comes.
func (ch *child) applyIfSettled(ctx context.Context) (settled bool, err error) {
	cached, known := ch.c.cache.Peek(ctx, ch.ref)
	if cached == nil {
		return false, nil
	}
	want, err := ch.fingerprints()
	if err != nil {
		return true, ch.named(err)
	}
	live := childcache.View{Object: cached}
	if !ch.verified(want, cached, known) {
		// After a restart every child comes here, and to judge one costs less than to start a goroutine for it.
		a := &applier{child: ch, want: want, known: known, live: live}
		if !a.needsNothing() {
			return false, nil
		}
		a.rememberVerified(false)
	}
	return true, ch.named(ch.fillUnlessContested(want.all, live))
}

// applier is an apply that could not be settled from memory.
type applier struct {
	*child
	want       fingerprints
	known      tracker.Facts
	repairOnly bool

	hash     string
	yield    []fieldset.Path
	live     childcache.View
	relation marks.Relation
	change   pendingChange

	cacheLacksManagedFields bool
	// updated is true once the desired content has been written by an update, in the place of an apply.
	updated bool
	// remedied is true once a refusal has been acted on. A second one stands.
	remedied bool
	// inherited are the yielded values of the child that this one replaces.
	inherited *handover.Note
}

// prepare works out what judge needs of the desired child.
func (a *applier) prepare() (err error) {
	if a.yield, err = a.yieldPaths(); err != nil {
		return err
	}
	a.cacheLacksManagedFields = a.live.Exists() && a.live.LacksManagedFields() && childcache.HasVersions(a.live.Object)
	a.hash = a.codec().Hash(a.desired, a.Owner.ID, a.Key)
	return nil
}

// needsNothing reports whether run would be done at its first step, with no request. The child must exist.
func (a *applier) needsNothing() bool {
	relation, _ := a.Whose(a.live.Object)
	plainlyOurs := relation == marks.Ours && a.live.GetDeletionTimestamp() == nil && !a.needsManagedFieldsToClaim(a.live)
	if !plainlyOurs || a.handoverPending() || a.prepare() != nil {
		return false
	}
	state, err := a.judge()
	return err == nil && plan.Next(state) == plan.Done
}

func (a *applier) run(ctx context.Context) error {
	if err := a.prepare(); err != nil {
		return err
	}
	defer func() { a.report(ctx, &a.change) }() // A later step's failure does not undo an earlier one's write.
	if err := a.untilDone(ctx, &a.live, a.step); err != nil {
		return err
	}
	return a.completeHandover(ctx)
}

// step judges the child as it was last seen, and acts on that.
func (a *applier) step(ctx context.Context) (next, error) {
	if a.live.Exists() {
		if a.needsManagedFieldsToClaim(a.live) {
			return readLive, nil
		}
		if err := a.checkClaim(ctx); err != nil {
			return done, err
		}
	}
	state, err := a.judge()
	if err != nil {
		return done, err
	}
	step := plan.Next(state)
	switch step {
	case plan.Done:
		a.rememberVerified(false)
		return done, nil
	case plan.Postpone:
		return done, errPostponed
	case plan.ReadLive:
		return readLive, nil
	}
	if err := a.begin(&a.change, a.action(state), a.attempt(a.want.all)); err != nil {
		return done, err
	}
	switch step {
	case plan.Create:
		return a.create(ctx)
	case plan.SetMarks:
		return a.setMarks(ctx)
	case plan.TakeOver:
		return a.takeOver(ctx)
	}
	return a.update(ctx)
}

// checkClaim returns an error unless we may write the live child. A stage that waits takes nothing.
func (a *applier) checkClaim(ctx context.Context) (err error) {
	if a.repairOnly {
		relation, _ := a.Whose(a.live.Object)
		if wasOurs := relation == marks.Ours || relation == marks.Stripped; !wasOurs {
			return errPostponed
		}
	}
	a.relation, err = a.claim(ctx, a.live)
	if a.repairOnly && errors.Is(err, errTerminating) {
		return errPostponed
	}
	return err
}

func (a *applier) create(ctx context.Context) (next, error) {
	if a.Owner.Deleting() {
		return done, ownerDeleting(a.Owner)
	}
	manifest, err := a.newManifest(ctx)
	if err != nil {
		return done, err
	}
	reply, err := a.writer().ApplyNew(ctx, a.live, manifest)
	return a.applied(reply, err)
}

func (a *applier) update(ctx context.Context) (next, error) {
	if _, err := a.shareInherited(ctx); err != nil {
		return afterWrite(a.live, done, err)
	}
	manifest, err := a.manifest()
	if err != nil {
		return done, err
	}
	if diagnosis, err := a.diagnoseHeadless(ctx, manifest); err != nil {
		return done, err
	} else if diagnosis.Remedy == plan.Replacement {
		return a.replace(ctx, a.headlessRefusal(), diagnosis)
	}
	send := a.send
	if a.mayEmptyAPart() {
		send = a.sendWithEmptyParts
	}
	then, err := send(ctx, manifest)
	if then == done && err != nil && !a.remedied {
		return a.refused(ctx, manifest, err)
	}
	return then, err
}

func (a *applier) send(ctx context.Context, manifest write.Manifest) (next, error) {
	// The server itself refuses a second controller, so a child with our owner reference needs no lock.
	serverGuardsOwner := a.relation == marks.Ours && !a.ByLabel()
	dependsOnManagers := len(a.yield) > 0
	locked := !serverGuardsOwner || dependsOnManagers
	return a.applied(a.writer().Apply(ctx, a.live, manifest, locked))
}

// applied takes in the result of an apply.
func (a *applier) applied(reply write.Reply, err error) (next, error) {
	if then, err := a.wrote(reply, err); then != judgeAgain || a.succession().Pending(reply.Object) {
		return then, err
	}
	a.rememberVerified(!reply.Changed)
	return done, nil
}

// setMarks leaves the hash as it is, since it says what content was last applied.
func (a *applier) setMarks(ctx context.Context) (next, error) {
	return a.wrote(a.writer().Edit(ctx, a.live, func(obj client.Object) {
		a.Mark(obj, cmp.Or(a.Hash(obj), marks.NoHash))
	}))
}

// takeOver changes no value. The apply that follows removes the fields that are no longer desired.
func (a *applier) takeOver(ctx context.Context) (next, error) {
	entries, err := a.succession().TakeOver(a.live.Object)
	if err != nil {
		return done, err
	}
	return a.wrote(a.writer().Edit(ctx, a.live, func(obj client.Object) {
		obj.SetManagedFields(entries)
		if a.hashIsCurrent() { // Should the apply fail, nothing else would show that it is still due.
			a.Mark(obj, marks.NoHash)
		}
	}))
}

// updateTo is for what an apply cannot do. The steps that follow make the updated fields ours again.
func (a *applier) updateTo(ctx context.Context, document map[string]any) (next, error) {
	then, err := a.wrote(a.writer().Update(ctx, a.live, document))
	a.updated = a.updated || err == nil
	return then, err
}

// wrote takes in the result of any write.
func (a *applier) wrote(reply write.Reply, err error) (next, error) {
	then, err := afterWrite(a.live, judgeAgain, err)
	if err == nil {
		a.change.add(a.live, reply)
		a.live = reply.View
	}
	return then, err
}
