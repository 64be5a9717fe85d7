package ownership

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/plan"
	"github.com/reconcilekit/reconcilekit/ownership/internal/write"
)

// This file holds the changes that the API server accepts as an apply, and then stores wrongly.

// mayEmptyAPart is a cheap test of whether sendWithEmptyParts may have more to do than send.
func (a *applier) mayEmptyAPart() bool {
	if a.hashIsCurrent() {
		return false
	}
	want := a.codec().JSON(a.desired, nil)
	return strings.Contains(want, ":{}") || strings.Contains(want, ":[]")
}

// sendWithEmptyParts is send for a change to a child that has an empty struct, map or list.
func (a *applier) sendWithEmptyParts(ctx context.Context, m write.Manifest) (next, error) {
	live, sent, err := a.liveAndSent(m)
	if err != nil {
		return done, err
	}
	storesEmptyLists := !a.ref.Kind.Builtin // A built-in kind stores an empty list as it stores none.
	if !a.updated && fieldset.Empties(live, sent, storesEmptyLists) {
		return a.sendAsUpdate(ctx, m)
	}
	if storesEmptyLists {
		if structs := fieldset.LeftUnmanaged(live, sent); len(structs) > 0 {
			return a.stopManaging(ctx, structs)
		}
	}
	return a.send(ctx, m)
}

// stopManaging changes no value. It keeps the apply that follows from removing these fields.
func (a *applier) stopManaging(ctx context.Context, fields []fieldset.Path) (next, error) {
	if !fieldset.Writable(a.live.Object) {
		return readLive, nil
	}
	entries, err := fieldset.WithoutPaths(a.live.Object, a.Manager, fields)
	if err != nil {
		return done, err
	}
	return a.wrote(a.writer().Edit(ctx, a.live, func(obj client.Object) { obj.SetManagedFields(entries) }))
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
	leftToTheApply := fieldset.EmptyAtomicStructs(sent)
	return a.updateTo(ctx, fieldset.Merge(live, sent).WithTagsOf(live).WithAll(leftToTheApply, live).Document())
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
