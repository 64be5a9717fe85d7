package faults

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/backoff"
	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

const finalizerName = "test.example.com/registry"

// operator is one process of the controller under test. For each App it keeps an entry in a registry
// outside the cluster, a ConfigMap, and a Secret named after the image, so that a new image prunes the old.
type operator struct {
	*world
	operatorOptions
	loop     *reconcile.Loop[*testapi.App]
	children *ownership.Children
	mgr      manager.Manager
	requests reconciletest.Recorder
	// exit stops the manager as a signal does, and returns what its Start did.
	exit func() error
}

type operatorOptions struct {
	manager manager.Options
	// config replaces the world's.
	config *rest.Config
	// lean is for many Apps and a heap that only the controller moves: no Secret, few workers, no record of
	// requests, and events that go nowhere, since client-go keeps each for six minutes or more.
	lean bool
	// doomed means that it will stop in mid-pass.
	doomed bool
	// losesWatches means that it will miss events.
	losesWatches bool
}

func (w *world) startOperator(opts operatorOptions) *operator {
	t := w.t
	o := &operator{world: w, operatorOptions: opts}
	cfg := cmp.Or(opts.config, w.config)
	if !opts.lean {
		cfg = o.requests.Wrap(o.gate.wrap(cfg))
	}
	opts.manager.Scheme = scheme
	if opts.doomed && priorityQueueCanDeadlock() {
		opts.manager.Controller.UsePriorityQueue = ptr.To(false)
	}
	opts.manager.Cache.DefaultNamespaces = map[string]cache.Config{w.namespace: {}}
	o.mgr = testcluster.NewManager(t, cfg, opts.manager)
	o.setUp(t)

	// Not testcluster.StartManager, which takes a lost lease for a failure.
	ctx, cancel := context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	done := make(chan error, 1)
	go func() { done <- o.mgr.Start(ctx) }()
	o.exit = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() { _ = o.exit() })
	return o
}

// priorityQueueCanDeadlock is true before controller-runtime v0.25, told by a field of that release. There, an
// item that becomes ready as the queue shuts down blocks the busy workers for good, whatever the reconciler:
// https://github.com/kubernetes-sigs/controller-runtime/issues/3538
func priorityQueueCanDeadlock() bool {
	_, newer := reflect.TypeFor[client.CacheOptions]().FieldByName("EnableReadYourWritesConsistency")
	return !newer
}

func (o *operator) setUp(t *testing.T) {
	opts := reconcile.Options[*testapi.App]{
		Name:      o.namespace,
		Finalizer: finalizer.Finalizer[*testapi.App]{Name: finalizerName, Cleanup: o.deregister},
		Recorder:  o.mgr.GetEventRecorder("app"),
		Backoff:   backoff.Policy{Base: 200 * time.Millisecond, Cap: 2 * time.Second},
		// A worker for every pass that a test holds at once.
		Controller: controller.Options{MaxConcurrentReconciles: 100},
	}
	kinds := []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}}
	if o.lean {
		opts.Recorder, kinds = &events.FakeRecorder{}, kinds[:1]
		opts.Controller.MaxConcurrentReconciles = 4
	}
	var err error
	o.children, err = ownership.New(o.mgr.GetClient(), "app.test.example.com", ownership.Options{Kinds: kinds})
	require.NoError(t, err)
	o.loop, err = reconcile.New(o.mgr.GetClient(), &testapi.App{}, o.sync, opts)
	require.NoError(t, err)
	require.NoError(t, o.loop.Builder(o.mgr).WatchesRawSource(o.children.Source(o.mgr, &testapi.App{})).Complete(o.loop))
}

func (o *operator) sync(ctx context.Context, app *testapi.App) (reconcile.Result, error) {
	if err := o.gate.pass(ctx, app.Name, register, func(context.Context) error { return o.registry.add(app.Name) }); err != nil {
		return reconcile.Result{}, err
	}
	children := []client.Object{&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name + "-config"},
		Data:       map[string]string{"image": app.Spec.Image},
	}}
	if !o.lean {
		children = append(children, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name + "-" + app.Spec.Image},
			StringData: map[string]string{"image": app.Spec.Image},
		})
	}
	report, err := o.children.Sync(ctx, app, children...)
	if err != nil {
		return reconcile.Result{}, err
	}
	app.Status.Details = map[string]string{"image": app.Spec.Image}
	return reconcile.Result{}, report.Err()
}

func (o *operator) deregister(ctx context.Context, app *testapi.App) error {
	return o.gate.pass(ctx, app.Name, deregister, func(context.Context) error {
		o.registry.remove(app.Name)
		return nil
	})
}

// writes returns those since the last awaitRest, the lease's and events aside.
func (o *operator) writes() []reconciletest.Request {
	return slices.DeleteFunc(o.requests.Writes(), func(r reconciletest.Request) bool { return r.Resource == "leases" || r.Resource == "events" })
}

// awaitRest returns once the operator has sent no write for more than a second.
func (o *operator) awaitRest() {
	o.t.Helper()
	o.eventually("the operator to rest", func(t assert.TestingT) {
		o.requests.Reset()
		time.Sleep(1100 * time.Millisecond) // Timestamps have whole seconds.
		assert.Empty(t, o.writes())
	})
}
