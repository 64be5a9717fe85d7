package workload

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

// Cost is what one step cost, for all its objects together.
type Cost struct {
	// Requests counts by verb and resource, as in "patch apps/status". Lists and watches are left out.
	Requests map[string]int
	// Conflicts are the requests that were answered with 409.
	Conflicts int
	// Lists are counted apart. Filling a cache takes at most one for each kind.
	Lists int
	// Handled counts the passes that went on to the children.
	Handled int
	// Elapsed is the time until the step's result was stored.
	Elapsed time.Duration

	// These are known only for an operator in a process of its own. Heap is its live bytes after the step.
	CPU, ServerCPU time.Duration
	Heap           uint64
}

// Total is the sum of Requests.
func (c Cost) Total() (total int) {
	for _, n := range c.Requests {
		total += n
	}
	return total
}

// Activity counts the calls of Reconcile since the last Take.
type Activity struct{ Passes, Running int }

// Meter counts an operator's passes and requests.
type Meter struct {
	// Divert, if set, is given the reconciler and returns what the controller calls in its place.
	Divert func(reconcile.Reconciler) reconcile.Reconciler

	recorder                 reconciletest.Recorder
	passes, running, handled atomic.Int64
}

// Wrap returns r with its passes counted.
func (m *Meter) Wrap(r reconcile.Reconciler) reconcile.Reconciler {
	if m.Divert != nil {
		r = m.Divert(r)
	}
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		m.running.Add(1)
		defer m.running.Add(-1)
		defer m.passes.Add(1)
		return r.Reconcile(ctx, req)
	})
}

// Handled counts a pass that goes on to the children.
func (m *Meter) Handled() { m.handled.Add(1) }

// Activity is cheap enough to poll.
func (m *Meter) Activity() (Activity, error) {
	running := m.running.Load() // First, so that a pass which ends meanwhile shows in at least one.
	return Activity{Passes: int(m.passes.Load()), Running: int(running)}, nil
}

// Take returns the counts since the last call. The operator must be at rest.
func (m *Meter) Take() (Cost, error) {
	cost := Cost{Requests: map[string]int{}, Handled: int(m.handled.Swap(0))}
	for _, req := range m.recorder.Requests() {
		switch req.Verb {
		case "watch":
		case "list":
			cost.Lists++
		default:
			cost.Requests[reconciletest.Request{Verb: req.Verb, Resource: req.Resource, Subresource: req.Subresource}.String()]++
		}
		if req.Code == http.StatusConflict {
			cost.Conflicts++
		}
	}
	m.recorder.Reset()
	m.passes.Store(0)
	return cost, nil
}
