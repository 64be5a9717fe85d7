package conditions

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/status"
)

// PatchStatus saves the changes that you made to an object's status. before is a deep copy of the object as it was
// read or last saved, and after is the object that you edited. Copy before anew after each save.
//
// It sends one patch of the status subresource, or nothing if the two statuses are equal. A condition that changed and
// changed back is no reason to write, and keeps its transition time. The error is NotFound if the object was deleted
// or replaced. If the kind has no status subresource, the error says so.
//
// In a reconcile.Loop, pass the handler's own context and object, so that the Loop hears of the save.
//
// # Other writers
//
// What others have set meanwhile is kept. The patch carries after's resourceVersion. On a conflict, PatchStatus gets
// the stored object, applies only your changes to it and patches again, up to eight times. Objects merge by key, and
// conditions by type. Any other list that you changed is replaced whole. A field that neither copy has is left as it
// is.
//
// If you read after again since you copied before, it may hold what others wrote. A conflict then also costs one list,
// to tell their changes from yours.
//
// # Caveats
//
// Of after, only the resourceVersion is changed, and only if there was no conflict. A stale copy must stay stale, or
// your next write would erase what it never saw.
//
// A nil list or map without omitempty is stored as an empty one, since a CRD requires it.
//
// Under strict field validation, a CRD may lack conditions, observedGeneration or a field of a condition. That costs a
// refused write and a dry run, and the rest is then stored. Any other unknown field is refused.
//
// A client that wraps c finds the change in the patch's data. The object that it is given has only a kind and a name,
// and what it edits there is not sent.
func PatchStatus[T client.Object](ctx context.Context, c client.Client, before, after T) (changed bool, err error) {
	switch {
	case c == nil || status.IsNil(before) || status.IsNil(after):
		return false, errors.New("conditions: PatchStatus needs a client and both objects")
	case client.Object(before) == client.Object(after):
		return false, errors.New("conditions: before and after are the same pointer, so no change can be seen: pass a DeepCopy as before")
	case client.ObjectKeyFromObject(before) != client.ObjectKeyFromObject(after) || before.GetUID() != after.GetUID():
		return false, fmt.Errorf("conditions: before (%q) and after (%q) are different objects", before.GetName(), after.GetName())
	case !status.Has(after):
		return false, nil
	}
	return status.Save(ctx, c, before, after)
}
