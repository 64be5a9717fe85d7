package fieldset

import (
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Yielded says what yielding some fields does to an apply.
type Yielded struct {
	// Left are the fields that another manager has set. We do not send them.
	Left []Path
	// Carried are those that only we manage and no longer want. We send their live values, since leaving
	// them out would reset them before another manager has acted.
	Carried []Path
}

// Yield finds the fields of live that patterns name, and says what to do about each.
func Yield(live, want *Field, patterns []Path) (y Yielded, err error) {
	live.walk(nil, func(path Path, f *Field) bool {
		if !path.Overlaps(patterns) {
			return false
		}
		manager := f.OtherManager()
		switch {
		case !f.IsLeaf() || f.isKey:
		case !path.WithinAny(patterns):
			if manager != "" && !f.Ours() && want.At(path) != nil {
				err = fmt.Errorf("%q has taken all of %s, which is atomic; yield that, and not a part of it", manager, path)
			}
		case manager != "", f.scaledToZero() && len(live.owners) > 0:
			y.Left = append(y.Left, path)
		case f.Ours() && droppedAlone(live, want, path, patterns):
			y.Carried = append(y.Carried, path)
		}
		return true
	})
	// A Go type hides the fields that it lacks, and the zero values that it omits. managedFields still show them.
	want.walk(nil, func(path Path, f *Field) bool {
		hidden := f.IsLeaf() && !f.isKey && live.At(path) == nil
		if hidden && f.OtherManager() != "" && path.WithinAny(patterns) {
			y.Left = append(y.Left, path)
		}
		return path.Overlaps(patterns)
	})
	return y, err
}

// scaledToZero recognises the one write that sets a field and leaves no manager. A Scale omits a count of zero, so
// the API server takes the field from its managers and gives it to nobody.
func (f *Field) scaledToZero() bool { return f.leaf == int64(0) && len(f.owners) == 0 }

// droppedAlone reports whether want lacks the yielded field that holds path, but not because it lacks something
// larger, such as the whole container or probe.
func droppedAlone(live, want *Field, path Path, patterns []Path) bool {
	depth := 1
	for depth <= len(path) && want.At(path[:depth]) != nil {
		depth++
	}
	if depth > len(path) {
		return false
	}
	dropped := path[:depth]
	// If want still sets a yielded map or list, it decides what is in it.
	stillSet := dropped.Parent().WithinAny(patterns)
	alone := !stillSet && !dropped[depth-1].Item
	live.At(dropped).Held().walk(dropped, func(inner Path, f *Field) bool {
		if f.IsLeaf() && !inner.WithinAny(patterns) {
			alone = false
		}
		return alone
	})
	return alone
}

// Apply returns want as it is to be sent.
func (y Yielded) Apply(live, want *Field) *Field {
	return want.without(y.Left).withItems(y.Carried, live)
}

// without removes the fields at paths, and what that leaves empty. Sending an empty struct would make it ours.
func (f *Field) without(paths []Path) *Field {
	paths = f.present(paths)
	if len(paths) == 0 {
		return f
	}
	rest := f.WithAll(paths, nil)
	var emptied []Path
	for _, path := range paths {
		if parent := rest.At(path.Parent()); len(path) > 1 && parent != nil && len(parent.order) == 0 {
			emptied = append(emptied, path.Parent())
		}
	}
	return rest.without(emptied)
}

// present returns those of paths which f has.
func (f *Field) present(paths []Path) []Path {
	return slices.DeleteFunc(slices.Clone(paths), func(p Path) bool { return f.At(p) == nil })
}

// All returns the yielded fields that have a value.
func (y Yielded) All() []Path { return slices.Concat(y.Left, y.Carried) }

// Only returns an object that holds just those of paths which f has, and the keys of their items.
func (f *Field) Only(paths []Path) map[string]any {
	return f.emptied().withItems(f.present(paths), f).Document()
}

// withItems is WithAll that also copies the keys of the items on the way.
func (f *Field) withItems(paths []Path, source *Field) *Field {
	var keys []Path
	for _, path := range paths {
		for _, item := range path.items() {
			for _, entry := range source.MapEntries(item) {
				if source.At(entry).isKey && f.At(entry) == nil {
					keys = append(keys, entry)
				}
			}
		}
	}
	return f.WithAll(append(keys, paths...), source)
}

// items returns the paths of the list items that p leads through.
func (p Path) items() (items []Path) {
	for depth, step := range p.Parent() {
		if step.Item {
			items = append(items, p[:depth+1])
		}
	}
	return items
}

// Graft returns document with the fields at paths as they are in values, which is from Only. A field
// of an item that document lacks is left out.
func Graft(document, values map[string]any, paths []Path) map[string]any {
	// The paths name the keys of every list on the way, which is all that has to be known of the schema.
	set := fieldpath.NewSet()
	for _, path := range paths {
		set.Insert(path.elements())
	}
	source := build(values, owners{{inside: set}}, nil, true)
	target := source.Like(document)
	inMissingItem := func(path Path) bool { return len(target.present(path.items())) < len(path.items()) }
	return target.WithAll(slices.DeleteFunc(slices.Clone(paths), inMissingItem), source).Document()
}

func (p Path) elements() (elements fieldpath.Path) {
	for _, step := range p {
		element, err := fieldpath.DeserializePathElement(step.Name)
		if !step.Item || err != nil {
			element = fieldpath.FieldNameElement(step.Name)
		}
		elements = append(elements, element)
	}
	return elements
}
