package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

// patientRest is how many passes an undisturbed run must rest for. Two keys of a Go map come out
// in the same order seven times in eight, so it takes this many to be sure of seeing the other.
const patientRest = 100

// baseline is what the undisturbed runs taught.
type baseline struct {
	steps  []settled // after each step, and last after the final deletion
	writes []write   // the reconciler's, in order
	// stable holds the names of objects and outside records that both runs had. Others are generated.
	stable map[string]bool
}

// settled is the first undisturbed run at the end of a step.
type settled struct {
	want     state.Tree
	volatile state.Volatility // what differs from want in other undisturbed runs
	objects  []*unstructured.Unstructured
	changes  []change // since the step before
	failing  []string // the controllers whose last pass failed
	fresh    freshStart
}

// establishBaseline makes two undisturbed runs. complete is false if a finding cut one short.
func (c *check) establishBaseline(ctx context.Context) (complete bool, err error) {
	c.logf("playing %s undisturbed, twice", count(len(c.Steps), "step"))
	first := c.newRun(trial{})
	first.role = recording
	err = first.play(ctx)
	c.writes, c.stable = first.writes, first.names
	if err := errors.Join(err, c.conclude(first)); err != nil {
		return false, err
	}
	if c.thorough {
		if err := c.validateIgnore(first); err != nil {
			return false, fmt.Errorf("reconciletest: %w", err)
		}
	}
	if first.cutShort {
		return false, nil
	}
	if !c.reconcilerActed(first) {
		return false, first.explain(problem("", "the reconciler did nothing, so there is nothing to check",
			"Do the steps create, through the client that they are given, an object that it watches?"))
	}

	second, err := c.learn(ctx)
	maps.DeleteFunc(c.stable, func(name string, _ bool) bool { return !second.names[name] })
	return !second.cutShort, err
}

func (c *check) reconcilerActed(first *run) bool {
	return len(c.writes) > 0 || slices.ContainsFunc(c.steps[:len(c.Steps)], func(s settled) bool {
		return len(state.Compare(first.start, s.want.Only(state.Outside), nil)) > 0
	})
}

// learn repeats the undisturbed run. Whatever comes out differently is allocated, random or timed.
// Outside state is not reset, so that its counters give new values too, unless runs leave records in it.
func (c *check) learn(ctx context.Context) (*run, error) {
	r := c.newRun(trial{})
	r.role, r.keepOutside = learning, !c.leaksOutside()
	err := r.play(ctx)
	return r, errors.Join(err, c.conclude(r))
}

// relearn is learn after a failed run, whose outside state must be reset and its counters moved on.
func (c *check) relearn(ctx context.Context) error {
	for _, keepOutside := range []bool{false, !c.leaksOutside()} {
		r := c.newRun(trial{})
		r.role, r.keepOutside = relearning, keepOutside
		err := r.play(ctx)
		if err := errors.Join(err, c.conclude(r)); err != nil {
			return err
		}
	}
	return nil
}

func (c *check) leaksOutside() bool {
	return slices.ContainsFunc(c.failures, func(f *failure) bool {
		inOutside := func(d damage) bool { return d.path[0] == state.Outside }
		return f.undisturbed && f.rule == ruleLeftBehind && slices.ContainsFunc(f.damage, inOutside)
	})
}

// record adds the settled state to the baseline.
func (r *run) record(got state.Tree) {
	now := settled{want: got, volatile: state.Volatility{}, objects: r.world.all(), changes: r.world.since(r.judged)}
	for _, p := range r.failingPasses() {
		now.failing = append(now.failing, p.Controller())
	}
	if r.CompareFresh {
		now.fresh = r.freshStart()
	}
	r.steps = append(r.steps, now)
}

// noteNames adds the names of the run's objects, and every key of the outside state, to r.names.
func (r *run) noteNames(got state.Tree) {
	for _, ch := range r.world.since(r.judged) {
		r.names[ch.name] = true
	}
	for _, w := range r.writes {
		r.names[w.Name] = true
	}
	var walk func(value any)
	walk = func(value any) {
		members, _ := value.(state.Tree)
		for name, member := range members {
			r.names[name] = true
			walk(member)
		}
	}
	walk(got[state.Outside])
}

// anyName stands for a generated name.
const anyName = "*"

// stableName returns a name as it is in every run and in every check.
func (c *check) stableName(name string) string {
	if name != "" && !c.stable[name] {
		return anyName
	}
	return c.withoutNamespace(name)
}

func (c *check) withoutNamespace(name string) string {
	return strings.ReplaceAll(name, c.namespace, "<namespace>")
}

// firstActiveStep is the first step that the reconciler answers with a write.
func (c *check) firstActiveStep() int {
	if len(c.writes) == 0 || c.writes[0].step >= len(c.Steps) {
		return 0
	}
	return c.writes[0].step
}

// lastInhabitedStep is the last step after which the undisturbed run has a reconciled object.
func (c *check) lastInhabitedStep() int {
	for step, s := range slices.Backward(c.steps[:len(c.Steps)]) {
		if slices.ContainsFunc(s.objects, func(obj *unstructured.Unstructured) bool { return c.primary[keyOf(obj).kind] }) {
			return step
		}
	}
	return len(c.Steps) - 1
}

// validateIgnore refuses a pattern that could never match. It comes after the first run, which may install a kind.
func (c *check) validateIgnore(first *run) error {
	kinds := map[string]bool{state.Outside: true}
	for gvk := range c.scheme.AllKnownTypes() {
		kinds[gvk.Kind] = true
	}
	for _, ch := range first.world.since(0) {
		kinds[ch.kind.Kind] = true
	}
	for _, pattern := range c.Ignore {
		root := state.Root(pattern)
		if kinds[root] {
			continue
		}
		served, err := c.servedKinds()
		if err != nil {
			return fmt.Errorf("looking up the kind of %q in Ignore: %w", pattern, err)
		}
		if !slices.Contains(served, root) {
			return fmt.Errorf("unknown kind %q in Ignore: %q must begin with a kind, such as ConfigMap, or with %q", root, pattern, state.Outside)
		}
	}
	return nil
}
