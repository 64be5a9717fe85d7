package finalizer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/internal/test/fixture"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

const ours, theirs = "example.com/ours", "example.com/theirs"

// must returns a function that gives changed, and fails t on an error.
func must(t *testing.T) func(bool, error) bool {
	return func(changed bool, err error) bool {
		t.Helper()
		assert.NoError(t, err)
		return changed
	}
}

func TestAddAndRemoveCostOnePatchAndThenNothing(t *testing.T) {
	f, ok := fixture.New(t, &cluster), must(t)
	app := f.App("a")
	assert.True(t, ok(finalizer.Add(t.Context(), f.Client, app, ours)))
	assert.False(t, ok(finalizer.Add(t.Context(), f.Client, app, ours)))
	assert.Equal(t, []string{ours}, f.Stored(app).Finalizers)
	assert.True(t, ok(finalizer.Remove(t.Context(), f.Client, app, ours, theirs)))
	assert.False(t, ok(finalizer.Remove(t.Context(), f.Client, app, ours)))
	assert.Empty(t, f.Stored(app).Finalizers)
	assert.Equal(t, f.Stored(app).ResourceVersion, app.ResourceVersion)
	assert.Equal(t, []string{"patch", "patch"}, f.Sent())
}

func TestTwoControllersAtOnceLoseNoFinalizer(t *testing.T) {
	f, ok := fixture.New(t, &cluster), must(t)
	race := func(app *testapi.App, a, b func(*testapi.App)) []string {
		var wg sync.WaitGroup
		x, y := f.Stored(app), f.Stored(app)
		wg.Go(func() { a(x) })
		wg.Go(func() { b(y) })
		wg.Wait()
		return f.Stored(app).Finalizers
	}
	add := func(name string) func(*testapi.App) {
		return func(app *testapi.App) { ok(finalizer.Add(t.Context(), f.Client, app, name)) }
	}
	remove := func(app *testapi.App) { ok(finalizer.Remove(t.Context(), f.Client, app, ours)) }
	for i := range 100 {
		app := f.App(fmt.Sprint("app-", i))
		require.ElementsMatch(t, []string{ours, theirs}, race(app, add(ours), add(theirs)))
		require.ElementsMatch(t, []string{theirs, "example.com/third"}, race(app, remove, add("example.com/third")))
	}
}

func TestAStaleCopyStaysStaleAndBypassesTheCache(t *testing.T) {
	f, ok := fixture.New(t, &cluster), must(t)
	app := f.App("a")
	var lag testcluster.Lag
	mgr := testcluster.NewManager(t, lag.Wrap(f.Config), manager.Options{
		Scheme: testapi.NewScheme(), Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{f.Namespace: {}}},
	})
	testcluster.StartManager(t, mgr)
	require.NoError(t, mgr.GetClient().Get(t.Context(), client.ObjectKeyFromObject(app), app))
	defer lag.Hold()()
	f.Patch(app, `{"metadata":{"finalizers":["`+theirs+`"]},"spec":{"image":"v2"}}`)

	version := app.ResourceVersion
	assert.True(t, ok(finalizer.Add(t.Context(), mgr.GetClient(), app, ours)))
	assert.Equal(t, []string{"patch", "get", "patch"}, f.Sent())
	assert.Equal(t, []string{theirs, ours}, app.Finalizers)
	assert.Equal(t, version, app.ResourceVersion)
	assert.True(t, apierrors.IsConflict(f.Other.Update(t.Context(), app)), "an update must not undo the new image")
}

