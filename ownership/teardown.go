package ownership

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// Teardown deletes owner's children in order, for a finalizer's cleanup. It deletes the children that are in no
// stage, and then the stages from last to first, each when the one after it is gone. It returns a Wait until all are gone.
//
// It reads only the kinds and names of the stages' children, and ignores Condition and Hold. It spares retained children.
// Options.Policy is asked about the stored form of each child in a stage, so Retain counts even if it was
// turned on just before the deletion.
//
// It sends the requests of Prune. A child's own dependents, such as its Pods, go in the background, and are not waited for.
func (c *Children) Teardown(ctx context.Context, owner client.Object, stages ...Stage) error {
	o, err := c.ownerOf(owner)
	if err != nil {
		return err
	}
	listed, members := sets.New[kinds.Key](), make([][]*child, len(stages))
	for i, stage := range stages {
		if members[i], err = c.locateAll(o, stage.Children, listed); err != nil {
			return err
		}
	}
	// This comes first, as the garbage collector may be at work too.
	views := map[*child]childcache.View{}
	for _, ch := range slices.Concat(members...) {
		if views[ch], err = ch.retainIfAsked(ctx); err != nil {
			return ch.named(err)
		}
	}
	report, err := c.prune(ctx, o, listed, allChildren)
	for _, stage := range slices.Backward(members) {
		if err != nil || report.Err() != nil {
			break
		}
		for _, ch := range stage {
			if views[ch].Exists() && !refusal.ServerUnavailable(err) {
				err = errors.Join(err, ch.remove(ctx, views[ch], allChildren, &report))
			}
		}
	}
	return cmp.Or(err, report.Err())
}

// retainIfAsked marks the child as retained if its Policy has come to say so. It returns the child as it then is.
func (ch *child) retainIfAsked(ctx context.Context) (childcache.View, error) {
	live, _, err := ch.c.cache.Get(ctx, ch.ref)
	if err != nil || ch.c.opts.Policy == nil {
		return live, err
	}
	err = ch.untilDone(ctx, &live, func(ctx context.Context) (next, error) {
		if !live.Exists() || !ch.Made(live.Object) || ch.Retained(live.Object) {
			return done, nil
		}
		stored, err := ch.ref.Kind.Copy(live.Object, ch.desired)
		if err != nil {
			return done, err
		}
		if ch.Retain = ch.c.policyFor(ch.Owner.Object, stored).Retain; !ch.Retain {
			return done, nil
		}
		reply, err := ch.writer().Edit(ctx, live, func(obj client.Object) { ch.Mark(obj, ch.Hash(obj)) })
		if err != nil {
			return afterWrite(live, done, err)
		}
		live = reply.View
		ch.report(ctx, &pendingChange{action: ActionUpdate, happened: reply.Changed, after: reply.Object})
		return done, nil
	})
	return live, err
}
