package ownership

import (
	"errors"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// The reasons that this package's errors put into conditions, events and metrics. Package readiness has two more.
const (
	reasonNotOwned         = "NotOwned"
	reasonContested        = "Contested"
	reasonInvalidOwner     = "InvalidOwner"
	reasonInvalidStage     = "InvalidStage"
	reasonImmutable        = "ImmutableField"
	reasonOwnerDeleting    = "OwnerDeleting"
	reasonChildTerminating = "ChildTerminating"
	reasonStageWaiting     = "StageWaiting"
)

// ErrNotOwned is in the error for a child whose name is taken by an object that does not belong to the
// owner. That object is left untouched. It classifies as Blocked, with the reason NotOwned.
var ErrNotOwned = outcome.Blocked(reasonNotOwned, errors.New("not owned"))

// ErrContested is in the error for a child that someone keeps changing or deleting, once it has been repaired
// Options.MaxRepairs times in a minute. It classifies as Blocked, with the reason Contested.
//
// Repairs then go on, but wait from a second up to a minute. The error stays between them, and ends within 90 seconds
// of the last edit. A changed desired child is applied at once. To end the fight, list the fields in [Policy.Yield].
var ErrContested = outcome.Blocked(reasonContested, errors.New("contested"))

var (
	errNotMade     = errors.New("the ownership.Children is nil or zero: make it with ownership.New")
	errTerminating = outcome.Wait(reasonChildTerminating, "it is still being deleted")
	// errPostponed never leaves the package.
	errPostponed = errors.New("its stage waits")
)

func invalidChild(err error) error { return outcome.Blocked(refusal.ReasonInvalidChild, err) }

func ownerDeleting(owner marks.Owner) error {
	return outcome.Wait(reasonOwnerDeleting, "its owner %s %s is being deleted", owner.Kind.GVK.Kind, owner.GetName())
}
