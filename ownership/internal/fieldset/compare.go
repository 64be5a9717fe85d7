package fieldset

import "slices"

// Diff returns the smallest fields that differ between two versions of an object. A list whose items
// have changed places differs as a whole.
func Diff(a, b *Field) []Path { return appendDiff(nil, nil, a, b) }

func appendDiff(paths []Path, path Path, a, b *Field) []Path {
	if !a.hasMembersLike(b) {
		if a.Equal(b) {
			return paths
		}
		return append(paths, path)
	}
	if a.isList && !slices.Equal(a.stepsAlsoIn(b), b.stepsAlsoIn(a)) {
		return append(paths, path)
	}
	for _, step := range a.order {
		paths = appendDiff(paths, path.then(step), a.members[step], b.members[step])
	}
	for _, step := range b.order {
		if a.members[step] == nil {
			paths = append(paths, path.then(step))
		}
	}
	return paths
}

func (f *Field) stepsAlsoIn(other *Field) []Step {
	return slices.DeleteFunc(slices.Clone(f.order), func(step Step) bool { return other.members[step] == nil })
}

// Written returns the fields that we changed between two versions of an object, and another manager that had one.
func Written(before, after *Field) (paths []Path, manager string) {
	was, is := before, before.Like(after.Document())
	if len(before.owners) == 0 { // A cache has stripped its managedFields.
		was, is = after.Like(before.Document()), after
	}
	for _, path := range Diff(was, is) {
		// A struct or map that has come or gone is named by what it holds.
		if was.At(path) == nil {
			paths = append(paths, after.innermost(path)...)
		} else if is.At(path) == nil {
			paths = append(paths, before.Held().innermost(path)...)
		} else {
			paths = append(paths, path)
		}
	}
	// An apply holds no lock, so the versions may also differ by someone else's write, or by a default.
	paths = slices.DeleteFunc(paths, func(path Path) bool {
		stored := after.At(path)
		return after.Ours() && stored != nil && !stored.Ours()
	})
	for _, path := range paths {
		if manager == "" {
			manager = before.At(path).OtherManager()
		}
	}
	return paths, manager
}

// innermost returns the paths of the smallest fields at path, without going into a list.
func (f *Field) innermost(path Path) (paths []Path) {
	entries := f.MapEntries(path)
	if len(entries) == 0 || path[len(path)-1].Item {
		return []Path{path}
	}
	for _, entry := range entries {
		paths = append(paths, f.innermost(entry)...)
	}
	return paths
}

// Held returns the part of a live object that we manage.
func (f *Field) Held() *Field {
	if !f.Ours() {
		return nil
	}
	if f.IsLeaf() {
		return f
	}
	held := f.emptied()
	for _, step := range f.order {
		held.add(step, f.members[step].Held())
	}
	return held
}

// Merge returns what a forced apply of want would make of live, before defaults and admission.
func Merge(live, want *Field) *Field {
	if want == nil {
		return live.released()
	}
	if !live.hasMembersLike(want) {
		return want
	}
	// The order is the server's: ours as we give them, each after the others' that come before our next stored one.
	merged, unread, stored := live.emptied(), live.order, want.stepsAlsoIn(live)
	addOthers := func() {
		for ; len(unread) > 0; unread = unread[1:] {
			step := unread[0]
			if len(stored) > 0 && step == stored[0] {
				return
			}
			if want.members[step] == nil {
				merged.add(step, live.members[step].released())
			}
		}
	}
	for _, step := range want.order {
		addOthers()
		merged.add(step, Merge(live.members[step], want.members[step]))
		if live.members[step] != nil {
			stored = stored[1:]
		}
	}
	addOthers()
	return merged
}

// WithTagsOf returns f with the labels and annotations of live that it lacks, except those that only our apply has set.
// A Merge releases too many: it does not know of our marks, which keep the two maps from being released as a whole.
func (f *Field) WithTagsOf(live *Field) *Field {
	tags := slices.Concat(live.MapEntries(Names("metadata", "labels")), live.MapEntries(Names("metadata", "annotations")))
	presentOrDropped := func(p Path) bool { return f.At(p) != nil || live.At(p).onlyAppliedByUs() }
	return f.WithAll(slices.DeleteFunc(tags, presentOrDropped), live)
}

func (f *Field) onlyAppliedByUs() bool {
	return len(f.owners) == 1 && f.owners[0].ours && f.owners[0].applied
}

// released returns what is left of a live field once we no longer set it.
// An item that only we added goes with all that others have put into it.
func (f *Field) released() *Field {
	addedByAnother := func(m owner) bool { return m.itself && !m.ours }
	switch {
	case !f.Ours():
		return f
	case f.OtherManager() == "", f.isItem && !slices.ContainsFunc(f.owners, addedByAnother):
		return nil
	case f.IsLeaf():
		return f
	}
	left := f.emptied()
	for _, step := range f.order {
		left.add(step, f.members[step].released())
	}
	if len(left.order) == 0 {
		return nil
	}
	return left
}

// Extras returns the largest fields within parts that merged has and want does not set: defaults, and what
// others have added. Of the metadata, only a label or annotation counts that is itself one of parts.
func Extras(merged, want *Field, parts []Path) (extras []Path) {
	namedTags := slices.DeleteFunc(slices.Clone(parts), func(p Path) bool { return !p.isTag() })
	merged.walk(nil, func(path Path, f *Field) bool {
		parts := parts
		if path.InMetadata() {
			parts = namedTags
		}
		if !path.Overlaps(parts) {
			return false
		}
		isExtra := path.WithinAny(parts) && want.At(path) == nil
		if isExtra && !f.isKey {
			extras = append(extras, path)
		}
		return !isExtra
	})
	return extras
}

// MapEntries returns the paths of what the struct or map at path holds.
func (f *Field) MapEntries(path Path) (entries []Path) {
	if inner := f.At(path); inner != nil && !inner.isList {
		for _, step := range inner.order {
			entries = append(entries, path.then(step))
		}
	}
	return entries
}
