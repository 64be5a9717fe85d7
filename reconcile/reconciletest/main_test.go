package reconciletest_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

var (
	cluster = testcluster.Shared{Options: testcluster.Options{CRDs: testapi.CRDs()}}
	scheme  = testapi.NewScheme()
)

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() || os.Getenv("KUBEBUILDER_ASSETS") == "" {
		skipExampleCheck()
	}
	cluster.Run(m)
}

// skipExampleCheck adds to the -skip flag, since an example cannot skip itself.
func skipExampleCheck() {
	skip := flag.Lookup("test.skip").Value
	_ = skip.Set(strings.TrimPrefix(skip.String()+"|^ExampleCheck$", "|")) // A string flag takes any value.
}

type (
	App      = testapi.App
	Scenario = reconciletest.Scenario
	Step     = reconciletest.Step
)

const cleanup = "example.com/cleanup"

func converges(t *testing.T, s Scenario) error {
	t.Helper()
	s.Scheme = scheme
	return reconciletest.Converges(t.Context(), cluster.Get(t).Config, s)
}

func tryCheck(t *testing.T, s Scenario) (reconciletest.Report, error) {
	t.Helper()
	s.Scheme = scheme
	return reconciletest.Check(t.Context(), cluster.Get(t).Config, s)
}

func check(t *testing.T, s Scenario) reconciletest.Report {
	t.Helper()
	report, err := tryCheck(t, s)
	require.NoError(t, err)
	return report
}

func passes(t *testing.T, s Scenario) reconciletest.Report {
	t.Helper()
	report := check(t, s)
	require.NoError(t, report.Err())
	return report
}

func onlyFinding(t *testing.T, report reconciletest.Report) reconciletest.Finding {
	t.Helper()
	require.Equal(t, 1, len(report.Findings), "%v\n%v", report, report.Err())
	return report.Findings[0]
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func createApp(ctx context.Context, c client.Client, namespace string) error {
	config := map[string]string{"a": "1", "b": "2", "c": "3", "d": "4"}
	return c.Create(ctx, &App{ObjectMeta: named(namespace, "web"), Spec: testapi.AppSpec{Image: "web:1", Config: config}})
}

func editApp(ctx context.Context, c client.Client, namespace string) error {
	return c.Patch(ctx, &App{ObjectMeta: named(namespace, "web")}, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"image":"web:2"}}`)))
}

// body is a pass after its object has been read.
type body func(ctx context.Context, c client.Client, app *App) error

func (f body) reconciler(c client.Client) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		app := &App{}
		if err := c.Get(ctx, req.NamespacedName, app); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		return ctrl.Result{}, f(ctx, c, app)
	})
}

// plain creates one App, for a controller that watches it and all that it owns.
func plain(f body) Scenario { return remembering(func() body { return f }) }

// remembering is plain for a body with a memory, which each process gets anew.
func remembering(build func() body) Scenario {
	return Scenario{
		For:   &App{},
		New:   func(c client.Client) (reconcile.Reconciler, error) { return build().reconciler(c), nil },
		Steps: []Step{createApp},
	}
}

// watching is plain with the watches that configure adds.
func watching(configure func(*builder.Builder), f body) Scenario {
	return Scenario{
		Setup: func(mgr ctrl.Manager) error {
			b := ctrl.NewControllerManagedBy(mgr)
			configure(b)
			return b.Complete(f.reconciler(mgr.GetClient()))
		},
		Steps: []Step{createApp},
	}
}

func filtered(p predicate.Predicate) func(*builder.Builder) {
	return func(b *builder.Builder) { b.For(&App{}, builder.WithPredicates(p)) }
}

func setPhase(ctx context.Context, c client.Client, app *App, phase string) error {
	if app.Status.Phase == phase {
		return nil
	}
	app.Status.Phase = phase
	return c.Status().Update(ctx, app)
}

func markDone(ctx context.Context, c client.Client, app *App) error {
	return setPhase(ctx, c, app, "Done")
}

func ensure(ctx context.Context, c client.Client, app *App, child client.Object, mutate func()) error {
	_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error {
		mutate()
		return ctrl.SetControllerReference(app, child, scheme)
	})
	return err
}

func ensureConfig(ctx context.Context, c client.Client, app *App, value string) error {
	cm := &corev1.ConfigMap{ObjectMeta: named(app.Namespace, app.Name)}
	return ensure(ctx, c, app, cm, func() { cm.Data = map[string]string{"value": value} })
}

func addFinalizer(ctx context.Context, c client.Client, app *App) error {
	if controllerutil.AddFinalizer(app, cleanup) {
		return c.Update(ctx, app)
	}
	return nil
}

// finalize runs clean for an App that is being deleted, and then lets it go.
func finalize(ctx context.Context, c client.Client, app *App, clean func() error) error {
	if !controllerutil.RemoveFinalizer(app, cleanup) {
		return nil
	}
	if err := clean(); err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Update(ctx, app))
}

// registry is a system outside the cluster, which numbers its records.
type registry struct {
	mu      sync.Mutex
	last    int
	records map[string]string // the id to the owner's name
}

func (r *registry) attach(s Scenario) Scenario {
	s.Reset = func(context.Context) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.last, r.records = 0, map[string]string{}
		return nil
	}
	s.Snapshot = func(context.Context) (any, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return maps.Clone(r.records), nil
	}
	return s
}

func (r *registry) create(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last++
	id := fmt.Sprint("id", r.last)
	r.records[id] = name
	return id
}

func (r *registry) find(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, owner := range r.records {
		if owner == name {
			return id
		}
	}
	return ""
}

func (r *registry) ensure(name string) string {
	if id := r.find(name); id != "" {
		return id
	}
	return r.create(name)
}

func (r *registry) remove(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.records, func(_, owner string) bool { return owner == name })
	return nil
}

// keeping is a controller whose finalizer guards a record, around f.
func (r *registry) keeping(f body) body {
	return func(ctx context.Context, c client.Client, app *App) error {
		if app.DeletionTimestamp != nil {
			return finalize(ctx, c, app, func() error { return r.remove(app.Name) })
		}
		if err := addFinalizer(ctx, c, app); err != nil {
			return err
		}
		return f(ctx, c, app)
	}
}
