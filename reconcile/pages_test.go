package reconcile_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func TestPagesSeeEveryItemThroughTheDirectAndTheCachedClient(t *testing.T) {
	r := newRig(t)
	for i := range 600 {
		require.NoError(t, r.Other.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: fmt.Sprint("cm", i)}}))
	}
	testcluster.StartManager(t, r.mgr)
	sizes := func(c client.Reader, opts ...client.ListOption) (sizes []int) {
		names := map[string]bool{}
		for page, err := range reconcile.Pages(t.Context(), c, &corev1.ConfigMapList{}, append(opts, client.InNamespace(r.Namespace))...) {
			require.NoError(t, err)
			sizes = append(sizes, len(page.Items))
			for _, cm := range page.Items {
				names[cm.Name] = true
			}
		}
		assert.Len(t, names, 600)
		return sizes
	}
	assert.Equal(t, []int{500, 100}, sizes(r.Client))
	assert.Equal(t, []int{250, 250, 100}, sizes(r.Client, client.Limit(250)))
	assert.Equal(t, []int{600}, sizes(r.mgr.GetClient()))
	assert.Equal(t, []int{600}, sizes(r.mgr.GetClient(), client.Limit(1000)))

	r.Reset()
	metadata := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}}
	for page, err := range reconcile.Pages(t.Context(), r.Client, metadata, client.Limit(7)) {
		require.NoError(t, err)
		assert.Len(t, page.Items, 7)
		break
	}
	assert.Len(t, r.Requests(), 1)

	var errs []error
	for _, err := range reconcile.Pages(t.Context(), r.NewClient(r.Cluster.As("nobody")), &corev1.ConfigMapList{}) {
		errs = append(errs, err)
	}
	require.Len(t, errs, 1)
	assert.True(t, apierrors.IsForbidden(errs[0]))
}
