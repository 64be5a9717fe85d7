package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/agenda"
)

// process is one life of the operator: real controller-runtime controllers, with the checker's cache,
// queues and transport.
type process struct {
	ctx    context.Context
	cancel context.CancelFunc
	cache  *viewCache
	agenda *agenda.Agenda
	passes map[agenda.Item]*pass // the last of each request
	born   int                   // the world's version when it started

	ownInformers ownInformers

	controllers []manager.Runnable
	started     []<-chan struct{} // for each controller
	running     sync.WaitGroup
}

// lastPasses returns the latest pass of each request, in a repeatable order.
func (p *process) lastPasses() []*pass {
	return slices.SortedFunc(maps.Values(p.passes), func(a, b *pass) int { return a.Compare(b.Item) })
}

// boot starts a new process, and returns when its controllers wait for work.
func (r *run) boot(ctx context.Context) error {
	viewCache, err := newViewCache(r.server, r.world, r.Options.Cache)
	if err != nil {
		return err
	}
	viewCache.onRead = r.noteRead
	p := &process{cache: viewCache, agenda: agenda.New(), passes: map[agenda.Item]*pass{}, born: r.world.version()}
	p.ctx, p.cancel = context.WithCancel(ctx)
	r.process, r.stale = p, nil

	mgr, err := r.newManager(p)
	if err != nil {
		return err
	}
	if err := r.setUp(p, mgr); err != nil {
		return fmt.Errorf("setting up the reconciler: %w", err)
	}
	if len(p.controllers) == 0 {
		return errors.New("the scenario's Setup added no controller to the manager")
	}
	failed := make(chan error, len(p.controllers))
	for _, c := range p.controllers {
		p.running.Go(func() { failed <- c.Start(p.ctx) })
	}
	for _, started := range p.started {
		select {
		case <-started:
			continue
		case err = <-failed:
		case err = <-viewCache.broken:
		case <-time.After(patience):
			err = fmt.Errorf("its sources did not sync in %v", patience)
		}
		return fmt.Errorf("starting the controller: %w", errors.Join(err, ctx.Err()))
	}
	// An informer that has listed may not be watching yet.
	return p.ownInformers.catchUp(ctx)
}

func (r *run) newManager(p *process) (manager.Manager, error) {
	cfg := r.config(r.reconcilerTransport(p))
	cfg.UserAgent = r.userAgent
	clientOptions := r.Options.Client
	clientOptions.HTTPClient, clientOptions.Mapper, clientOptions.Cache = nil, nil, &client.CacheOptions{}
	if given := r.Options.Client.Cache; given != nil {
		clientOptions.Cache.DisableFor, clientOptions.Cache.Unstructured = given.DisableFor, given.Unstructured
	}
	mgr, err := manager.New(cfg, manager.Options{
		Scheme:         r.scheme,
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return r.mapper(), nil },
		NewCache:       func(*rest.Config, cache.Options) (cache.Cache, error) { return p.cache, nil },
		Client:         clientOptions,
		NewClient:      r.Options.NewClient,
		Metrics:        metricsserver.Options{BindAddress: "0"},
		Controller:     config.Controller{SkipNameValidation: ptr.To(true), UsePriorityQueue: r.Options.Controller.UsePriorityQueue},
		// The manager takes logr.Discard for no logger at all, and falls back to the global one.
		Logger: logr.New(log.NullLogSink{}),
	})
	if err != nil {
		return nil, err
	}
	return intercept(mgr, mgr.GetEventRecorder, func(c manager.Runnable) error { return r.adopt(p, c) }), nil
}

func (r *run) setUp(p *process, mgr manager.Manager) error {
	if r.Setup != nil {
		return r.Setup(mgr)
	}
	// EnqueueRequestForOwner would panic on a kind that it cannot look up.
	gvk, err := apiutil.GVKForObject(r.For, r.scheme)
	if err != nil {
		return fmt.Errorf("is the kind of For in Scenario.Scheme? %w", err)
	}
	reconciler, err := r.New(mgr.GetClient())
	if err != nil {
		return err
	}
	b := builder.ControllerManagedBy(mgr).For(r.For)
	if own, ok := reconciler.(interface {
		Builder(manager.Manager) *builder.Builder
	}); ok {
		b = own.Builder(mgr)
	}
	return b.WatchesRawSource(&source.Informer{
		Informer: &informer{cache: p.cache},
		Handler:  handler.EnqueueRequestForOwner(r.scheme, r.mapper(), blank(gvk, key{})),
	}).Complete(reconciler)
}

// adopt gives a controller the checker's queue. A manager has no option for that, but the fields of
// controller-runtime's controller are exported, although its type is not.
func (r *run) adopt(p *process, runnable manager.Runnable) error {
	v := reflect.Indirect(reflect.ValueOf(runnable))
	if v.Kind() != reflect.Struct || !strings.HasPrefix(v.Type().Name(), "Controller[") {
		return nil
	}
	newQueue, ok := field[agenda.QueueMaker](v, "NewQueue")
	do, ok2 := field[reconcile.Reconciler](v, "Do")
	if !ok || !ok2 {
		return fmt.Errorf("cannot drive a %T: only controllers of reconcile.Request are supported", runnable)
	}
	var started <-chan struct{}
	*newQueue, started = p.agenda.Replace(*newQueue, p.ctx.Done())
	*do = &observed{r, *do}
	p.controllers, p.started = append(p.controllers, runnable), append(p.started, started)
	return nil
}

func field[T any](v reflect.Value, name string) (*T, bool) {
	f := v.FieldByName(name)
	if !f.CanSet() {
		return nil, false
	}
	pointer, ok := f.Addr().Interface().(*T)
	return pointer, ok
}

// die kills the process from within a request. The pass's goroutine ends on the spot, where recover
// cannot stop it. One that the pass started gets an error instead, since the pass may be waiting for it.
func (p *process) die() error {
	p.cancel()
	if strings.Contains(string(debug.Stack()), "reconciletest.(*observed).Reconcile") {
		goruntime.Goexit()
	}
	return errDead
}

// halt stops the process, if there is one.
func (r *run) halt() {
	p := r.process
	if p == nil {
		return
	}
	p.cancel()
	stopped := make(chan struct{})
	go func() {
		p.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(patience): // A pass that hangs has been reported.
	}
	r.process = nil
}

// intercepted is the manager that Setup gets. It is never started, so it must not start an event
// broadcaster either. Recorder is a parameter because that type differs between versions of
// controller-runtime.
type intercepted[Recorder any] struct {
	manager.Manager
	add func(manager.Runnable) error
}

func intercept[Recorder any](mgr manager.Manager, _ func(string) Recorder, add func(manager.Runnable) error) intercepted[Recorder] {
	return intercepted[Recorder]{mgr, add}
}

func (m intercepted[Recorder]) Add(r manager.Runnable) error { return m.add(r) }

func (intercepted[Recorder]) GetEventRecorder(string) Recorder { return any(noEvents{}).(Recorder) }

func (intercepted[Recorder]) GetEventRecorderFor(string) record.EventRecorder {
	return &record.FakeRecorder{}
}

type noEvents struct{}

func (noEvents) Eventf(_, _ runtime.Object, _, _, _, _ string, _ ...any) {}

func (noEvents) AnnotatedEventf(_, _ runtime.Object, _ map[string]string, _, _, _, _ string, _ ...any) {
}
