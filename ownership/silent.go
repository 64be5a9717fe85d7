package ownership

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/plan"
	"github.com/reconcilekit/reconcilekit/ownership/internal/write"
)

// This file holds the two changes that the API server accepts as an apply, and then stores wrongly.

// mayEmptyAPart is a cheap first test for emptiesAPart.
func (a *applier) mayEmptyAPart() bool {
	if a.hashIsCurrent() {
		return false
	}
	want := a.codec().JSON(a.desired, nil)
	return strings.Contains(want, ":{}") || strings.Contains(want, ":[]")
}

// emptiesAPart reports whether we take the last member out of a struct, map or list that we still want.
// A built-in kind stores an empty list as it stores none.
func (a *applier) emptiesAPart(m write.Manifest) (bool, error) {
	if a.updated || !a.mayEmptyAPart() {
		return false, nil
	}
	live, sent, err := a.liveAndSent(m)
	return err == nil && fieldset.Empties(live, sent, !a.ref.Kind.Builtin), err
}

// sendAsUpdate writes what the apply should have made of the child.
func (a *applier) sendAsUpdate(ctx context.Context, m write.Manifest) (next, error) {
	if current, err := a.readWhole(ctx); err != nil {
		return done, err
	} else if !current {
		return judgeAgain, nil
	}
	live, sent, err := a.liveAndSent(m)
	if err != nil {
		return done, err
	}
	return a.updateTo(ctx, fieldset.Merge(live, sent).WithTagsOf(live).Document())
}

func (a *applier) mayDropHeadless() bool {
	return a.ref.Kind.Is("", "Service") && plan.IsHeadless(a.live.Object) && !plan.IsHeadless(a.desired) && !a.hashIsCurrent()
}

// diagnoseHeadless looks for the one change that the API server fails to refuse: see plan.DiagnoseHeadless.
func (a *applier) diagnoseHeadless(ctx context.Context, m write.Manifest) (plan.Diagnosis, error) {
	if !a.mayDropHeadless() {
		return plan.Diagnosis{}, nil
	}
	var r plan.Refused
	if err := a.describe(&r, m); err != nil {
		return plan.Diagnosis{}, err
	}
	return plan.DiagnoseHeadless(r, a.writer().DryRuns(ctx, a.live, r.Live.Document(), a.hash))
}

func (a *applier) headlessRefusal() error {
	return apierrors.NewInvalid(*a.Key.Kind, a.Key.Name, field.ErrorList{
		field.Forbidden(field.NewPath("spec", "clusterIP"), "a headless Service cannot be given an address"),
	})
}
