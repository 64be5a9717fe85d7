package marks

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
)

// Relation says how an object that has a child's name stands to the owner.
type Relation int

const (
	// Ours may be written.
	Ours Relation = iota
	// Stripped is a child of this owner from which someone removed the owner reference or a mark.
	Stripped
	// Inherited was retained by an earlier owner of the same kind, namespace and name.
	Inherited
	// Unowned has no controller, and may be adopted if the author agrees.
	Unowned
	// Foreign belongs to another owner.
	Foreign
)

// Whose returns live's Relation to the owner. For Unowned and Foreign it also says, for a person, what shows that.
func (c *Child) Whose(live client.Object) (relation Relation, why string) {
	if ref := metav1.GetControllerOfNoCopy(live); ref != nil {
		switch {
		case c.Owner.Is(ref) && !c.OutsideOwnersNamespace():
			return Ours, ""
		case c.Owner.isNamedBy(ref):
			return Foreign, fmt.Sprintf("it is controlled by another %s %s, with UID %s", ref.Kind, ref.Name, ref.UID)
		}
		return Foreign, fmt.Sprintf("it is controlled by %s %s", ref.Kind, ref.Name)
	}
	if c.Made(live) {
		return Ours, ""
	}
	label := c.OwnerID(live)
	holderKind, holder, held := c.Holder(c.Key, live)
	namesOwner := holderKind == *c.Owner.Kind.ID && holder == client.ObjectKeyFromObject(c.Owner)
	labelledForAnother := label != "" && label != c.Owner.ID
	lostOnlyLabel := label == "" && held
	pointsToOwner := label == c.Owner.ID || lostOnlyLabel
	switch {
	case held && !namesOwner:
		return Foreign, fmt.Sprintf("it is held by %s %s", holderKind.Kind, holder)
	case pointsToOwner && c.wrote(live):
		return Stripped, ""
	case held && c.Retained(live):
		return Inherited, ""
	case held && labelledForAnother:
		return Unowned, fmt.Sprintf("it was made for an earlier %s %s, with UID %s, as after a restore from backup", holderKind.Kind, holder, label)
	case labelledForAnother:
		return Unowned, fmt.Sprintf("it has no controller, and was made for an earlier owner with UID %s, as after a restore from backup", label)
	}
	return Unowned, "it exists with no controller"
}

// MayBeStripped reports whether only managedFields can tell if live is Stripped.
func (c *Child) MayBeStripped(live client.Object) bool {
	if metav1.GetControllerOfNoCopy(live) != nil || c.Made(live) {
		return false
	}
	return c.OwnerID(live) == c.Owner.ID || live.GetAnnotations()[c.OwnerAnnotation] == c.Owner.Address()
}

// wrote reports whether our field manager holds one of obj's marks. Labels can be copied, and a copy may even
// keep our entry in managedFields, but its fields go to whoever created the copy.
func (c *Child) wrote(obj client.Object) bool {
	return fieldset.Manages(obj, c.Manager, "metadata", "labels", c.OwnerLabel) ||
		fieldset.Manages(obj, c.Manager, "metadata", "annotations", c.ChildAnnotation)
}

// MadeByApply reports whether live is a child of Apply, and not of CreateOrUpdate. The hash annotation shows
// that. If someone has removed it, managedFields still do.
func (c *Child) MadeByApply(live client.Object) bool {
	// A child of Apply may have other marks from an update. Our label from one shows that CreateOrUpdate took it over.
	mayBeUpdated := func(key string) bool { return c.IsMark(key) && key != c.OwnerLabel }
	return c.Hash(live) != "" || fieldset.OnlyApplied(live, c.Manager, mayBeUpdated)
}
