package reconciletest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

const (
	ruleDestroys   = "destroys"
	ruleInvariant  = "invariant"
	ruleDiffers    = "differs"
	ruleLeftBehind = "left-behind"
	ruleFailing    = "failing"
	ruleFresh      = "fresh"
	ruleRestless   = "restless"
	ruleIdleWrites = "idle-writes"

	maxDetails = 20
)

// rules lists the rules, the worst first.
func rules() []string {
	return []string{ruleDestroys, ruleInvariant, ruleDiffers, ruleLeftBehind, ruleFailing, ruleFresh, ruleRestless, ruleIdleWrites}
}

// errCutShort ends a run whose failure has been recorded.
var errCutShort = errors.New("the run has failed")

// damage is one thing that a run got wrong.
type damage struct {
	path []string // where: a kind, a name and a field, or another division of the rule's own
	text string
}

// failure is a broken rule in one run. Without a rule it is a reason why the check cannot run.
type failure struct {
	rule, headline string
	damage         []damage
	notes          []string
	cause          error
	differences    []state.Difference // from the baseline, if that is what went wrong

	// Set by run.explain.
	trial       trial
	undisturbed bool
	step        int
	write       Request
	text        string // the whole account, from the headline to the history
}

func (f *failure) Error() string { return "reconciletest: " + cmp.Or(f.text, f.headline) }

func (f *failure) Unwrap() error { return f.cause }

func problem(rule, headline string, notes ...string) *failure {
	return &failure{rule: rule, headline: headline, notes: notes}
}

func (f *failure) with(found ...damage) *failure {
	f.damage = append(f.damage, found...)
	return f
}

// damageOf words differences with state.Difference's String or AsChange.
func damageOf(found []state.Difference, word func(state.Difference) string) []damage {
	var all []damage
	for _, d := range found {
		all = append(all, damage{d.Path, word(d)})
	}
	return all
}

// panicked must be called while the panic's stack is still there.
func panicked(headline string, value any) *failure {
	stack := string(debug.Stack())
	if _, below, ok := strings.Cut(stack, "\npanic("); ok {
		stack = "panic(" + below
	}
	stack, _, _ = strings.Cut(stack, "\n"+reflect.TypeFor[run]().PkgPath()+".") // The checker's frames are no help.
	return problem(ruleFailing, headline, strings.Split(stack, "\n")...).with(damageSaying(fmt.Sprint(value)))
}

// found records a broken rule. It returns errCutShort unless the rest of the run could show something else.
func (r *run) found(f *failure) error {
	if r.role == trying && !r.dropUsualDamage(f) {
		return nil
	}
	r.failures = append(r.failures, r.explain(f))
	switch {
	case r.thorough && r.role != trying, r.thorough && f.rule == ruleIdleWrites:
		return nil
	case r.accepts(f) && r.role != trying, r.accepts(f) && f.rule != ruleDiffers:
		return nil
	}
	return errCutShort
}

// accepts reports whether Scenario.Known lists the failure's rule or case.
func (c *check) accepts(f *failure) bool {
	for entry := range c.Known {
		if f.matches(entry) {
			return true
		}
	}
	return false
}

func (f *failure) matches(known string) bool { return known == f.rule || f.trial.is(known) }

// explain completes f with the fault, the way to rerun it, and what led up to it.
func (r *run) explain(f *failure) *failure {
	f.trial, f.undisturbed, f.step = r.trial, r.trial.name == "", r.step
	var b strings.Builder
	b.WriteString(f.headline)
	add := func(label string, lines ...string) { b.WriteString(section(label, lines...)) }
	switch {
	case f.undisturbed:
		add("fault:", "none")
	case r.trial.write > 0 && len(r.hits) == 0:
		add("fault:", "none yet, so the runs do not repeat each other")
	default:
		add("fault:", r.trial.story)
	}
	if len(r.hits) > 0 {
		f.write = r.hits[0].request
		add("write:", fmt.Sprintf("number %d, %s", r.trial.write, f.write))
	}
	if r.step < len(r.Steps) {
		add("when:", fmt.Sprintf("step %d of %d", r.step+1, len(r.Steps)))
	} else {
		add("when:", "the deletion at the end")
	}
	add("found:", atMost(maxDetails, f.details())...)
	rerun := fmt.Sprintf("set Scenario.Only to %q", r.trial)
	if !r.thorough && r.trial.write > 0 {
		rerun = fmt.Sprintf("set Scenario.Only to %q, or to %q", r.trial.numbered(), r.trial)
	}
	add("rerun:", rerun)
	add("history:", r.history.Lines()...)
	f.text = b.String()
	return f
}

func (f *failure) details() []string {
	var lines []string
	for _, d := range f.damage {
		lines = append(lines, d.text)
	}
	return append(lines, f.notes...)
}

func atMost(limit int, lines []string) []string {
	if extra := len(lines) - limit; extra > 0 {
		return append(slices.Clip(lines[:limit]), fmt.Sprintf("... and %d more", extra))
	}
	return lines
}
