package live

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestVersionsAreComparedAsNumbersOrNotAtAll(t *testing.T) {
	for _, tc := range []struct {
		a, b             string
		older, unordered bool
	}{
		{a: "9", b: "10", older: true},
		{a: "10", b: "9"},
		{a: "18446744073709551616", b: "18446744073709551617", older: true},
		{a: "v9", b: "v9"},
		{a: "v9", b: ""},
		{a: "v1", b: "v2", unordered: true},
		{a: "1", b: "v2", unordered: true},
	} {
		assert.Equal(t, tc.older, Older(tc.a, tc.b), "%+v", tc)
		assert.Equal(t, tc.unordered, Unordered(tc.a, tc.b), "%+v", tc)
	}
}

func addFinalizer(name string) func(client.Object) (Edit, error) {
	return func(current client.Object) (Edit, error) {
		names := append([]string{name}, current.GetFinalizers()...)
		return Edit{Finalizers: &names}, nil
	}
}

func storedConfigMap(funcs interceptor.Funcs) (client.Client, *corev1.ConfigMap) {
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "1", ResourceVersion: "1"}}
	return fake.NewClientBuilder().WithObjects(obj.DeepCopy()).WithInterceptorFuncs(funcs).Build(), obj
}

func TestPatchEditsTheStoredObjectAndLeavesAStaleCopyStale(t *testing.T) {
	c, fresh := storedConfigMap(interceptor.Funcs{})
	stale := fresh.DeepCopy()

	patched, err := Patch(t.Context(), c, fresh, false, addFinalizer("a.io/first"))
	require.NoError(t, err)
	assert.True(t, patched.Exact)
	assert.Equal(t, "2", fresh.ResourceVersion)

	patched, err = Patch(t.Context(), c, stale, false, addFinalizer("a.io/second"))
	require.NoError(t, err)
	assert.False(t, patched.Exact)
	assert.Equal(t, "1", stale.ResourceVersion)
	assert.Equal(t, []string{"a.io/second", "a.io/first"}, patched.Stored.GetFinalizers())
}

func TestPatchTakesASuccessorForNotFound(t *testing.T) {
	c, obj := storedConfigMap(interceptor.Funcs{})
	obj.UID = "0"
	_, err := Patch(t.Context(), c, obj, true, addFinalizer("a.io/b"))
	assert.True(t, apierrors.IsNotFound(err), "%v", err)
}

func TestPatchGivesUpOnEndlessConflictsAndDoubtsA404(t *testing.T) {
	var reply error
	sent := 0
	c, obj := storedConfigMap(interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			sent++
			return reply
		},
	})
	reply = apierrors.NewConflict(corev1.Resource("configmaps"), "a", assert.AnError)
	_, err := Patch(t.Context(), c, obj, false, addFinalizer("a.io/b"))
	assert.ErrorIs(t, err, reply)
	assert.Equal(t, attempts, sent)

	reply = apierrors.NewNotFound(corev1.Resource("configmaps"), "a")
	_, err = Patch(t.Context(), c, obj, false, addFinalizer("a.io/b"))
	assert.ErrorIs(t, err, ErrRefused)
	assert.False(t, apierrors.IsNotFound(err))
}
