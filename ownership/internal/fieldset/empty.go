package fieldset

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Empties reports whether want has an empty struct, map or list in which we now manage something. An apply would
// turn that into a null, or drop it with what is around it. Lists count only if withLists.
func Empties(live, want *Field, withLists bool) (empties bool) {
	want.walk(nil, func(path Path, f *Field) bool {
		empty, counts := f.IsEmpty() || withLists && f.holdsOnlyEmptyLists(), withLists || !f.isList
		weHoldSome := empty && live.At(path).Ours() && len(live.At(path).Held().order) > 0
		if weHoldSome && counts && !path.InMetadata() {
			empties = true
		}
		return !empties
	})
	return empties
}

// holdsOnlyEmptyLists is for a struct that counts as empty too, since nobody manages an empty list that is merged by key.
// A list that we manage as a leaf is atomic. Of a new one, that is not known.
func (f *Field) holdsOnlyEmptyLists() bool {
	for _, member := range f.members {
		items, isLeafList := member.leaf.([]any)
		isEmptyList := member.isList && member.IsEmpty() || isLeafList && len(items) == 0 && !member.Ours()
		if !isEmptyList && !member.holdsOnlyEmptyLists() {
			return false
		}
	}
	return len(f.members) > 0
}

// LeftUnmanaged returns the structs that we have applied as a whole, and in which want sets only empty lists. If such a
// struct is not atomic but was applied empty, an apply of want manages nothing in it, and so removes it with all that it holds.
func LeftUnmanaged(live, want *Field) (structs []Path) {
	appliedWhole := func(m owner) bool { return m.ours && m.applied && m.inside == nil }
	want.walk(nil, func(path Path, f *Field) bool {
		stored := live.At(path)
		if stored != nil && slices.ContainsFunc(stored.owners, appliedWhole) && f.opened().holdsOnlyEmptyLists() {
			structs = append(structs, path)
		}
		return stored.Ours() && !path.InMetadata()
	})
	return structs
}

// EmptyAtomicStructs returns the empty structs of want that look atomic, since their stored content has no manager of its
// own. Only the server knows whether that is an atomic value, which an apply replaces, or what admission added, which it keeps.
func EmptyAtomicStructs(want *Field) (structs []Path) {
	want.walk(nil, func(path Path, f *Field) bool {
		if f.IsLeaf() && f.opened().IsEmpty() {
			structs = append(structs, path)
		}
		return true
	})
	return structs
}

// opened gives an atomic struct its members. One that we applied empty looks atomic once the server has added defaults.
func (f *Field) opened() *Field {
	if document, isStruct := f.leaf.(map[string]any); isStruct {
		return build(document, nil, nil, false)
	}
	return f
}

// WithoutPaths returns obj's managedFields with paths taken out of manager's apply entry, so that its next apply keeps them.
func WithoutPaths(obj metav1.Object, manager string, paths []Path) ([]metav1.ManagedFieldsEntry, error) {
	entries := slices.Clone(obj.GetManagedFields())
	ours := applyEntry(entries, manager)
	if ours == nil {
		return entries, nil
	}
	released := fieldpath.NewSet()
	for _, path := range paths {
		released.Insert(path.elements())
	}
	text, err := setOf(ours).Difference(released).ToJSON()
	ours.FieldsV1 = newFields(text)
	return entries, err
}
