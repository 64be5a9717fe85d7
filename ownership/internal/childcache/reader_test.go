package childcache_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
)

// An answer is a reader's reply to a Get. Time is that of a synctest bubble.
type answer func(ctx context.Context, into client.Object) error

func version(resourceVersion string) answer {
	return func(_ context.Context, into client.Object) error {
		into.SetResourceVersion(resourceVersion)
		return nil
	}
}

func failure(err error) answer { return func(context.Context, client.Object) error { return err } }

var (
	missedByCache  = failure(apierrors.NewNotFound(schema.GroupResource{Resource: "ConfigMap"}, "web"))
	missedByServer = failure(apierrors.NewNotFound(schema.GroupResource{Resource: "configmaps"}, "web"))
)

func neverFills(ctx context.Context, _ client.Object) error {
	<-ctx.Done()
	return apierrors.NewTimeoutError("failed waiting for the informer to sync", 0)
}

// catchesUp answers as before for the next second.
func catchesUp(before, after answer) answer {
	var first time.Time
	return func(ctx context.Context, into client.Object) error {
		if first.IsZero() {
			first = time.Now()
		}
		if time.Since(first) < time.Second {
			return before(ctx, into)
		}
		return after(ctx, into)
	}
}

func answering(a answer) client.Client {
	return interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
		Get: func(ctx context.Context, _ client.WithWatch, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
			return a(ctx, into)
		},
	})
}

// readerOf lists ConfigMaps.
func readerOf(t *testing.T, cached client.Client, server client.Reader) (*childcache.Reader, childcache.Ref) {
	r := childcache.New(cached, server, marks.NewNames("us"), clocktesting.NewFakeClock(time.Now()))
	require.NoError(t, r.Add(&corev1.ConfigMap{}, false))
	return r, refTo(t, r, &corev1.ConfigMap{})
}

func refTo(t *testing.T, r *childcache.Reader, obj client.Object) childcache.Ref {
	kind, err := r.Kinds.Of(obj)
	require.NoError(t, err)
	return r.Ref(kind, kinds.Key{Kind: kind.ID, Namespace: "home", Name: "web"}, obj)
}

func TestReadIsNeverOlderThanOurLastWrite(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string // our last write
		cache    answer
		want     string // "server" if it asked there
		waits    time.Duration
	}{
		"cached":                          {cache: version("1"), want: "1"},
		"absent":                          {cache: missedByCache},
		"cache has our write":             {from: "9", to: "10", cache: version("10"), want: "10"},
		"cache has a later write":         {from: "9", to: "10", cache: version("11"), want: "11"},
		"cache lags":                      {from: "9", to: "10", cache: catchesUp(version("9"), version("10")), want: "10", waits: time.Second},
		"cache lags behind a create":      {to: "1", cache: catchesUp(missedByCache, version("1")), want: "1", waits: time.Second},
		"versions are no numbers":         {from: "b", to: "a", cache: catchesUp(version("b"), version("a")), want: "a", waits: time.Second},
		"cache is stuck":                  {from: "9", to: "10", cache: version("9"), want: "server", waits: 2 * time.Second},
		"cache is stuck at no number":     {from: "b", to: "a", cache: version("b"), want: "server", waits: 2 * time.Second},
		"cache has an unknown version":    {from: "b", to: "a", cache: version("c"), want: "server", waits: 2 * time.Second},
		"client has no cache to wait for": {to: "1", cache: missedByServer, want: "server"},
		"cache is not started":            {cache: failure(&cache.ErrCacheNotStarted{}), want: "server"},
		"cache never fills":               {cache: neverFills, want: "server", waits: 3 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, ref := readerOf(t, answering(c.cache), answering(version("server")))
			if c.to != "" {
				wrote(r, ref, c.from, c.to)
			}
			start := time.Now()
			view, _, err := r.Get(t.Context(), ref)
			require.NoError(t, err, name)
			got := ""
			if view.Exists() {
				got = view.GetResourceVersion()
			}
			assert.Equal(t, c.want, got, name)
			assert.Equal(t, c.want == "server", view.Live, name)
			assert.Equal(t, c.waits, time.Since(start).Truncate(100*time.Millisecond), name)
		})
	}
}

func TestCacheIsTrustedAgainOnceItShowsTheServersUnorderedVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ref := readerOf(t, answering(version("c")), answering(version("c")))
		wrote(r, ref, "b", "a")
		for _, asksServer := range []bool{true, false} {
			view, _, err := r.Get(t.Context(), ref)
			require.NoError(t, err)
			assert.Equal(t, asksServer, view.Live)
		}
	})
}

func wrote(r *childcache.Reader, ref childcache.Ref, from, to string) {
	result := tracker.Result{After: &metav1.ObjectMeta{ResourceVersion: to}, Watched: true}
	if from != "" {
		result.Before = &metav1.ObjectMeta{ResourceVersion: from}
	}
	r.Tracker.Writing(ref.Key, tracker.Writer{}, func() tracker.Result { return result })
}

