package plan

import (
	"slices"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// inTheWay handles a child that is valid alone, but not once it is merged with the stored one. The fault then lies
// in a field that we do not set, and that an apply therefore cannot remove: a default that our change forbids, or
// what someone has put beside or in the place of ours.
//
// It takes such fields out of the refused part, and then out of ever larger parts, until a dry run passes. Then it
// puts back all that it can.
func (d *diagnoser) inTheWay() Diagnosis {
	if !d.validAlone() {
		return Diagnosis{}
	}
	var tried []fieldset.Path
	for parts := d.Cause.Fields; ; parts = parents(parts) {
		extras := fieldset.Extras(d.merged, d.Sent, parts)
		if !slices.EqualFunc(extras, tried, slices.Equal) && d.passesWithout(extras) {
			return d.without(d.smallest(extras))
		}
		if tried = extras; slices.ContainsFunc(parts, isRoot) {
			return Diagnosis{}
		}
	}
}

// validAlone takes only the kind's own validation for a no, since a quota may refuse the create and not the update.
func (d *diagnoser) validAlone() bool {
	if d.WasLastApplied(d.Desired.Document()) {
		return true
	}
	err := d.server.Create(d.Sent.Document())
	return d.accepted(err) || refusal.Of(err).Source != refusal.Validation
}

// smallest returns as little of removed as has to go.
func (d *diagnoser) smallest(removed []fieldset.Path) []fieldset.Path {
	if len(removed) > 1 {
		removed = d.putBack(removed, removed)
	}
	// Of a map that is all someone else's, one key may be enough.
	for _, path := range removed {
		entries := d.merged.MapEntries(path)
		if len(entries) < 2 || path[len(path)-1].Item {
			continue
		}
		if narrower := append(except(removed, []fieldset.Path{path}), entries...); d.passesWithout(narrower) {
			removed = d.putBack(narrower, entries)
		}
	}
	return removed
}

// putBack returns removed without those of candidates that can stay. It tries them by halves, since most can.
func (d *diagnoser) putBack(removed, candidates []fieldset.Path) []fieldset.Path {
	for half := range slices.Chunk(candidates, (len(candidates)+1)/2) {
		if fewer := except(removed, half); len(fewer) > 0 && d.passesWithout(fewer) {
			removed = fewer
		} else if len(half) > 1 {
			removed = d.putBack(removed, half)
		}
	}
	return removed
}

func (d *diagnoser) passesWithout(removed []fieldset.Path) bool {
	return d.passes(d.server.Update, d.merged.WithAll(removed, nil))
}

func (d *diagnoser) without(removed []fieldset.Path) Diagnosis {
	if d.dryRuns > maxDryRuns { // Some of removed may be innocent.
		return Diagnosis{}
	}
	return Diagnosis{Remedy: ClearTheWay, Document: d.merged.WithAll(removed, nil).Document(), Fields: removed}
}

func except(paths, unwanted []fieldset.Path) []fieldset.Path {
	return slices.DeleteFunc(slices.Clone(paths), func(p fieldset.Path) bool { return p.WithinAny(unwanted) })
}

func parents(paths []fieldset.Path) []fieldset.Path {
	outer := make([]fieldset.Path, len(paths))
	for i, path := range paths {
		outer[i] = path.Parent()
	}
	return outer
}

func isRoot(path fieldset.Path) bool { return len(path) == 0 }
