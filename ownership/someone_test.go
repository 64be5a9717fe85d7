package ownership_test

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file holds how a test reads and changes the cluster behind the back of its Children.

// blank returns an object that names the same one as obj, in the test's namespace by default.
func (e *env) blank(obj client.Object) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	gvk, err := e.admin.GroupVersionKindFor(obj)
	require.NoError(e, err)
	u.SetGroupVersionKind(gvk)
	u.SetName(obj.GetName())
	u.SetNamespace(obj.GetNamespace())
	if namespaced, err := e.admin.IsObjectNamespaced(obj); u.GetNamespace() == "" && (namespaced || err != nil) {
		u.SetNamespace(e.ns)
	}
	return u
}

// stored returns what the API server has under obj's name.
func stored[T client.Object](e *env, obj T) T {
	e.Helper()
	out := obj.DeepCopyObject().(T)
	require.NoError(e, e.admin.Get(e.ctx, client.ObjectKeyFromObject(e.blank(obj)), out))
	return out
}

func (e *env) exists(obj client.Object) bool {
	u := e.blank(obj)
	err := e.admin.Get(e.ctx, client.ObjectKeyFromObject(u), u)
	require.NoError(e, client.IgnoreNotFound(err))
	return err == nil
}

// seen waits until the cache agrees with the API server about obj.
func (e *env) seen(obj client.Object) {
	e.Helper()
	if e.mgr == nil {
		return
	}
	live := e.blank(obj)
	i := slices.IndexFunc(e.Kinds, func(kind client.Object) bool { return e.blank(kind).GetKind() == live.GetKind() })
	if i < 0 {
		return
	}
	e.eventually(func() bool {
		key, cached := client.ObjectKeyFromObject(e.blank(obj)), e.Kinds[i].DeepCopyObject().(client.Object)
		liveErr, cacheErr := e.admin.Get(e.ctx, key, live), e.mgr.GetCache().Get(e.ctx, key, cached)
		if liveErr == nil && e.cache.DefaultLabelSelector != nil && !e.cache.DefaultLabelSelector.Matches(labelSet(live.GetLabels())) {
			return apierrors.IsNotFound(cacheErr)
		}
		return apierrors.IsNotFound(liveErr) && apierrors.IsNotFound(cacheErr) ||
			liveErr == nil && cacheErr == nil && live.GetResourceVersion() == cached.GetResourceVersion()
	}, "the cache did not catch up")
}

// allSeen is seen for the objects of one kind in the test's namespace.
func (e *env) allSeen(kind client.Object) {
	u, list := e.blank(kind), &unstructured.UnstructuredList{}
	if u.GetNamespace() == "" {
		return
	}
	list.SetGroupVersionKind(u.GroupVersionKind().GroupVersion().WithKind(u.GetKind() + "List"))
	require.NoError(e, e.admin.List(e.ctx, list, client.InNamespace(e.ns)))
	if len(list.Items) > 0 {
		// Events come in order, so the newest object stands for all.
		newest := slices.MaxFunc(list.Items, func(a, b unstructured.Unstructured) int {
			order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
			require.NoError(e, err)
			return order
		})
		e.seen(&newest)
	}
}

func (e *env) eventually(condition func() bool, message string) {
	e.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(tick) {
		require.True(e, time.Now().Before(deadline), message)
	}
}

// create, edit, editStatus and remove act as someone else, and wait until the cache has seen it.
func (e *env) create(obj client.Object) {
	e.Helper()
	obj.SetNamespace(e.blank(obj).GetNamespace())
	require.NoError(e, e.admin.Create(e.ctx, obj))
	e.seen(obj)
}

// edit takes a JSON patch, if it starts with a bracket, or a merge patch.
func (e *env) edit(obj client.Object, patch string) {
	e.Helper()
	require.NoError(e, e.admin.Patch(e.ctx, e.blank(obj), rawPatch(patch)))
	e.seen(obj)
}

func (e *env) editStatus(obj client.Object, status string) {
	e.Helper()
	require.NoError(e, e.admin.Status().Patch(e.ctx, e.blank(obj), rawPatch(`{"status":`+status+`}`)))
	e.seen(obj)
}

func (e *env) remove(obj client.Object) {
	e.Helper()
	e.seen(obj) // Or a cache that has yet to see the creation would pass for one that has seen the deletion.
	require.NoError(e, e.admin.Delete(e.ctx, e.blank(obj)))
	e.seen(obj)
}

func rawPatch(patch string) client.Patch {
	if strings.HasPrefix(patch, "[") {
		return client.RawPatch(types.JSONPatchType, []byte(patch))
	}
	return client.RawPatch(types.MergePatchType, []byte(patch))
}
