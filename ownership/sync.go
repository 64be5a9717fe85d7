package ownership

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/readiness"
)

// Sync makes owner's children exactly these. It applies each as Apply does, one after another, and joins their errors.
// It does not wait for one to be ready before the next: for that, use SyncStages.
//
// If every child was applied, it prunes owner's other children, except those of CreateOrUpdate, and reports on
// readiness. A contested child counts as applied. It stops early if the API server is overloaded or out of reach, and
// leaves out the other children of a kind that is unavailable.
//
// It sends the requests of Apply and Prune and no others. Each child that was applied holds the live object.
func (c *Children) Sync(ctx context.Context, owner client.Object, children ...client.Object) (Report, error) {
	o, err := c.ownerOf(owner)
	if err != nil {
		return Report{}, err
	}
	listed, applied := make(sets.Set[kinds.Key], len(children)), make([]*child, 0, 8)
	var errs []error
	allApplied := true
	var down outage
	for _, desired := range children {
		kind := c.kindOf(desired)
		if down.covers(kind) {
			continue
		}
		ch, err := c.writable(o, desired)
		if err == nil {
			err = ch.listOnce(listed)
		}
		if err == nil {
			_, err = ch.apply(ctx, false)
		}
		if err == nil {
			applied = append(applied, ch)
			continue
		}
		errs, allApplied = append(errs, err), allApplied && errors.Is(err, ErrContested)
		down.note(kind, err)
	}
	if !allApplied {
		return Report{}, errors.Join(errs...)
	}
	report, err := c.prune(ctx, o, listed, childrenOfApply)
	for _, ch := range applied {
		report.add(ch.Key, ch.ready())
	}
	return report, errors.Join(append(errs, err)...)
}

// listOnce adds the child to listed. Two with one name would undo each other on every pass.
func (ch *child) listOnce(listed sets.Set[kinds.Key]) error {
	if listed.Has(ch.Key) {
		return ch.named(invalidChild(errors.New("it is listed twice")))
	}
	listed.Insert(ch.Key)
	return nil
}

// ready judges a child that has been applied.
//
// Our hash annotation raises a Deployment's generation. Until its controller notices, it would count as not ready
// although nothing rolls. So it is judged at the generation that its status still describes.
func (ch *child) ready() error {
	live := ch.desired
	generation := live.GetGeneration()
	oneBehind := ch.ref.Kind.Is("apps", "Deployment") && readiness.ObservedGeneration(live) == generation-1
	if oneBehind && ch.c.cache.Tracker.Snapshot(ch.Key).RestampedGeneration == generation {
		live = live.DeepCopyObject().(client.Object)
		live.SetGeneration(generation - 1)
	}
	return ch.c.opts.Ready(live)
}
