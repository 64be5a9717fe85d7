package reconciletest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/agenda"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/state"
)

const doesNotRest = "the reconciler does not rest"

// rest gives each settled request passes that nothing calls for, as a resync would. They must not write.
func (r *run) rest(ctx context.Context) error {
	before, err := r.now(ctx)
	if err != nil {
		return err
	}
	r.history.Add("passes at rest")
	sent, after, err := r.passAtRest(ctx, before)
	if err != nil {
		return err
	}
	changed := !reflect.DeepEqual(before, after)
	if changed {
		f := problem(ruleRestless, doesNotRest,
			"Either it is rewritten for no reason, or a watch or a requeue was missing that should have done this earlier.")
		if i := slices.IndexFunc(sent, func(w write) bool { return !w.idle }); i >= 0 {
			f.write = sent[i].Request
		}
		if err := r.found(f.with(r.changesBetween(before, after)...)); err != nil {
			return err
		}
	}
	if err := r.confirmNoIdleWrites(sent); err != nil || !changed {
		return err
	}
	return r.settle(ctx)
}

// passAtRest runs the passes until one changes something, and returns their writes and the moment after.
func (r *run) passAtRest(ctx context.Context, before moment) (sent []write, after moment, err error) {
	r.setResting(true)
	defer func() { sent = r.setResting(false) }()
	rounds := 1
	if r.role == recording || r.role == learning {
		rounds = patientRest
	}
	nextSecond := time.Now().Truncate(time.Second).Add(time.Second)
	for round := range rounds {
		if r.role == learning && round == rounds-1 && r.step == r.lastInhabitedStep() {
			// Stored times count whole seconds, so one that is set on every pass shows only now.
			time.Sleep(time.Until(nextSecond))
		}
		for _, p := range r.process.lastPasses() {
			// A request that fails may try its write again, unless it brings the failure on itself.
			// Check reports that as a failing pass instead.
			selfInflicted := p.repeats && !r.thorough
			mustRest := p.err == nil || selfInflicted
			if mustRest && !r.namesDeletedObject(p.Item) {
				r.process.agenda.Add(p.Item)
			}
		}
		for it, ok := r.process.agenda.Next(); ok; it, ok = r.process.agenda.Next() {
			if err := r.runPass(ctx, it); err != nil {
				return nil, after, err
			}
		}
		if after, err = r.now(ctx); err != nil || !reflect.DeepEqual(before, after) {
			break
		}
	}
	return nil, after, err
}

// setResting returns the writes that were sent at rest.
func (r *run) setResting(resting bool) []write {
	r.writing.Lock()
	defer r.writing.Unlock()
	sent := r.sentAtRest
	r.resting, r.sentAtRest = resting, nil
	return sent
}

func (r *run) confirmNoIdleWrites(sent []write) error {
	if slices.Contains(r.Skip, ruleIdleWrites) {
		return nil
	}
	f := problem(ruleIdleWrites, doesNotRest, fmt.Sprintf("Compare before writing, or allow it with %q in Scenario.Skip.", ruleIdleWrites))
	var seen []string
	for _, w := range sent {
		if !w.idle || slices.Contains(seen, w.String()) {
			continue
		}
		if seen = append(seen, w.String()); len(seen) == 1 {
			f.write = w.Request
		}
		what := Request{Verb: w.Verb, Resource: w.Resource, Subresource: w.Subresource}
		f = f.with(damage{[]string{what.String(), w.Name}, w.String() + " is sent although it changes nothing."})
	}
	if len(seen) == 0 {
		return nil
	}
	return r.found(f)
}

// namesDeletedObject is true of a request that no resync would repeat.
func (r *run) namesDeletedObject(it agenda.Item) bool {
	deleted := false
	for kind := range r.primary {
		obj, known := r.world.get(key{kind, it.Namespace, it.Name})
		if obj != nil {
			return false
		}
		deleted = deleted || known
	}
	return deleted
}

// changesBetween names the fields that changed.
func (r *run) changesBetween(from, to moment) []damage {
	var all []damage
	for _, ch := range r.world.since(from.version)[:to.version-from.version] {
		tree := func(obj *unstructured.Unstructured) state.Tree {
			if obj == nil {
				return nil
			}
			return state.Tree{ch.kind.Kind: state.Tree{r.shortName(ch.namespace, ch.name): state.Verbatim(withoutBookkeeping(obj).Object)}}
		}
		found := state.Compare(tree(ch.before), tree(ch.after), nil)
		all = append(all, damageOf(found, func(d state.Difference) string { return d.AsChange() + ", by " + string(ch.by) })...)
		if len(found) == 0 {
			d := r.damageTo(ch.key, ": metadata.managedFields changed, by "+string(ch.by))
			d.path = append(d.path, "metadata", "managedFields")
			all = append(all, d)
		}
	}
	outside := func(m moment) state.Tree { return state.Tree{state.Outside: state.Verbatim(m.outside)} }
	return append(all, damageOf(state.Compare(outside(from), outside(to), nil), state.Difference.AsChange)...)
}
