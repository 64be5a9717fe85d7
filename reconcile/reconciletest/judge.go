package reconciletest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

// checkpoint applies the rules to a step that has settled. The state comes first, since the passes that test
// its rest could repair it.
func (r *run) checkpoint(ctx context.Context) error {
	if r.trial.name == restart {
		if err := r.reboot(ctx); err != nil {
			return err
		}
		if err := r.settle(ctx); err != nil {
			return err
		}
	}
	if err := r.judge(ctx, r.confirmState); err != nil {
		return err
	}
	if r.trial.name == restart {
		// Allocated values are not compared between runs, but a restart must leave them as they were.
		if err := r.confirmUnchangedSinceBoot(); err != nil {
			return err
		}
	}
	return r.rest(ctx)
}

// judge applies a rule about the state, between the two that hold whenever a run has settled.
func (r *run) judge(ctx context.Context, confirm func(context.Context, state.Tree) error) error {
	got, err := r.state(ctx)
	if err != nil {
		return err
	}
	if r.role == recording {
		r.record(got)
	}
	if r.role == recording || r.role == learning {
		r.noteNames(got)
	}
	if err := r.confirmNothingDestroyed(); err != nil {
		return err
	}
	r.judged = r.world.version()
	if err := confirm(ctx, got); err != nil {
		return err
	}
	return r.confirmNoPassFails()
}

func (r *run) confirmState(ctx context.Context, got state.Tree) error {
	step := r.steps[r.step]
	switch r.role {
	case recording:
		return r.confirmSoleWriter(ctx)
	case learning, relearning:
		if found := step.volatile.Learn(step.want, got); len(found) > 0 {
			return r.found(problem(ruleDiffers, "a second undisturbed run ends differently from the first").
				with(damageOf(found, state.Difference.String)...))
		}
	case trying:
		if found := state.Compare(step.want, got, step.volatile); len(found) > 0 {
			f := problem(ruleDiffers, "the state differs from the undisturbed run's").with(damageOf(found, state.Difference.String)...)
			f.differences = found
			return r.found(f)
		}
	}
	return nil
}

func (r *run) confirmUnchangedSinceBoot() error {
	before, after := state.Tree{}, state.Tree{}
	for _, ch := range squash(r.world.since(r.process.born)) {
		r.place(before, ch.before)
		r.place(after, ch.after)
	}
	if found := state.Compare(before, after, nil); len(found) > 0 {
		return r.found(problem(ruleDiffers, "a restart changes what had settled").with(damageOf(found, state.Difference.AsChange)...))
	}
	return nil
}

func (r *run) confirmNothingLeft(_ context.Context, got state.Tree) error {
	f := problem(ruleLeftBehind, "something is left behind after the deletion").with(r.leftovers(got)...)
	if len(f.damage) == 0 {
		return nil
	}
	if r.played < len(r.Steps) && slices.ContainsFunc(r.world.all(), isTerminating) {
		f.notes = append(f.notes, fmt.Sprintf("The steps after step %d were left out. If the deletion needs one, as to end an outage, put %q in Scenario.Skip.",
			r.played, r.trial.name))
	}
	return r.found(f)
}

func (r *run) leftovers(got state.Tree) []damage {
	var left []damage
	for _, obj := range r.world.all() {
		born, _ := r.world.birth(obj.GetUID())
		switch k := keyOf(obj); {
		case r.ignores(obj.GetKind()):
		case isTerminating(obj):
			left = append(left, r.damageTo(k, fmt.Sprintf(" is still held by the finalizers %v", obj.GetFinalizers())))
		case r.isRetained(obj):
		case born.by != byStandIn || len(born.after.GetOwnerReferences()) > 0: // A stand-in's Node is no leak.
			left = append(left, r.damageTo(k, fmt.Sprintf(", created by %s, still exists", born.by)))
		}
	}
	return append(left, damageOf(state.Compare(r.start, got.Only(state.Outside), nil), state.Difference.String)...)
}

// isRetained is true of a child that has the marks of ownership's Policy.Retain, and of what such a child controls.
func (r *run) isRetained(obj *unstructured.Unstructured) bool {
	for seen := map[types.UID]bool{}; obj != nil && !seen[obj.GetUID()]; obj = r.world.controllerOf(obj) {
		seen[obj.GetUID()] = true
		for annotation := range obj.GetAnnotations() {
			if manager, ok := strings.CutSuffix(annotation, "/retain"); ok && obj.GetLabels()[manager+"/owner-uid"] != "" {
				return true
			}
		}
	}
	return false
}

// damageTo is damage to a whole object. what follows the object's name.
func (c *check) damageTo(k key, what string) damage {
	return damage{[]string{k.kind.Kind, c.shortName(k.namespace, k.name)}, c.label(k) + what}
}

func isTerminating(obj *unstructured.Unstructured) bool { return obj.GetDeletionTimestamp() != nil }

// failingPasses returns the last pass of each request, if it failed and nothing has ended the matter since.
func (r *run) failingPasses() []*pass {
	return slices.DeleteFunc(r.process.lastPasses(), func(p *pass) bool {
		over := p.failedForGood() && r.namesDeletedObject(p.Item)
		return p.err == nil || over
	})
}

func (r *run) confirmNoPassFails() error {
	if !r.thorough {
		return nil
	}
	for _, p := range r.failingPasses() {
		// An error that the scenario provokes may be worded by chance, or by what a fault left of the work.
		if r.role != recording && slices.Contains(r.steps[r.step].failing, p.Controller()) {
			continue
		}
		d := damageSaying(p.err.Error())
		d.text = r.title(p.Item) + " " + p.ending()
		f := problem(ruleFailing, "a pass still fails when all has settled",
			fmt.Sprintf("If the scenario provokes this, put %q in Scenario.Known.", ruleFailing)).with(d)
		f.write = p.refused
		if err := r.found(f); err != nil {
			return err
		}
	}
	return nil
}

// confirmInvariant follows each of the reconciler's writes.
func (r *run) confirmInvariant(after Request) error {
	if r.Invariant == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	err := r.Invariant(ctx, r.clients[byInvariant], r.namespace)
	if err == nil {
		return nil
	}
	f := problem(ruleInvariant, "the invariant does not hold", "That is after "+after.String()+".").with(damageSaying(err.Error()))
	f.cause, f.write = err, after
	if slices.ContainsFunc(r.failures, func(earlier *failure) bool { return r.explains(earlier, f) }) {
		return nil
	}
	return r.found(f)
}
