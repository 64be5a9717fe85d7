package ownership_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/reconcilekit/reconcilekit/ownership"
)

// inChildCache puts every one of Kinds in a ChildCache.
func inChildCache(s *setup) {
	s.cache.DefaultLabelSelector = ownership.ChildCache(managerName).Label // It tells env.seen what the cache hides.
	s.cache.ByObject = map[client.Object]cache.ByObject{}
	for _, kind := range s.Kinds {
		s.cache.ByObject[kind] = ownership.ChildCache(managerName)
	}
}

// fromCache waits until the manager's client has the stored version of obj, and returns that.
func fromCache[T client.Object](e *env, obj T) T {
	want := stored(e, obj)
	got := obj.DeepCopyObject().(T)
	e.eventually(func() bool {
		err := e.mgr.GetCache().Get(e.ctx, client.ObjectKeyFromObject(want), got)
		return err == nil && got.GetResourceVersion() == want.GetResourceVersion()
	}, "the cache did not catch up")
	return got
}

func TestChildCacheHoldsOnlyOursAndHidesNoReference(t *testing.T) {
	t.Parallel()
	r := newReferring(t, secrets.with(inChildCache).with(func(s *setup) { s.cache.DefaultLabelSelector = nil }))
	r.run()
	app := r.refer("web", "theirs,ours")
	require.NoError(t, r.admin.Create(r.ctx, in(secret("theirs", "v", "1"), r.ns)))
	r.wakes("web")
	r.apply(secret("ours", "v", "2"))
	r.wakes("web")
	assert.Equal(t, []string{"1", "2"}, r.values(app))

	fromCache(r.env, secret("ours"))
	var cached corev1.SecretList
	require.NoError(t, r.client.List(r.ctx, &cached))
	require.Len(t, cached.Items, 1)
	assert.Equal(t, "ours", cached.Items[0].Name)
}

func TestChildCacheKeepsARestartFreeAndRepairsDrift(t *testing.T) {
	t.Parallel()
	withOtherOwner := func(e *env) client.Object {
		child, ns := configMap("web", "a", "1"), stored(e, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.ns}})
		child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: e.ns, UID: ns.UID}}
		return child
	}
	for name, c := range map[string]struct {
		setup
		child        func(*env) client.Object
		drift, field string
	}{
		"typed": {deployments, func(*env) client.Object { return deployment(realistic) },
			`[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"x"}]`, "image"},
		"unstructured":  {widgets(), func(e *env) client.Object { return widget(e, `{size: 1, tags: [a]}`) }, `{"spec":{"size":2}}`, "spec.size"},
		"a removed key": {configMaps, func(*env) client.Object { return configMap("web", "a", "1") }, `{"data":null}`, "data"},
		"another owner": {configMaps, withOtherOwner, `{"data":{"a":"2"}}`, "data.a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var last ownership.Change
			c.Observe = func(_ context.Context, change ownership.Change) { last = change }
			e := newEnv(t, withSource, c.with(inChildCache))
			child := func() client.Object { return c.child(e) }
			sameShape := child()
			sameShape.SetName("another-owners")
			_, err := e.children.Apply(e.ctx, e.newOwner("other"), sameShape)
			require.NoError(t, err)
			e.apply(child())
			e.atRest(child)

			e.edit(child(), c.drift)
			e.wakes("web")
			e.restart()
			e.sends(func() { assert.True(t, e.apply(child())) }, "patch")
			assert.Equal(t, ownership.ActionRepair, last.Action)
			require.Len(t, last.Fields, 1)
			assert.Contains(t, last.Fields[0], c.field)
			e.atRest(child)
		})
	}
}

func TestChildCacheSharesWhatIsEqualAndHandsOutCopies(t *testing.T) {
	each(t, []mode{withSource}, deployments.with(inChildCache), func(e *env) {
		var inCache [2]appsv1.Deployment
		for i, name := range []string{"a", "b"} {
			child := deployment(realistic, func(d *appsv1.Deployment) { d.Name, container(d).Image = name, name })
			_, err := e.children.Apply(e.ctx, e.newOwner(name), child)
			require.NoError(e, err)
			container(fromCache(e, child)).LivenessProbe.PeriodSeconds = 1234
			require.NoError(e, e.client.Get(e.ctx, client.ObjectKeyFromObject(child), &inCache[i], client.UnsafeDisableDeepCopy))
			assert.Equal(e, child.Spec, inCache[i].Spec)
		}
		assert.Same(e, &inCache[0].ManagedFields[0], &inCache[1].ManagedFields[0])
		assert.Same(e, container(&inCache[0]).LivenessProbe, container(&inCache[1]).LivenessProbe)
	})
}

func TestChildCacheLetsUsAdoptRestoreALabelAndPrune(t *testing.T) {
	each(t, cachedModes, configMaps.with(adoptAll).with(inChildCache), func(e *env) {
		child := func() client.Object { return configMap("web", "a", "1") }
		theirs := configMap("web", "theirs", "2")
		e.create(theirs)
		// The second GET is of the owner.
		e.sends(func() { e.apply(child()) }, "patch 409", "get", "get", "patch")
		e.atRest(child)

		e.edit(child(), `{"metadata":{"labels":null}}`)
		if e.mode == withSource {
			e.wakes("web")
		}
		assert.True(e, e.apply(child()))
		e.atRest(child)
		assert.Equal(e, theirs.UID, fromCache(e, configMap("web")).UID)

		e.sends(func() { e.sync() }, "delete")
	})
}

