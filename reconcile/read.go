package reconcile

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/reconcile/internal/schedule"
)

// freshness is how a cached object stands to our own last write.
type freshness int

const (
	// current can be acted on.
	current freshness = iota
	// behind is older, so the cache will catch up.
	behind
	// doubtful may be either, and only the API server can tell.
	doubtful
)

// read returns the object, which may share memory with the cache, or how long to wait for a cache that is
// behind our own last write. Acting on that version would repeat work, or skip a write that undoes the last.
func (p *pass[T]) read(ctx context.Context) (obj T, wait time.Duration, err error) {
	obj = live.Blank(p.blank)
	obj.SetNamespace(p.req.Namespace)
	obj.SetName(p.req.Name)
	reader := client.Reader(p.client)
	if p.cache != nil && p.managed {
		reader = p.cache
	}
	if err := reader.Get(ctx, p.req.NamespacedName, obj, client.UnsafeDisableDeepCopy); err != nil {
		return obj, 0, err
	}

	st := p.state
	if st.released && p.outlivesRelease(obj) { // The 404 that we took for its end may have been a proxy's.
		st.released, st.versionUnknown = false, true
	}
	freshness := p.freshnessOf(obj)
	if freshness == behind {
		if wait, ok := st.lag.Next(); ok {
			return obj, wait, nil
		}
	}
	if freshness != current {
		if obj, err = p.readLive(ctx, obj); err != nil {
			return obj, 0, err
		}
	}
	st.lag = schedule.Lag{}
	return obj, 0, nil
}

// outlivesRelease reports whether obj may have changed since we let it go, and still needs us.
func (p *pass[T]) outlivesRelease(obj T) bool {
	released, version := p.state.minResourceVersion, obj.GetResourceVersion()
	if !live.Older(released, version) && !live.Unordered(released, version) {
		return false
	}
	inUse := obj.GetDeletionTimestamp() == nil && obj.GetUID() == p.state.uid
	return inUse || slices.Contains(obj.GetFinalizers(), p.opts.Finalizer.Name)
}

func (p *pass[T]) freshnessOf(obj T) freshness {
	st, version := p.state, obj.GetResourceVersion()
	// Versions grow across a delete and a create, except on the fake client, which no controller runs on.
	sameSeries := p.managed || obj.GetUID() == st.uid
	switch {
	case st.released || !sameSeries:
		return current
	case st.versionUnknown || live.Unordered(version, st.minResourceVersion):
		return doubtful
	case !live.Older(version, st.minResourceVersion):
		return current
	case obj.GetUID() == "": // It may be a successor, whose version would never catch up.
		return doubtful
	default:
		return behind
	}
}

// readLive returns what the API server has in place of cached. If it has nothing, cached is marked as released.
func (p *pass[T]) readLive(ctx context.Context, cached T) (T, error) {
	st := p.state
	stored, err := live.Get(ctx, p.client, cached)
	if apierrors.IsNotFound(err) {
		st.uid, st.released = cached.GetUID(), true
		return cached, nil
	}
	if err != nil {
		return cached, err
	}
	// The server's word is final, even if a restored etcd has taken it back in time.
	st.minResourceVersion, st.versionUnknown = stored.GetResourceVersion(), false
	if fresh, ok := stored.(T); ok {
		return fresh, nil
	}
	return cached, nil // A metadata-only T, which has no status to be behind on.
}
