// Package childcache reads children: from a Source's cache, from the client's, or from the API server. What it
// returns is never older than our own last write.
package childcache

import (
	"context"
	"errors"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
)

const (
	// lagLimit is how long after a write a read waits for the cache to show it, before it asks the API
	// server. Trusting the write's reply instead would hide a deletion that the cache never sees.
	lagLimit = 2 * time.Second
	// fillLimit is how long the first read of a kind waits for the client's cache to fill, which without
	// the right to list it never does. retryLimit is for the reads after that has failed.
	fillLimit  = 3 * time.Second
	retryLimit = 10 * time.Millisecond
)

// Our reads need no copy, and keep track of our writes themselves.
var (
	unwaited  = live.Unwaited(true)
	cachedGet = []client.GetOption{client.UnsafeDisableDeepCopy, unwaited}
)

// errNoCache means that no cache can answer, and the API server has to.
var errNoCache = errors.New("not cached")

// Reader serves one Children. It is safe for concurrent use, once its kinds have been added.
type Reader struct {
	Kinds   *kinds.Registry
	Tracker *tracker.Tracker
	// LagLimit and DiscoveryInterval differ from their defaults only in tests.
	LagLimit, DiscoveryInterval time.Duration

	client        client.Client
	names         *marks.Names
	listed        []*Listed
	scopes        sync.Map // *kinds.Kind to whether it is namespaced
	givenReader   client.Reader
	clusterReader atomic.Pointer[client.Reader]

	mu      sync.Mutex // guards changes to watches
	watches atomic.Pointer[[]*watch]
}

// New returns a Reader. apiReader may be nil.
func New(c client.Client, apiReader client.Reader, names *marks.Names, timer clock.WithDelayedExecution) *Reader {
	r := &Reader{
		Kinds: kinds.NewRegistry(c.Scheme()), LagLimit: lagLimit, DiscoveryInterval: discoveryInterval,
		client: c, names: names, givenReader: apiReader,
	}
	r.Tracker = tracker.New(timer, r.stillCached)
	r.watches.Store(new([]*watch))
	return r
}

// View is the result of a read. Its Object is nil if there is none.
type View struct {
	client.Object
	// Live means that it came from the API server. Otherwise it may belong to a cache, and must not be changed.
	Live bool
}

// Exists reports whether the object was found.
func (v View) Exists() bool { return v.Object != nil }

// LacksManagedFields reports whether a cache's transform may have removed them.
func (v View) LacksManagedFields() bool { return !v.Live && len(v.GetManagedFields()) == 0 }

// Get returns the child, and what is remembered of it. If the cache has yet to show our last write, it waits for
// that, and after LagLimit asks the API server.
func (r *Reader) Get(ctx context.Context, ref Ref) (View, tracker.Facts, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 16*time.Millisecond) {
		known := r.Tracker.Snapshot(ref.Key)
		obj, mayLag, err := r.getCached(ctx, ref)
		eventIsDue := obj != nil || known.LastWrite.Version != ""
		switch {
		case errors.Is(err, errNoCache):
		case err != nil:
			return View{}, known.Facts, err
		case r.isCurrent(ref, obj, &known):
			return View{Object: obj}, known.Facts, nil
		case mayLag && eventIsDue && time.Since(known.LastWrite.At) < r.LagLimit:
			select {
			case <-ctx.Done():
				return View{}, known.Facts, ctx.Err()
			case <-time.After(pause):
				continue
			}
		}
		view, err := r.GetLive(ctx, ref)
		if view.Exists() && live.Unordered(known.LastWrite.Version, view.GetResourceVersion()) {
			r.Tracker.Overtaken(ref.Key, known.LastWrite.Version, view.GetResourceVersion())
		}
		return view, known.Facts, err
	}
}

// Peek is Get for a child that a Source's cache can show at once. Otherwise it returns nil.
func (r *Reader) Peek(ctx context.Context, ref Ref) (client.Object, tracker.Facts) {
	if w := r.running(); w != nil && ref.cached() {
		known := r.Tracker.Snapshot(ref.Key)
		if obj, err := w.get(ctx, ref); err == nil && r.isCurrent(ref, obj, &known) {
			return obj, known.Facts
		}
	}
	return nil, tracker.Facts{}
}

// isCurrent judges a cache's answer, which is nil if it lacks the child.
func (r *Reader) isCurrent(ref Ref, obj client.Object, known *tracker.Snapshot) bool {
	awaited := known.LastWrite.Version != "" || known.MissingFromCache
	if obj == nil {
		return !awaited
	}
	if known.LastWrite.Supersedes(obj) {
		return false
	}
	if awaited {
		r.Tracker.Cached(ref.Key, obj)
	}
	return true
}

