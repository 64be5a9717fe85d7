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

// Check finds the bugs of a reconciler that show only after a failed write, a crash or a stale cache. It plays the
// scenario undisturbed, and then again with each fault of the package documentation at each of the reconciler's
// writes. It reports every rule that a run breaks. Fail the test if [Report.Err] is not nil.
//
// The error is for a check that could not run: a bad scenario, a step that fails in the undisturbed run, a lost
// server. The report holds what was found until then.
//
// There are about ten cases for each write, and a case replays the scenario. So several short scenarios are
// quicker than one long one. Set Scenario.Logf to see the progress.
//
// Check compares runs, and does not know the right state. End the steps with one that asserts it.
//
// cfg must give an administrator's access to an API server on which no controller runs, such as envtest's. Its rate
// limit is not applied. Check creates a namespace, and deletes it and every object made in the runs before it
// returns. Calls may run in parallel if their cluster-scoped objects differ.
func Check(ctx context.Context, cfg *rest.Config, s Scenario) (Report, error) {
	c := &check{Scenario: s, thorough: true}
	err := c.perform(ctx, cfg)
	return c.report(), err
}

// Converges is [Check] for a test that wants only pass or fail. It stops at the first finding that Scenario.Known
// does not accept, and returns it as the error.
//
// It finds less than Check. It does not apply the rule "destroys", and applies "failing" only to a pass that panics
// or hangs. It waits in real time only if Scenario.RealDelay is set. Unlike Check, it injects faults at writes that
// change nothing too.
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
	cases    int                       // how many have been decided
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
	for _, p := range c.plan(trials) {
		began := time.Now()
		verdict, err := c.decide(ctx, p)
		if err != nil {
			return err
		}
		c.cases++
		c.logf("case %d of %d, %s: %s (%v)", c.cases, len(trials), p.trial, verdict, time.Since(began).Round(time.Millisecond))
	}
	c.finished = true
	for _, entry := range c.unusedKnown() {
		c.logf("%s", unusedKnownNotice(entry))
	}
	return nil
}

// decide passes a case that its batch vouches for, and runs any other alone.
func (c *check) decide(ctx context.Context, p planned) (verdict string, err error) {
	t, b := p.trial, p.batch
	if b.size > 1 && !b.tried {
		r := c.newRun(b.strikes[0])
		r.strikes, b.tried = b.strikes, true
		// An error that matters comes again in a run of one case, which can explain it.
		if err := r.play(ctx); err == nil && len(r.failures) == 0 {
			for _, h := range r.hits {
				b.passed = append(b.passed, h.String())
			}
		}
	}
	if slices.Contains(b.passed, p.strike.String()) {
		return "ok", nil
	}
	r, err := c.try(ctx, t)
	switch err := errors.Join(err, c.conclude(r)); {
	case err != nil:
		return "", err
	case len(r.failures) > 0:
		return r.failures[len(r.failures)-1].rule, nil
	case len(r.hits) < len(r.strikes):
		c.missed = append(c.missed, t.String())
		return "the write was not sent", nil
	}
	return "ok", nil
}

// try runs one case alone.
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
