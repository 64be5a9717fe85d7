package conditions

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/status"
)

// PatchStatus saves after's whole status with one patch of the status subresource, or sends nothing if
// it equals before's. before is a deep copy of the object as it was read or last saved. A condition
// that changed and changed back keeps its transition time, and is no reason to write. A field that
// neither copy has is left as it is, so copy before anew after each save. A nil list or map without
// omitempty is stored as an empty one, since a CRD requires it.
//
// It keeps what other writers set meanwhile. The patch is locked to after's resourceVersion; on a
// conflict PatchStatus gets the stored object, applies only the changes from before to after, and
// patches again, up to eight times. Objects merge by key and conditions by type; any other list that
// changed is replaced whole. If after has a newer resourceVersion than before, it may hold what others
// wrote in between, so a conflict also costs one list, of the object at that version.
//
// Under strict field validation, a CRD that lacks conditions, observedGeneration or a field of a condition
// costs a refused write and a dry run, and the rest is then stored. Any other unknown field is refused.
//
// A client that wraps c finds the change in the patch's data. The object that it is given has only a kind
// and a name, and what it edits there is not sent.
//
// In a reconcile.Loop, pass the handler's own context and object, so that the Loop hears of the save.
//
// The error is NotFound if the object was deleted or replaced, and names the cause if the kind has no
// status subresource.
//
// Of after it changes only the resourceVersion, and only if the write landed on that very version: a
// stale copy must stay stale, or the caller's next write would erase what it never saw.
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
