package ownership

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/plan"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
	"github.com/reconcilekit/reconcilekit/ownership/internal/write"
)

// refused handles an update that the API server did not accept.
func (a *applier) refused(ctx context.Context, sent write.Manifest, refusalErr error) (next, error) {
	// A CRD stores nulls as a custom kind does, but it is the API server's own code that validates it.
	builtin := a.ref.Kind.Builtin || a.ref.Kind.Is("apiextensions.k8s.io", "CustomResourceDefinition")
	r := plan.Refused{Cause: refusal.Of(refusalErr), Builtin: builtin}
	if !r.Cause.IsKindsOwn(builtin) {
		return done, refusalErr
	}
	// Only clearing the way writes others' fields back, so for an immutable field the cached child will do.
	showsOurFields := kinds.SameForm(a.live.Object, a.desired) && !a.live.LacksManagedFields()
	cachedWillDo := builtin && len(r.Cause.Immutable) > 0 && showsOurFields
	if !cachedWillDo {
		if current, err := a.readWhole(ctx); err != nil {
			return done, err
		} else if !current {
			return judgeAgain, refusalErr
		}
	}
	if err := a.describe(&r, sent); err != nil {
		return done, err
	}
	diagnosis, err := plan.Diagnose(r, a.writer().DryRuns(ctx, a.live, r.Live.Document(), a.hash))
	if err != nil {
		return afterWrite(a.live, done, err)
	}
	switch diagnosis.Remedy {
	case plan.ClearTheWay:
		return a.clearTheWay(ctx, diagnosis)
	case plan.KeepAdmitted:
		return a.send(ctx, write.Manifest{Document: diagnosis.Document, Hash: sent.Hash})
	case plan.Replacement:
		return a.replace(ctx, refusalErr, diagnosis)
	}
	return done, refusalErr
}

// readWhole makes the view show every stored field, also those that a Go type lacks. It reports whether that is
// still the version that was judged.
func (a *applier) readWhole(ctx context.Context) (current bool, err error) {
	if a.live.Live && kinds.IsUnstructured(a.live.Object) {
		return true, nil
	}
	ref, judged := a.ref, a.live.GetResourceVersion()
	ref.Form = &unstructured.Unstructured{}
	live, err := a.c.cache.GetLive(ctx, ref)
	if err != nil {
		return false, err
	}
	a.live = live
	return live.Exists() && live.GetResourceVersion() == judged, nil
}

func (a *applier) describe(r *plan.Refused, sent write.Manifest) (err error) {
	desired, err := a.codec().Document(a.desired)
	if err == nil {
		r.Live, r.Sent, err = a.liveAndSent(sent)
	}
	if err != nil {
		return err
	}
	r.Desired, r.Yield = r.Live.Like(desired), a.yield
	r.Replaceable = a.policy.OnChange.replaces() && !a.Retain
	// A child that was restored from backup may still list our apply.
	r.Adopting = a.relation == marks.Unowned || !fieldset.Applied(a.live.Object, a.Manager)
	// After a restore, or under a later owner, the stored hash is still salted with the owner in the label.
	stored, _, _ := strings.Cut(a.Hash(a.live.Object), ".")
	salt := cmp.Or(a.OwnerID(a.live.Object), a.Owner.ID)
	r.WasLastApplied = func(document map[string]any) bool {
		obj := a.ref.Kind.Empty(a.desired) // The hash depends on the Go form.
		return a.ref.Kind.MoveInto(obj, &unstructured.Unstructured{Object: document}) == nil && a.codec().Hash(obj, salt, a.Key) == stored
	}
	return nil
}

// clearTheWay makes our change by an update, which can remove others' fields.
func (a *applier) clearTheWay(ctx context.Context, diagnosis plan.Diagnosis) (next, error) {
	then, err := a.updateTo(ctx, diagnosis.Document)
	a.remedied = err == nil
	if a.remedied && len(diagnosis.Fields) > 0 {
		log.FromContext(ctx).Info("Removed fields that were in the way of a child's desired form",
			"child", a.Key.String(), "fields", bounded(fieldset.Strings(diagnosis.Fields)))
	}
	return then, err
}
