package fieldset

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Field is an object, or a part of one, as server-side apply sees it. A struct, a map and a list that is
// merged by key have members. Everything else is a leaf, an atomic list or map too. There is no schema
// here, so managedFields have to show which is which.
//
// A Field never changes. The nil Field is one that is absent.
type Field struct {
	leaf    any
	members map[Step]*Field // nil for a leaf
	order   []Step
	isList  bool
	isItem  bool
	isKey   bool // it is part of its item's key
	owners  owners
}

// owners are the managers of one field, and of what is inside it.
type owners []owner

type owner struct {
	name    string
	ours    bool
	applied bool           // it manages the field by an apply, and not by an update
	itself  bool           // it manages the field itself, as whoever added a list item does
	inside  *fieldpath.Set // nil if it manages only the field itself
}

func (o owners) at(element fieldpath.PathElement) (inner owners) {
	for _, m := range o {
		if m.inside == nil {
			continue
		}
		below, _ := m.inside.Children.Get(element)
		if itself := m.inside.Members.Has(element); itself || below != nil {
			inner = append(inner, owner{m.name, m.ours, m.applied, itself, below})
		}
	}
	return inner
}

// onlyWhole reports whether the field has a manager, and nothing inside it has one.
func (o owners) onlyWhole() bool {
	return len(o) > 0 && !slices.ContainsFunc(o, func(m owner) bool { return m.inside != nil })
}

// Read returns document, which is live's, as a Field. What manager manages is ours.
func Read(document map[string]any, live metav1.Object, manager string) *Field {
	var all owners
	for _, e := range live.GetManagedFields() {
		all = append(all, owner{name: e.Manager, ours: e.Manager == manager, applied: isApplyBy(&e, e.Manager), inside: setOf(&e)})
	}
	return build(document, all, nil, true)
}

// Like returns another version of the object that f was Read from, with f's shapes and managers.
func (f *Field) Like(document map[string]any) *Field { return build(document, f.owners, f, false) }

// build makes the Field for v. live is the same field of the live object, unless v itself is that.
func build(v any, o owners, live *Field, isLive bool) *Field {
	f := &Field{owners: o}
	switch v := v.(type) {
	case map[string]any:
		// An empty struct is also listed as a whole, but is not atomic for that.
		atomic := o.onlyWhole() && len(v) > 0
		if !isLive {
			atomic = live != nil && live.members == nil
		}
		if atomic {
			break
		}
		f.members = make(map[Step]*Field, len(v))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			step := Step{Name: name}
			f.add(step, build(v[name], o.at(fieldpath.FieldNameElement(name)), live.member(step), isLive))
		}
		return f
	case []any:
		if keys := listKeysOf(o); keys != nil {
			f.members, f.isList = make(map[Step]*Field, len(v)), true
			for _, item := range v {
				f.addItem(item, keys, live, isLive)
			}
			return f
		}
	}
	f.leaf = v
	return f
}

func (f *Field) addItem(v any, keys *listKeys, live *Field, isLive bool) {
	element := keys.element(v)
	name, _ := fieldpath.SerializePathElement(element) // It fails only for values that JSON lacks.
	step := Step{Name: name, Item: true}
	for f.members[step] != nil { // An update may have stored two items with one key.
		step.Name += " "
	}
	item := build(v, f.owners.at(element), live.member(step), isLive)
	item.isItem = true
	for _, name := range keys.names {
		if key := item.member(Step{Name: name}); key != nil {
			key.isKey = true
		}
	}
	f.add(step, item)
}

func (f *Field) add(step Step, member *Field) {
	if member != nil {
		f.members[step], f.order = member, append(f.order, step)
	}
}

// emptied returns a Field like f with no members yet.
func (f *Field) emptied() *Field {
	return &Field{members: map[Step]*Field{}, isList: f.isList, owners: f.owners}
}

func (f *Field) member(step Step) *Field {
	if f == nil {
		return nil
	}
	return f.members[step]
}

// IsEmpty reports whether f is absent, or a struct, map or list with no members.
func (f *Field) IsEmpty() bool { return f == nil || !f.IsLeaf() && len(f.order) == 0 }

// IsLeaf reports whether f is one value: a scalar, or an atomic struct, map or list.
func (f *Field) IsLeaf() bool { return f != nil && f.members == nil }

// hasMembersLike reports whether f and other can be compared member by member.
func (f *Field) hasMembersLike(other *Field) bool {
	return f != nil && other != nil && !f.IsLeaf() && !other.IsLeaf() && f.isList == other.isList
}

// At returns the field at path.
func (f *Field) At(path Path) *Field {
	for _, step := range path {
		f = f.member(step)
	}
	return f
}

// WithAll returns f with the given paths as they are in source, which may lack them. It copies each field on the way
// once, however many paths lead through it.
func (f *Field) WithAll(paths []Path, source *Field) *Field {
	var steps []Step
	below := map[Step][]Path{}
	for _, path := range paths {
		if len(path) == 0 {
			return source
		}
		if below[path[0]] == nil {
			steps = append(steps, path[0])
		}
		below[path[0]] = append(below[path[0]], path[1:])
	}
	replaced := map[Step]*Field{}
	for _, step := range steps {
		if member := f.member(step).WithAll(below[step], source.member(step)); member != f.member(step) {
			replaced[step] = member
		}
	}
	if len(replaced) == 0 {
		return f
	}
	if f == nil {
		f = &Field{isList: steps[0].Item}
	}
	changed := f.emptied()
	for _, step := range f.order {
		member, isReplaced := replaced[step]
		if !isReplaced {
			member = f.members[step]
		}
		changed.add(step, member)
	}
	for _, step := range steps {
		if f.member(step) == nil {
			changed.add(step, replaced[step])
		}
	}
	return changed
}

// Value returns the field as unstructured content. Atomic values are shared with the document that it was made from.
func (f *Field) Value() any {
	switch {
	case f == nil:
		return nil
	case f.IsLeaf():
		return f.leaf
	case f.isList:
		items := make([]any, len(f.order))
		for i, step := range f.order {
			items[i] = f.members[step].Value()
		}
		return items
	}
	content := make(map[string]any, len(f.order))
	for step, member := range f.members {
		content[step.Name] = member.Value()
	}
	return content
}

// Document is Value for a whole object.
func (f *Field) Document() map[string]any {
	document, _ := f.Value().(map[string]any)
	return document
}

// Equal reports whether both fields are absent, or have the same value.
func (f *Field) Equal(other *Field) bool {
	if f == nil || other == nil {
		return f == other
	}
	return value.Equals(value.NewValueInterface(f.Value()), value.NewValueInterface(other.Value()))
}

// Ours reports whether we manage the field, or something inside it.
func (f *Field) Ours() bool {
	return f != nil && slices.ContainsFunc(f.owners, func(m owner) bool { return m.ours })
}

// OtherManager returns the name of another manager of the field or of something inside it, or "".
func (f *Field) OtherManager() string {
	if f == nil {
		return ""
	}
	// The API server sorts entries by operation and then by time, so the last is likely the latest.
	for _, m := range slices.Backward(f.owners) {
		if !m.ours {
			return m.name
		}
	}
	return ""
}

// walk calls visit for f and, where that returns true, for the fields inside.
func (f *Field) walk(path Path, visit func(Path, *Field) (descend bool)) {
	if f == nil || !visit(path, f) {
		return
	}
	for _, step := range f.order {
		f.members[step].walk(path.then(step), visit)
	}
}
