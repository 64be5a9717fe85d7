package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// retaining keeps all but the child called "cache", while the owner has the label "retain".
var retaining = kinds(&corev1.ConfigMap{}, &corev1.Secret{}, &batchv1.Job{}).with(func(s *setup) {
	s.Policy = func(owner, desired client.Object) ownership.Policy {
		return ownership.Policy{OnChange: ownership.Recreate, Retain: owner.GetLabels()["retain"] == "yes" && desired.GetName() != "cache"}
	}
})

func (e *env) retain(answer string) { e.owner.Labels = map[string]string{"retain": answer} }

func TestRetainedChildrenOutliveTheirOwnerAndGoToItsSuccessor(t *testing.T) {
	for _, cascade := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(cascade), func(t *testing.T) {
			each(t, []mode{withSource, direct}, retaining, func(e *env) {
				e.retain("yes")
				password := e.password()
				data := e.applied(configMap("data", "a", "1"))
				e.apply(configMap("cache"))
				collectorHasSeen(e, &corev1.ConfigMap{})

				// The operator is down.
				require.NoError(e, e.admin.Delete(e.ctx, e.owner, client.PropagationPolicy(cascade)))
				e.eventually(func() bool { return !e.exists(e.owner) && !e.exists(configMap("cache")) }, "the owner was not collected")
				e.requireSurvives(data)
				e.restart()

				e.owner = e.newOwner("other")
				e.retain("yes")
				err := e.applyErr(configMap("data"))
				require.ErrorIs(e, err, ownership.ErrNotOwned)
				assert.ErrorContains(e, err, "held by App "+e.ns+"/web")

				e.owner = e.newOwner("web")
				e.retain("yes")
				assert.Equal(e, password, e.password())
				e.apply(configMap("data", "a", "1"))
				e.requireSurvives(data)
				assert.Equal(e, string(e.owner.UID), stored(e, configMap("data")).Labels[ownerLabel])
				e.atRest(func() client.Object { return configMap("data", "a", "1") })
			})
		})
	}
}

func TestRetainCanBeTurnedOnAndOff(t *testing.T) {
	each(t, allModes, retaining, func(e *env) {
		for _, answer := range []string{"no", "yes", "no", "yes"} {
			e.retain(answer)
			e.sends(func() {
				e.apply(configMap("data", "a", "1"))
				e.apply(configMap("data", "a", "1"))
			}, append(e.ownerReadBefore(answer == "no" && e.exists(configMap("data"))), "patch")...)
			e.password()
			for _, child := range []client.Object{stored(e, configMap("data")), stored(e, secret("password"))} {
				assert.Equal(e, answer == "no", len(child.GetOwnerReferences()) == 1, "retain: %s", answer)
			}
			e.atRest(func() client.Object { return configMap("data", "a", "1") })
		}
	})
}

// ownerReadBefore returns the recorded verbs of the check that comes before a child gains an owner reference.
func (e *env) ownerReadBefore(gainsReference bool) []string {
	if gainsReference && e.mgr != nil {
		return []string{"get"}
	}
	return nil
}

func TestRetainedChildIsNeverDeleted(t *testing.T) {
	each(t, realModes, retaining, func(e *env) {
		e.retain("yes")
		original := e.applied(job("app:1"))
		e.assertSpared(original, job("app:2"), "it is retained")

		e.retain("no") // The child's own mark counts, until it is applied again.
		e.sends(func() {
			assert.NoError(e, e.sync().Err())
			assert.NoError(e, e.prune().Err())
			assert.NoError(e, e.children.Teardown(e.ctx, e.owner, stage("", job(""))))
		})
	})
}

