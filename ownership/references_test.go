package ownership_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// listedReferences reads spec.secretName as a list of "name" and "namespace/name".
func listedReferences(app *testapi.App) (keys []client.ObjectKey) {
	for item := range strings.SplitSeq(app.Spec.SecretName, ",") {
		key := client.ObjectKey{Name: item}
		if namespace, name, ok := strings.Cut(item, "/"); ok {
			key = client.ObjectKey{Namespace: namespace, Name: name}
		}
		keys = append(keys, key)
	}
	return keys
}

// referring is an env whose Apps refer to Secrets.
type referring struct {
	*env
	refs *ownership.References[*testapi.App, *corev1.Secret]
	stop func()
}

func newReferring(t *testing.T, s setup) *referring {
	e := newEnv(t, withOwns, s)
	return &referring{env: e, refs: ownership.NewReferences(e.mgr, &testapi.App{}, &corev1.Secret{}, listedReferences)}
}

func (r *referring) run() *referring {
	r.queue, r.stop = r.start(r.refs.Source())
	return r
}

// refer stores an App with these references, and waits until the manager's cache has it.
func (e *env) refer(name, references string) *testapi.App {
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: name}}
	require.NoError(e, client.IgnoreAlreadyExists(e.admin.Create(e.ctx, app)))
	require.NoError(e, e.admin.Patch(e.ctx, app, rawPatch(`{"spec":{"secretName":"`+references+`"}}`)))
	e.eventually(func() bool {
		cached := &testapi.App{}
		return e.client.Get(e.ctx, client.ObjectKeyFromObject(app), cached) == nil && cached.ResourceVersion == app.ResourceVersion
	}, "the cache did not catch up")
	return app
}

// values returns the key "v" of each Secret that app refers to.
func (r *referring) values(app *testapi.App) (values []string) {
	found, err := r.refs.Get(r.ctx, app)
	assert.NoError(r, err)
	for _, s := range found {
		values = append(values, string(s.Data["v"]))
	}
	return values
}

func (r *referring) failure(app *testapi.App) error {
	found, err := r.refs.Get(r.ctx, app)
	assert.Nil(r, found)
	return err
}

// gets counts the GETs that f sends.
func (e *env) gets(f func()) int {
	return len(slices.DeleteFunc(e.record(f), func(verb string) bool { return !strings.HasPrefix(verb, "get") }))
}

func (r *referring) holds(n int) {
	r.Helper()
	r.eventually(func() bool { return ownership.Held(r.refs) == n }, "content was not freed")
}

func TestReferencesComeInOrderAtOneGETForEachVersion(t *testing.T) {
	t.Parallel()
	r := newReferring(t, setup{})
	r.create(secret("a", "v", "1"))
	r.create(secret("b", "v", "2"))
	r.run()
	app, other := r.refer("web", "b,,a,"+r.ns+"/b"), r.refer("other", "a")

	assert.Equal(t, 2, r.gets(func() {
		var passes sync.WaitGroup
		for range 8 {
			passes.Go(func() { assert.Equal(t, []string{"2", "1", "2"}, r.values(app)) })
			passes.Go(func() { assert.Equal(t, []string{"1"}, r.values(other)) })
		}
		passes.Wait()
	}))
	assert.Empty(t, r.drain(), "the first list is no news")

	r.edit(secret("b"), `{"stringData":{"v":"3"}}`)
	assert.Empty(t, r.wakes("web"))
	assert.Equal(t, 1, r.gets(func() {
		assert.Equal(t, []string{"3", "1", "3"}, r.values(app))
		r.values(app)
	}))
}

func TestAReadAheadOfTheWatchIsNotRepeated(t *testing.T) {
	t.Parallel()
	r := newReferring(t, setup{})
	r.create(secret("a", "v", "1"))
	app := r.run().refer("web", "a")
	release := r.watches.Hold()
	r.edit(secret("a"), `{"stringData":{"v":"2"}}`)
	assert.Equal(t, []string{"2"}, r.values(app))
	release()
	r.wakes("web")
	assert.Zero(t, r.gets(func() { assert.Equal(t, []string{"2"}, r.values(app)) }))
}

