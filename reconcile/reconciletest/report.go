package reconciletest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Report says what [Check] tried and found. Print it for a summary, and fail the test on [Report.Err].
type Report struct {
	// Cases is how many faults were tried, counting each write apart. Those that pass may have shared a run.
	Cases int
	// Writes are those of the undisturbed run, in order. A create has its object's name, or the prefix of a
	// generated one. Namespace is empty in the check's own namespace, whose name is random.
	Writes []Request
	// Findings has one entry for each cause, not for each case that shows it. The worst come first, and the known last.
	Findings []Finding

	notices []string
}

// Finding is a rule that the reconciler broke, with the plainest case that shows it.
type Finding struct {
	// Rule is one of these, from the worst:
	//
	//	destroys     a run with a fault deletes an object that the undisturbed run keeps, even if it comes back
	//	invariant    Scenario.Invariant fails after a write
	//	differs      a step ends in another state than the undisturbed run's
	//	left-behind  something remains after the deletion
	//	failing      a step settles with a pass that still returns an error, or a pass panics or hangs
	//	fresh        an edited object's children differ from those of one created with its final spec
	//	restless     passes keep changing something
	//	idle-writes  a settled object's pass sends writes that change nothing
	Rule string
	// Case is for Scenario.Only and Scenario.Known, as in "crash-after/create configmaps web". It names the
	// write by verb, resource and name, so that it outlasts an added write. The second such write ends in " #2".
	Case string
	// Write is the one that the fault struck, or that an undisturbed run went wrong with. It may be zero.
	Write Request
	// Text is the whole account: a headline, the fault, the damage and every pass between the two.
	Text string
	// Known is true if Scenario.Known lists the rule, or any case that shows the finding.
	Known bool
}

// What String shows, to fit a screen.
const (
	maxWritesShown   = 8
	maxFindingsShown = 6
	maxLineShown     = 140
)

// Err is what a test should fail on. It is nil if Scenario.Known accepts every finding. Otherwise its text is the
// summary, followed by the whole account of each finding that is not accepted.
func (r Report) Err() error {
	var accounts []string
	for i, f := range r.Findings {
		if !f.Known {
			accounts = append(accounts, fmt.Sprintf("%d. %s: %s", i+1, f.Rule, f.Text))
		}
	}
	if len(accounts) == 0 {
		return nil
	}
	return errors.New(r.String() + "\n\n" + strings.Join(accounts, "\n\n"))
}

// String returns a summary that fits a screen: the writes, three lines for each finding, and the entries of
// Scenario.Known that match nothing.
func (r Report) String() string {
	head := fmt.Sprintf("reconciletest: %s in %s, from %s", count(len(r.Findings), "finding"), count(r.Cases, "case"), count(len(r.Writes), "write"))
	lines := []string{head}
	for _, line := range atMost(maxWritesShown, tally(r.Writes)) {
		lines = append(lines, "  "+line)
	}
	for i, f := range r.Findings[:min(len(r.Findings), maxFindingsShown)] {
		lines = append(lines, f.summary(i+1)...)
	}
	if extra := len(r.Findings) - maxFindingsShown; extra > 0 {
		lines = append(lines, "... and "+count(extra, "more finding"))
	}
	return strings.Join(append(lines, r.notices...), "\n")
}

func (f Finding) summary(number int) []string {
	rule := f.Rule
	if f.Known {
		rule += " (known)"
	}
	headline, rest, _ := strings.Cut(f.Text, "\n")
	lines := []string{shorten(fmt.Sprintf("%d. %s: %s", number, rule, headline)), "     case:  " + f.Case}
	if _, found, ok := strings.Cut("\n"+rest, "\n  found:"); ok {
		found, _, _ = strings.Cut(found, "\n")
		lines = append(lines, shorten("     found: "+strings.TrimSpace(found)))
	}
	return lines
}

func shorten(line string) string {
	if runes := []rune(line); len(runes) > maxLineShown {
		return string(runes[:maxLineShown]) + "..."
	}
	return line
}

// tally lists each distinct request once, with its count.
func tally(requests []Request) []string {
	var lines []string
	times := map[string]int{}
	for _, req := range requests {
		if times[req.String()]++; times[req.String()] == 1 {
			lines = append(lines, req.String())
		}
	}
	for i, line := range lines {
		if times[line] > 1 {
			lines[i] += fmt.Sprintf(" (%d times)", times[line])
		}
	}
	return lines
}

func (c *check) report() Report {
	report := Report{Cases: c.cases}
	for _, w := range c.writes {
		report.Writes = append(report.Writes, w.Request)
	}
	for _, group := range c.causes() {
		report.Findings = append(report.Findings, c.finding(group))
	}
	rank := func(f Finding) int {
		if f.Known {
			return len(rules()) + slices.Index(rules(), f.Rule)
		}
		return slices.Index(rules(), f.Rule)
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(rank(a), rank(b)) })

	if !c.finished && len(c.failures) > 0 {
		report.notices = append(report.notices, "The check ended early, so not every fault was tried.")
	}
	if len(c.missed) > 0 {
		report.notices = append(report.notices, shorten(fmt.Sprintf("In %s the write was not sent, so no fault struck: %s",
			count(len(c.missed), "case"), strings.Join(c.missed, ", "))))
	}
	for _, entry := range c.unusedKnown() {
		report.notices = append(report.notices, unusedKnownNotice(entry))
	}
	return report
}

func (c *check) finding(group []*failure) Finding {
	first := group[0]
	f := Finding{Rule: first.rule, Case: first.trial.String(), Write: first.write, Text: first.text, Known: slices.ContainsFunc(group, c.accepts)}
	var others []string
	for _, other := range group {
		if name := other.trial.String(); name != f.Case && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	f.Text += section("also in:", atMost(maxFindingsShown, others)...) + section("also:", atMost(maxDetails, c.furtherDamage(group))...)
	return f
}

// unusedKnown returns the entries of Scenario.Known that match no failure. A part of the cases cannot tell.
func (c *check) unusedKnown() []string {
	if !c.finished || c.Only != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Known)), func(entry string) bool {
		return slices.ContainsFunc(c.failures, func(f *failure) bool { return f.matches(entry) })
	})
}

func unusedKnownNotice(entry string) string {
	return fmt.Sprintf("Scenario.Known lists %q, which matches no finding. Remove it.", entry)
}

// section gives lines under a label, each after a line break.
func section(label string, lines ...string) string {
	var b strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&b, "\n  %-8s %s", label, line)
		label = ""
	}
	return b.String()
}
