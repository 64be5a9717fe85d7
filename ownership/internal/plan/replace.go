package plan

// Evidence is what is known once Diagnose has found that the kind's own validation refuses an immutable field.
// A policy's denial never gets this far.
type Evidence struct {
	// Asked is true if the strategy is to replace the child. KeepsPods is true if its dependents are to stay.
	Asked, KeepsPods bool
	Retained         bool
	// OurChange is true if we changed the desired child in the refused field, and that is why it is refused.
	OurChange bool
	// DeletesClaims is true if deleting the child with its dependents would delete volume claims.
	DeletesClaims bool
	// AdoptsPods is true if the new child would select the old one's Pods, or there are none.
	AdoptsPods bool
	// NewChild is the result of a dry run of the create.
	NewChild DryRun
}

// DryRun is the result of one.
type DryRun int

// The results of a dry run.
const (
	NotTried DryRun = iota
	Accepted
	Rejected
)

// Verdict says whether a child may be replaced, or why not.
type Verdict int

// The verdicts. TryNewChild asks for a dry run, and to be asked again.
const (
	NotAsked Verdict = iota
	IsRetained
	NotOurChange
	WouldDeleteClaims
	WouldStrandPods
	TryNewChild
	NewChildRejected
	Replace
)

// MayReplace is the only decision that deletes a child which is still wanted.
func MayReplace(e Evidence) Verdict {
	switch {
	case !e.Asked:
		return NotAsked
	case e.Retained:
		return IsRetained
	case !e.OurChange:
		return NotOurChange
	case e.DeletesClaims && !e.KeepsPods:
		return WouldDeleteClaims
	case e.KeepsPods && !e.AdoptsPods:
		return WouldStrandPods
	case e.NewChild == NotTried:
		return TryNewChild
	case e.NewChild == Rejected:
		return NewChildRejected
	}
	return Replace
}