func TestAMissingReferenceIsAWaitUntilItIsCreated(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]setup{"one cache": {}, "a cache for each namespace": {namespaces: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReferring(t, s)
			r.create(secret("present", "v", "hunter2"))
			app := r.run().refer("web", "a,present,b,a")
			r.refer("bystander", "present")

			var err error
			assert.Equal(t, 1, r.gets(func() { err = r.failure(app) }), "the watch knows what is missing")
			assertClass(t, err, reconcile.ClassWait, "ReferenceMissing")
			assert.EqualError(t, err, "waiting for Secret "+r.ns+"/a, Secret "+r.ns+"/b to be created")

			for _, name := range []string{"a", "b"} {
				r.create(secret(name, "v", name))
				assert.Empty(t, r.wakes("web"))
			}
			assert.Equal(t, []string{"a", "hunter2", "b", "a"}, r.values(app))

			r.remove(secret("b"))
			assert.Empty(t, r.wakes("web"))
			assert.EqualError(t, r.failure(app), "waiting for Secret "+r.ns+"/b to be created")
			assert.Equal(t, 2, ownership.Held(r.refs), "the deleted Secret's content is freed")

			r.create(secret("b", "v", "again"))
			r.wakes("web")
			assert.Equal(t, "again", r.values(app)[2])
		})
	}
}

func TestContentIsFreedWhenNothingRefersToIt(t *testing.T) {
	t.Parallel()
	r := newReferring(t, setup{})
	for _, name := range []string{"shared", "own", "last", "unused"} {
		r.create(secret(name, "v", name))
	}
	first, second := r.run().refer("first", "shared,own"), r.refer("second", "shared,last")
	r.values(first)
	r.values(second)
	assert.Equal(t, 3, ownership.Held(r.refs))

	r.refer("first", "")
	r.holds(2)
	assert.Zero(t, r.gets(func() { r.values(second) }), "what another refers to stays")
	r.remove(second)
	r.holds(0)

	assert.Equal(t, []string{"shared", "own"}, r.values(first), "a stale copy is still answered")
	assert.Zero(t, ownership.Held(r.refs), "and nothing is kept for it")
}

func TestReferencesReturnsCopies(t *testing.T) {
	t.Parallel()
	r := newReferring(t, setup{})
	r.create(secret("a", "v", "1"))
	app := r.run().refer("web", "a,a")
	found, err := r.refs.Get(r.ctx, app)
	require.NoError(t, err)
	found[0].Data["v"][0] = 'x'
	assert.Equal(t, "1", string(found[1].Data["v"]))
	assert.Equal(t, []string{"1", "1"}, r.values(app))
}

func TestReferencesReadsLiveUnlessItsSourceRuns(t *testing.T) {
	t.Parallel()
	r := newReferring(t, setup{})
	r.create(secret("a", "v", "1"))
	app := r.refer("web", "a")
	assert.Equal(t, 2, r.gets(func() { r.values(app); r.values(app) }))
	assertClass(t, r.failure(r.refer("waiting", "absent")), reconcile.ClassWait, "ReferenceMissing")
	assert.Zero(t, ownership.Held(r.refs))

	r.run().values(app)
	r.stop()
	r.edit(secret("a"), `{"stringData":{"v":"2"}}`)
	assert.Equal(t, []string{"2"}, r.values(app))
	r.holds(0)
}

func TestAFailedReadOfAReferenceIsNotRemembered(t *testing.T) {
	t.Parallel()
	r := newReferring(t, setup{})
	r.create(secret("a", "v", "hunter2"))
	r.create(secret("b", "v", "2"))
	app := r.run().refer("web", "a,b")
	r.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, "/secrets/b") {
			return respond(apierrors.NewServiceUnavailable("not now")), nil
		}
		return next.RoundTrip(req)
	})
	assert.EqualError(t, r.failure(app), "reading Secret "+r.ns+"/b: not now", "it holds no content")
	r.hook.Store(nil)
	assert.Equal(t, []string{"hunter2", "2"}, r.values(app))
}

