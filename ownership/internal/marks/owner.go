package marks

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Owner is the object that children belong to.
type Owner struct {
	client.Object
	Kind *kinds.Kind
	// ID is the value of the owner label: the UID, except in tests that make one up or leave it out.
	ID string
}

// NewOwner returns obj, which is of the given kind, as an Owner.
func NewOwner(obj client.Object, kind *kinds.Kind) Owner {
	o := Owner{Object: obj, Kind: kind, ID: string(obj.GetUID())}
	if !isLabelValue(o.ID) {
		sum := sha256.Sum256([]byte(o.Address() + "/" + o.ID))
		o.ID = hex.EncodeToString(sum[:16])
	}
	return o
}

// isLabelValue spares a real UID, and so every pass, the regular expression of Kubernetes' own check.
func isLabelValue(uid string) bool {
	const uuidLength = 36
	notInUUID := func(r rune) bool {
		digit, letter := r >= '0' && r <= '9', r >= 'a' && r <= 'f'
		return !digit && !letter && r != '-'
	}
	if len(uid) == uuidLength && !strings.ContainsFunc(uid, notInUUID) && strings.Trim(uid, "-") == uid {
		return true
	}
	return uid != "" && len(validation.IsValidLabelValue(uid)) == 0
}

// Address is the value of the owner annotation.
func (o Owner) Address() string { return Address(o.Kind.Key(o)) }

// Is reports whether ref points to the owner: by UID, or by kind and name where neither has one.
func (o Owner) Is(ref *metav1.OwnerReference) bool {
	if ref.UID != o.GetUID() {
		return false
	}
	return ref.UID != "" || o.isNamedBy(ref)
}

func (o Owner) isNamedBy(ref *metav1.OwnerReference) bool {
	return ref.Name == o.GetName() && KindOf(ref) == *o.Kind.ID
}

// KindOf returns the kind that ref points to.
func KindOf(ref *metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// Reference returns the controller reference of the owner's children.
func (o Owner) Reference() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: o.Kind.GVK.GroupVersion().String(), Kind: o.Kind.GVK.Kind, Name: o.GetName(), UID: o.GetUID(),
		Controller: ptr.To(true), BlockOwnerDeletion: ptr.To(true),
	}
}

// Deleting reports whether the owner is being deleted, when nothing may be created or claimed for it.
func (o Owner) Deleting() bool { return o.GetDeletionTimestamp() != nil }

// Orphaning reports whether the garbage collector has yet to release the owner's children, which are to outlive it.
func (o Owner) Orphaning() bool {
	return o.Deleting() && slices.Contains(o.GetFinalizers(), metav1.FinalizerOrphanDependents)
}
