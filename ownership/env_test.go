package ownership_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

const (
	managerName = "app.example.com"
	ownerLabel  = managerName + "/owner-uid"
	hashKey     = managerName + "/hash"

	patience = time.Minute
	tick     = 5 * time.Millisecond
)

var (
	cluster = testcluster.Shared{Options: testcluster.Options{
		CRDs:        append(testapi.CRDs(), "testdata/widgets.yaml"),
		Controllers: []string{"garbagecollector", "clusterrole-aggregation"},
	}}
	scheme = newScheme()
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	cluster.Run(m)
}

// mode is how the Children under test reaches the API server.
type mode string

const (
	withSource mode = "Source" // a manager's client, and Source
	withOwns   mode = "Owns"   // a manager's client, whose informers for Kinds are running
	direct     mode = "direct"
	faked      mode = "fake"
)

var (
	cachedModes = []mode{withSource, withOwns}
	realModes   = []mode{withSource, withOwns, direct}
	allModes    = []mode{withSource, withOwns, direct, faked}
)

type setup struct {
	ownership.Options
	cluster *testcluster.Cluster // nil for the shared one
	// cache is confined to the test's namespace, unless everywhere is set.
	cache      cache.Options
	everywhere bool
	namespaces bool // use a cache of several namespaces
	lag        time.Duration
	user       string
	// expiring leaves the timer on. It forgets a write within seconds, so a stall would cost a request.
	expiring bool

	fakeManagedFields bool
}

// env is a namespace, an owner in it, and a Children whose requests are recorded.
type env struct {
	*testing.T
	setup
	ctx      context.Context
	mode     mode
	ns       string
	owner    *testapi.App
	admin    client.Client // not recorded; its writes are by the field manager "someone"
	client   client.Client
	mgr      manager.Manager
	children *ownership.Children
	queue    workqueue.TypedRateLimitingInterface[reconcile.Request]

	clock      testClock
	watches    testcluster.Lag
	recorder   reconciletest.Recorder
	fakeWrites []string
	hook       atomic.Pointer[func(*http.Request, http.RoundTripper) (*http.Response, error)]
	stopSource func()
}

// testClock is the real time. Its timers run only if asked to.
type testClock struct {
	clock.RealClock
	timers bool
}

func (c *testClock) AfterFunc(d time.Duration, f func()) clock.Timer {
	if !c.timers {
		return nil
	}
	return c.RealClock.AfterFunc(d, f)
}

func each(t *testing.T, modes []mode, s setup, test func(e *env)) {
	t.Parallel()
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) {
			t.Parallel()
			test(newEnv(t, m, s))
		})
	}
}

func kinds(objs ...client.Object) setup { return setup{Options: ownership.Options{Kinds: objs}} }

var (
	configMaps  = kinds(&corev1.ConfigMap{})
	secrets     = kinds(&corev1.Secret{})
	deployments = kinds(&appsv1.Deployment{})
	jobs        = kinds(&batchv1.Job{})
	usual       = kinds(&corev1.ConfigMap{}, &appsv1.Deployment{}, &corev1.Service{})
)

func (s setup) with(change func(*setup)) setup {
	change(&s)
	return s
}

func (s setup) strategy(strategy ownership.Strategy) setup {
	s.OnChange = func(client.Object) ownership.Strategy { return strategy }
	return s
}

func newEnv(t *testing.T, m mode, s setup) *env {
	e := &env{T: t, setup: s, ctx: t.Context(), mode: m, ns: "default", stopSource: func() {}}
	e.clock.timers = s.expiring
	if m == faked {
		e.useFake()
	} else {
		e.useCluster()
	}
	e.owner = e.newOwner("web")
	e.restart()
	return e
}

func newAdmin(t testing.TB) client.Client { return adminOf(t, cluster.Get(t)) }

func adminOf(t testing.TB, server *testcluster.Cluster) client.Client {
	c, err := client.New(server.Config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	return client.WithFieldOwner(c, "someone")
}

func (e *env) useCluster() {
	if e.cluster == nil {
		e.cluster = cluster.Get(e.T)
	}
	e.admin = adminOf(e.T, e.cluster)
	e.ns = testcluster.Namespace(e.T, e.admin)
	cfg := e.cluster.Config
	if e.user != "" {
		e.user += "-" + e.ns
		cfg = e.cluster.As(e.user)
	}
	e.watches.Delay = e.lag
	cfg = testcluster.Intercept(e.watches.Wrap(e.recorder.Wrap(cfg)), func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if hook := e.hook.Load(); hook != nil {
			return (*hook)(req, next)
		}
		return next.RoundTrip(req)
	})
	if e.mode == direct {
		var err error
		e.client, err = client.New(cfg, client.Options{Scheme: scheme})
		require.NoError(e, err)
		return
	}
	if e.namespaces {
		e.cache.DefaultNamespaces = map[string]cache.Config{e.ns: {}, "kube-public": {}}
	} else if !e.everywhere {
		e.cache.DefaultFieldSelector = fields.OneTermEqualSelector("metadata.namespace", e.ns)
	}
	e.mgr = testcluster.NewManager(e.T, cfg, manager.Options{Scheme: scheme, Cache: e.cache})
	e.client = e.mgr.GetClient()
	testcluster.StartManager(e.T, e.mgr)
	if e.user == "" {
		for _, kind := range e.Kinds {
			_, err := e.mgr.GetCache().GetInformer(e.ctx, kind, cache.BlockUntilSynced(false))
			require.NoError(e, err)
		}
		require.True(e, e.mgr.GetCache().WaitForCacheSync(e.ctx))
	}
}

