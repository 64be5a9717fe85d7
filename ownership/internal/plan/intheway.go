package plan

import (
	"slices"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// inTheWay handles a child that is valid alone, but not once it is merged with the stored one. The fault then lies
// in a field that we do not set, and that an apply therefore cannot remove: a default that our change forbids, or
// what someone has put beside or in the place of ours.
func (d *diagnoser) inTheWay() Diagnosis {
	d.merged = d.merged.WithTagsOf(d.Live)
	if d.Cause.Source == refusal.Webhook {
		return d.forbiddenByWebhook()
	}
	if !d.validAlone() {
		return Diagnosis{}
	}
	if d.passesWithout(nil) { // A search would now blame any field.
		return d.withoutAnObstacle()
	}
	removed := d.obstacles()
	if removed == nil {
		// Where an update leaves a field out, the server may keep the old value, as it does for a Service's IP families.
		d.defaults = d.admitted()
		removed = d.obstacles()
	}
	if d.outOfDryRuns() || removed == nil { // If the search was cut short, some of removed may be innocent.
		return Diagnosis{}
	}
	return Diagnosis{Remedy: ClearTheWay, Document: d.merged.WithAll(removed, d.defaults).Document(), Fields: removed}
}

// forbiddenByWebhook makes no search, since a webhook may refuse for any reason, and a search would also find another
// manager's lock. The webhook has to name the fields, and refuse them in a new object in the same words.
func (d *diagnoser) forbiddenByWebhook() Diagnosis {
	named := d.Cause.Fields
	// To name a struct, map or list does not say which of its members is at fault.
	mustStay := func(p fieldset.Path) bool { return d.Sent.At(p) != nil || !d.merged.At(p).IsLeaf() }
	if slices.ContainsFunc(named, mustStay) || d.try(d.server.Create, d.Sent) != nil {
		return Diagnosis{}
	}
	asNew, asUpdate := d.try(d.server.Create, d.merged), d.try(d.server.Update, d.merged)
	sameRule := asNew != nil && asUpdate != nil && asNew.Error() == asUpdate.Error()
	if !sameRule || !d.passesWithout(named) {
		return Diagnosis{}
	}
	return Diagnosis{Remedy: ClearTheWay, Document: d.merged.WithAll(named, nil).Document(), Fields: named}
}

// withoutAnObstacle is for an apply that was refused although the merged child is valid.
//
// An apply can leave behind a struct whose fields we have dropped, and an update does not. It also drops a map entry of
// ours with all that others have put into it, and leaves a null if that was the last. Only the server knows a map from a struct.
func (d *diagnoser) withoutAnObstacle() Diagnosis {
	var nulls []fieldset.Path
	for _, path := range content(d.Cause.Fields) {
		if d.Cause.WrongType && d.Sent.At(path).IsEmpty() && !d.merged.At(path).IsEmpty() {
			nulls = append(nulls, path)
		}
	}
	return Diagnosis{Remedy: ClearTheWay, Document: d.merged.WithAll(nulls, d.Sent).Document(), Fields: nulls}
}

// validAlone takes only the kind's own validation for a no, since a quota may refuse the create and not the update.
func (d *diagnoser) validAlone() bool {
	return d.WasLastApplied(d.Desired.Document()) || refusal.Of(d.try(d.server.Create, d.Sent)).Source != refusal.Validation
}

// obstacles takes the fields that we do not set out of the refused part, and then out of ever larger parts, until a
// dry run passes. Then it puts back all that it can.
func (d *diagnoser) obstacles() []fieldset.Path {
	var tried []fieldset.Path
	for parts := d.Cause.Fields; ; parts = parents(parts) {
		extras := fieldset.Extras(d.merged, d.Sent, slices.Concat(parts, d.Cause.Fields))
		if !slices.EqualFunc(extras, tried, slices.Equal) && d.passesWithout(extras) {
			return d.smallest(extras)
		}
		if slices.ContainsFunc(parts, isRoot) {
			return nil
		}
		tried = extras
	}
}

// smallest returns as little of removed as has to go.
func (d *diagnoser) smallest(removed []fieldset.Path) []fieldset.Path {
	removed = d.putBack(removed, removed)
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
	return d.try(d.server.Update, d.merged.WithAll(removed, d.defaults)) == nil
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
