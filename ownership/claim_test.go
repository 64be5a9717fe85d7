package ownership_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/discovery"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// filtered has the cache hold only objects with our label.
func filtered(s *setup) {
	selector, err := labels.Parse(ownerLabel)
	if err != nil {
		panic(err)
	}
	s.cache.DefaultLabelSelector = selector
}

func adoptAll(s *setup) { s.Adopt = func(client.Object) bool { return true } }

func TestForeignObjectIsTakenOnlyIfAdoptAgrees(t *testing.T) {
	test := func(e *env) {
		theirs := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Data: map[string][]byte{"theirs": []byte("1")}}
		e.create(theirs)
		refused := func() {
			err := e.applyErr(secret("web", "ours", "2"))
			assert.ErrorIs(e, err, ownership.ErrNotOwned)
			assertClass(e, err, reconcile.ClassBlocked, "NotOwned")
			_, err = e.children.CreateOrUpdate(e.ctx, e.owner, secret("web"), func() error { return nil })
			assert.ErrorIs(e, err, ownership.ErrNotOwned)
		}
		refused()
		assert.Empty(e, e.writes(refused))

		agree := false
		e.Adopt = func(live client.Object) bool { return agree && live.(*corev1.Secret).Data["theirs"] != nil }
		e.restart()
		refused()
		e.prune()
		assert.Equal(e, theirs.ResourceVersion, stored(e, theirs).ResourceVersion)

		agree = true
		ours := secret("web", "ours", "2")
		assert.True(e, e.apply(ours))
		assert.Equal(e, theirs.UID, ours.UID)
		assert.True(e, metav1.IsControlledBy(ours, e.owner))
		assert.Len(e, ours.Data, 2)
	}
	t.Parallel()
	t.Run("visible", func(t *testing.T) { each(t, allModes, secrets, test) })
	t.Run("hidden", func(t *testing.T) { each(t, cachedModes, secrets.with(filtered), test) })
}

func TestCopiedLabelsDoNotMakeAnObjectOurs(t *testing.T) {
	each(t, allModes, configMaps, func(e *env) {
		ours := configMap("web")
		e.apply(ours)
		lookalike := configMap("copy")
		lookalike.Labels, lookalike.Annotations = ours.Labels, ours.Annotations
		e.create(lookalike)
		assert.ErrorIs(e, e.applyErr(configMap("copy")), ownership.ErrNotOwned)

		backup := ours.DeepCopy() // with our entry in its managedFields
		backup.Name, backup.UID, backup.ResourceVersion, backup.OwnerReferences = "backup", "", "", nil
		e.create(backup)
		assert.ErrorIs(e, e.applyErr(configMap("backup")), ownership.ErrNotOwned)
	})
}

func TestNamesakeOfAnotherKindThatCopiedOurMarksIsNotOurs(t *testing.T) {
	each(t, []mode{direct, faked}, kinds(&corev1.ConfigMap{}, &corev1.Secret{}).with(crossNamespace), func(e *env) {
		other := "other"
		if e.mode != faked {
			other = testcluster.Namespace(e, e.admin)
		}
		ours, namesake := in(configMap("db"), other), in(secret("db"), other)
		e.sync(ours)
		namesake.Labels, namesake.Annotations = ours.Labels, ours.Annotations
		e.create(namesake)
		e.sync(in(configMap("db"), other))
		require.True(e, e.exists(namesake))
		assert.ErrorIs(e, e.applyErr(in(secret("db"), other)), ownership.ErrNotOwned)
	})
}

func TestTwoOwnersNameOneChild(t *testing.T) {
	each(t, allModes, configMaps.with(adoptAll), func(e *env) {
		rival := e.newOwner("rival")
		e.apply(configMap("shared", "by", "web"))
		e.sends(func() {
			for range 3 {
				_, err := e.children.Apply(e.ctx, rival, configMap("shared", "by", "rival"))
				assert.ErrorIs(e, err, ownership.ErrNotOwned)
				assert.ErrorContains(e, err, "App web")
				assert.False(e, e.apply(configMap("shared", "by", "web")))
			}
		})
	})
}

