package childcache

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// discoveryInterval is how often a Source asks whether each optional kind is served. Watching CRDs instead would
// need a right that most operators lack.
const discoveryInterval = 10 * time.Second

// NoSuchKind is the error for a child of a kind that the cluster does not serve.
func NoSuchKind(kind *kinds.Kind) error {
	err := &meta.NoKindMatchError{GroupKind: *kind.ID, SearchedVersions: []string{kind.GVK.Version}}
	if kind.Builtin {
		return err
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind.GVK)
	return fmt.Errorf("%w: install the CRD for %s, usually named %s", err, kind.ID, resource.GroupResource())
}

// Serves reports whether the cluster has a kind now.
func (r *Reader) Serves(kind *kinds.Kind) (bool, error) {
	if served, known := r.servedBySource(kind); known {
		return served, nil
	}
	if r.IsFake(kind) {
		return r.client.Scheme().Recognizes(kind.GVK), nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), discoveryInterval)
	defer cancel()
	// The REST mapper would go on knowing a kind whose CRD has gone. The server authorizes before it routes, so
	// without the right to list, the mapper's answer is all that can be had.
	_, err := r.ListLive(ctx, kind, client.Limit(1))
	switch {
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return false, nil
	case apierrors.IsForbidden(err):
		return true, nil
	}
	return err == nil, err
}

func (r *Reader) servedBySource(kind *kinds.Kind) (served, known bool) {
	w, l := r.running(), r.Listed(kinds.Key{Kind: kind.ID})
	if w == nil || l == nil || l.Kind != kind {
		return false, false
	}
	return w.kinds[l].served.Load(), true
}

// follow watches an optional kind for as long as it is served, each time that it is. The function that it returns
// waits until the kind is known to be absent, or can be read from the cache.
func (w *watch) follow(ctx context.Context, l *Listed) (wait func() error) {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(w.cluster.GetConfig(), w.cluster.GetHTTPClient())
	if err != nil {
		return func() error { return err }
	}
	known := make(chan struct{})
	f := follower{watch: w, kind: l, api: api, known: sync.OnceFunc(func() { close(known) })}
	go func() {
		defer f.known()
		ticker := time.NewTicker(w.reader.DiscoveryInterval)
		defer ticker.Stop()
		for ctx.Err() == nil {
			if err := f.refresh(ctx); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot follow an optional kind", "kind", l.ID.String())
			}
			select {
			case <-ctx.Done():
			case <-ticker.C:
			}
		}
	}()
	return func() error { <-known; return ctx.Err() }
}

type follower struct {
	*watch
	kind  *Listed
	api   *discovery.DiscoveryClient
	known func()
	stop  func() // ends the kind's watch; nil if there is none
}

func (f *follower) refresh(ctx context.Context) error {
	served, err := f.discover(ctx)
	if err != nil {
		return err
	}
	state := f.kinds[f.kind]
	informer := state.informer.Load()
	removedByAnotherSource := informer != nil && informer.IsStopped()
	switch {
	case !served && f.stop != nil:
		f.unwatch()
		err = f.cluster.GetCache().RemoveInformer(ctx, f.kind.Empty(f.kind.prototype))
	case removedByAnotherSource: // The cache may hold its successor by now, which has to stay.
		f.unwatch()
	}
	changed := state.served.Swap(served) != served
	switch {
	case !served:
		f.known()
	case f.stop == nil:
		f.rewatch(ctx)
	}
	if !changed || !f.synced.Load() {
		return err
	}
	log.FromContext(ctx).Info("An optional kind has come or gone", "kind", f.kind.ID.String(), "served", served)
	return errors.Join(err, f.wakeAll(ctx))
}

func (f *follower) discover(ctx context.Context) (served bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryInterval)
	defer cancel()
	gvk, prefix := f.kind.GVK, "/apis"
	if gvk.Group == "" {
		prefix = "/api"
	}
	var list metav1.APIResourceList
	// The discovery client's own method for this takes no context.
	err = f.api.RESTClient().Get().AbsPath(path.Join(prefix, gvk.Group, gvk.Version)).Do(ctx).Into(&list)
	served = slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == gvk.Kind })
	return served, client.IgnoreNotFound(err)
}

// rewatch does not wait for the informer, which never syncs if RBAC lacks the kind. Until it has, reads are live.
func (f *follower) rewatch(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	wait := f.start(ctx, f.kind)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		if wait() == nil {
			f.known()
		}
	})
	f.stop = func() { cancel(); waiting.Wait() }
}

func (f *follower) unwatch() {
	f.stop()
	f.stop = nil
	f.kinds[f.kind].informer.Store(nil)
	f.reader.Tracker.ForgetKind(f.kind.Kind)
}

func (w *watch) wakeAll(ctx context.Context) error {
	owners, err := w.owner.EmptyList(w.cluster.GetScheme(), w.ownerForm)
	if err != nil {
		return err
	}
	if err := w.cluster.GetCache().List(ctx, owners, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing the owners to wake: %w", err)
	}
	return meta.EachListItem(owners, func(owner runtime.Object) error {
		w.Wake(client.ObjectKeyFromObject(owner.(client.Object)))
		return nil
	})
}
