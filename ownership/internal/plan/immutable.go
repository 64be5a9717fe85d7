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
	differences := d.differencesIn(refused)
	if len(differences) == 0 {
		return replacement(nil, "only labels or annotations differ")
	}
	changed, proven := d.changedSinceLastApply()
	var ours, rewritten, edited []fieldset.Path
	var admitted *fieldset.Field
	if !proven {
		admitted = d.admitted()
	}
	for _, path := range differences {
		stillOurs := d.Live.At(path).Ours() || d.Sent.At(path).Ours()
		mirrorsOurChange := d.Builtin && path.Mirror() != nil && path.Mirror().Overlaps(changed)
		admittedAsStored := admitted != nil && admitted.At(path).Equal(d.Live.At(path))
		switch {
		case d.takenBy(path) != "":
			edited = append(edited, path)
		case path.Overlaps(changed), mirrorsOurChange, !proven && !admittedAsStored:
			ours = append(ours, path)
		case stillOurs || admittedAsStored:
			rewritten = append(rewritten, path)
		default: // Someone has removed it.
			edited = append(edited, path)
		}
	}

	// With the rest left as it is stored, the server's answer is about our change alone.
	if rest := slices.Concat(rewritten, edited); len(rest) > 0 {
		onlyOurs := d.Sent.WithAll(rest, d.Live)
		err := d.try(d.server.Apply, onlyOurs)
		oursIsInnocent := err == nil || len(ours) == 0
		switch {
		case oursIsInnocent && len(edited) > 0:
			return replacement(edited, d.describeEdit(edited[0]))
		case err == nil:
			return Diagnosis{Remedy: KeepAdmitted, Document: onlyOurs.Document()}
		case len(d.immutableFields(refusal.Of(err), fieldset.Merge(d.Live, onlyOurs))) == 0:
			return replacement(rest, fmt.Sprintf("our own change is refused for another reason (%v)", err))
		case len(ours) == 0:
			return replacement(rest, "we have not changed it")
		}
	}
	if !d.Replaceable {
		return replacement(ours, "")
	}
	return replacement(ours, d.doubt(refused, proven, admitted))
}

func replacement(immutable []fieldset.Path, doubt string) Diagnosis {
	return Diagnosis{Remedy: Replacement, Fields: immutable, Doubt: doubt}
}

// differencesIn returns where an apply would change the content within the refused fields. Some of Kubernetes'
// paths do not exist in the object, so it looks in ever larger parts.
func (d *diagnoser) differencesIn(refused []fieldset.Path) []fieldset.Path {
	all := content(fieldset.Diff(d.Live, d.merged))
	for parts := content(refused); len(parts) > 0; parts = parents(parts) {
		differences := slices.DeleteFunc(slices.Clone(all), func(p fieldset.Path) bool { return !p.Overlaps(parts) })
		if len(differences) > 0 || slices.ContainsFunc(parts, isRoot) {
			return differences
		}
	}
	return nil
}

func content(paths []fieldset.Path) []fieldset.Path {
	return slices.DeleteFunc(slices.Clone(paths), fieldset.Path.InMetadata)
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
func (d *diagnoser) doubt(refused []fieldset.Path, proven bool, admitted *fieldset.Field) string {
	if lock := d.lock(refused); lock != nil {
		return d.describeEdit(lock)
	}
	differences := fieldset.Diff(d.Live, d.merged)
	if !proven {
		if admitted == nil && d.try(d.server.Create, d.Sent) == nil {
			return "a dry run cannot show what admission makes of it"
		}
		// An edit hides what we last sent in that field, and so whether it is the only one that we changed.
		if i := slices.IndexFunc(differences, func(p fieldset.Path) bool { return d.takenBy(p) != "" }); i >= 0 {
			return d.describeEdit(differences[i]) + ", which hides what we have changed"
		}
	}
	// Admission may rewrite or refuse every update, and validation may blame a whole spec for one field in it.
	if d.try(d.server.Apply, d.Sent.WithAll(content(differences), d.Live)) != nil {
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
