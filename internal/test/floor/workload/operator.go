package workload

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// Operator is a controller for Apps, as a Driver sees it.
type Operator interface {
	// Start begins with no memory of an earlier run.
	Start(context.Context) error
	// Stop waits for the operator to end. It does nothing if it is not running.
	Stop() error
	Activity() (Activity, error)
	Take() (Cost, error)
}

// InProcess is an Operator that runs on a manager in this process.
type InProcess struct {
	Meter
	Config *rest.Config
	// Setup adds the controller, and reports its passes to the Meter.
	Setup func(manager.Manager, *Meter) error
	// Scheme is testapi's if nil.
	Scheme *runtime.Scheme
	// Namespace limits the cache. Empty means all, as an operator usually runs.
	Namespace string
	// Cache returns the options of each new manager's cache. Nil means the default.
	Cache func() cache.Options

	stop func() error
}

// Start makes a new manager and runs it until Stop.
func (o *InProcess) Start(ctx context.Context) error {
	opts := manager.Options{Scheme: o.Scheme}
	if opts.Scheme == nil {
		opts.Scheme = testapi.NewScheme()
	}
	opts.Metrics.BindAddress = "0"
	opts.Controller.SkipNameValidation = ptr.To(true)
	if o.Cache != nil {
		opts.Cache = o.Cache()
	}
	if o.Namespace != "" {
		opts.Cache.DefaultNamespaces = map[string]cache.Config{o.Namespace: {}}
	}
	mgr, err := manager.New(o.recorder.Wrap(o.Config), opts)
	if err != nil {
		return err
	}
	if err := o.Setup(mgr, &o.Meter); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() {
		done <- mgr.Start(ctx)
		cancel()
	}()
	o.stop = func() error {
		cancel()
		return <-done
	}
	if !mgr.GetCache().WaitForCacheSync(ctx) {
		return errors.Join(errors.New("the manager stopped before its cache was filled"), o.Stop())
	}
	return nil
}

// Stop ends the manager and waits for it.
func (o *InProcess) Stop() error {
	stop := o.stop
	if o.stop = nil; stop == nil {
		return nil
	}
	return stop()
}