func TestOwnersRacingForOneChildLeaveOneWinner(t *testing.T) {
	each(t, realModes, configMaps.with(adoptAll), func(e *env) {
		e.create(configMap("existing"))
		owners := []client.Object{e.owner, e.newOwner("b"), e.newOwner("c")}
		for _, name := range []string{"existing", "new"} {
			errs := make([]error, len(owners))
			var wg sync.WaitGroup
			for i, owner := range owners {
				wg.Go(func() { _, errs[i] = e.children.Apply(e.ctx, owner, configMap(name, "by", owner.GetName())) })
			}
			wg.Wait()
			winner := stored(e, configMap(name)).Data["by"]
			for i, owner := range owners {
				if owner.GetName() == winner {
					assert.NoError(e, errs[i])
				} else {
					assert.ErrorIs(e, errs[i], ownership.ErrNotOwned)
				}
			}
		}
	})
}

func TestChildHandedOverBehindTheCacheIsLeftAlone(t *testing.T) {
	each(t, cachedModes, configMaps, func(e *env) {
		rival := e.newOwner("rival")
		e.sync(configMap("changed"), configMap("pruned"), configMap("replaced"))
		e.seen(configMap("replaced"))
		defer e.watches.Hold()()
		for _, name := range []string{"changed", "pruned"} {
			require.NoError(e, e.admin.Patch(e.ctx, e.blank(configMap(name)), rawPatch(
				`[{"op":"replace","path":"/metadata/ownerReferences/0/uid","value":"`+string(rival.UID)+`"},
				  {"op":"replace","path":"/metadata/ownerReferences/0/name","value":"rival"}]`)))
		}
		require.NoError(e, e.admin.Delete(e.ctx, e.blank(configMap("replaced"))))
		require.NoError(e, e.admin.Create(e.ctx, e.blank(configMap("replaced"))))

		assert.ErrorIs(e, e.applyErr(configMap("changed", "a", "1")), ownership.ErrNotOwned)
		assert.ErrorIs(e, e.applyErr(configMap("replaced", "a", "1")), ownership.ErrNotOwned)
		e.prune()
		for _, name := range []string{"changed", "pruned", "replaced"} {
			assert.Empty(e, stored(e, configMap(name)).Data)
		}
	})
}

func TestCrossNamespaceChildHandedOverBehindTheCacheIsLeftAlone(t *testing.T) {
	each(t, []mode{withSource}, configMaps.with(crossNamespace), func(e *env) {
		other := testcluster.Namespace(e, e.admin)
		far := in(configMap("far"), other)
		e.apply(far)
		e.seen(far)
		defer e.watches.Hold()()
		require.NoError(e, e.admin.Patch(e.ctx, e.blank(far), rawPatch(
			`{"metadata":{"labels":{"`+ownerLabel+`":"1"},"annotations":{"`+managerName+`/owner":"App.test.example.com/default/rival"}}}`)))
		assert.ErrorIs(e, e.applyErr(in(configMap("far", "a", "1"), other)), ownership.ErrNotOwned)
		assert.Empty(e, stored(e, far).Data)
	})
}

func TestOldCopyOfARecreatedOwnerSparesTheSuccessorsChildren(t *testing.T) {
	each(t, realModes, configMaps.with(crossNamespace).with(adoptAll), func(e *env) {
		far := func() client.Object { return in(configMap("far-"+e.ns), "default") }
		old := e.owner
		e.remove(old)
		e.owner = e.newOwner(old.Name)
		e.sync(configMap("web"), far())

		_, err := e.children.Apply(e.ctx, old, configMap("web"))
		assert.ErrorIs(e, err, ownership.ErrNotOwned)
		_, err = e.children.Apply(e.ctx, old, far())
		assert.Error(e, err)
		old.DeletionTimestamp = &metav1.Time{}
		assert.Empty(e, e.writes(func() {
			_, err = e.children.Prune(e.ctx, old)
			assert.NoError(e, err)
		}))
		assert.True(e, e.exists(configMap("web")) && e.exists(far()))
	})
}