func TestCacheThatNeverFillsIsWaitedForOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ref := readerOf(t, answering(neverFills), answering(version("server")))
		start := time.Now()
		for range 10 {
			_, _, err := r.Get(t.Context(), ref)
			require.NoError(t, err)
		}
		assert.Less(t, time.Since(start), 4*time.Second)
	})
}

func TestWaitForTheCacheEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ref := readerOf(t, answering(version("1")), answering(version("server")))
		wrote(r, ref, "1", "2")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, _, err := r.Get(ctx, ref)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestServerIsAskedForWhatNoCacheHolds(t *testing.T) {
	r, hidden := readerOf(t, answering(missedByCache), answering(version("server")))
	r.Tracker.Note(hidden.Key, func(f *tracker.Facts) { f.MissingFromCache = true })
	for _, ref := range []childcache.Ref{hidden, refTo(t, r, &corev1.Secret{})} {
		view, _, err := r.Get(t.Context(), ref)
		require.NoError(t, err)
		assert.True(t, view.Live && view.Exists(), ref.Key)
	}
}

func TestServersRefusalIsNotTakenForAMissingCache(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "web", errors.New("no"))
	r, ref := readerOf(t, answering(failure(forbidden)), answering(version("server")))
	_, _, err := r.Get(t.Context(), ref)
	assert.ErrorIs(t, err, forbidden)
}

func TestKindIsListedOnceAndMayThenBeMadeOptional(t *testing.T) {
	r, _ := readerOf(t, fake.NewFakeClient(), nil)
	assert.ErrorContains(t, r.Add(&corev1.ConfigMap{}, false), "listed twice")
	assert.NoError(t, r.Add(&corev1.ConfigMap{}, true))
	assert.ErrorContains(t, r.Add((*corev1.Secret)(nil), false), "nil")
	assert.Len(t, r.AllListed(), 1)
}

func ownerWith(uid types.UID) marks.Owner {
	obj := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: "owner", UID: uid}}
	return marks.NewOwner(obj, kinds.New(corev1.SchemeGroupVersion.WithKind("Secret")))
}

func TestOwnersSuccessorIsNotTheOwner(t *testing.T) {
	r, _ := readerOf(t, fake.NewFakeClient(ownerWith("1").Object), nil)
	for uid, found := range map[types.UID]bool{"1": true, "0": false} {
		owner, err := r.GetOwner(t.Context(), ownerWith(uid))
		require.NoError(t, err)
		assert.Equal(t, found, owner != nil)
	}
}

func TestLabelledChildrenAreListedInTheOwnersNamespaceOrEverywhere(t *testing.T) {
	child := func(namespace, owner string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "of-" + owner, Labels: map[string]string{"us/owner-uid": owner}}}
	}
	r, _ := readerOf(t, fake.NewFakeClient(child("home", "1"), child("away", "1"), child("home", "2")), nil)
	for everywhere, want := range map[bool]int{false: 1, true: 2} {
		for _, live := range []bool{false, true} {
			views, err := r.Labelled(t.Context(), r.AllListed()[0], ownerWith("1"), everywhere, live)
			require.NoError(t, err)
			require.Len(t, views, want)
			assert.Equal(t, live, views[0].Live)
		}
	}
}

func TestScopeIsGuessedOnTheFakeClient(t *testing.T) {
	r, _ := readerOf(t, fake.NewFakeClient(), nil)
	for obj, want := range map[client.Object]bool{&corev1.Secret{}: true, &rbacv1.ClusterRole{}: false} {
		namespaced, err := r.Namespaced(refTo(t, r, obj).Kind, "")
		require.NoError(t, err)
		assert.Equal(t, want, namespaced, "%T", obj)
	}
}

func TestDriftOnTheFakeClientIgnoresOthersLabels(t *testing.T) {
	codec := canonical.Codec{Kind: kinds.New(corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	desired := &corev1.ConfigMap{Data: map[string]string{"a": "b"}}
	stored := desired.DeepCopy()
	stored.Labels = map[string]string{"theirs": "1"}
	assert.True(t, childcache.SameValues(codec, desired, stored))
	stored.Data["a"] = "edited"
	assert.False(t, childcache.SameValues(codec, desired, stored))
}

func TestSourceSaysWhatItWaitsForAndStartsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, broken := make(chan struct{}), errors.New("broken")
		source := &childcache.SyncingSource{Name: "children", SetUp: func(_ context.Context, _ childcache.Queue, waitingFor func(string)) error {
			waitingFor("Secret")
			<-release
			return broken
		}}
		assert.ErrorContains(t, source.WaitForSync(t.Context()), "not started")
		require.NoError(t, source.Start(t.Context(), nil))
		assert.ErrorContains(t, source.Start(t.Context(), nil), "already started")

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.ErrorContains(t, source.WaitForSync(ctx), "waiting for the cache of Secret")
		close(release)
		assert.ErrorIs(t, source.WaitForSync(t.Context()), broken)
	})
}
