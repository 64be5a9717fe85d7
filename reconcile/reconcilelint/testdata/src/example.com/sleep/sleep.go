package sleep

import (
	"context"
	clock "time"

	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/reconcile"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"

	"example.com/api"
)

type reconciler struct{ time fake }

type fake struct{}

func (fake) Sleep(clock.Duration) {}

func (r reconciler) Reconcile(context.Context, ctrl.Request) (ctrl.Result, error) {
	clock.Sleep(1)   // want `time.Sleep holds a worker of the controller.*return a Result with RequeueAfter`
	<-clock.After(1) // want `time.After holds a worker`
	select {
	case <-clock.After(1):
	default:
	}
	poll(1)
	wait := func() { clock.Sleep(1) } // want `holds a worker`
	wait()
	now(func() { clock.Sleep(1) }) // want `holds a worker`
	for _, step := range []func(){r.step} {
		step()
	}

	r.time.Sleep(1)
	go background()
	for _, job := range []func(){background} {
		go job()
	}
	jobs := []func(){func() { clock.Sleep(1) }}
	for i := range jobs {
		go func() { jobs[i]() }()
	}
	go func() { clock.Sleep(1) }()
	later(func() { clock.Sleep(1) })
	clock.AfterFunc(1, func() { clock.Sleep(1) })

	return ctrl.Result{}, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		clock.Sleep(1) // want `holds a worker`
		return nil
	})
}

func poll[T any](v T) {
	clock.Sleep(1) // want `holds a worker`
	poll(v)
}

func (reconciler) step() { clock.Sleep(1) } // want `holds a worker`

func now(f func())   { f() }
func later(f func()) { go f() }
func background()    { clock.Sleep(1) }

// Reconcile has only the name.
func Reconcile() { clock.Sleep(1) }

var _, _ = reconcile.New(nil, &api.App{}, func(context.Context, *api.App) (ctrl.Result, error) {
	clock.Sleep(1) // want `holds a worker`
	return ctrl.Result{}, nil
}, reconcile.Options[*api.App]{})

var _ = finalizer.Finalizer[*api.App]{Cleanup: func(context.Context, *api.App) error {
	clock.Sleep(1) // want `holds a worker`
	return nil
}}