func TestReferencesWithRightsInOneNamespace(t *testing.T) {
	t.Parallel()
	r := newReferring(t, setup{namespaces: true, user: "operator"})
	r.allow(testapi.GroupVersion.Group, "apps", "", "list", "watch")
	r.allow("", "secrets", "", "get", "list", "watch")
	r.allowAppsIn("kube-public")
	var watches atomic.Int32
	r.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, r.ns+"/secrets") && req.URL.Query().Has("watch") {
			watches.Add(1)
			context.AfterFunc(req.Context(), func() { watches.Add(-1) })
		}
		return next.RoundTrip(req)
	})
	r.create(secret("a", "v", "1"))
	app := r.run().refer("web", "a")
	assert.Equal(t, 1, r.gets(func() { r.values(app); r.values(app) }))

	r.edit(secret("a"), `{"stringData":{"v":"2"}}`)
	r.wakes("web")
	assert.Equal(t, []string{"2"}, r.values(app))
	r.remove(secret("a"))
	r.wakes("web")
	assertClass(t, r.failure(app), reconcile.ClassWait, "ReferenceMissing")
	r.create(secret("a", "v", "3"))
	r.wakes("web")
	assert.Equal(t, []string{"3"}, r.values(app))
	assert.Positive(t, watches.Load())

	err := r.failure(r.refer("web", "kube-system/a"))
	assertClass(t, err, reconcile.ClassBlocked, "Forbidden")
	assert.ErrorContains(t, err, `cannot list resource "secrets" in API group "" in the namespace "kube-system"`)
	r.eventually(func() bool { return watches.Load() == 0 }, "a namespace that no reference names is still watched")
}

// allowAppsIn is for the other namespace of a cache that has several.
func (e *env) allowAppsIn(namespace string) {
	named := metav1.ObjectMeta{Namespace: namespace, Name: e.ns}
	rule := rbacv1.PolicyRule{APIGroups: []string{testapi.GroupVersion.Group}, Resources: []string{"apps"}, Verbs: []string{"list", "watch"}}
	e.create(&rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{rule}})
	e.create(&rbacv1.RoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: named.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: e.user}},
	})
}

func TestReferencesToAnUnstructuredClusterScopedKind(t *testing.T) {
	each(t, []mode{withOwns}, setup{}, func(e *env) {
		refs := ownership.NewReferences(e.mgr, &testapi.App{}, e.blank(&rbacv1.ClusterRole{}), listedReferences)
		e.queue, _ = e.start(refs.Source())
		app := e.refer("web", "ignored/"+e.ns)
		_, err := refs.Get(e.ctx, app)
		assert.EqualError(e, err, "waiting for ClusterRole "+e.ns+" to be created")

		e.create(clusterRole(e.ns))
		e.wakes("web")
		found, err := refs.Get(e.ctx, app)
		require.NoError(e, err)
		assert.Equal(e, []*unstructured.Unstructured{stored(e, e.blank(clusterRole(e.ns)))}, found)
	})
}

func TestReferencesNamesABadArgument(t *testing.T) {
	each(t, []mode{withOwns}, setup{}, func(e *env) {
		app, target := &testapi.App{}, &corev1.Secret{}
		for i, c := range []struct {
			refs *ownership.References[*testapi.App, *corev1.Secret]
			want string
		}{
			{ownership.NewReferences(nil, app, target, listedReferences), "an argument is nil"},
			{ownership.NewReferences(e.mgr, nil, target, listedReferences), "an argument is nil"},
			{ownership.NewReferences(e.mgr, app, (*corev1.Secret)(nil), listedReferences), "an argument is nil"},
			{ownership.NewReferences(e.mgr, app, target, nil), "an argument is nil"},
			{&ownership.References[*testapi.App, *corev1.Secret]{}, "not made by NewReferences"},
			{nil, "not made by NewReferences"},
		} {
			_, err := c.refs.Get(e.ctx, e.owner)
			assert.ErrorContains(e, err, c.want, i)
			assertClass(e, err, reconcile.ClassBlocked, "Blocked")
			assert.ErrorContains(e, c.refs.Source().Start(e.ctx, nil), c.want, i)
		}
		_, err := ownership.NewReferences(e.mgr, app, &unstructured.Unstructured{}, listedReferences).Get(e.ctx, e.owner)
		assert.ErrorContains(e, err, "no kind")

		refs := ownership.NewReferences(e.mgr, app, target, listedReferences)
		_, err = refs.Get(e.ctx, nil)
		assert.ErrorContains(e, err, "the object is nil")
		_, err = refs.Get(e.ctx, &testapi.App{Spec: testapi.AppSpec{SecretName: "a"}})
		assert.ErrorContains(e, err, "Secret a has no namespace")
		e.start(refs.Source())
		assert.ErrorContains(e, refs.Source().Start(e.ctx, nil), "already started")
	})
}
