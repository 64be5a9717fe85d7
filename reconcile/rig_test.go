package reconcile_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/reconcilekit/reconcilekit/backoff"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/internal/test/fixture"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

var cluster = testcluster.Shared{Options: testcluster.Options{CRDs: testapi.CRDs()}}

func TestMain(m *testing.M) { cluster.Run(m) }

type (
	app     = testapi.App
	options = reconcile.Options[*app]
)

var (
	quick = backoff.Policy{Base: 10 * time.Millisecond, Cap: 50 * time.Millisecond}
	never = backoff.Policy{Base: time.Hour, Cap: time.Hour}
)

func cleanup(f func(context.Context, *app) error) finalizer.Finalizer[*app] {
	return finalizer.Finalizer[*app]{Name: "example.com/cleanup", Cleanup: f}
}

func succeed(context.Context, *app) error { return nil }

// lines collects log lines or events.
type lines struct {
	mu  sync.Mutex
	all []string
}

func (l *lines) add(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, line)
}

func (l *lines) with(part string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.all), func(line string) bool { return !strings.Contains(line, part) })
}

func (l *lines) Eventf(_, _ runtime.Object, kind, reason, _, _ string, _ ...any) {
	l.add(kind + " " + reason)
}

func (l *lines) logger() logr.Logger {
	return funcr.New(func(_, args string) { l.add(args) }, funcr.Options{})
}

// rig runs Loops under a manager that sees one namespace of a real API server.
type rig struct {
	*fixture.Fixture
	t            *testing.T
	mgr          manager.Manager
	logs, events lines
	calls        atomic.Int64
	// configure, if set, finishes the builder.
	configure func(*builder.Builder)
}

func newRig(t *testing.T) *rig {
	r := &rig{Fixture: fixture.New(t, &cluster), t: t}
	r.connect(r.Config)
	return r
}

// connect makes the manager for the next run.
func (r *rig) connect(cfg *rest.Config) {
	r.mgr = testcluster.NewManager(r.t, cfg, manager.Options{
		Scheme: testapi.NewScheme(), Logger: r.logs.logger(), Controller: config.Controller{Logger: r.logs.logger()},
		Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{r.Namespace: {}}},
	})
}

func (r *rig) run(h func(context.Context, *app) error, opts options) (stop func()) {
	return run(r, &app{}, h, opts)
}

func run[T client.Object](r *rig, obj T, h func(context.Context, T) error, opts reconcile.Options[T]) (stop func()) {
	return runHandler(r, obj, func(ctx context.Context, obj T) (reconcile.Result, error) { return reconcile.Result{}, h(ctx, obj) }, opts)
}

func runHandler[T client.Object](r *rig, obj T, h reconcile.Handler[T], opts reconcile.Options[T]) (stop func()) {
	if opts.Name = r.Namespace; opts.Recorder == nil {
		opts.Recorder = &r.events
	}
	loop, err := reconcile.New(r.mgr.GetClient(), obj, func(ctx context.Context, obj T) (reconcile.Result, error) {
		r.calls.Add(1)
		return h(ctx, obj)
	}, opts)
	require.NoError(r.t, err)
	b := loop.Builder(r.mgr)
	if r.configure != nil {
		r.configure(b)
	}
	require.NoError(r.t, b.Complete(loop))
	return testcluster.StartManager(r.t, r.mgr)
}

// brief gives obj's conditions as in "Ready=False/Why Stalled".
func brief(obj client.Object) string {
	var parts []string
	if c, ok := conditions.Get(obj, conditions.Ready); ok {
		parts = append(parts, fmt.Sprintf("Ready=%s/%s", c.Status, c.Reason))
	}
	for _, typ := range []string{conditions.Reconciling, conditions.Stalled, conditions.Paused} {
		if _, ok := conditions.Get(obj, typ); ok {
			parts = append(parts, typ)
		}
	}
	return strings.Join(parts, " ")
}

const ready = "Ready=True/Succeeded"

// await waits until the server shows these conditions, for the current generation.
func (r *rig) await(a *app, want string) *app {
	r.t.Helper()
	var stored *app
	r.Eventually("the conditions are "+want, func() bool {
		stored = r.Stored(a)
		return brief(stored) == want && (conditions.IsCurrent(stored, conditions.Ready) || conditions.IsCurrent(stored, conditions.Paused))
	})
	return stored
}

func (r *rig) awaitCalls(n int64) {
	r.t.Helper()
	r.Eventually(fmt.Sprint("the handler has run ", n, " times"), func() bool { return r.calls.Load() >= n })
}

// awaitPasses waits for n passes to end. Events and metrics follow the status write, so await is too early for them.
func (r *rig) awaitPasses(n float64) {
	r.t.Helper()
	r.Eventually(fmt.Sprint(n, " passes have ended"), func() bool { return r.metric("controller_runtime_reconcile_total") >= n })
}

// rest gives stray passes the time to happen. It spans a second, the grain of condition times.
func (r *rig) rest() { time.Sleep(1200 * time.Millisecond) }

// metric sums this controller's series of a counter that have these label values.
func (r *rig) metric(name string, values ...string) (sum float64) {
	families, err := metrics.Registry.Gather()
	assert.NoError(r.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			missing := append([]string{r.Namespace}, values...)
			for _, label := range m.GetLabel() {
				missing = slices.DeleteFunc(missing, func(v string) bool { return v == label.GetValue() })
			}
			if family.GetName() == name && len(missing) == 0 {
				sum += m.GetCounter().GetValue()
			}
		}
	}
	return sum
}

func (r *rig) errorsCounted() float64 { return r.metric("controller_runtime_reconcile_errors_total") }
