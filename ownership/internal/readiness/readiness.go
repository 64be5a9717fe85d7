// Package readiness judges whether an object has reached what its spec asks for.
package readiness

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// The reasons of Check's errors.
const (
	ReasonNotReady = "ChildNotReady"
	ReasonFailed   = "ChildFailed"
)

// Check judges an object as kstatus does. Package ownership documents the differences, on CheckReady.
func Check(live client.Object) error {
	if kinds.IsNil(live) {
		return failed("the object is nil")
	}
	if live.GetDeletionTimestamp() != nil {
		return notYet("it is being deleted")
	}
	root := cursorOf(live)
	s := subject{obj: live, spec: root.get("spec"), status: root.get("status")}
	generation := live.GetGeneration()
	if generation != 0 && s.status.get("observedGeneration").int(generation) != generation {
		return notYet("generation %d has not been observed", generation)
	}
	for c := range s.conditions {
		if c.is("Reconciling", "True") {
			return notYet("%s", c)
		}
		if c.is("Stalled", "True") {
			return failed("%s", c)
		}
	}
	if judge, ok := byKind[kinds.Guess(live)]; ok {
		return judge(s)
	}
	for c := range s.conditions {
		if c.is("Ready", "True") {
			break
		}
		if c.is("Ready", "False") || c.is("Ready", "Unknown") {
			return notYet("%s", c)
		}
	}
	return nil
}

// CheckCurrent returns a Wait if live's Ready condition describes an earlier generation. kstatus looks only
// at status.observedGeneration, which many custom resources lack.
func CheckCurrent(live client.Object) error {
	generation := live.GetGeneration()
	for c := range (subject{status: cursorOf(live).get("status")}).conditions {
		if observed := c.get("observedGeneration").int(0); c.typ == "Ready" && observed > 0 && observed < generation {
			return notYet("generation %d has not been observed", generation)
		}
	}
	return nil
}

// ObservedGeneration returns status.observedGeneration, or 0.
func ObservedGeneration(live client.Object) int64 {
	return cursorOf(live).get("status").get("observedGeneration").int(0)
}

func notYet(format string, args ...any) error {
	return outcome.Wait(ReasonNotReady, format, args...)
}

func failed(format string, args ...any) error {
	return outcome.Blocked(ReasonFailed, fmt.Errorf(format, args...))
}

// subject is an object being judged.
type subject struct {
	obj          client.Object
	spec, status cursor
}

type condition struct {
	cursor
	typ string
}

func (s subject) conditions(yield func(condition) bool) {
	for c := range s.status.get("conditions").items {
		if !yield(condition{c, c.get("type").string()}) {
			return
		}
	}
}

func (s subject) count(name string) int64 { return s.status.get(name).int(0) }

func (c condition) is(typ, status string) bool {
	return c.typ == typ && c.get("status").string() == status
}

func (c condition) reason() string { return c.get("reason").string() }

func (c condition) String() string {
	text := c.typ + "=" + c.get("status").string()
	for _, detail := range [...]string{c.reason(), c.get("message").string()} {
		if detail != "" {
			text += ": " + detail
		}
	}
	return text
}
