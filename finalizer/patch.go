package finalizer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/finalizername"
	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/internal/status"
)

var errNil = errors.New("finalizer: the client or the object is nil")

// Add stores a finalizer on obj. A nil error means that the finalizer now holds the object. The error is NotFound if
// the object was deleted or replaced, or if its deletion began without this finalizer.
//
// It sends one patch, or nothing if obj has the finalizer. The patch carries obj's resourceVersion, so that no other
// controller's finalizer is lost. On a conflict, Add gets the stored object and tries again, up to eight times.
//
// Of obj it changes only the finalizers and, if there was no conflict, the resourceVersion. Your unsaved changes to
// spec or status are neither sent nor lost. A client that wraps c is given an object with only a kind and a name, and
// what it edits there is not sent.
func Add(ctx context.Context, c client.Client, obj client.Object, name string) (changed bool, err error) {
	if c == nil || status.IsNil(obj) {
		return false, errNil
	}
	changed, _, err = replace(ctx, c, obj, name, nil)
	return changed, err
}

// Remove takes finalizers off obj with one patch, or sends nothing if obj has none of them. It retries
// and mutates as Add does. If the object was deleted or replaced it succeeds and touches nothing.
func Remove(ctx context.Context, c client.Client, obj client.Object, names ...string) (changed bool, err error) {
	if c == nil || status.IsNil(obj) {
		return false, errNil
	}
	if !hasAny(obj, names) {
		return false, nil
	}
	changed, err = patch(ctx, c, obj, func(current client.Object) ([]string, error) { return without(current, names), nil })
	if apierrors.IsNotFound(err) {
		obj.SetFinalizers(without(obj, names))
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("removing finalizers %q: %w", names, err)
	}
	return changed, nil
}

// replace adds name and drops legacy in one write. tooLate means that deletion has begun.
func replace(ctx context.Context, c client.Client, obj client.Object, name string, legacy []string) (changed, tooLate bool, err error) {
	if slices.Contains(obj.GetFinalizers(), name) && !hasAny(obj, legacy) {
		return false, false, nil
	}
	if err := finalizername.Validate(name); err != nil {
		return false, false, err
	}
	changed, err = patch(ctx, c, obj, func(current client.Object) ([]string, error) {
		tooLate = current.GetDeletionTimestamp() != nil
		switch want := without(current, legacy); {
		case slices.Contains(want, name):
			return want, nil
		case tooLate:
			return nil, live.NotFound(obj, "is being deleted")
		default:
			return append(want, name), nil
		}
	})
	if err != nil {
		err = fmt.Errorf("adding finalizer %q: %w", name, err)
	}
	return changed, tooLate, err
}

// patch stores the finalizers that want gives for the current version of obj.
func patch(ctx context.Context, c client.Client, obj client.Object, want func(client.Object) ([]string, error)) (changed bool, err error) {
	var names []string
	patched, err := live.Patch(ctx, c, obj, false, func(current client.Object) (edit live.Edit, err error) {
		if names, err = want(current); err == nil && !slices.Equal(names, current.GetFinalizers()) {
			edit.Finalizers = &names
		}
		return edit, err
	})
	if err != nil {
		return false, err
	}
	// Not the reply's list: after the last finalizer goes, the reply can be the object as it was.
	obj.SetFinalizers(names)
	return patched.Wrote, nil
}

func hasAny(obj client.Object, names []string) bool {
	return slices.ContainsFunc(obj.GetFinalizers(), func(name string) bool { return slices.Contains(names, name) })
}

func without(obj client.Object, names []string) (rest []string) {
	for _, name := range obj.GetFinalizers() {
		if !slices.Contains(names, name) {
			rest = append(rest, name)
		}
	}
	return rest
}
