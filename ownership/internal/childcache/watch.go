package childcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
)

// watch is a Source that has been started.
type watch struct {
	tracker.Watch
	reader    *Reader
	cluster   cluster.Cluster
	queue     Queue
	owner     *kinds.Kind
	ownerForm client.Object
	kinds     map[*Listed]*kindWatch

	// primary is true for the one watch of an owner's kind that keeps the index and drops echoes.
	primary bool
	synced  atomic.Bool
}

// kindWatch is the part of a watch for one kind.
type kindWatch struct {
	// informer is nil until it has synced, and while an optional kind is absent.
	informer atomic.Pointer[syncedInformer]
	served   atomic.Bool
}

type syncedInformer struct {
	cache.Informer
	// shared hands out objects with no copy at all. A cache of several namespaces has none.
	shared toolscache.SharedInformer
}

// Source returns a source that watches the listed kinds in cl's cache, for the controller of owner's kind.
func (r *Reader) Source(cl cluster.Cluster, owner client.Object) *SyncingSource {
	s := &SyncingSource{Name: "ownership.Source for " + r.names.Manager}
	if kinds.IsNil(cl) || kinds.IsNil(owner) {
		s.Err = errors.New("the cluster or the owner is nil")
		return s
	}
	ownerKind, err := r.Kinds.Of(owner)
	s.Err = err
	apiReader := cl.GetAPIReader()
	r.clusterReader.Store(&apiReader)
	s.SetUp = func(ctx context.Context, q Queue, waitingFor func(string)) error {
		w := &watch{reader: r, cluster: cl, queue: q, owner: ownerKind, ownerForm: ownerKind.Empty(owner), kinds: map[*Listed]*kindWatch{}}
		w.Wake = func(owner client.ObjectKey) { q.Add(reconcile.Request{NamespacedName: owner}) }
		w.Progress = w.progress
		for _, l := range r.listed {
			w.kinds[l] = &kindWatch{}
		}
		r.register(ctx, w)
		return w.run(ctx, waitingFor)
	}
	return s
}

// register keeps w among the Reader's watches until ctx ends.
func (r *Reader) register(ctx context.Context, w *watch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := slices.Clone(*r.watches.Load())
	w.primary = !slices.ContainsFunc(all, func(other *watch) bool { return other.primary && other.owner.ID == w.owner.ID })
	all = append(all, w)
	r.watches.Store(&all)
	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		others := slices.DeleteFunc(slices.Clone(*r.watches.Load()), func(other *watch) bool { return other == w })
		r.watches.Store(&others)
		r.Tracker.Stop(&w.Watch)
	})
}

// run starts every informer, and then waits for each.
func (w *watch) run(ctx context.Context, waitingFor func(string)) error {
	waits := make([]func() error, len(w.reader.listed))
	for i, l := range w.reader.listed {
		if l.optional {
			waits[i] = w.follow(ctx, l)
		} else {
			w.kinds[l].served.Store(true)
			waits[i] = w.start(ctx, l)
		}
	}
	for i, l := range w.reader.listed {
		waitingFor(l.ID.String())
		if err := waits[i](); err != nil {
			return fmt.Errorf("watching %s: %w", l.ID, err)
		}
	}
	w.synced.Store(true)
	return nil
}

// start watches one kind. The function that it returns waits until that kind can be read from the cache.
func (w *watch) start(ctx context.Context, l *Listed) (wait func() error) {
	// handler.Funcs gives the initial list and resyncs a low priority.
	src := source.Kind(w.cluster.GetCache(), l.Empty(l.prototype), handler.EventHandler(handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q Queue) { w.handle(l, nil, e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q Queue) { w.handle(l, e.ObjectOld, e.ObjectNew, q) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q Queue) { w.handle(l, e.Object, nil, q) },
	}))
	if err := src.Start(ctx, w.queue); err != nil {
		return func() error { return err }
	}
	return func() error {
		if err := errors.Join(src.WaitForSync(ctx), ctx.Err()); err != nil {
			return err
		}
		informer, err := w.cluster.GetCache().GetInformer(ctx, l.Empty(l.prototype))
		if err == nil {
			shared, _ := informer.(toolscache.SharedInformer)
			w.kinds[l].informer.Store(&syncedInformer{informer, shared})
		}
		return err
	}
}

// get returns the cache's own object, or nil.
func (w *watch) get(ctx context.Context, ref Ref) (client.Object, error) {
	informer := w.kinds[ref.listed].informer.Load()
	if informer == nil {
		return nil, errNoCache
	}
	if removed := ref.listed.optional && informer.IsStopped(); removed {
		return nil, errNoCache
	}
	if informer.shared != nil {
		item, _, err := informer.shared.GetStore().GetByKey(ref.Key.Path())
		obj, _ := item.(client.Object)
		return obj, err
	}
	obj := ref.Kind.Empty(ref.Form)
	switch err := w.cluster.GetCache().Get(ctx, ref.Key.ObjectKey(), obj, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, errNoCache // It does not cover the namespace.
	}
	return obj, nil
}