func TestNoChildIsCreatedUnderAnOwnerBeingDeleted(t *testing.T) {
	each(t, realModes, deployments.strategy(ownership.Recreate), func(e *env) {
		e.edit(e.owner, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		e.sync(deployment(), configMap("web"))
		e.remove(e.owner)
		e.owner = stored(e, e.owner)

		assert.True(e, e.apply(deployment(newImage)), "cleanup may still change a child")
		assertClass(e, e.applyErr(deployment(newSelector)), reconcile.ClassWait, "OwnerDeleting")
		require.True(e, e.exists(deployment()))

		e.remove(deployment())
		assert.Empty(e, e.writes(func() {
			assertClass(e, e.applyErr(deployment()), reconcile.ClassWait, "OwnerDeleting")
			_, err := e.children.CreateOrUpdate(e.ctx, e.owner, secret("web"), func() error { return nil })
			assertClass(e, err, reconcile.ClassWait, "OwnerDeleting")
		}))
	})
}

// collectorHasSeen waits until the garbage collector removes a new stray object. It takes a kind's
// events in order, so it then knows all the earlier ones.
func collectorHasSeen(e *env, stray client.Object) {
	stray.SetName("stray")
	stray.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "gone", UID: "gone"}})
	require.NoError(e, e.admin.Create(e.ctx, in(stray, e.ns)))
	e.eventually(func() bool { return !e.survives(stray) }, "the stray object was not collected")
	e.releaseProtection(stray)
}

func TestOrphanedChildIsNotClaimedBack(t *testing.T) {
	each(t, []mode{withSource, direct}, configMaps, func(e *env) {
		e.apply(configMap("web"))
		collectorHasSeen(e, &corev1.ConfigMap{}) // It orphans only the children that it knows, and deletes the rest.
		require.NoError(e, e.admin.Delete(e.ctx, e.owner.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		e.eventually(func() bool { return len(stored(e, configMap("web")).OwnerReferences) == 0 }, "it was not orphaned")
		e.seen(configMap("web"))
		// Our copy of the owner is from before its deletion.
		assert.Empty(e, e.writes(func() {
			assertClass(e, e.applyErr(configMap("web")), reconcile.ClassWait, "OwnerDeleting")
			e.prune()
		}))
	})
}

func crossNamespace(s *setup) { s.CrossNamespace, s.everywhere = true, true }

func in[T client.Object](obj T, namespace string) T {
	obj.SetNamespace(namespace)
	return obj
}

func clusterRole(name string) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func TestChildOutsideTheNamespaceIsRefusedBeforeAnyWrite(t *testing.T) {
	each(t, []mode{direct, faked}, configMaps, func(e *env) {
		for _, child := range []client.Object{in(configMap("web"), "kube-public"), clusterRole(e.ns)} {
			e.sends(func() {
				err := e.applyErr(child)
				assert.ErrorContains(e, err, "CrossNamespace")
				assertClass(e, err, reconcile.ClassBlocked, "InvalidChild")
			})
		}
	})
}

func TestTheFakeClientKnowsTheScopeOfEveryBuiltInKind(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		// With its default converters the fake client cannot apply a NetworkPolicy.
		store := fake.NewClientBuilder().WithScheme(newScheme()).WithTypeConverters(managedfields.NewDeducedTypeConverter()).Build()
		offline, err := ownership.New(store, managerName, ownership.Options{CrossNamespace: true})
		require.NoError(e, err)
		groups, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Get(e).Config).ServerPreferredResources()
		require.NoError(e, err)
		checked := 0
		for _, group := range groups {
			for _, resource := range group.APIResources {
				child := parse(e, `{apiVersion: `+group.GroupVersion+`, kind: `+resource.Kind+`, metadata: {name: web}}`)
				if slices.Contains(resource.Verbs, "patch") && builtin.Scheme.Recognizes(child.GroupVersionKind()) {
					_, err := offline.Apply(e.ctx, e.owner, child)
					require.NoError(e, err)
					assert.Equal(e, resource.Namespaced, child.GetNamespace() != "", resource.Kind)
					checked++
				}
			}
		}
		assert.Greater(e, checked, 40)
	})
}