// getCached returns nil if the child is not found. mayLag is false if that answer came from the API server.
func (r *Reader) getCached(ctx context.Context, ref Ref) (obj client.Object, mayLag bool, err error) {
	if !ref.cached() {
		return nil, false, errNoCache
	}
	if w := r.running(); w != nil {
		obj, err = w.get(ctx, ref)
		return obj, true, err
	}
	obj = ref.Kind.Empty(ref.Form)
	err = ref.listed.throughClient(ctx, func(ctx context.Context) error {
		return r.client.Get(ctx, ref.Key.ObjectKey(), obj, cachedGet...)
	})
	if status := (*apierrors.StatusError)(nil); apierrors.IsNotFound(err) && errors.As(err, &status) {
		// A cache names the kind where the API server names the resource. Were that to change, we would
		// only ask the server sooner.
		details := status.Status().Details
		return nil, details != nil && details.Kind == ref.Kind.GVK.Kind, nil
	}
	return obj, true, err
}

// throughClient runs a read on a client that may have a cache. It returns errNoCache if that cache does
// not fill, is not started or does not cover the namespace.
func (l *Listed) throughClient(ctx context.Context, read func(context.Context) error) error {
	if l.optional { // The client would start an informer that nothing stops when the CRD goes.
		return errNoCache
	}
	limited := ctx
	if !l.answered.Load() {
		limit := fillLimit
		if l.stalled.Load() {
			limit = retryLimit
		}
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	switch err := read(limited); {
	case err == nil || apierrors.IsNotFound(err):
		l.answered.Store(true)
		return err
	case ctx.Err() != nil:
		return err
	case limited.Err() != nil:
		l.stalled.Store(apierrors.IsTimeout(err))
	case errors.As(err, new(apierrors.APIStatus)), errors.As(err, new(*url.Error)): // The client has asked the server.
		return err
	}
	return errNoCache
}

func (r *Reader) stillCached(key kinds.Key) bool {
	ctx, cancel := context.WithTimeout(context.Background(), fillLimit)
	defer cancel()
	listed := r.Listed(key)
	if listed == nil {
		return false
	}
	obj, _, err := r.getCached(ctx, listed.Ref(key))
	return err == nil && obj != nil
}

// GetLive asks the API server.
func (r *Reader) GetLive(ctx context.Context, ref Ref) (View, error) {
	obj, err := r.fetch(ctx, ref.Kind, ref.Form, ref.Key.ObjectKey())
	switch {
	case apierrors.IsNotFound(err):
		r.Tracker.Absent(ref.Key)
		return View{Live: true}, nil
	case err != nil:
		return View{}, err
	}
	return View{Object: obj, Live: true}, nil
}

// GetWhole is GetLive in the scheme's Go type for the kind, or unstructured if it has none.
func (r *Reader) GetWhole(ctx context.Context, ref Ref) (View, error) {
	ref.Form = &unstructured.Unstructured{}
	typed, _ := r.client.Scheme().New(ref.Kind.GVK)
	if form, registered := typed.(client.Object); registered {
		ref.Form = form
	}
	return r.GetLive(ctx, ref)
}

// GetOwner returns the owner as the API server has it, or nil if it has gone or has a successor.
func (r *Reader) GetOwner(ctx context.Context, owner marks.Owner) (client.Object, error) {
	obj, err := r.fetch(ctx, owner.Kind, owner.Object, client.ObjectKeyFromObject(owner))
	if err != nil || obj.GetUID() != owner.GetUID() {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// fetch reads an object from the API server, in form's Go type.
func (r *Reader) fetch(ctx context.Context, kind *kinds.Kind, form client.Object, key client.ObjectKey) (client.Object, error) {
	obj := kind.Empty(form)
	if reader := r.apiReader(); reader != nil {
		return obj, reader.Get(ctx, key, obj, unwaited)
	}
	u := kind.Empty(&unstructured.Unstructured{}) // By default, a manager's client does not cache these.
	if err := r.client.Get(ctx, key, u, unwaited); err != nil {
		return nil, err
	}
	return obj, kind.MoveInto(obj, u)
}

// apiReader returns nil if there is only the client.
func (r *Reader) apiReader() client.Reader {
	if r.givenReader != nil {
		return r.givenReader
	}
	if reader := r.clusterReader.Load(); reader != nil {
		return *reader
	}
	return nil
}

// Consistency is the option for a write of obj that changes base. It lets the author's own reads wait for that
// write only where a cache is known to hold such objects.
func (r *Reader) Consistency(ref Ref, base View, obj client.Object) live.Unwaited {
	if !ref.cached() || base.Live || !kinds.SameForm(obj, ref.Form) {
		return unwaited
	}
	cacheFilled := r.running() != nil || ref.listed.answered.Load()
	return live.Unwaited(!cacheFilled || ref.listed.optional)
}