func TestAddTouchesNeitherTheStoredSpecNorTheStatusInMemory(t *testing.T) {
	f := fixture.New(t, &cluster)
	stored := f.Custom(`{type: object, x-kubernetes-preserve-unknown-fields: true}`, true)
	stored.Object["spec"] = map[string]any{"unknownToGo": "kept"}
	require.NoError(t, f.Other.Create(t.Context(), stored))
	c := f.NewClient(f.Config)
	type thing struct{ testapi.App }
	c.Scheme().AddKnownTypeWithName(stored.GroupVersionKind(), &thing{})
	metav1.AddToGroupVersion(c.Scheme(), stored.GroupVersionKind().GroupVersion())

	obj := &thing{testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "thing", ResourceVersion: stored.GetResourceVersion()}}}
	obj.Spec.Image, obj.Status.Phase = "unsaved", "Unsaved"
	assert.True(t, must(t)(finalizer.Add(t.Context(), c, obj, ours)))
	assert.Equal(t, "unsaved", obj.Spec.Image)
	assert.Equal(t, "Unsaved", obj.Status.Phase)

	require.NoError(t, f.Other.Get(t.Context(), client.ObjectKeyFromObject(stored), stored))
	assert.Equal(t, map[string]any{"unknownToGo": "kept"}, stored.Object["spec"])
	assert.EqualValues(t, 1, stored.GetGeneration())
	assert.Equal(t, []string{ours}, stored.GetFinalizers())
}

func TestAGoneOrReplacedObjectIsNeverTouched(t *testing.T) {
	f, ok := fixture.New(t, &cluster), must(t)
	old := f.App("a")
	require.NoError(t, f.Other.Delete(t.Context(), old))
	try := func() {
		_, err := finalizer.Add(t.Context(), f.Client, old.DeepCopy(), theirs)
		assert.True(t, apierrors.IsNotFound(err), "got %v", err)
		held := old.DeepCopy()
		held.Finalizers = []string{ours}
		assert.False(t, ok(finalizer.Remove(t.Context(), f.Client, held, ours)))
		assert.Empty(t, held.Finalizers)
	}
	try()
	assert.True(t, f.Gone(old))

	successor := f.App("a")
	ok(finalizer.Add(t.Context(), f.Other, successor, ours))
	try()
	assert.Equal(t, successor.ResourceVersion, f.Stored(old).ResourceVersion)
}

func TestA404ForAnObjectThatExistsIsNotTakenForSuccess(t *testing.T) {
	f := fixture.New(t, &cluster)
	app := f.App("a")
	must(t)(finalizer.Add(t.Context(), f.Client, app, ours))
	denying := f.NewClient(testcluster.Intercept(f.Config, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodPatch {
			return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody, Request: req}, nil
		}
		return next.RoundTrip(req)
	}))
	_, err := finalizer.Remove(t.Context(), denying, app, ours)
	assert.ErrorContains(t, err, "the object exists")
	assert.False(t, apierrors.IsNotFound(err))
}

func TestUnstructuredAndMetadataOnlyCopiesWorkWhenStale(t *testing.T) {
	f := fixture.New(t, &cluster)
	for i, obj := range []client.Object{&unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}} {
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: fmt.Sprint("cm", i)}}
		require.NoError(t, f.Other.Create(t.Context(), cm))
		obj.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
		require.NoError(t, f.Other.Get(t.Context(), client.ObjectKeyFromObject(cm), obj))
		f.Patch(cm, `{"metadata":{"finalizers":["`+theirs+`"]}}`)

		assert.True(t, must(t)(finalizer.Add(t.Context(), f.Client, obj, ours)))
		require.NoError(t, f.Other.Get(t.Context(), client.ObjectKeyFromObject(cm), cm))
		assert.Equal(t, []string{theirs, ours}, cm.Finalizers)
	}
}

func TestHandleKeepsTheFinalizerUntilCleanupSucceeds(t *testing.T) {
	f, ok := fixture.New(t, &cluster), must(t)
	app, failure := f.App("a"), errors.New("still in use")
	fin := finalizer.Finalizer[*testapi.App]{Name: ours, Cleanup: func(context.Context, *testapi.App) error { return failure }}
	assert.False(t, ok(fin.Handle(t.Context(), f.Client, app)))
	require.NoError(t, f.Other.Delete(t.Context(), app))

	deleting, err := fin.Handle(t.Context(), f.Client, f.Stored(app))
	assert.True(t, deleting)
	assert.Same(t, failure, err)

	failure, app = nil, f.Stored(app)
	assert.True(t, ok(fin.Handle(t.Context(), f.Client, app)))
	assert.Empty(t, app.Finalizers)
	assert.True(t, f.Gone(app))
	assert.Equal(t, []string{"patch", "patch"}, f.Sent())
}

