package finalizer

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/finalizername"
	"github.com/reconcilekit/reconcilekit/internal/status"
)

// Finalizer ties a finalizer's name to the cleanup that it waits for. The zero value adds none.
type Finalizer[T client.Object] struct {
	// Name is domain-qualified, as in "example.com/cleanup".
	Name string
	// Legacy lists earlier names. They are honoured at deletion, replaced by Name before it, and never added.
	Legacy []string
	// Cleanup releases what the object holds. Any error, a reconcile.Wait included, keeps the finalizer.
	// It may run again after it succeeded, so "already gone" must count as success.
	Cleanup func(context.Context, T) error
}

// Handle does all that a finalizer needs, at the start of a Reconcile. If deleting is true or err is not nil, return
// without creating anything.
//
// For an object in use, it adds the finalizer as [Add] does. For one that is being deleted and has the finalizer, it
// runs Cleanup and then removes it as [Remove] does. It sends one patch in either case, and none if there is nothing
// to do. deleting is true for every object that is being deleted, with or without the finalizer.
func (f Finalizer[T]) Handle(ctx context.Context, c client.Client, obj T) (deleting bool, err error) {
	if c == nil || status.IsNil(obj) {
		return false, errNil
	}
	deleting = obj.GetDeletionTimestamp() != nil
	if err := finalizername.Consistent(f.Name, f.Legacy, f.Cleanup != nil); err != nil || f.Name == "" {
		return deleting, err
	}
	if !deleting {
		_, tooLate, err := replace(ctx, c, obj, f.Name, f.Legacy)
		if tooLate { // obj is stale. The event that brings the deletion is still to come.
			return true, nil
		}
		return false, err
	}
	names := append([]string{f.Name}, f.Legacy...)
	if !hasAny(obj, names) {
		return true, nil
	}
	if err := f.Cleanup(ctx, obj); err != nil {
		return true, err
	}
	_, err = Remove(ctx, c, obj, names...)
	return true, err
}
