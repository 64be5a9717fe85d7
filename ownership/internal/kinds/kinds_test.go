package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func untyped(apiVersion, kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
}

var forms = []client.Object{&corev1.ConfigMap{}, &unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}}

func TestFormsShareAKindAndVersionsShareAKey(t *testing.T) {
	registry := NewRegistry(scheme.Scheme)
	of := func(obj client.Object) *Kind {
		kind, err := registry.Of(obj)
		require.NoError(t, err)
		return kind
	}
	deployments := of(&appsv1.Deployment{})
	assert.Same(t, deployments, of(untyped("apps/v1", "Deployment")))
	assert.Same(t, deployments, of(deployments.Empty(&metav1.PartialObjectMetadata{})))
	assert.NotSame(t, deployments, of(untyped("apps/v1beta2", "Deployment")))
	assert.Same(t, deployments.ID, of(untyped("apps/v1beta2", "Deployment")).ID)
	assert.NotSame(t, deployments.ID, of(untyped("example.com/v1", "Deployment")).ID)

	assert.True(t, deployments.Builtin)
	assert.False(t, of(untyped("gateway.networking.k8s.io/v1", "Gateway")).Builtin)
	assert.True(t, of(&corev1.Secret{}).IsSecret())
	assert.False(t, of(untyped("example.com/v1", "Secret")).IsSecret())
	_, err := registry.Of(&unstructured.Unstructured{})
	assert.Error(t, err)
}

func TestCopyBetweenAnyFormsReplacesAllAndSharesNothing(t *testing.T) {
	kind := New(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	for _, fromForm := range forms {
		for _, toForm := range forms {
			from, to := kind.Empty(fromForm), kind.Empty(toForm)
			from.SetLabels(map[string]string{"a": "b"})
			to.SetName("earlier")
			require.NoError(t, kind.CopyInto(to, from))
			if u, ok := from.(*unstructured.Unstructured); ok {
				require.NoError(t, unstructured.SetNestedField(u.Object, "edited", "metadata", "labels", "a"))
			}
			from.GetLabels()["a"] = "edited"

			assert.Equal(t, map[string]string{"a": "b"}, to.GetLabels(), "%T to %T", from, to)
			assert.Empty(t, to.GetName(), "%T to %T", from, to)
			assert.Equal(t, kind.GVK, to.GetObjectKind().GroupVersionKind())
		}
	}
}

func TestListHasTheFormOfItsItems(t *testing.T) {
	kind := New(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	for i, want := range []client.ObjectList{&corev1.ConfigMapList{}, &unstructured.UnstructuredList{}, &metav1.PartialObjectMetadataList{}} {
		list, err := kind.EmptyList(scheme.Scheme, forms[i])
		require.NoError(t, err)
		assert.IsType(t, want, list)
		assert.Equal(t, "ConfigMapList", list.GetObjectKind().GroupVersionKind().Kind)
	}
}

func TestKindIsGuessedWithNoScheme(t *testing.T) {
	for want, obj := range map[schema.GroupKind]client.Object{
		{Kind: "Secret"}:                    &corev1.Secret{},
		{Group: "apps", Kind: "Deployment"}: &appsv1.Deployment{},
		{Group: "example.com", Kind: "Job"}: untyped("example.com/v1", "Job"),
		{}:                                  &metav1.PartialObjectMetadata{},
	} {
		assert.Equal(t, want, Guess(obj))
	}
}

func TestNilPointerInAnInterfaceIsNil(t *testing.T) {
	assert.True(t, IsNil(nil))
	assert.True(t, IsNil((*corev1.Secret)(nil)))
	assert.False(t, IsNil(&corev1.Secret{}))
}