func (e *env) useFake() {
	builder := fake.NewClientBuilder().WithScheme(newScheme()) // It adds kinds to its scheme, which others must not be reading.
	if e.fakeManagedFields {
		builder = builder.WithReturnManagedFields()
	}
	store := builder.Build()
	e.admin = client.WithFieldOwner(store, "someone")
	note := func(verb string) { e.fakeWrites = append(e.fakeWrites, verb) }
	e.client = interceptor.NewClient(store, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			note("create")
			return c.Create(ctx, obj, opts...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			note("patch")
			return c.Patch(ctx, obj, patch, opts...)
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			note("delete")
			return c.Delete(ctx, obj, opts...)
		},
	})
}

// restart replaces the Children with one that remembers nothing. As after a real restart, the cache is current.
func (e *env) restart() {
	e.stopSource()
	if e.children != nil && e.mgr != nil {
		for _, kind := range e.Kinds {
			e.allSeen(kind)
		}
	}
	var err error
	e.children, err = ownership.NewWithClock(e.client, managerName, e.Options, &e.clock)
	require.NoError(e, err)
	ownership.DiscoverOften(e.children)
	if e.mode == withSource {
		e.queue, e.stopSource = e.start(e.children.Source(e.mgr, &testapi.App{}))
		e.drain()
	}
}

// start runs a source into a queue of its own.
func (e *env) start(src source.SyncingSource) (workqueue.TypedRateLimitingInterface[reconcile.Request], func()) {
	ctx, cancel := context.WithCancel(e.ctx)
	q := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	e.Cleanup(q.ShutDown)
	require.NoError(e, src.Start(ctx, q))
	require.NoError(e, src.WaitForSync(ctx))
	return q, cancel
}

// drain empties the queue and returns the names in it.
func (e *env) drain() (names []string) {
	for e.queue.Len() > 0 {
		request, _ := e.queue.Get()
		e.queue.Done(request)
		names = append(names, strings.TrimPrefix(request.String(), e.ns+"/"))
	}
	return names
}

func (e *env) newOwner(name string) *testapi.App {
	owner := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: name}}
	require.NoError(e, e.admin.Create(e.ctx, owner))
	return owner
}

// requests runs f and returns the verbs that it sent, with the status code of those that failed. The
// reads of a client with no cache are left out, and so are the informers' own.
func (e *env) requests(f func()) []string {
	// On a busy machine a watch can lag for longer than a read waits, which would add a GET.
	return e.record(func() { ownership.Patiently(e.children, f) })
}

func (e *env) record(f func()) []string {
	e.recorder.Reset()
	e.fakeWrites = nil
	f()
	verbs := e.fakeWrites
	for _, r := range e.recorder.Requests() {
		switch {
		case r.Verb == "watch", e.mode == direct && (r.Verb == "get" || r.Verb == "list"):
		case r.Code >= 400:
			verbs = append(verbs, fmt.Sprintf("%s %d", r.Verb, r.Code))
		default:
			verbs = append(verbs, r.Verb)
		}
	}
	return verbs
}

func (e *env) sends(f func(), verbs ...string) {
	e.Helper()
	assert.Equal(e, verbs, e.requests(f), "%v", e.recorder.Writes())
}

func (e *env) writes(f func()) []string {
	return slices.DeleteFunc(e.record(f), func(verb string) bool { return strings.HasPrefix(verb, "get") || verb == "list" })
}

// realWrites is writes without the dry runs.
func (e *env) realWrites(f func()) (verbs []string) {
	e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil && req.Method != http.MethodGet && !req.URL.Query().Has("dryRun") {
			verb := strings.Replace(strings.ToLower(req.Method), "post", "create", 1)
			if resp.StatusCode >= 400 {
				verb = fmt.Sprint(verb, " ", resp.StatusCode)
			}
			verbs = append(verbs, verb)
		}
		return resp, err
	})
	defer e.hook.Store(nil)
	f()
	return verbs
}

func (e *env) apply(child client.Object) bool {
	e.Helper()
	changed, err := e.children.Apply(e.ctx, e.owner, child)
	require.NoError(e, err)
	return changed
}

func (e *env) applyErr(child client.Object) error {
	_, err := e.children.Apply(e.ctx, e.owner, child)
	return err
}

func (e *env) sync(children ...client.Object) ownership.Report {
	e.Helper()
	report, err := e.children.Sync(e.ctx, e.owner, children...)
	require.NoError(e, err)
	return report
}

func (e *env) prune(keep ...client.Object) ownership.Report {
	e.Helper()
	report, err := e.children.Prune(e.ctx, e.owner, keep...)
	require.NoError(e, err)
	return report
}

// atRest checks that child needs no request, also from a Children that remembers nothing.
func (e *env) atRest(child func() client.Object) {
	e.Helper()
	e.seen(child())
	e.sends(func() { assert.False(e, e.apply(child())) })
	e.restart()
	e.sends(func() { assert.False(e, e.apply(child()), "after a restart") })
}

func (e *env) intercept(hook func(*http.Request, http.RoundTripper) (*http.Response, error)) {
	e.hook.Store(&hook)
}

// beforeWrite runs f once, just before the next write is sent.
func (e *env) beforeWrite(f func()) {
	e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method != http.MethodGet {
			e.hook.Store(nil)
			f()
		}
		return next.RoundTrip(req)
	})
}

func assertClass(t assert.TestingT, err error, class reconcile.Class, reason string) {
	o := reconcile.Classify(err)
	assert.Equal(t, string(class)+" "+reason, string(o.Class)+" "+o.Reason, "%v", err)
}
