// Package fieldset answers questions to managedFields: who manages a field, whether someone has taken
// one from us, and what an apply would make of an object.
package fieldset

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const fieldsV1 = "FieldsV1"

// applyEntry returns the entry of manager's applies, or nil.
func applyEntry(entries []metav1.ManagedFieldsEntry, manager string) *metav1.ManagedFieldsEntry {
	for i := range entries {
		if e := &entries[i]; isApplyBy(e, manager) && e.FieldsV1 != nil {
			return e
		}
	}
	return nil
}

func isApplyBy(e *metav1.ManagedFieldsEntry, manager string) bool {
	return e.Manager == manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
}

// jsonOf returns an entry's fields, or nil if it has none that can be read. FieldsV1.Raw would not do: it
// holds CBOR for a client that speaks it, and newer versions of apimachinery deprecate it.
func jsonOf(e *metav1.ManagedFieldsEntry) []byte {
	if e.FieldsV1 == nil {
		return nil
	}
	fields, _ := e.FieldsV1.MarshalJSON()
	return fields
}

// setOf returns an entry's fields. A malformed entry has none.
func setOf(e *metav1.ManagedFieldsEntry) *fieldpath.Set {
	var set fieldpath.Set
	if err := set.FromJSON(bytes.NewReader(jsonOf(e))); err != nil {
		return fieldpath.NewSet()
	}
	return &set
}

// Applied reports whether manager has applied obj.
func Applied(obj metav1.Object, manager string) bool {
	return applyEntry(obj.GetManagedFields(), manager) != nil
}

// OnlyApplied reports whether manager has applied obj, and manages by other kinds of write no more than owner
// references, and the labels and annotations that isMark accepts.
func OnlyApplied(obj metav1.Object, manager string, isMark func(key string) bool) bool {
	updatedContent := false
	for _, e := range obj.GetManagedFields() {
		if e.Manager == manager && !isApplyBy(&e, manager) {
			setOf(&e).Iterate(func(path fieldpath.Path) { updatedContent = updatedContent || !holdsOnlyMarks(path, isMark) })
		}
	}
	return Applied(obj, manager) && !updatedContent
}

func holdsOnlyMarks(path fieldpath.Path, isMark func(key string) bool) bool {
	name := func(depth int) string { return ptr.Deref(path[depth].FieldName, "") }
	if len(path) < 2 || name(0) != "metadata" {
		return false
	}
	switch name(1) {
	case "labels", "annotations":
		return len(path) == 2 || isMark(name(2))
	}
	return name(1) == "ownerReferences"
}

// Manages reports whether manager manages the field with the given names.
func Manages(obj metav1.Object, manager string, names ...string) bool {
	var path fieldpath.Path
	for _, name := range names {
		path = append(path, fieldpath.FieldNameElement(name))
	}
	return slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == manager && setOf(&e).Has(path)
	})
}

// AppliedFieldsDiffer reports whether manager has applied both versions of an object, and other fields in each.
func AppliedFieldsDiffer(before, after metav1.Object, manager string) bool {
	was, is := applyEntry(before.GetManagedFields(), manager), applyEntry(after.GetManagedFields(), manager)
	if was == nil || is == nil {
		return false
	}
	return !bytes.Equal(withoutOwnerUID(before, was), withoutOwnerUID(after, is))
}