func TestRetainThatIsTurnedOnAtTheLastMomentStillCounts(t *testing.T) {
	each(t, allModes, retaining, func(e *env) {
		e.password()
		e.sync(configMap("data"), configMap("cache"))
		e.retain("yes")
		require.NoError(e, e.children.Teardown(e.ctx, e.owner, stage("", configMap("data"), configMap("cache"))))
		assert.Empty(e, stored(e, configMap("data")).OwnerReferences)
		assert.Empty(e, stored(e, secret("password")).OwnerReferences, "it is in no stage")
		assert.False(e, e.exists(configMap("cache")))
	})
}

func TestPolicySeesTheWholeChildOfAKindThatIsWatchedAsMetadata(t *testing.T) {
	metadata := func(name string) client.Object {
		return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	s := kinds(metadata(""))
	s.Policy = func(owner, desired client.Object) ownership.Policy {
		secret, isSecret := desired.(*corev1.Secret)
		return ownership.Policy{Retain: owner.GetLabels()["retain"] == "yes" && isSecret && secret.Data["password"] != nil}
	}
	each(t, allModes, s, func(e *env) {
		e.sync(secret("stray", "password", "1"), secret("staged", "password", "1"), secret("token", "token", "1"))
		e.retain("yes")
		require.NoError(e, e.children.Teardown(e.ctx, e.owner, stage("", metadata("staged"))))
		assert.False(e, e.exists(secret("token")))
		for _, name := range []string{"stray", "staged"} {
			assert.Empty(e, stored(e, secret(name)).OwnerReferences, name)
		}
	})
}

func TestSuccessorThatDoesNotRetainTakesTheChildWithAReference(t *testing.T) {
	keeping := retaining.with(func(s *setup) {
		s.Policy = func(owner, _ client.Object) ownership.Policy {
			return ownership.Policy{OnChange: ownership.Keep, Retain: owner.GetLabels()["retain"] == "yes"}
		}
	})
	each(t, []mode{withSource, direct}, keeping, func(e *env) {
		e.retain("yes")
		password := e.password()
		e.apply(configMap("data", "a", "1"))
		require.NoError(e, e.admin.Delete(e.ctx, e.owner, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		e.eventually(func() bool { return !e.exists(e.owner) }, "the owner was not collected")

		e.owner = e.newOwner("web")
		assert.Equal(e, password, e.password())
		e.sync(configMap("data", "a", "2"))
		assert.Equal(e, "1", stored(e, configMap("data")).Data["a"])
		for _, child := range []client.Object{stored(e, configMap("data")), stored(e, secret("password"))} {
			assert.True(e, metav1.IsControlledBy(child, e.owner), child.GetName())
		}
		e.prune()
		assert.False(e, e.exists(secret("password")))
	})
}

func TestRetainTakesEffectAlthoughTheChangeThatComesWithItCannot(t *testing.T) {
	each(t, realModes, retaining, func(e *env) {
		e.sync(job("app:1"), configMap("data", "a", "1"))
		e.retain("yes")
		err := e.syncStages(stage("", job("app:2")), stage("", configMap("data", "a", "2")))
		assertClass(e, err, reconcile.ClassBlocked, "ImmutableField")
		assert.Empty(e, stored(e, job("")).OwnerReferences)
		assert.Empty(e, stored(e, configMap("data")).OwnerReferences)
		assert.Equal(e, "1", stored(e, configMap("data")).Data["a"])
	})
}

func TestRetainedChildWakesItsOwnerAndIsRepaired(t *testing.T) {
	each(t, []mode{withSource}, retaining, func(e *env) {
		e.retain("yes")
		e.apply(configMap("data", "a", "1"))
		for _, edit := range []string{`{"data":{"a":"2"}}`, `{"metadata":{"labels":null}}`, `{"metadata":{"annotations":null}}`} {
			e.edit(configMap("data"), edit)
			e.wakes("web")
			assert.True(e, e.apply(configMap("data", "a", "1")), edit)
			assert.Empty(e, stored(e, configMap("data")).OwnerReferences)
			e.atRest(func() client.Object { return configMap("data", "a", "1") })
		}
		e.remove(configMap("data"))
		e.wakes("web")
	})
}
