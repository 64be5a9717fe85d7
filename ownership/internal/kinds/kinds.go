// Package kinds identifies objects by kind and name, and converts between their Go forms: typed,
// unstructured and metadata-only.
package kinds

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Kind is one group, version and kind.
type Kind struct {
	GVK schema.GroupVersionKind
	// ID is shared by all versions of the kind, so that Keys compare by pointer.
	ID *schema.GroupKind
	// Builtin kinds are decoded by the API server into Go types. They store no nulls or empty lists,
	// and have no schemaless maps.
	Builtin bool
}

// builtinGroups hold the Builtin kinds. A group that is missing here is only treated with more care.
// The stored hash depends on this list, since it decides whether nulls count.
var builtinGroups = []string{
	"", "apps", "autoscaling", "batch", "policy", "admissionregistration.k8s.io", "apiregistration.k8s.io",
	"certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io",
	"networking.k8s.io", "node.k8s.io", "rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io",
	"storage.k8s.io",
}

// New returns a Kind that shares its ID with no other.
func New(gvk schema.GroupVersionKind) *Kind {
	id := gvk.GroupKind()
	return &Kind{GVK: gvk, ID: &id, Builtin: slices.Contains(builtinGroups, gvk.Group)}
}

// Is reports whether k is a version of the named kind.
func (k *Kind) Is(group, kind string) bool { return k.GVK.Kind == kind && k.GVK.Group == group }

// IsSecret reports whether objects of this kind hold content that must not be shown.
func (k *Kind) IsSecret() bool { return k.Is("", "Secret") }

// Key names an object, whatever its API version.
type Key struct {
	Kind            *schema.GroupKind
	Namespace, Name string
}

// Key returns the key of obj, which is of this kind.
func (k *Kind) Key(obj client.Object) Key { return Key{k.ID, obj.GetNamespace(), obj.GetName()} }

// ObjectKey returns the key as a client takes it.
func (k Key) ObjectKey() client.ObjectKey {
	return client.ObjectKey{Namespace: k.Namespace, Name: k.Name}
}

// Path returns "namespace/name", or the name of a cluster-scoped object.
func (k Key) Path() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

func (k Key) String() string { return k.Kind.Kind + " " + k.Path() }

// Registry finds the Kind of an object. It is safe for concurrent use.
type Registry struct {
	scheme *runtime.Scheme
	byType sync.Map // reflect.Type to *Kind, which spares a settled pass the scheme's look-up
	byGVK  sync.Map // schema.GroupVersionKind to *Kind
	ids    sync.Map // schema.GroupKind to *schema.GroupKind
}

// NewRegistry returns a Registry for the types of scheme.
func NewRegistry(scheme *runtime.Scheme) *Registry { return &Registry{scheme: scheme} }

// Of returns the same Kind for every object of one group, version and kind.
func (r *Registry) Of(obj client.Object) (*Kind, error) {
	goType := reflect.TypeOf(obj)
	if known, ok := r.byType.Load(goType); ok {
		return known.(*Kind), nil
	}
	gvk, err := apiutil.GVKForObject(obj, r.scheme)
	if err != nil {
		return nil, err
	}
	known, ok := r.byGVK.Load(gvk)
	if !ok {
		k := New(gvk)
		id, _ := r.ids.LoadOrStore(*k.ID, k.ID)
		k.ID = id.(*schema.GroupKind)
		known, _ = r.byGVK.LoadOrStore(gvk, k)
	}
	if !IsUnstructured(obj) && !IsMetadata(obj) {
		if gvks, _, _ := r.scheme.ObjectKinds(obj); len(gvks) == 1 {
			r.byType.Store(goType, known)
		}
	}
	return known.(*Kind), nil
}

// Guess returns obj's kind with no scheme. It knows Kubernetes' own kinds by their Go types, since a
// typed object's TypeMeta is often empty.
func Guess(obj client.Object) schema.GroupKind {
	if gvk := obj.GetObjectKind().GroupVersionKind(); gvk.Kind != "" {
		return gvk.GroupKind()
	}
	t := reflect.TypeOf(obj).Elem()
	if path, ok := strings.CutPrefix(t.PkgPath(), "k8s.io/api/"); ok {
		group, _, _ := strings.Cut(path, "/")
		return schema.GroupKind{Group: strings.TrimPrefix(group, "core"), Kind: t.Name()}
	}
	if strings.HasPrefix(t.PkgPath(), "k8s.io/apiextensions-apiserver/") {
		return schema.GroupKind{Group: "apiextensions.k8s.io", Kind: t.Name()}
	}
	return schema.GroupKind{}
}
