package childcache

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// This file holds all that differs on controller-runtime's fake client. By default that client knows no kind's
// scope, gives no UIDs, returns no managedFields and fills in no defaults.

// IsFake reports whether the client has a fixed REST mapper that lacks kind. A real client could not use the kind at all.
func (r *Reader) IsFake(kind *kinds.Kind) bool {
	mapper, fixed := r.client.RESTMapper().(*meta.DefaultRESTMapper)
	if !fixed {
		return false
	}
	_, err := mapper.RESTMapping(*kind.ID, kind.GVK.Version)
	return meta.IsNoMatchError(err)
}

// guessNamespaced goes by the kind, and by the namespace that one of its objects has.
func guessNamespaced(kind *kinds.Kind, namespace string) bool {
	if namespace != "" {
		return true
	}
	return kind.Builtin && !slices.Contains(clusterScopedKinds, kind.GVK.Kind)
}

// clusterScopedKinds are the built-in kinds that have no namespace.
var clusterScopedKinds = strings.Fields(`APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding
	ClusterTrustBundle ComponentStatus DeviceClass DeviceTaintRule FlowSchema IPAddress IngressClass MutatingAdmissionPolicy
	MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass
	PriorityLevelConfiguration ResourcePoolStatusRequest ResourceSlice RuntimeClass ServiceCIDR StorageClass
	ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`)

// HasVersions reports whether obj's UID and resourceVersion identify one state of it. The fake client starts every
// object at version 1, and no cache lags behind it.
func HasVersions(obj client.Object) bool { return obj.GetUID() != "" }

// ComparesByValue reports whether obj is stored exactly as it was sent, with no managedFields to show drift.
func ComparesByValue(obj client.Object) bool {
	return !HasVersions(obj) && len(obj.GetManagedFields()) == 0
}

// SameValues is the drift check for an object that ComparesByValue. Others' labels and annotations do not count.
func SameValues(codec canonical.Codec, desired, stored client.Object) bool {
	want, wantErr := codec.SparseDocument(desired, nil)
	have, haveErr := codec.SparseDocument(stored, desired)
	// A fake client with a filled REST mapper is sent the alias like a real one.
	canonical.OwnServiceAccountAlias(want)
	canonical.OwnServiceAccountAlias(have)
	return wantErr == nil && haveErr == nil && reflect.DeepEqual(want, have)
}
