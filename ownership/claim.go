package ownership

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
)

// Get reads owner's child into child, by child's kind and name. Use it to build one child from another, such as a
// Deployment from a generated password.
//
// It reads as Apply does, so it costs no request for a cached kind, and its result is never older than our last
// write. It finds an object that Apply would adopt or take back, but does not take it. For another's object the error
// wraps ErrNotOwned. If nothing is found, child is unchanged.
//
// A cache may lag behind others' writes, or hide an object. So do not conclude from "not found" that a password is
// to be generated: use CreateOrUpdate, whose create is refused if the object exists.
func (c *Children) Get(ctx context.Context, owner, child client.Object) (found bool, err error) {
	o, err := c.ownerOf(owner)
	if err != nil {
		return false, err
	}
	ch, err := c.locate(o, child)
	if err != nil {
		return false, err
	}
	live, _, err := c.cache.Get(ctx, ch.ref)
	if err == nil {
		err = ch.untilDone(ctx, &live, func(ctx context.Context) (next, error) {
			if !live.Exists() {
				return done, nil
			}
			if ch.needsManagedFieldsToClaim(live) {
				return readLive, nil
			}
			if _, err := ch.relationTo(ctx, live); err != nil {
				return done, err
			}
			return done, ch.fill(live)
		})
	}
	return err == nil && live.Exists(), ch.named(err)
}

func (ch *child) needsManagedFieldsToClaim(live childcache.View) bool {
	return live.LacksManagedFields() && ch.MayBeStripped(live.Object)
}

// relationTo returns ErrNotOwned unless live is ours, or may become ours.
func (ch *child) relationTo(ctx context.Context, live childcache.View) (marks.Relation, error) {
	relation, why := ch.Whose(live.Object)
	switch adopt := ch.c.opts.Adopt; {
	case relation == marks.Foreign: // Adopt is not asked.
	case relation != marks.Unowned:
		return relation, nil
	case adopt == nil && ch.OwnerID(live.Object) != "":
		why += fmt.Sprintf("; to take it, set Options.Adopt to ownership.MadeBy(%q)", ch.Manager)
	case adopt == nil:
		why += ", and Options.Adopt is not set"
	default:
		candidate, err := ch.ref.Kind.Copy(live.Object, ch.desired)
		if err != nil || adopt(candidate) {
			return relation, err
		}
		why += ", and Options.Adopt declined it"
	}
	ch.c.cache.WakeOnChange(ctx, ch.Owner, ch.ref, live)
	return relation, fmt.Errorf("%w: %s", ErrNotOwned, why)
}

// claim is relationTo for a child that is about to be written.
func (ch *child) claim(ctx context.Context, live childcache.View) (marks.Relation, error) {
	relation, err := ch.relationTo(ctx, live)
	gainsReference := !ch.ByLabel() && ch.Retained(live.Object)
	switch {
	case err != nil:
		return relation, err
	case live.GetDeletionTimestamp() != nil:
		return relation, errTerminating
	case relation != marks.Ours || gainsReference:
		return relation, ch.confirmOwnerStays(ctx)
	}
	return relation, nil
}

// confirmOwnerStays asks the API server. Our copy may be stale, and a reference to an owner that has gone, such
// as one that has just orphaned its children, gets the child garbage collected.
func (ch *child) confirmOwnerStays(ctx context.Context) error {
	if ch.Owner.Deleting() {
		return ownerDeleting(ch.Owner)
	}
	if wasStored := childcache.HasVersions(ch.Owner) && ch.Owner.GetResourceVersion() != ""; !wasStored {
		return nil
	}
	switch owner, err := ch.c.cache.GetOwner(ctx, ch.Owner); {
	case err != nil:
		return fmt.Errorf("reading its owner: %w", err)
	case owner == nil || owner.GetDeletionTimestamp() != nil:
		return ownerDeleting(ch.Owner)
	}
	return nil
}
