package fieldset

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"
)

const (
	// compactType marks the entries of a Compactor. The API server cannot decode it, and keeps the stored
	// managedFields when an update carries some that it cannot decode.
	compactType = "FieldsV1/compact"

	// These bound what a Compactor holds for objects that have gone.
	sharedShapes    = 128
	maxSharedLength = 32 << 10
)

// Compactor shrinks the managedFields of cached objects. The children of an operator have few shapes, so once
// times and the owner's UID are left out, most can share one copy. It is safe for concurrent use.
type Compactor struct {
	manager string
	shared  *lru.Cache
}

// shape is one set of managedFields, for typed and for unstructured objects.
type shape struct {
	id      string
	entries []metav1.ManagedFieldsEntry
	content any
}

// NewCompactor returns a Compactor for the children that manager writes.
func NewCompactor(manager string) *Compactor {
	return &Compactor{manager: manager, shared: lru.New(sharedShapes)}
}

// Compact replaces obj's managedFields. The result answers this package's questions, but cannot be written back.
//
// It returns a name that is the same for all objects with the same fields and managers, or "" if it changed nothing.
func (c *Compactor) Compact(obj metav1.Object) (shapeID string) {
	entries := obj.GetManagedFields()
	if len(entries) == 0 || slices.ContainsFunc(entries, hasOtherFormat) {
		return ""
	}
	s := c.shapeOf(obj, entries)
	if u, ok := obj.(*unstructured.Unstructured); ok {
		u.Object["metadata"].(map[string]any)["managedFields"] = s.content // SetManagedFields would make a copy.
	} else {
		obj.SetManagedFields(s.entries)
	}
	return s.id
}

// hasOtherFormat is true for an entry that is compact already, or that a later Kubernetes wrote in a new format.
func hasOtherFormat(e metav1.ManagedFieldsEntry) bool { return e.FieldsType != fieldsV1 }

func (c *Compactor) shapeOf(obj metav1.Object, entries []metav1.ManagedFieldsEntry) shape {
	_, isUnstructured := obj.(*unstructured.Unstructured)
	fields, hash, length := make([][]byte, len(entries)), sha256.New(), 0
	_, _ = fmt.Fprint(hash, isUnstructured)
	for i := range entries {
		e := &entries[i]
		fields[i] = jsonOf(e)
		if isApplyBy(e, c.manager) {
			fields[i] = withoutOwnerUID(obj, e)
		}
		_, _ = fmt.Fprintf(hash, "%q %s %s %s %s\n", e.Manager, e.Operation, e.APIVersion, e.Subresource, fields[i])
		length += len(fields[i])
	}
	key := string(hash.Sum(nil))
	if known, ok := c.shared.Get(key); ok {
		return known.(shape)
	}
	s := shape{id: key, entries: make([]metav1.ManagedFieldsEntry, len(entries))} // With no room, an append cannot change it.
	for i, e := range entries {
		e.Time, e.FieldsType, e.FieldsV1 = nil, compactType, newFields(fields[i])
		s.entries[i] = e
	}
	if isUnstructured {
		var holder unstructured.Unstructured
		holder.SetManagedFields(s.entries)
		s.entries = nil
		s.content, _, _ = unstructured.NestedFieldNoCopy(holder.Object, "metadata", "managedFields")
	}
	if length <= maxSharedLength {
		c.shared.Add(key, s)
	}
	return s
}

// withoutOwnerUID returns an entry's fields with a fixed word as the key of the controller reference.
func withoutOwnerUID(obj metav1.Object, e *metav1.ManagedFieldsEntry) []byte {
	ref := metav1.GetControllerOfNoCopy(obj)
	if ref == nil {
		return jsonOf(e)
	}
	return bytes.Replace(jsonOf(e), []byte(`\"uid\":\"`+ref.UID+`\"`), []byte(`\"uid\":\"controller\"`), 1)
}

func newFields(text []byte) *metav1.FieldsV1 {
	var fields metav1.FieldsV1
	_ = fields.UnmarshalJSON(text) // It only copies.
	return &fields
}

// Writable reports whether obj has its managedFields as they are stored, so that a write may be made from them.
func Writable(obj metav1.Object) bool {
	entries := obj.GetManagedFields()
	return len(entries) > 0 && entries[0].FieldsType != compactType
}
