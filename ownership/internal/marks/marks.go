// Package marks holds the labels, annotations and owner reference that the library stores on a child,
// and answers from them whose an object is. They are a stored format.
package marks

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// MaxManagerLength is the API server's limit for the name of a field manager.
const MaxManagerLength = 128

// NoHash stands in the hash annotation of a child of Apply whose content has yet to be applied.
const NoHash = "none"

// Names are what one Children calls its field managers, label and annotations.
type Names struct {
	// Manager is the field manager of our writes.
	Manager string
	// InterimManager is that of the rare writes that stand in for an apply. The next apply takes its fields over.
	InterimManager string
	// YieldedManager holds a replaced child's yielded fields for the manager that had set them.
	YieldedManager string

	OwnerLabel string
	// HashAnnotation is on the children of Apply.
	HashAnnotation string
	// OwnerAnnotation and ChildAnnotation are on children with no owner reference. They hold the address of the
	// owner, and that of the child itself, which tells it from a copy.
	OwnerAnnotation, ChildAnnotation string
	// RetainAnnotation is on children that outlive their owner.
	RetainAnnotation string
}

// NewNames returns the Names of the Children called name.
func NewNames(name string) *Names {
	manager := func(suffix string) string { return name[:min(len(name), MaxManagerLength-len(suffix))] + suffix }
	return &Names{
		Manager: name, InterimManager: manager("/interim"), YieldedManager: manager("/yielded"),
		OwnerLabel: name + "/owner-uid", HashAnnotation: name + "/hash",
		OwnerAnnotation: name + "/owner", ChildAnnotation: name + "/child", RetainAnnotation: name + "/retain",
	}
}

// IsMark reports whether a label or annotation is ours.
func (n *Names) IsMark(key string) bool {
	return key == n.OwnerLabel || key == n.HashAnnotation || key == n.OwnerAnnotation ||
		key == n.ChildAnnotation || key == n.RetainAnnotation
}

// Hash returns obj's hash annotation.
func (n *Names) Hash(obj client.Object) string { return obj.GetAnnotations()[n.HashAnnotation] }

// OwnerID returns obj's owner label.
func (n *Names) OwnerID(obj client.Object) string { return obj.GetLabels()[n.OwnerLabel] }

// Retained reports whether obj is marked to outlive its owner.
func (n *Names) Retained(obj client.Object) bool {
	return obj.GetAnnotations()[n.RetainAnnotation] != ""
}

// Holder returns the owner that obj's annotations name. It is false for a copy of another object's annotations.
func (n *Names) Holder(key kinds.Key, obj client.Object) (schema.GroupKind, client.ObjectKey, bool) {
	annotations := obj.GetAnnotations()
	parts := strings.SplitN(annotations[n.OwnerAnnotation], "/", 3)
	if len(parts) != 3 || annotations[n.ChildAnnotation] != Address(key) {
		return schema.GroupKind{}, client.ObjectKey{}, false
	}
	return schema.ParseGroupKind(parts[0]), client.ObjectKey{Namespace: parts[1], Name: parts[2]}, true
}

// Address returns "Kind.group/namespace/name".
func Address(key kinds.Key) string { return key.Kind.String() + "/" + key.Namespace + "/" + key.Name }

// Child is a name that an owner wants for a child.
type Child struct {
	*Names
	Owner Owner
	Key   kinds.Key
	// Retain is the author's wish, which the stored object may not show yet.
	Retain bool
}

// RefersToOwner reports whether ref points to the child's owner.
func (c *Child) RefersToOwner(ref *metav1.OwnerReference) bool { return c.Owner.Is(ref) }

func (c *Child) isOwner(ref metav1.OwnerReference) bool { return c.Owner.Is(&ref) }

// OutsideOwnersNamespace is true where an owner reference would be illegal.
func (c *Child) OutsideOwnersNamespace() bool {
	namespace := c.Owner.GetNamespace()
	return namespace != "" && namespace != c.Key.Namespace
}

// ByLabel is true for a child that is to have no owner reference.
func (c *Child) ByLabel() bool { return c.Retain || c.OutsideOwnersNamespace() }

// Mark gives obj our marks; an empty hash is left out. The maps that obj had are not changed, as
// callers share them between objects.
func (c *Child) Mark(obj client.Object, hash string) {
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, obj.GetLabels())
	maps.Copy(annotations, obj.GetAnnotations())
	maps.DeleteFunc(annotations, func(key, _ string) bool { return c.IsMark(key) })
	labels[c.OwnerLabel] = c.Owner.ID
	if hash != "" {
		annotations[c.HashAnnotation] = hash
	}
	if c.Retain {
		annotations[c.RetainAnnotation] = "true"
	}
	if c.ByLabel() {
		annotations[c.OwnerAnnotation], annotations[c.ChildAnnotation] = c.Owner.Address(), Address(c.Key)
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	obj.SetLabels(labels)
	obj.SetAnnotations(annotations)
	obj.SetOwnerReferences(c.references(obj.GetOwnerReferences()))
}

// references returns a copy of refs in which ours keeps its place. None is nil, or unstructured content gets an empty list.
func (c *Child) references(refs []metav1.OwnerReference) (marked []metav1.OwnerReference) {
	marked = append(marked, slices.DeleteFunc(slices.Clone(refs), c.isOwner)...)
	if c.ByLabel() {
		return marked
	}
	if i := slices.IndexFunc(refs, c.isOwner); i >= 0 {
		return slices.Insert(marked, i, c.Owner.Reference())
	}
	return append(marked, c.Owner.Reference())
}

// Made reports whether live is provably a child that this Children made for this owner.
func (c *Child) Made(live client.Object) bool {
	if c.OwnerID(live) != c.Owner.ID {
		return false
	}
	if ref := metav1.GetControllerOfNoCopy(live); ref != nil {
		return c.Owner.Is(ref) && !c.OutsideOwnersNamespace()
	}
	needsNoReference := c.OutsideOwnersNamespace() || c.Retained(live)
	return needsNoReference && live.GetAnnotations()[c.ChildAnnotation] == Address(c.Key)
}

// Marked reports whether live has all that Mark gives, the hash aside.
func (c *Child) Marked(live client.Object) bool {
	if !c.Made(live) || c.RetentionDiffers(live) {
		return false
	}
	if c.ByLabel() {
		return live.GetAnnotations()[c.OwnerAnnotation] == c.Owner.Address()
	}
	return ptr.Deref(metav1.GetControllerOfNoCopy(live).BlockOwnerDeletion, false) && !c.OwnerVersionDiffers(live)
}

// RetentionDiffers reports whether Retain has yet to be turned on or off in live.
func (c *Child) RetentionDiffers(live client.Object) bool {
	if !c.Retain {
		return c.Retained(live)
	}
	return !c.Retained(live) || slices.ContainsFunc(live.GetOwnerReferences(), c.isOwner)
}

// OwnerVersionDiffers reports whether live names its owner in another API version than the one in use. The
// garbage collector cannot resolve such a reference once that version is no longer served.
func (c *Child) OwnerVersionDiffers(live client.Object) bool {
	ref := metav1.GetControllerOfNoCopy(live)
	return ref != nil && ref.APIVersion != c.Owner.Kind.GVK.GroupVersion().String()
}
