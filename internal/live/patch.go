package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// attempts bounds one Patch, so that endless conflicts reach the caller.
const attempts = 8

// ErrRefused is a 404 for an object that exists, as from a missing subresource or an admission webhook.
var ErrRefused = errors.New("the object exists, but its patch was answered with 404")

// Edit is a merge patch. At most one of Finalizers and Status is set; with neither, nothing is sent.
type Edit struct {
	Finalizers *[]string
	Status     map[string]any
	// PruneUnknown lets the server drop the fields of Status that the schema lacks, with a warning, even
	// if the client asks for strict field validation.
	PruneUnknown bool
}

func (e Edit) empty() bool { return e.Finalizers == nil && e.Status == nil }

// Patched says how Patch ended.
type Patched struct {
	// Stored is the latest version seen: obj itself if no request was sent.
	Stored client.Object
	// Wrote means that a patch landed, and Exact that it landed on obj's own version.
	Wrote, Exact bool
}

// Patch sends the edit of obj, locked to obj's version. After a conflict it reads the stored object
// and sends the edit of that, as it does from the start with readFirst. It returns NotFound if obj
// was deleted or replaced.
//
// Of obj it changes only the resourceVersion, and only after an exact write: a stale copy must stay
// stale, or its next write would erase what it never saw.
func Patch(ctx context.Context, c client.Client, obj client.Object, readFirst bool, edit func(client.Object) (Edit, error)) (Patched, error) {
	current := obj
	for attempt := 1; ; attempt++ {
		if attempt > 1 || readFirst || obj.GetResourceVersion() == "" {
			var err error
			if current, err = Same(ctx, c, obj); err != nil {
				return Patched{}, err
			}
		}
		e, err := edit(current)
		if err != nil || e.empty() {
			return Patched{Stored: current}, err
		}
		stored := Blank(obj) // A write refills the object that it is given.
		err = e.send(ctx, c, stored, current.GetResourceVersion())
		if err == nil {
			exact := current.GetResourceVersion() == obj.GetResourceVersion()
			if exact && stored.GetResourceVersion() != "" {
				obj.SetResourceVersion(stored.GetResourceVersion())
			}
			return Patched{Stored: stored, Wrote: true, Exact: exact}, nil
		}
		if apierrors.IsNotFound(err) {
			if _, err := Same(ctx, c, obj); err != nil {
				return Patched{}, err
			}
			return Patched{}, fmt.Errorf("%w: %s", ErrRefused, err.Error()) // Not wrapped: callers ignore NotFound.
		}
		if !apierrors.IsConflict(err) || attempt == attempts {
			return Patched{}, err
		}
		if attempt > 1 { // The first conflict is a stale copy; later ones are a race, so step aside.
			select {
			case <-ctx.Done():
				return Patched{}, ctx.Err()
			case <-time.After(rand.N(time.Duration(attempt) * 4 * time.Millisecond)):
			}
		}
	}
}

func (e Edit) send(ctx context.Context, c client.Client, into client.Object, version string) error {
	type metadata struct {
		ResourceVersion string    `json:"resourceVersion,omitempty"`
		Finalizers      *[]string `json:"finalizers,omitempty"`
	}
	data, err := json.Marshal(struct {
		Metadata metadata       `json:"metadata"`
		Status   map[string]any `json:"status,omitzero"`
	}{metadata{version, e.Finalizers}, e.Status})
	if err != nil {
		return err
	}
	patch := client.RawPatch(types.MergePatchType, data)
	switch {
	case e.Status == nil:
		return c.Patch(ctx, into, patch)
	case e.PruneUnknown:
		return c.Status().Patch(ctx, into, patch, client.FieldValidation(metav1.FieldValidationWarn))
	default:
		return c.Status().Patch(ctx, into, patch)
	}
}
