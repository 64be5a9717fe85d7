package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/agenda"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

// pass is one call of Reconcile.
type pass struct {
	agenda.Item
	subject atomic.Pointer[key] // the object that the request names
	result  reconcile.Result
	err     error
	ended   time.Time
	repeats bool    // it sent a create for an object that its request has already created
	refused Request // the last write that the server refused

	mu    sync.Mutex
	reads []schema.GroupKind // since its last write
	looks map[key]int        // how often it has met an object that waits for the collector
}

func (r *run) runPass(ctx context.Context, it agenda.Item) error {
	current := &pass{Item: it, looks: map[key]int{}}
	r.history.BeginPass(r.title(it))
	r.pass.Store(current)
	select {
	case <-it.Start():
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		return problem(ruleFailing, "a pass does not return",
			fmt.Sprintf("It has run for %v. Only the garbage collector acts during a pass, so it must not wait for another controller.", patience))
	}
	r.writing.Lock() // for a goroutine of the pass that is still in a write
	r.pass.Store(nil)
	r.writing.Unlock()
	if subject := current.subject.Load(); subject != nil {
		r.primary[subject.kind] = true
	}
	current.ended, r.process.passes[it] = time.Now(), current
	dead := r.process.ctx.Err() != nil
	if dead {
		r.history.EndPass("dies")
	} else {
		r.history.EndPass(current.ending())
	}
	if cause := r.aborted.Load(); cause != nil {
		return *cause
	}
	if dead {
		return r.reboot(ctx)
	}
	return nil
}

func (r *run) title(it agenda.Item) string {
	return fmt.Sprintf("pass of %s %s", it.Controller(), r.shortName(it.Namespace, it.Name))
}

func (p *pass) failedForGood() bool { return errors.Is(p.err, reconcile.TerminalError(nil)) }

func (p *pass) ending() string {
	switch {
	case p.failedForGood():
		return fmt.Sprintf("fails for good: %q", state.Clip(p.err.Error()))
	case p.err != nil:
		return fmt.Sprintf("fails: %q", state.Clip(p.err.Error()))
	case p.result.RequeueAfter > 0:
		return "asks for another in " + p.result.RequeueAfter.Round(time.Millisecond).String()
	case p.result.Requeue: //nolint:staticcheck // Deprecated, but reconcilers still return it.
		return "asks for another"
	}
	return "asks for no other"
}

// noteRead precedes each of the reconciler's reads, cached or live. For a list, k has no name.
func (r *run) noteRead(k key) {
	p := r.pass.Load()
	if p == nil {
		return
	}
	p.mu.Lock()
	p.reads = append(p.reads, k.kind)
	p.mu.Unlock()
	// A request is about the first object that is read under its name.
	if k.name != "" && p.Name == k.name && p.Namespace == k.namespace {
		p.subject.CompareAndSwap(nil, &k)
	}
	if r.isPolling(p, k) {
		r.collectDuringPass()
	}
}

func (p *pass) takeReads() []schema.GroupKind {
	p.mu.Lock()
	defer p.mu.Unlock()
	reads := p.reads
	p.reads = nil
	return reads
}

// observed notes how each pass ends.
type observed struct {
	run  *run
	next reconcile.Reconciler
}

func (o *observed) Reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	current := o.run.pass.Load()
	defer func() {
		if p := recover(); p != nil {
			o.run.abort(panicked("the reconciler panicked", p))
		}
	}()
	result, err = o.next.Reconcile(ctx, req)
	current.result, current.err = result, err
	return result, err
}
