package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/internal/text"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/parallel"
	"github.com/reconcilekit/reconcilekit/ownership/internal/readiness"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// Stage is a group of children that later stages wait for.
type Stage struct {
	// Children are applied concurrently, eight at a time.
	Children []client.Object
	// Condition, if set, is the type of a condition of the owner that says how the stage stands. It is True if every
	// child is as desired and ready. It is set in memory, as conditions.Set does; a Loop then saves it.
	// Each stage needs a type of its own, other than Stalled and Reconciling. A Loop would overwrite Ready.
	Condition string
	// Hold, if set, makes the stage wait, and is its error. Use it when the children cannot be built yet.
	Hold error
}

const stageConcurrency = 8

// SyncStages is Sync for children that depend on each other. It creates or changes a stage's children only when
// all earlier stages are ready. It keeps no state, and sends no request when all is settled.
//
// The children of a stage that waits are not pruned. They are still repaired, if their desired form is the one last
// applied; one that is missing is not made again. Once every stage has been applied, it prunes owner's other children.
//
// It returns nil when all stages are ready. Otherwise it returns the failures, or else the first stage's Wait. A
// child that is listed twice, or a Condition on an owner that has no conditions, is an error before any write.
//
// Readiness is Options.Ready's verdict. The default, [CheckReady], lets the next stage start at once after a custom
// resource with no status, a StatefulSet that is updated OnDelete, and a Pod that has failed. A custom resource with no
// observedGeneration keeps its earlier readiness when it is changed. A volume claim that binds at its first use is
// never ready before its Pod exists, so put the two in one stage. Whatever the verdict, a child is not ready while its
// Ready condition describes an earlier generation.
//
// A child holds the live object afterwards only if it is as desired: use Get for the rest.
func (c *Children) SyncStages(ctx context.Context, owner client.Object, stages ...Stage) error {
	o, err := c.ownerOf(owner)
	if err != nil {
		return err
	}
	listed := sets.New[kinds.Key]()
	members, err := c.prepareStages(o, stages, listed)
	if err != nil {
		return err
	}
	var failures []error
	var firstWait, waitForEarlier error
	note := func(err error) {
		if outcome.Classify(err).Class == outcome.ClassWait {
			firstWait = cmp.Or(firstWait, err)
		} else if err != nil {
			failures = append(failures, err)
		}
	}
	var down outage
	allApplied := true
	for i, stage := range stages {
		waits := cmp.Or(stage.Hold, waitForEarlier)
		result := syncStage(ctx, members[i], waits != nil, &down)
		state := result.state(stage.Hold, waitForEarlier)
		if stage.Condition != "" {
			conditions.Set(owner, outcome.Condition(stage.Condition, state))
		}
		note(state)
		allApplied = allApplied && waits == nil && result.allApplied
		if state != nil && waitForEarlier == nil {
			waitForEarlier = outcome.Wait(reasonStageWaiting, "waiting for stage %s", cmp.Or(stage.Condition, fmt.Sprint(i+1)))
		}
	}
	if allApplied {
		report, err := c.prune(ctx, o, listed, childrenOfApply)
		note(cmp.Or(err, report.Err()))
	}
	return cmp.Or(errors.Join(failures...), firstWait)
}

// member is a child in a stage. Its child is nil if it could not even be located.
type member struct {
	*child
	err error
}

// prepareStages finds the faults of the call as a whole. That of one child is left for its stage to report.
func (c *Children) prepareStages(owner marks.Owner, stages []Stage, listed sets.Set[kinds.Key]) ([][]member, error) {
	members, types := make([][]member, len(stages)), sets.New[string]()
	var down outage
	for i, stage := range stages {
		if stage.Condition != "" {
			if err := listCondition(owner, stage.Condition, types); err != nil {
				return nil, fmt.Errorf("the condition %s of stage %d: %w", stage.Condition, i+1, err)
			}
		}
		members[i] = make([]member, len(stage.Children))
		for j, desired := range stage.Children {
			kind := c.kindOf(desired)
			if down.covers(kind) { // The first failure is in this stage or an earlier one, so this one cannot pass for ready.
				members[i][j].err = errPostponed
				continue
			}
			ch, err := c.writable(owner, desired)
			down.note(kind, err)
			members[i][j] = member{ch, err}
			if ch != nil {
				if err := ch.listOnce(listed); err != nil {
					return nil, fmt.Errorf("%w, the second time in stage %d", err, i+1)
				}
			}
		}
	}
	return members, nil
}

// listCondition adds a stage's condition type to earlier, unless the stage cannot have it.
func listCondition(owner marks.Owner, typ string, earlier sets.Set[string]) error {
	typ = text.Camel(typ, text.NotAlphanumeric) // conditions.Set stores "backed up" as "BackedUp".
	switch {
	case typ == conditions.Stalled, typ == conditions.Reconciling:
		return outcome.Blocked(reasonInvalidStage, errors.New("in that condition, True would mean that the owner is not ready"))
	case earlier.Has(typ):
		return outcome.Blocked(reasonInvalidStage, errors.New("an earlier stage has it too"))
	}
	earlier.Insert(typ)
	if err := conditions.Check(owner.Object); err != nil {
		return outcome.Blocked(reasonInvalidOwner, err)
	}
	return nil
}

// stageResult is what one pass made of a stage's children.
type stageResult struct {
	errs   []error
	report Report
	// postponed is true if the stage has work that it was not allowed to do.
	postponed  bool
	allApplied bool
}

func syncStage(ctx context.Context, members []member, repairOnly bool, down *outage) stageResult {
	var unsettled []*member
	for i := range members {
		m, settled := &members[i], true
		if m.err == nil {
			settled, m.err = m.applyIfSettled(ctx)
		}
		if !settled {
			unsettled = append(unsettled, m)
		}
	}
	result := stageResult{allApplied: true, postponed: repairOnly && len(members) == 0}
	if len(unsettled) > 0 {
		applyAll(ctx, unsettled, repairOnly, down)
	}
	for _, m := range members {
		// The children of a stage that waits may be built from data that is not there yet.
		invalidYet := repairOnly && m.child == nil && !refusal.ServerUnavailable(m.err)
		switch {
		case m.err == nil:
			result.report.add(m.Key, cmp.Or(m.ready(), readiness.CheckCurrent(m.desired)))
		case errors.Is(m.err, errPostponed) || invalidYet:
			result.postponed, result.allApplied = true, false
		default:
			result.errs, result.allApplied = append(result.errs, m.err), result.allApplied && errors.Is(m.err, ErrContested)
		}
	}
	return result
}

func applyAll(ctx context.Context, members []*member, repairOnly bool, down *outage) {
	parallel.Each(members, stageConcurrency, func(m *member) {
		if down.covers(m.ref.Kind) {
			m.err = errPostponed
			return
		}
		_, m.err = m.apply(ctx, repairOnly)
		down.note(m.ref.Kind, m.err)
	})
}

// state returns nil if the stage is as desired and ready, and otherwise why it is not.
func (r stageResult) state(hold, waitForEarlier error) error {
	switch {
	case hold != nil && len(r.errs) == 0:
		return hold
	case hold != nil || len(r.errs) > 0:
		return errors.Join(append(r.errs, hold)...)
	case r.postponed:
		return waitForEarlier
	}
	return r.report.Err()
}
