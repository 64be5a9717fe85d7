package reconciletest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// undisturbed is the name of the case without a fault.
const undisturbed = "undisturbed"

// write is one of the reconciler's writes.
type write struct {
	Request    // as a report shows it
	kind       schema.GroupKind
	step       int // len(Steps) during the final deletion
	pass       *pass
	idle       bool               // it changed nothing
	readBefore []schema.GroupKind // by its pass, since the write before
}

// target finds a write in another run, in which the writes of a pass may come in another order.
type target struct {
	step    int
	request string
	nth     int // of such requests in the step
}

// targetOf returns the target that is the last of writes.
func (c *check) targetOf(writes []write) target {
	last := writes[len(writes)-1]
	t := target{step: last.step, request: c.stableRequest(last.Request)}
	for _, w := range writes {
		if w.step == t.step && c.stableRequest(w.Request) == t.request {
			t.nth++
		}
	}
	return t
}

// writeNames names the undisturbed run's writes: "patch apps/status web #2" is the second such request.
func (c *check) writeNames() []string {
	var names []string
	times := map[string]int{}
	for _, w := range c.writes {
		name := c.stableRequest(w.Request)
		if times[name]++; times[name] > 1 {
			name = fmt.Sprintf("%s #%d", name, times[name])
		}
		names = append(names, name)
	}
	return names
}

func (c *check) stableRequest(req Request) string {
	req.Namespace, req.Name = c.withoutNamespace(req.Namespace), c.stableName(req.Name)
	return req.String()
}

// trial is one case: a fault and the write that it hits. The zero value is the undisturbed run.
type trial struct {
	fault
	write     int // its number in the undisturbed run, from 1; 0 for a fault between steps
	writeName string
	target    target
}

func (t trial) String() string {
	switch {
	case t.name == "":
		return undisturbed
	case t.write == 0:
		return t.name
	}
	return t.name + "/" + t.writeName
}

// numbered is the case's other name, as in "crash-after/3".
func (t trial) numbered() string {
	if t.write == 0 {
		return t.String()
	}
	return fmt.Sprintf("%s/%d", t.name, t.write)
}

func (t trial) is(name string) bool { return name == t.String() || name == t.numbered() }

// trials lists the cases, the plainest faults first.
func (c *check) trials() []trial {
	var all []trial
	if c.CompareFresh {
		all = append(all, trial{fault: fault{name: ruleFresh, story: "none; a second run creates the objects in their final form"}})
	}
	for _, f := range faults() {
		if f.inject == nil {
			all = append(all, trial{fault: f})
			continue
		}
		for i, name := range c.writeNames() {
			if f.applies == nil || f.applies(c, i) {
				all = append(all, trial{fault: f, write: i + 1, writeName: name, target: c.targetOf(c.writes[:i+1])})
			}
		}
	}
	return all
}

// selectedTrials applies Only and Skip, and for Check leaves out the writes that change nothing.
func (c *check) selectedTrials() ([]trial, error) {
	selected := slices.DeleteFunc(c.trials(), func(t trial) bool {
		matches := func(pattern string) bool { return pattern == t.name || t.is(pattern) }
		wanted := c.Only == "" || matches(c.Only)
		return !wanted || slices.ContainsFunc(c.Skip, matches)
	})
	if len(selected) == 0 && c.Only != "" && c.Only != undisturbed {
		return nil, fmt.Errorf("reconciletest: there is no case %q: the undisturbed run has %d write(s): %s",
			c.Only, len(c.writes), strings.Join(c.writeNames(), ", "))
	}
	return slices.DeleteFunc(selected, func(t trial) bool {
		atIdleWrite := t.write > 0 && c.writes[t.write-1].idle
		return c.thorough && atIdleWrite && !t.is(c.Only)
	}), nil
}

func validateCase(field, pattern string) error {
	var names []string
	for _, f := range faults() {
		names = append(names, f.name)
	}
	name, write, hasWrite := strings.Cut(pattern, "/")
	if !slices.Contains(names, name) {
		return fmt.Errorf("unknown fault %q in %s; the faults are %s", pattern, field, strings.Join(names, ", "))
	}
	number, err := strconv.Atoi(write)
	isNumber := err == nil && number > 0
	verb, _, hasResource := strings.Cut(write, " ")
	isRequest := hasResource && slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, verb)
	if hasWrite && !isNumber && !isRequest {
		return fmt.Errorf("%q in %s is not a case: after the slash comes a write, as in %q, or its number, from 1",
			pattern, field, name+"/create configmaps web")
	}
	return nil
}