func TestLegacyNamesAreReplacedInOneWriteAndHonouredAtDeletion(t *testing.T) {
	f, ok := fixture.New(t, &cluster), must(t)
	cleaned := 0
	fin := finalizer.Finalizer[*testapi.App]{Name: ours, Legacy: []string{"old"}, Cleanup: func(context.Context, *testapi.App) error { cleaned++; return nil }}
	inUse, deleted := f.App("a"), f.App("b")
	f.Patch(inUse, `{"metadata":{"finalizers":["old","`+theirs+`"]}}`)
	f.Patch(deleted, `{"metadata":{"finalizers":["old"]}}`)
	require.NoError(t, f.Other.Delete(t.Context(), deleted))

	assert.False(t, ok(fin.Handle(t.Context(), f.Client, f.Stored(inUse))))
	assert.Equal(t, []string{theirs, ours}, f.Stored(inUse).Finalizers)
	assert.True(t, ok(fin.Handle(t.Context(), f.Client, f.Stored(deleted))))
	assert.Equal(t, 1, cleaned)
	assert.True(t, f.Gone(deleted))
	assert.Equal(t, []string{"patch", "patch"}, f.Sent())
}

func TestNoFinalizerIsAddedOnceDeletionHasBegun(t *testing.T) {
	f := fixture.New(t, &cluster)
	stale := f.App("a")
	require.NoError(t, f.Other.Delete(t.Context(), stale, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	fin := finalizer.Finalizer[*testapi.App]{Name: ours, Cleanup: func(context.Context, *testapi.App) error { return errors.New("must not run") }}
	for _, app := range []*testapi.App{stale, f.Stored(stale)} {
		assert.True(t, must(t)(fin.Handle(t.Context(), f.Client, app)))
		_, err := finalizer.Add(t.Context(), f.Client, app, ours)
		assert.True(t, apierrors.IsNotFound(err), "got %v", err)
		assert.ErrorContains(t, err, "is being deleted")
	}
	assert.Equal(t, []string{metav1.FinalizerDeleteDependents}, f.Stored(stale).Finalizers)
}

func TestTheFakeClientWorksWithAStaleCopy(t *testing.T) {
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	c, ok := fake.NewClientBuilder().WithObjects(cm).Build(), must(t)
	ok(finalizer.Add(t.Context(), c, cm.DeepCopy(), theirs))
	assert.True(t, ok(finalizer.Add(t.Context(), c, cm, ours)))
	assert.Equal(t, []string{theirs, ours}, cm.Finalizers)
}

func TestBadArgumentsAreNamed(t *testing.T) {
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	c := fake.NewClientBuilder().WithObjects(cm).Build()
	cleanup := func(context.Context, *corev1.ConfigMap) error { return nil }
	for want, fin := range map[string]finalizer.Finalizer[*corev1.ConfigMap]{
		"has no Name":         {Cleanup: cleanup},
		"has no Cleanup":      {Name: ours},
		"needs a domain":      {Name: "orphan", Cleanup: cleanup},
		`name "a.io/b c"`:     {Name: "a.io/b c", Cleanup: cleanup},
		"its own Legacy list": {Name: ours, Legacy: []string{ours}, Cleanup: cleanup},
	} {
		_, err := fin.Handle(t.Context(), c, cm)
		assert.ErrorContains(t, err, want)
	}
	_, err := finalizer.Add(t.Context(), c, (*corev1.ConfigMap)(nil), ours)
	assert.ErrorContains(t, err, "is nil")
	assert.True(t, must(t)(finalizer.Add(t.Context(), c, cm, "finalizers.example.com")), "a domain alone is in wide use")
}
