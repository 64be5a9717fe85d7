package plan

import (
	"fmt"
	"slices"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// immutable finds out why fields that cannot change differ from what is stored. There are three causes: we have
// changed the desired child, admission rewrote a value when the child was created, or someone has edited it.
// Only the first is a reason to replace the child.
func (d *diagnoser) immutable(refused []fieldset.Path) Diagnosis {
	differences, named := d.differencesIn(refused)
	result := Diagnosis{Remedy: Replacement, Fields: differences}
	if len(differences) == 0 {
		result.Doubt = "only labels or annotations differ"
		return result
	}
	changed, proven := d.changedSinceLastApply()
	var ours, rewritten, edited []fieldset.Path
	var admitted *fieldset.Field
	if !proven {
		admitted = d.admitted()
	}
	for _, path := range differences {
		stillOurs := d.Live.At(path).Ours() || d.Sent.At(path).Ours()
		admittedAsStored := admitted != nil && admitted.At(path).Equal(d.Live.At(path))
		switch {
		case d.takenBy(path) != "":
			edited = append(edited, path)
		case proven && path.Overlaps(changed), !proven && !admittedAsStored:
			ours = append(ours, path)
		case stillOurs || admittedAsStored:
			rewritten = append(rewritten, path)
		default: // Someone has removed it.
			edited = append(edited, path)
		}
	}

	// If the apply passes once the rest is left as it is stored, then our change is not what was refused.
	rest := slices.Concat(rewritten, edited)
	onlyOurs := d.Sent.WithAll(rest, d.Live)
	oursPasses := len(rest) > 0 && d.passes(d.server.Apply, onlyOurs)
	switch {
	case oursPasses && len(edited) == 0:
		return Diagnosis{Remedy: KeepAdmitted, Document: onlyOurs.Document()}
	case oursPasses, len(ours) == 0 && len(edited) > 0:
		result.Fields, result.Doubt = edited, d.describeEdit(edited[0])
	case len(ours) == 0:
		result.Doubt = "we have not changed it"
	case !d.Replaceable:
		result.Fields = ours
	default:
		result.Fields, result.Doubt = ours, d.doubt(refused, named, proven, admitted)
	}
	return result
}

// differencesIn returns where an apply would change the content within the refused fields. Some of Kubernetes'
// paths do not exist in the object. Then it looks in ever larger parts, and named is false.
func (d *diagnoser) differencesIn(refused []fieldset.Path) (differences []fieldset.Path, named bool) {
	refused = slices.DeleteFunc(slices.Clone(refused), fieldset.Path.InMetadata)
	all := slices.DeleteFunc(fieldset.Diff(d.Live, d.merged), fieldset.Path.InMetadata)
	for named = true; len(refused) > 0; refused, named = parents(refused), false {
		differences = slices.DeleteFunc(slices.Clone(all), func(p fieldset.Path) bool { return !p.Overlaps(refused) })
		if wholeObject := slices.ContainsFunc(refused, isRoot); wholeObject || len(differences) > 0 {
			return differences, named && !wholeObject
		}
	}
	return nil, false
}

// maxSuspects bounds changedSinceLastApply to 256 hashes.
const maxSuspects = 8

// changedSinceLastApply returns the fields in which we have changed the desired child. Only the hash of the
// earlier one is stored, so it puts live values back into the desired child until that has the hash. This fails if
// a changed field was not stored as it was sent, or has been edited since.
func (d *diagnoser) changedSinceLastApply() (changed []fieldset.Path, proven bool) {
	held := d.Live.Held()
	suspects := fieldset.Diff(held, d.Desired)
	inMetadata := slices.DeleteFunc(slices.Clone(suspects), func(p fieldset.Path) bool { return !p.InMetadata() })
	guesses := [][]fieldset.Path{nil, suspects, inMetadata}
	for choice := 1; len(suspects) <= maxSuspects && choice < 1<<len(suspects); choice++ {
		var guess []fieldset.Path
		for i, path := range suspects {
			if choice&(1<<i) != 0 {
				guess = append(guess, path)
			}
		}
		guesses = append(guesses, guess)
	}
	for _, guess := range guesses {
		if d.WasLastApplied(d.Desired.WithAll(guess, held).Document()) {
			return guess, true
		}
	}
	return nil, false
}

// admitted returns the child as it would be stored if it were created now, or nil if it would not be.
func (d *diagnoser) admitted() *fieldset.Field {
	document, err := d.server.Admit(d.Sent.Document())
	if !d.accepted(err) {
		return nil
	}
	return d.Live.Like(document)
}

// takenBy returns the manager that has a field in our place. In a child that we take over, none counts.
func (d *diagnoser) takenBy(path fieldset.Path) string {
	if field := d.Live.At(path); !d.Adopting && !field.Ours() {
		return field.OtherManager()
	}
	return ""
}

func (d *diagnoser) describeEdit(path fieldset.Path) string {
	if manager := d.takenBy(path); manager != "" {
		return fmt.Sprintf("%q has set %s", manager, path)
	}
	return fmt.Sprintf("someone has removed %s", path)
}

// doubt is for a refusal of fields that we seem to have changed. It returns what else could explain it, or "".
func (d *diagnoser) doubt(refused []fieldset.Path, named, proven bool, admitted *fieldset.Field) string {
	if lock := d.lock(refused); lock != nil {
		return d.describeEdit(lock)
	}
	differences := fieldset.Diff(d.Live, d.merged)
	if !proven {
		if admitted == nil && d.passes(d.server.Create, d.Sent) {
			return "a dry run cannot show what admission makes of it"
		}
		// An edit hides what we last sent in that field, and so whether it is the only one that we changed.
		if i := slices.IndexFunc(differences, func(p fieldset.Path) bool { return d.takenBy(p) != "" }); i >= 0 {
			return d.describeEdit(differences[i]) + ", which hides what we have changed"
		}
	}
	pinpointed := named && proven && d.Cause.Source == refusal.Validation
	content := slices.DeleteFunc(differences, fieldset.Path.InMetadata)
	if !pinpointed && !d.passes(d.server.Apply, d.Sent.WithAll(content, d.Live)) {
		return "an update that changes none of its content is refused too"
	}
	return ""
}

// lock returns another manager's field that may be why the refused ones cannot change, or nil. Kubernetes' own
// kinds have one such field. A custom kind's rule may depend on anything in the part that it refuses.
func (d *diagnoser) lock(refused []fieldset.Path) fieldset.Path {
	candidates := []fieldset.Path{fieldset.Names("immutable")}
	if !d.Builtin {
		candidates = except(fieldset.Extras(d.merged, d.Sent, refused), d.Yield)
	}
	candidates = slices.DeleteFunc(candidates, func(p fieldset.Path) bool { return d.takenBy(p) == "" })
	if len(candidates) > 0 && !d.Builtin {
		// Whoever created the child also manages its defaults.
		admitted := d.admitted()
		candidates = slices.DeleteFunc(candidates, func(p fieldset.Path) bool { return admitted.At(p).Equal(d.Live.At(p)) })
	}
	if len(candidates) == 0 {
		return nil
	}
	return candidates[0]
}