func TestCrossNamespaceChildrenAreTrackedAndRemoved(t *testing.T) {
	each(t, realModes, kinds(&corev1.Secret{}, &rbacv1.ClusterRole{}).with(crossNamespace), func(e *env) {
		other := testcluster.Namespace(e, e.admin)
		far, role := in(secret("far", "a", "1"), other), clusterRole(e.ns)
		e.sends(func() { e.sync(far, role, secret("near")) }, "patch", "patch", "patch")
		assert.Empty(e, far.OwnerReferences)
		e.seen(far)
		e.seen(role)
		e.restart()
		e.sends(func() { e.sync(in(secret("far", "a", "1"), other), clusterRole(e.ns), secret("near")) })

		e.Adopt = func(client.Object) bool { return true }
		e.restart()
		_, err := e.children.Apply(e.ctx, e.newOwner("rival"), clusterRole(e.ns))
		assert.ErrorIs(e, err, ownership.ErrNotOwned)
		assert.ErrorContains(e, err, e.ns+"/web")

		// A replicator copies labels and annotations.
		replica := in(secret("replica"), other)
		replica.Labels, replica.Annotations = far.Labels, far.Annotations
		e.create(replica)

		e.owner.DeletionTimestamp = &metav1.Time{}
		require.NoError(e, e.prune().Err())
		assert.False(e, e.exists(far) || e.exists(role) || e.exists(secret("near")))
		assert.True(e, e.exists(replica))
	})
}

func TestCrossNamespaceChildOutsideTheCacheIsRemovedAtCleanup(t *testing.T) {
	each(t, cachedModes, configMaps.with(func(s *setup) { s.CrossNamespace, s.namespaces = true, true }), func(e *env) {
		other := testcluster.Namespace(e, e.admin)
		pass := func() { e.sync(in(configMap("far"), other), configMap("near")) }
		pass()
		e.seen(configMap("near"))
		e.restart()
		e.sends(pass, "get")
		e.restart()
		e.owner.DeletionTimestamp = &metav1.Time{}
		e.prune()
		assert.False(e, e.exists(in(configMap("far"), other)))
	})
}

func TestClusterScopedOwnerOwnsAnywhere(t *testing.T) {
	each(t, []mode{withSource, direct}, kinds(&corev1.ServiceAccount{}).with(func(s *setup) { s.everywhere = true }), func(e *env) {
		owner := clusterRole(e.ns)
		e.create(owner)
		if e.mode == withSource {
			e.queue, _ = e.start(e.children.Source(e.mgr, &rbacv1.ClusterRole{}))
		}
		child := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		_, err := e.children.Apply(e.ctx, owner, child)
		assert.ErrorContains(e, err, "no namespace")
		_, err = e.children.Apply(e.ctx, owner, in(child, e.ns))
		require.NoError(e, err)
		assert.True(e, metav1.IsControlledBy(child, owner))
		if e.mode == withSource {
			e.edit(child, `{"automountServiceAccountToken":true}`)
			e.wakes("/" + e.ns)
		}
		_, err = e.children.Prune(e.ctx, owner)
		require.NoError(e, err)
		assert.False(e, e.exists(child))
	})
}

func TestOwnersWithLongNamesKeepTheirChildrenApart(t *testing.T) {
	each(t, []mode{withSource, faked}, usual, func(e *env) {
		long := strings.Repeat("a", 252)
		var owners []client.Object
		for _, name := range []string{long + "x", long + "y", "v1.2.3", "1st"} {
			owners = append(owners, e.newOwner(name))
		}
		child := func(owner client.Object) client.Object {
			svc := service()
			svc.Name = ownership.ChildName(owner.GetName(), "http")
			return svc
		}
		for _, owner := range owners {
			_, err := e.children.Sync(e.ctx, owner, child(owner))
			require.NoError(e, err)
		}
		for _, owner := range owners {
			assert.Equal(e, owner.GetName(), stored(e, child(owner)).GetOwnerReferences()[0].Name)
		}
	})
}