func (w *watch) progress(key kinds.Key) (resourceVersion string, covered bool) {
	l := w.reader.Listed(key)
	ctx, cancel := context.WithTimeout(context.Background(), fillLimit)
	defer cancel()
	if _, err := w.get(ctx, l.Ref(key)); err != nil {
		return "", false
	}
	if informer := w.kinds[l].informer.Load(); informer != nil && informer.shared != nil {
		return informer.shared.LastSyncResourceVersion(), true
	}
	return "", true
}

func (w *watch) handle(l *Listed, before, after client.Object, q Queue) {
	last := after
	if last == nil {
		last = before
	}
	key, names := l.Key(last), w.reader.names
	w.reader.Tracker.WakeWaiters(key)
	was, wasOwned := w.ownerOf(key, before)
	is, isOwned := w.ownerOf(key, after)
	e := tracker.Event{Watch: &w.Watch, Wake: func() {
		if isOwned {
			q.Add(reconcile.Request{NamespacedName: is})
		}
		if wasOwned && was != is {
			q.Add(reconcile.Request{NamespacedName: was})
		}
	}}
	switch {
	case !wasOwned && !isOwned:
	case !w.primary:
		e.Wake()
	case isOwned:
		e.Old, e.New, e.OwnerID, e.HasHash = before, after, names.OwnerID(after), names.Hash(after) != ""
		w.reader.Tracker.Observe(key, e)
	default: // To this watch, an object that has left its owner has gone.
		e.Old = last
		w.reader.Tracker.Observe(key, e)
	}
}

// ownerOf returns the name of obj's owner, if that is of this watch's kind.
func (w *watch) ownerOf(key kinds.Key, obj client.Object) (owner client.ObjectKey, ok bool) {
	if obj == nil {
		return owner, false
	}
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		if marks.KindOf(ref) != *w.owner.ID {
			return owner, false
		}
		owner.Name = ref.Name
		if namespaced, err := w.reader.Namespaced(w.owner, key.Namespace); namespaced || err != nil {
			owner.Namespace = key.Namespace
		}
		return owner, true
	}
	if kind, holder, held := w.reader.names.Holder(key, obj); held && kind == *w.owner.ID {
		return holder, true
	}
	return owner, false
}

// running returns a watch whose cache can be read, or nil.
func (r *Reader) running() *watch {
	for _, w := range *r.watches.Load() {
		if w.synced.Load() {
			return w
		}
	}
	return nil
}

// watchFor returns the watch that indexes owner's children, or nil.
func (r *Reader) watchFor(owner marks.Owner) *watch {
	for _, w := range *r.watches.Load() {
		if w.primary && w.owner.ID == owner.Kind.ID && w.synced.Load() {
			return w
		}
	}
	return nil
}

// Indexes reports whether a Source keeps the Tracker's list of owner's children complete.
func (r *Reader) Indexes(owner marks.Owner) bool { return r.watchFor(owner) != nil }

// Writer describes owner to the Tracker.
func (r *Reader) Writer(owner marks.Owner) tracker.Writer {
	writer := tracker.Writer{OwnerID: owner.ID, Owner: client.ObjectKeyFromObject(owner)}
	if w := r.watchFor(owner); w != nil {
		// With two controllers for the owner's kind, it is unknown which of them wrote.
		secondary := func(other *watch) bool { return !other.primary && other.owner.ID == w.owner.ID }
		writer.Watch, writer.DropsEchoes = &w.Watch, !slices.ContainsFunc(*r.watches.Load(), secondary)
	}
	return writer
}

// WakeAfter has owner's Source, if it has one, ask for a pass after a delay.
func (r *Reader) WakeAfter(owner marks.Owner, delay time.Duration) {
	if w := r.watchFor(owner); w != nil {
		w.queue.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(owner)}, delay)
	}
}

// WakeOnChange has owner's Source, if it has one, wake it when blocker changes or goes.
func (r *Reader) WakeOnChange(ctx context.Context, owner marks.Owner, ref Ref, blocker View) {
	w := r.watchFor(owner)
	if w == nil || !ref.Watched() {
		return
	}
	r.Tracker.WakeOnChange(ref.Key, &w.Watch, client.ObjectKeyFromObject(owner))
	if blocker.Live {
		return
	}
	// The event may have come between our read and now.
	now, err := w.get(ctx, ref)
	unchanged := now != nil && now.GetResourceVersion() == blocker.GetResourceVersion()
	if err == nil && !unchanged {
		w.Wake(client.ObjectKeyFromObject(owner))
	}
}
