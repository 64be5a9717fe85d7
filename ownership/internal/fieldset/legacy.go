package fieldset

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Succession says whose fields are to become ours.
type Succession struct {
	// Manager takes the fields of Interim and Legacy.
	Manager, Interim string
	Legacy           []string
	Owner            types.UID
	// Builtin is true for one of Kubernetes' own kinds. Whoever had a field of one also had its Mirror.
	Builtin bool
	// InterimIsCurrent is true if Interim has just written what the next apply sets. Its fields are then released,
	// which leaves the defaults among them to nobody, as an apply would.
	InterimIsCurrent bool
}

// Pending reports whether obj has fields that are yet to become ours.
func (s Succession) Pending(obj metav1.Object) bool {
	entries := obj.GetManagedFields()
	for i := range entries {
		if s.takes(&entries[i], entries) {
			return true
		}
	}
	return false
}

func (s Succession) takes(e *metav1.ManagedFieldsEntry, all []metav1.ManagedFieldsEntry) bool {
	switch {
	case e.Subresource != "" || isApplyBy(e, s.Manager):
		return false
	case e.Manager == s.Interim:
		return true
	case !slices.Contains(s.Legacy, e.Manager):
		return false
	}
	// Other controllers may write under a legacy name too: Kubebuilder calls them all "manager". So once we have
	// applied a child, such a name counts only while it holds our owner reference, as the child's creator does.
	reference := fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", string(s.Owner)))
	return applyEntry(all, s.Manager) == nil || setOf(e).Has(reference)
}

// TakeOver returns obj's managedFields with the pending fields in our apply entry, so that the next apply
// removes those that it does not set. client-go's csaupgrade does that only for managers that never applied,
// and cannot read CBOR.
func (s Succession) TakeOver(obj metav1.Object) ([]metav1.ManagedFieldsEntry, error) {
	all := obj.GetManagedFields()
	var kept, merged []metav1.ManagedFieldsEntry
	for _, e := range all {
		switch {
		case isApplyBy(&e, s.Manager):
			merged = slices.Insert(merged, 0, e)
		case s.takes(&e, all):
			merged = append(merged, e)
		default:
			kept = append(kept, e)
		}
	}
	if len(merged) == 0 {
		return all, nil
	}
	ours, fields := merged[0], fieldpath.NewSet()
	for _, e := range merged {
		released := e.Manager == s.Interim && s.InterimIsCurrent
		if !released && e.APIVersion == ours.APIVersion { // In another version, a path may mean something else.
			fields = fields.Union(setOf(&e))
		}
	}
	if s.Builtin {
		fields = withMirrors(fields)
	}
	text, err := fields.ToJSON()
	ours.Manager, ours.Operation, ours.FieldsV1 = s.Manager, metav1.ManagedFieldsOperationApply, newFields(text)
	return append(kept, ours), err
}

// WithoutApply returns obj's managedFields with manager's applies recorded as updates.
func WithoutApply(obj metav1.Object, manager string) []metav1.ManagedFieldsEntry {
	entries := slices.Clone(obj.GetManagedFields())
	if e := applyEntry(entries, manager); e != nil {
		e.Operation = metav1.ManagedFieldsOperationUpdate
	}
	return entries
}
