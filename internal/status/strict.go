package status

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/live"
)

// onlyOurFieldsAreUnknown reports whether strict field validation refused patch, but not for a field of the
// caller's. This library sets conditions and observedGeneration without knowing the schema, so a CRD that
// lacks some of that must not keep the rest from being stored. It costs a dry run, after such a refusal only.
func onlyOurFieldsAreUnknown(ctx context.Context, c client.Client, obj client.Object, patch document, refusal error) bool {
	if !isUndecodable(refusal) {
		return false
	}
	callers := maps.Clone(patch)
	delete(callers, "conditions")
	delete(callers, "observedGeneration")
	data, err := json.Marshal(document{"status": callers})
	if err != nil {
		return false
	}
	err = c.Status().Patch(ctx, live.Blank(obj), client.RawPatch(types.MergePatchType, data), client.DryRunAll)
	// Validation comes after decoding, and may well miss what was left out.
	failedLater := apierrors.IsInvalid(err) && !isUndecodable(err)
	return err == nil || failedLater
}

// isUndecodable recognises the refusal of a patch whose result does not decode, as with an unknown field under
// strict validation. The API server blames the patch as a whole.
func isUndecodable(err error) bool {
	return slices.ContainsFunc(invalidFields(err), func(cause metav1.StatusCause) bool { return cause.Field == "patch" })
}

// invalidFields returns the causes of an Invalid error, and none for any other.
func invalidFields(err error) []metav1.StatusCause {
	var status *apierrors.StatusError
	if !apierrors.IsInvalid(err) || !errors.As(err, &status) || status.ErrStatus.Details == nil {
		return nil
	}
	return status.ErrStatus.Details.Causes
}
