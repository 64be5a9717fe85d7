package ownership

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Teardown deletes owner's children in order, for a finalizer's cleanup. It deletes the children that are in no
// stage, and then the stages from last to first, each when the one after it is gone. It returns a Wait until all are gone.
//
// It reads only the kinds and names of the stages' children, and ignores Condition and Hold. Like Prune, it spares
// retained children, and it sends the same requests. A child that is listed twice is an error before any write.
// A stage's child outside owner's namespace costs a GET if the cache lacks it, since nothing else would remove it.
//
// A child's own dependents, such as its Pods, go in the background and are not waited for. If owner is deleted with
// --cascade=foreground, the garbage collector deletes all its children at once, whatever their stage.
func (c *Children) Teardown(ctx context.Context, owner client.Object, stages ...Stage) error {
	o, err := c.ownerOf(owner)
	if err != nil {
		return err
	}
	listed, members := sets.New[kinds.Key](), make([][]*child, len(stages))
	located := sets.New[kinds.Key]() // Unlike listed, it has no guesses for a kind that is not served.
	for i, stage := range stages {
		if members[i], err = c.locateAll(o, stage.Children, listed); err != nil {
			return err
		}
		for _, ch := range members[i] {
			if err := ch.listOnce(located); err != nil {
				return err
			}
		}
	}
	report, err := c.prune(ctx, o, listed, allChildren)
	var down outage
	for _, stage := range slices.Backward(members) {
		if err != nil || report.Err() != nil {
			break
		}
		for _, ch := range stage {
			if !down.covers(ch.ref.Kind) {
				removeErr := ch.remove(ctx, childcache.View{}, allChildren, &report)
				down.note(ch.ref.Kind, removeErr)
				err = errors.Join(err, removeErr)
			}
		}
	}
	return cmp.Or(err, report.Err())
}