func TestChildCacheDoesNotLetUsTakeWhatItHides(t *testing.T) {
	each(t, []mode{withSource}, secrets.with(inChildCache), func(e *env) {
		theirs := secret("password", "v", "1")
		e.create(theirs)
		assert.ErrorIs(e, e.applyErr(secret("password", "v", "2")), ownership.ErrNotOwned)
		e.restart()
		_, err := e.children.CreateOrUpdate(e.ctx, e.owner, secret("password"), func() error { return nil })
		assert.ErrorIs(e, err, ownership.ErrNotOwned)
		assert.Equal(e, theirs.ResourceVersion, stored(e, secret("password")).ResourceVersion)
	})
}

func TestAWriteFromChildCacheLeavesTheStoredManagedFields(t *testing.T) {
	widgetKind := widgets().Kinds[0]
	each(t, []mode{withSource}, kinds(&appsv1.Deployment{}, widgetKind).with(inChildCache), func(e *env) {
		c := client.WithFieldOwner(e.client, "author")
		writes := map[string]func(cached client.Object, edit func()) error{
			"update":         func(obj client.Object, edit func()) error { edit(); return c.Update(e.ctx, obj) },
			"whole-as-patch": func(obj client.Object, edit func()) error { edit(); return c.Patch(e.ctx, obj, client.Merge) },
			"merge-patch": func(obj client.Object, edit func()) error {
				patch := client.MergeFrom(obj.DeepCopyObject().(client.Object))
				edit()
				return c.Patch(e.ctx, obj, patch)
			},
			"create-or-update": func(obj client.Object, edit func()) error {
				_, err := controllerutil.CreateOrUpdate(e.ctx, c, obj, func() error { edit(); return nil })
				return err
			},
		}
		for _, child := range []func() client.Object{
			func() client.Object { return deployment() },
			func() client.Object { return widget(e, `{size: 1}`) },
		} {
			e.apply(child())
			ours := stored(e, child()).GetManagedFields()[0]
			for name, write := range writes {
				obj := fromCache(e, child())
				require.Nil(e, obj.GetManagedFields()[0].Time, "the cached object is not compact")
				require.NoError(e, write(obj, func() { addLabel(obj, name) }), name)
				after := stored(e, child())
				assert.Contains(e, after.GetLabels(), name)
				assert.Contains(e, after.GetManagedFields(), ours, name)
			}
			e.atRest(child)
		}

		d := fromCache(e, deployment())
		ours := stored(e, deployment()).ManagedFields[0]
		d.Status.Replicas = 1
		require.NoError(e, c.Status().Update(e.ctx, d))
		assert.Contains(e, stored(e, deployment()).ManagedFields, ours, "status")
	})
}

func addLabel(obj client.Object, key string) {
	labels := obj.GetLabels()
	labels[key] = "yes"
	obj.SetLabels(labels)
}

// These two rewrite managedFields, and so have to read the real ones.
func TestOurOwnRewritesOfManagedFieldsWorkWithChildCache(t *testing.T) {
	s := configMaps.with(inChildCache)
	each(t, cachedModes, s, func(e *env) {
		fieldsByManager := func(name string) map[string]string {
			fields := map[string]string{}
			for _, entry := range stored(e, configMap(name)).ManagedFields {
				assert.NotNil(e, entry.Time)
				text, err := entry.FieldsV1.MarshalJSON()
				require.NoError(e, err)
				fields[entry.Manager+" "+string(entry.Operation)] = string(text)
			}
			return fields
		}

		e.apply(configMap("switched", "a", "1"))
		e.seen(configMap("switched"))
		switched := configMap("switched")
		e.mutate(switched, func() { switched.Data["b"] = "2" })
		e.mutate(switched, func() { switched.Data["c"] = "3" })
		fields := fieldsByManager("switched")
		assert.Len(e, fields, 1)
		assert.Contains(e, fields[managerName+" Update"], e.owner.UID)

		e.createAsBefore(configMap("old", "a", "1", "dropped", "2"))
		e.apply(configMap("old", "a", "1")) // It is now in the cache, with the legacy manager's fields.
		e.LegacyManagers = []string{"manager"}
		e.restart()
		e.seen(configMap("old"))
		e.sends(func() { e.apply(configMap("old", "a", "1")) }, "get", "patch", "patch")
		assert.NotContains(e, stored(e, configMap("old")).Data, "dropped")
		fields = fieldsByManager("old")
		assert.Len(e, fields, 1)
		assert.Contains(e, fields[managerName+" Apply"], e.owner.UID)
		e.atRest(func() client.Object { return configMap("old", "a", "1") })
	})
}

func TestYieldWorksWithChildCache(t *testing.T) {
	s := configMaps.with(inChildCache)
	s.Policy = func(_, _ client.Object) ownership.Policy { return ownership.Policy{Yield: []string{"data.a"}} }
	each(t, []mode{withSource}, s, func(e *env) {
		e.apply(configMap("web", "a", "1"))
		e.edit(configMap("web"), `{"data":{"a":"theirs"}}`)
		e.atRest(func() client.Object { return configMap("web", "a", "1") })
		child := configMap("web", "a", "1", "b", "2")
		e.sends(func() { e.apply(child) }, "patch")
		assert.Equal(e, map[string]string{"a": "theirs", "b": "2"}, child.Data)
	})
}

func TestChildCacheWithABadNameSelectsNothing(t *testing.T) {
	t.Parallel()
	admin := newAdmin(t)
	for _, name := range []string{"", "Not a name"} {
		err := admin.List(t.Context(), &corev1.SecretList{}, client.MatchingLabelsSelector{Selector: ownership.ChildCache(name).Label})
		assert.ErrorContains(t, err, "unable to parse requirement", "%q", name)
	}
}
