package ownership

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/handover"
	"github.com/reconcilekit/reconcilekit/ownership/internal/plan"
	"github.com/reconcilekit/reconcilekit/ownership/internal/statefulset"
)

// replace handles a change to an immutable field. It deletes the child if plan.MayReplace agrees, and the next
// step creates it.
func (a *applier) replace(ctx context.Context, refusal error, diagnosis plan.Diagnosis) (next, error) {
	desired, err := a.document()
	if err != nil {
		return done, err
	}
	inherited, err := a.yieldedValues(desired)
	if err != nil {
		return done, err
	}
	desired = inherited.Into(desired)
	stored := a.fieldsOf(a.live.Object).Document()
	evidence := plan.Evidence{
		Asked: a.policy.OnChange.replaces(), KeepsPods: a.policy.OnChange == RecreateKeepingPods,
		Retained: a.Retain, OurChange: diagnosis.Doubt == "",
		DeletesClaims: statefulset.DeletesClaims(stored), AdoptsPods: a.adoptsPods(stored, desired),
	}
	if verdict := plan.MayReplace(evidence); verdict != plan.TryNewChild {
		return done, notReplaced(verdict, diagnosis, refusal)
	}
	if a.Owner.Deleting() {
		return done, ownerDeleting(a.Owner)
	}
	evidence.NewChild = plan.Accepted
	if err = a.writer().DryRuns(ctx, a.live, stored, a.hash).Create(desired); err != nil {
		evidence.NewChild = plan.Rejected
	}
	if plan.MayReplace(evidence) != plan.Replace {
		return done, fmt.Errorf("not replaced, as the new one would be refused: %w", err)
	}

	// A Job's default would orphan its Pods, and foreground deletion never ends where there is no garbage collector.
	dependents := metav1.DeletePropagationBackground
	if evidence.KeepsPods {
		dependents = metav1.DeletePropagationOrphan
		if err := a.fitClaims(ctx, stored, desired); err != nil {
			return done, fmt.Errorf("not replaced, as its volume claims cannot follow the change: %w", err)
		}
	}
	if inherited != nil && a.handsOver() {
		if err := handover.Store(ctx, a.c.client, &a.Child, inherited); err != nil {
			return done, fmt.Errorf("not replaced: %w", err)
		}
	}
	deletion, err := a.writer().Delete(ctx, a.live, dependents)
	if err != nil {
		return afterWrite(a.live, done, fmt.Errorf("deleting it to replace it: %w", err))
	}
	a.change.replaced(a.live, diagnosis.Fields)
	a.c.repairs.Deleted(a.attempt(0).Child)
	if !deletion.Gone {
		return done, errTerminating
	}
	a.live, a.inherited, a.remedied = childcache.View{Live: a.live.Live}, inherited, true
	return judgeAgain, nil
}

// adoptsPods reports whether the new child is sure to select every Pod of the live one.
func (a *applier) adoptsPods(stored, desired map[string]any) bool {
	if a.ref.Kind.Is("apps", "StatefulSet") {
		withStatus, err := runtime.DefaultUnstructuredConverter.ToUnstructured(a.live.Object)
		if err != nil || statefulset.ReselectsDuringRollout(withStatus, desired) {
			return false
		}
	}
	return statefulset.AdoptsPods(stored, desired)
}

// notReplaced says which fields are immutable, and why the child stays.
func notReplaced(verdict plan.Verdict, diagnosis plan.Diagnosis, refusal error) error {
	why := diagnosis.Doubt
	switch verdict {
	case plan.IsRetained:
		why = "it is retained"
	case plan.WouldDeleteClaims:
		why = "that would delete its volume claims; use RecreateKeepingPods"
	case plan.WouldStrandPods:
		why = "the new selector would not adopt its Pods, or not those of an earlier revision"
	}
	const mostNamed = 5
	fields := fieldset.Strings(diagnosis.Fields)
	message := "it"
	if len(fields) > 0 {
		message = strings.Join(fields[:min(len(fields), mostNamed)], ", ")
	}
	message += " cannot be changed in place"
	switch {
	case verdict != plan.NotAsked:
		message += ", and the child is not replaced, as " + why
	case why != "":
		message += " (" + why + ")"
	}
	return outcome.Blocked(reasonImmutable, fmt.Errorf("%s: %w", message, refusal))
}
