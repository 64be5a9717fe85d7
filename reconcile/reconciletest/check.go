package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Check tests that a reconciler reaches the same state whatever goes wrong on the way. It plays the scenario
// undisturbed, then once for each of the reconciler's writes and each fault listed in the package documentation,
// and reports every rule that a run breaks. Pass the test on [Report.Err].
//
// The error is for a check that could not run: a bad scenario, a step that fails in the undisturbed run, a lost
// server. The report then holds what was found until then.
//
// cfg is an administrator's, for an API server on which no controller runs, such as envtest's. Its
// rate limit is not applied. Check creates a namespace, and deletes it and every object made in
// the runs before it returns. Calls may run in parallel if their cluster-scoped objects differ.
func Check(ctx context.Context, cfg *rest.Config, s Scenario) (Report, error) {
	c := &check{Scenario: s, thorough: true}
	err := c.perform(ctx, cfg)
	return c.report(), err
}

// Converges is [Check] with one verdict: the error describes the first finding that Scenario.Known does not
// accept, and ends the check. It does not apply the rules "failing" and "destroys", though a panic fails it.
// It also injects faults at writes that change nothing.
func Converges(ctx context.Context, cfg *rest.Config, s Scenario) error {
	return (&check{Scenario: s}).perform(ctx, cfg)
}

// check is one call of Check or Converges: what the undisturbed runs taught, and the runs held against it.
type check struct {
	Scenario
	*server
	baseline
	// thorough is true for Check, which applies every rule and goes on after a finding.
	thorough bool

	primary  map[schema.GroupKind]bool // the kinds that are reconciled
	failures []*failure                // of all runs, in order
	cases    int                       // how many have been run
	missed   []string                  // the cases whose run never sent the write to strike at
	finished bool                      // every selected case has been run
}

func (c *check) perform(ctx context.Context, cfg *rest.Config) (err error) {
	if err := c.validate(); err != nil {
		return fmt.Errorf("reconciletest: %w", err)
	}
	if c.server, err = connect(ctx, cfg, c.Scenario); err != nil {
		return fmt.Errorf("reconciletest: %w", err)
	}
	defer func() { err = errors.Join(err, c.close(ctx)) }()
	c.primary = map[schema.GroupKind]bool{}

	if complete, err := c.establishBaseline(ctx); err != nil || !complete {
		return err
	}
	trials, err := c.selectedTrials()
	if err != nil {
		return err
	}
	c.logf("the undisturbed run has %s; %s to run", count(len(c.writes), "write"), count(len(trials), "case"))
	for _, t := range trials {
		began := time.Now()
		r, err := c.try(ctx, t)
		if err := errors.Join(err, c.conclude(r)); err != nil {
			return err
		}
		c.cases++
		if t.write > 0 && r.hit == nil {
			c.missed = append(c.missed, t.String())
		}
		c.logf("case %d of %d, %s: %s (%v)", c.cases, len(trials), t, r.verdict(), time.Since(began).Round(time.Millisecond))
	}
	c.finished = true
	for _, entry := range c.unusedKnown() {
		c.logf("%s", unusedKnownNotice(entry))
	}
	return nil
}

// try runs one case.
func (c *check) try(ctx context.Context, t trial) (*run, error) {
	r := c.newRun(t)
	if err := r.play(ctx); err != nil {
		return r, err
	}
	// Two runs can agree on an allocated value by chance. Ask a third before blaming the fault.
	i := slices.IndexFunc(r.failures, func(f *failure) bool { return len(f.differences) > 0 })
	if i < 0 || c.seenBefore(r.failures[i]) {
		return r, nil
	}
	suspect := r.failures[i]
	if err := c.relearn(ctx); err != nil {
		return c.newRun(t), err
	}
	if !c.steps[suspect.step].volatile.Excuses(suspect.differences) {
		return r, nil
	}
	r = c.newRun(t)
	return r, r.play(ctx)
}

// conclude keeps what a run found. For Converges it returns the first failure that is not known.
func (c *check) conclude(r *run) error {
	c.failures = append(c.failures, r.failures...)
	for _, f := range r.failures {
		if !c.thorough && !c.accepts(f) {
			return f
		}
	}
	return nil
}

func (c *check) logf(format string, args ...any) {
	if c.Logf != nil {
		c.Logf("reconciletest: "+format, args...)
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
