package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
)

// Prune deletes the objects of Options.Kinds that this Children made for owner, except keep, of which
// it reads only the kinds and names. An object must have both our label and owner's UID as its controller.
// Dependents, such as a Job's pods, go in the background. The Report names the children that are not gone yet.
// If owner is being deleted with --cascade=orphan, only those in other namespaces go.
//
// Retained children stay, and so does one that Options.Policy now wants retained. It is asked about the stored child
// before each deletion, in the Go form of Options.Kinds. A child of a metadata-only kind is read whole for that.
//
// It sends one DELETE for each. To find them it uses Source's index, or else lists each kind by label
// through the client. With CrossNamespace and an owner that is being deleted, it lists each kind from the
// API server, since nothing else would remove a child that the cache lacks. With no Kinds it finds nothing,
// which is an error only with CrossNamespace, where the garbage collector will not make up for it.
func (c *Children) Prune(ctx context.Context, owner client.Object, keep ...client.Object) (Report, error) {
	o, err := c.ownerOf(owner)
	if err != nil {
		return Report{}, err
	}
	if len(c.cache.AllListed()) == 0 && c.opts.CrossNamespace {
		return Report{}, outcome.Blocked("", errors.New("children in other namespaces cannot be found, as Options.Kinds is empty"))
	}
	kept := sets.New[kinds.Key]()
	if _, err := c.locateAll(o, keep, kept); err != nil {
		return Report{}, err
	}
	return c.prune(ctx, o, kept, allChildren)
}

// locateAll adds the keys of objs to keys, and returns those of the children whose kind is served.
func (c *Children) locateAll(owner marks.Owner, objs []client.Object, keys sets.Set[kinds.Key]) (served []*child, err error) {
	unserved := sets.New[*kinds.Kind]() // Each attempt to locate a child of such a kind asks discovery again.
	for _, obj := range objs {
		kind := c.kindOf(obj)
		if !unserved.Has(kind) {
			switch ch, err := c.locate(owner, obj); {
			case err == nil:
				keys.Insert(ch.Key)
				served = append(served, ch)
				continue
			case !meta.IsNoMatchError(err):
				return nil, err
			}
			unserved.Insert(kind)
		}
		// Its scope is unknown, but the kind may be served in another version.
		namespace := cmp.Or(obj.GetNamespace(), owner.GetNamespace())
		keys.Insert(kinds.Key{Kind: kind.ID, Name: obj.GetName()}, kinds.Key{Kind: kind.ID, Namespace: namespace, Name: obj.GetName()})
	}
	return served, nil
}

// pruneScope says whether the children of CreateOrUpdate go too.
type pruneScope bool

const (
	allChildren     pruneScope = false
	childrenOfApply pruneScope = true
)

func (c *Children) prune(ctx context.Context, owner marks.Owner, keep sets.Set[kinds.Key], scope pruneScope) (report Report, err error) {
	candidates, errs := c.pruneCandidates(ctx, owner, keep, scope)
	if len(candidates) == 0 {
		return report, errors.Join(errs...)
	}
	byName := func(a, b kinds.Key) int { return strings.Compare(a.String(), b.String()) }
	var down outage
	for _, key := range slices.SortedFunc(maps.Keys(candidates), byName) {
		if ch := c.childAt(owner, c.cache.Listed(key).Ref(key), nil); !down.covers(ch.ref.Kind) {
			err := ch.remove(ctx, candidates[key], scope, &report)
			down.note(ch.ref.Kind, err)
			errs = append(errs, err)
		}
	}
	return report, errors.Join(errs...)
}

// pruneCandidates returns what may be an unwanted child of owner, each as a list showed it, if one did.
func (c *Children) pruneCandidates(ctx context.Context, owner marks.Owner, keep sets.Set[kinds.Key], scope pruneScope) (candidates map[kinds.Key]childcache.View, errs []error) {
	add := func(key kinds.Key, view childcache.View) {
		if candidates == nil { // A settled pass has none.
			candidates = map[kinds.Key]childcache.View{}
		}
		candidates[key] = view
	}
	// The tracker has the Source's index, and the children that are too new for any cache.
	for _, key := range c.cache.Tracker.ChildrenOf(owner.ID, func(key kinds.Key, known tracker.Facts) bool {
		outOfScope := scope == childrenOfApply && known.NotByApply
		return outOfScope || keep.Has(key) || c.cache.Listed(key) == nil
	}) {
		add(key, childcache.View{})
	}
	lastChance := c.lastChance(owner)
	if c.cache.Indexes(owner) && !lastChance {
		return candidates, nil
	}
	for _, kind := range c.cache.AllListed() {
		views, err := c.cache.Labelled(ctx, kind, owner, c.opts.CrossNamespace, lastChance)
		if err != nil {
			errs = append(errs, fmt.Errorf("listing %s to prune: %w", kind.ID, err))
			if refusal.ServerUnavailable(err) {
				return nil, errs
			}
		}
		for _, view := range views {
			if key := kind.Key(view.Object); !keep.Has(key) {
				add(key, view)
			}
		}
	}
	return candidates, errs
}

