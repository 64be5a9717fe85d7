package faults

import (
	"errors"
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/reconcile"
)

// A cause is what starts a pass.
type cause string

const (
	created cause = "created"
	edited  cause = "edited"
	refused cause = "refused by the registry"
	deleted cause = "deleted"
)

var errFull = reconcile.Blocked("Quota", errors.New("the registry is full"))

// passes has every step of every kind of pass.
var passes = []struct {
	cause cause
	steps []step
}{
	{created, []step{editFinalizer, register, applyConfig, applySecret, saveStatus}},
	{edited, []step{applyConfig, applySecret, pruneSecret, saveStatus}},
	{refused, []step{saveStatus}},
	{deleted, []step{deregister, editFinalizer}},
}

// victim is an App whose pass is held.
type victim struct {
	*hold
	name  string
	cause cause
	// editedAgain means that its spec changes during the fault. The others show that nothing needs that wake-up.
	editedAgain bool
}

// midPass is an operator with a pass held at every step, for every fate, so that one fault hits them all.
type midPass struct {
	*world
	victims []*victim
}

func (o *operator) holdEveryStep() midPass {
	m := midPass{world: o.world}
	for _, p := range passes {
		for _, s := range p.steps {
			for _, f := range []fate{lost, replyLost, late} {
				m.add(p.cause, s, f, false)
				if f == late && p.cause != deleted { // Only then is what arrives out of date.
					m.add(p.cause, s, f, true)
				}
			}
		}
	}
	o.awaitConvergence()
	o.awaitRest() // A pass that is still running would take a hold meant for the next.

	for _, v := range m.victims {
		v.hold = o.gate.hold(v.name, v.step, v.fate)
		switch v.cause {
		case created:
			o.create(v.name)
		case edited:
			o.setImage(v.name, "v2")
		case refused:
			o.registry.refuse(v.name, errFull)
			o.poke(v.name)
		case deleted:
			o.delete(v.name)
		}
	}
	for _, v := range m.victims {
		o.await(v.String(), v.reached)
		o.registry.refuse(v.name, nil)
	}
	o.t.Cleanup(func() {
		if o.t.Failed() {
			o.t.Log("The held passes were:", m.victims)
		}
	})
	return m
}

func (m *midPass) add(c cause, s step, f fate, editedAgain bool) {
	v := &victim{hold: &hold{step: s, fate: f}, name: fmt.Sprintf("app-%02d", len(m.victims)), cause: c, editedAgain: editedAgain}
	m.victims = append(m.victims, v)
	if c != created {
		m.create(v.name)
	}
}

func (v *victim) String() string {
	return fmt.Sprintf("\n%s: %s, %s %s, edited again: %t", v.name, v.cause, v.step, v.fate, v.editedAgain)
}

// cut fails every held step.
func (m midPass) cut() {
	for _, v := range m.victims {
		close(v.cut)
	}
}

func (m midPass) editAgain() {
	for _, v := range m.victims {
		if v.editedAgain {
			m.setImage(v.name, "v3")
		}
	}
}

// requireRecovery checks that o brings everything in line, does so again when the late steps arrive, comes
// to rest, and forgets the Apps once they are deleted. It ends o.
func (m midPass) requireRecovery(o *operator) {
	m.awaitConvergence()
	o.awaitRest()
	for _, v := range m.victims {
		if v.fate == late {
			require.NoError(m.t, v.deliver(m.t.Context()), v)
		}
	}
	m.awaitConvergence()
	o.awaitRest()
	m.converged(m.t)

	for name := range m.images {
		m.delete(name)
	}
	m.awaitConvergence()
	o.requireNothingRemembered()
}
