package reconcile

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilekit/reconcilekit/conditions"
)

// cleanUp is the pass of an object that is being deleted.
func (p *pass[T]) cleanUp(ctx context.Context) (Result, error) {
	finalizer := p.opts.Finalizer
	if finalizer.Name == "" {
		return p.gone()
	}
	cleanupRan := false
	finalizer.Cleanup = func(ctx context.Context, obj T) error {
		cleanupRan = true
		defer p.status.Checkpoint()
		return p.catchPanic(ctx, func() error { return p.opts.Finalizer.Cleanup(ctx, obj) })
	}
	if _, err := finalizer.Handle(ctx, p.client, p.obj); err != nil {
		p.unmarkPaused() // Or alerts would excuse a cleanup that is stuck.
		return p.conclude(ctx, err)
	}
	if !cleanupRan {
		return p.gone()
	}
	p.count(Classify(nil))
	if heldByOthers := len(p.obj.GetFinalizers()) > 0; heldByOthers {
		p.saveFinalized(ctx)
	}
	return p.gone()
}

// saveFinalized keeps an object that outlasts our finalizer from going on saying that our cleanup is stuck.
func (p *pass[T]) saveFinalized(ctx context.Context) {
	p.status.Wrote()
	if p.opts.Mark == nil && p.canMark() {
		wasStalled := conditions.Delete(p.obj, conditions.Stalled)
		wasReconciling := conditions.Delete(p.obj, conditions.Reconciling)
		if wasStalled || wasReconciling {
			conditions.MarkFalse(p.obj, conditions.Ready, "Finalized", "Cleanup is done")
		}
	}
	if err := p.save(ctx); client.IgnoreNotFound(err) != nil {
		logf.FromContext(ctx).V(1).Info("Cannot save status after cleanup", "error", err)
	}
}

// gone ends the work on an object that is deleted, or whose deletion no longer waits for us. Under Builder
// its state stays until the deletion's event, to keep a stale read from running the cleanup again.
func (p *pass[T]) gone() (Result, error) {
	p.state.released = true
	if underBuilder := p.managed && p.limiter.installed; !underBuilder {
		p.forget(p.req)
	}
	return Result{}, nil
}