// lastChance is true if a child that is overlooked now may stay for ever, as it has no owner reference.
func (c *Children) lastChance(owner marks.Owner) bool {
	return c.opts.CrossNamespace && owner.Deleting()
}

// remove deletes the child if it is provably ours to delete, and adds it to report if it is not gone yet. live is the
// child as a list showed it, if one did.
func (ch *child) remove(ctx context.Context, live childcache.View, scope pruneScope, report *Report) (err error) {
	if ch.Owner.Orphaning() && !ch.OutsideOwnersNamespace() {
		return nil
	}
	known := ch.c.cache.Tracker.Snapshot(ch.Key)
	if !live.Exists() || known.LastWrite.Supersedes(live.Object) {
		live, _, err = ch.c.cache.Get(ctx, ch.ref)
	}
	if err == nil {
		err = ch.untilDone(ctx, &live, func(ctx context.Context) (next, error) {
			hashless := live.Exists() && scope == childrenOfApply && ch.Hash(live.Object) == ""
			notCached := !live.Exists() && !live.Live
			switch {
			case notCached && ch.OutsideOwnersNamespace() && ch.c.lastChance(ch.Owner):
				return readLive, nil
			case !live.Exists() || !ch.Made(live.Object) || ch.Retained(live.Object):
				return done, nil
			case hashless && known.NotByApply:
				return done, nil
			case hashless && live.LacksManagedFields():
				return readLive, nil
			case hashless && !ch.MadeByApply(live.Object):
				ch.note(func(f *tracker.Facts) { f.NotByApply = true })
				return done, nil
			case live.GetDeletionTimestamp() != nil:
				report.add(ch.Key, errTerminating)
				return done, nil
			}
			switch retains, err := ch.policyRetains(ctx, live); {
			case err != nil:
				return done, err
			case retains:
				return ch.retain(ctx, live)
			}
			return ch.deleteUnwanted(ctx, live, report)
		})
	}
	if err != nil {
		return fmt.Errorf("pruning %s: %w", ch.Key, err)
	}
	return nil
}

// policyRetains asks about a child that is not marked as retained. Retain may have been turned on since its last
// write, as when a person edits the owner and deletes it at once.
func (ch *child) policyRetains(ctx context.Context, live childcache.View) (bool, error) {
	if ch.c.opts.Policy == nil {
		return false, nil
	}
	stored := ch.copyForAuthor(live.Object)
	if kinds.IsMetadata(stored) { // A Policy that goes by the Go type or the content would not know it.
		whole, err := ch.c.cache.GetWhole(ctx, ch.ref)
		if !whole.Exists() {
			return false, err
		}
		stored = whole.Object
	}
	return ch.c.opts.Policy(ch.Owner.Object, stored).Retain, nil
}

func (ch *child) retain(ctx context.Context, live childcache.View) (next, error) {
	ch.Retain = true
	reply, err := ch.writer().Edit(ctx, live, func(obj client.Object) { ch.Mark(obj, ch.Hash(obj)) })
	if err != nil {
		return afterWrite(live, done, err)
	}
	ch.report(ctx, &pendingChange{action: ActionUpdate, happened: reply.Changed, after: reply.Object})
	return done, nil
}

func (ch *child) deleteUnwanted(ctx context.Context, live childcache.View, report *Report) (next, error) {
	deletion, err := ch.writer().Delete(ctx, live, metav1.DeletePropagationBackground)
	if err != nil {
		return afterWrite(live, done, err)
	}
	if !deletion.Gone {
		report.add(ch.Key, errTerminating)
	}
	ch.c.repairs.Deleted(ch.attempt(0).Child)
	ch.report(ctx, &pendingChange{action: ActionPrune, happened: deletion.Deleted, after: live.Object})
	return done, nil
}
