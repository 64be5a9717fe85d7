package reconciletest

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

// batch is one run that tries several cases, each where the run is as it would be without the others:
//
//   - in another step, since a run must be back in the undisturbed run's state after each;
//   - at the retry of a write that the fault before it kept from the server.
//
// If the run fails, that proves nothing about any one case, and each gets a run of its own. So a finding always
// comes from a single fault.
type batch struct {
	strikes []trial
	size    int // the strikes, and the cases that cannot differ from one of them
	tried   bool
	passed  []string // the strikes that met their write, if the run broke no rule
}

// planned is a case, and the strike that can vouch for it.
type planned struct {
	trial
	batch  *batch
	strike trial
}

// plan puts the cases in batches. With Scenario.Only every case is alone.
func (c *check) plan(trials []trial) []planned {
	var batches []*batch
	var all []planned
	for _, t := range trials {
		p := planned{trial: t, strike: t}
		if c.Only == "" {
			if i := slices.IndexFunc(all, func(other planned) bool { return c.cannotDiffer(other.trial, t) }); i >= 0 {
				p.batch, p.strike = all[i].batch, all[i].strike
			} else if i := slices.IndexFunc(batches, func(b *batch) bool { return b.admits(t) }); i >= 0 {
				p.batch = batches[i]
				p.batch.strikes = append(p.batch.strikes, t)
			}
		}
		if p.batch == nil {
			p.batch = &batch{strikes: []trial{t}}
			batches = append(batches, p.batch)
		}
		p.batch.size++
		all = append(all, p)
	}
	return all
}

func (b *batch) admits(t trial) bool {
	if t.write == 0 || t.deletes {
		return false
	}
	isInLaterStep := b.strikes[0].name == t.name && b.strikes[len(b.strikes)-1].target.step < t.target.step
	return isInLaterStep || slices.ContainsFunc(b.strikes, t.mayFollow)
}

func (t trial) mayFollow(earlier trial) bool {
	return earlier.name == t.follows && earlier.write == t.write
}

// cannotDiffer is true of a fault that only changes the scenario's objects, at two successive writes of a pass. It makes
// no difference on which side of a write to something else that happens, unless the pass looks at them in between.
func (c *check) cannotDiffer(earlier, t trial) bool {
	if !t.onlyEdits || earlier.name != t.name || earlier.write != t.write-1 || c.Invariant != nil {
		return false
	}
	previous, this := c.writes[earlier.write-1], c.writes[t.write-1]
	samePass := previous.pass == this.pass && this.pass.subject.Load() != nil
	noticed := c.isScenarioKind(previous.kind) || slices.ContainsFunc(this.readBefore, c.isScenarioKind)
	return samePass && !noticed
}

// isScenarioKind is true of a kind that is reconciled, or that a step writes.
func (c *check) isScenarioKind(kind schema.GroupKind) bool {
	return c.primary[kind] || slices.ContainsFunc(c.steps, func(s settled) bool {
		return slices.ContainsFunc(s.changes, func(ch change) bool { return ch.by == byScenario && ch.kind == kind })
	})
}

// hit is a fault that has struck.
type hit struct {
	trial
	request Request
	content any
}

// dueStrike returns the fault for c, which is the last of r.writes, and notes that it has struck.
func (r *run) dueStrike(c *call) (t trial, due bool) {
	if len(r.hits) == len(r.strikes) {
		return t, false
	}
	here := r.targetOf(r.writes)
	for _, t := range r.strikes {
		if t.target.step != here.step || t.target.request != here.request || r.hasStruck(t) {
			continue
		}
		content := r.contentOf(c)
		if !slices.ContainsFunc(r.strikes, t.mayFollow) {
			due = t.target == here
		} else if i := slices.IndexFunc(r.hits, func(h hit) bool { return t.mayFollow(h.trial) }); i >= 0 {
			// Another write to the same object, such as a status that reports the error, is no retry.
			if due = reflect.DeepEqual(r.hits[i].content, content); due {
				// Nor may the earlier fault's timer make up for a retry that this one loses.
				r.process.agenda.Cancel(r.pass.Load().Item)
			}
		}
		if due {
			r.hits = append(r.hits, hit{t, r.describe(c), content})
			return t, true
		}
	}
	return t, false
}

func (r *run) hasStruck(t trial) bool {
	return slices.ContainsFunc(r.hits, func(h hit) bool { return h.name == t.name && h.write == t.write })
}

// contentOf returns what a write sends, without what differs in a retry.
func (r *run) contentOf(c *call) any {
	body := bodyOf(c.http)
	if obj, _ := r.world.get(c.key()); obj != nil {
		body = bytes.ReplaceAll(body, []byte(strconv.Quote(obj.GetResourceVersion())), []byte(`""`))
	}
	var content any
	if json.Unmarshal(body, &content) != nil {
		return string(body)
	}
	return state.Normaliser{Ignore: []string{"body.metadata.managedFields"}}.Normalise("body", content)
}
