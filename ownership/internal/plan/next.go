// Package plan decides what to do about a child. It has no client: facts go in, and the next step comes out.
package plan

// Step is the next thing that an apply does.
type Step int

const (
	// Done means that nothing is to be written.
	Done Step = iota
	// ReadLive asks the API server, since the cached object does not show enough.
	ReadLive
	// Create makes the child.
	Create
	// SetMarks writes our labels, annotations and owner reference, and leaves the content.
	SetMarks
	// TakeOver moves the fields of earlier managers to ours.
	TakeOver
	// Apply sends the desired child.
	Apply
	// Postpone leaves a change for when the child's stage is reached.
	Postpone
)

// Content says how a stored child compares with the desired one.
type Content int

const (
	// Changed means that the desired child is not the one last applied.
	Changed Content = iota
	// Drifted means that it is, and that someone has edited what we set.
	Drifted
	// Unknown means that it is, and that only managedFields could tell whether it has drifted.
	Unknown
	// Intact means that an apply would change nothing.
	Intact
)

// State is what is known of a child that is ours, or that we may take.
type State struct {
	Exists  bool
	Content Content
	// Marked is true if it has all our marks. RetentionDiffers is true if Retain has yet to be turned on or off.
	Marked, RetentionDiffers bool
	// HasLegacyFields is true if earlier managers hold fields that are to be ours.
	HasLegacyFields bool
	// NeedsManagedFields is true if a write has to be made from managedFields that the cache does not have.
	NeedsManagedFields bool

	// KeepContent is the strategy Keep.
	KeepContent bool
	// RepairOnly is true in a stage that waits.
	RepairOnly bool
}

// Next returns the next step. After any but Done, Postpone, Create and Apply, the caller judges the child again.
func Next(s State) Step {
	changesContent := s.Content == Changed && !s.KeepContent
	switch {
	case !s.Exists && s.RepairOnly:
		return Postpone
	case !s.Exists:
		return Create
	case s.RetentionDiffers:
		// This comes first, and is a write of its own, so that a refused or postponed change cannot cost the data.
		return SetMarks
	case changesContent && s.RepairOnly:
		return Postpone
	case s.KeepContent && s.Marked:
		return Done
	case s.KeepContent:
		return SetMarks // An apply of only the marks would drop every other field.
	case s.Content == Intact && s.Marked && !s.HasLegacyFields:
		return Done
	case s.Content == Unknown || s.NeedsManagedFields:
		return ReadLive
	case s.HasLegacyFields:
		return TakeOver
	}
	return Apply
}
