package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

var restorable = kinds(&corev1.Secret{}, &corev1.ConfigMap{}, &appsv1.Deployment{}).strategy(ownership.Recreate)

// restore deletes the owner and the children, and creates them again as a backup tool does: with new UIDs and no
// owner references. The tool then manages every field, unless it puts the managedFields back.
func (e *env) restore(withManagedFields bool, children ...client.Object) {
	for _, child := range children {
		saved := stored(e, e.blank(child))
		managers := saved.GetManagedFields()
		e.remove(child)
		saved.SetUID("")
		saved.SetResourceVersion("")
		saved.SetOwnerReferences(nil)
		e.create(saved)
		if withManagedFields {
			before := saved.DeepCopy()
			saved.SetManagedFields(managers)
			require.NoError(e, e.admin.Patch(e.ctx, saved, client.MergeFrom(before)))
		}
	}
	require.NoError(e, e.admin.Delete(e.ctx, e.owner))
	e.owner = e.newOwner(e.owner.Name)
	e.restart()
}

func TestMadeByTakesRestoredChildrenBackUnchanged(t *testing.T) {
	for name, withManagedFields := range map[string]bool{"managedFields put back": true, "managed by the tool": false} {
		t.Run(name, func(t *testing.T) {
			each(t, realModes, restorable.with(func(s *setup) { s.Adopt = ownership.MadeBy(managerName) }), func(e *env) {
				password := e.password()
				e.sync(deployment())
				e.restore(withManagedFields, secret("password"), deployment())
				restored := stored(e, deployment())

				assert.Equal(e, password, e.password())
				e.sync(deployment())
				e.requireSurvives(restored)
				assert.Equal(e, restored.Spec, stored(e, deployment()).Spec, "its Pods would restart")
				for _, child := range []client.Object{stored(e, deployment()), stored(e, secret("password"))} {
					assert.Equal(e, e.owner.UID, child.GetOwnerReferences()[0].UID)
				}
				e.atRest(func() client.Object { return deployment() })
			})
		})
	}
}

func TestRestoredChildIsReplacedIfItHasToBe(t *testing.T) {
	each(t, []mode{direct}, restorable.with(func(s *setup) { s.Adopt = ownership.MadeBy(managerName) }), func(e *env) {
		e.apply(deployment())
		e.restore(false, deployment())
		restored := stored(e, deployment())
		e.apply(deployment(newSelector))
		assert.False(e, e.survives(restored))
	})
}

func TestMadeByTakesNothingElse(t *testing.T) {
	each(t, allModes, restorable.with(func(s *setup) { s.Adopt = ownership.MadeBy(managerName) }), func(e *env) {
		anothers := configMap("another-operators")
		anothers.Labels = map[string]string{"other.example.com/owner-uid": "1"}
		e.create(anothers)
		e.create(configMap("a-persons"))
		_, err := e.children.Apply(e.ctx, e.newOwner("sibling"), configMap("a-siblings"))
		require.NoError(e, err)
		for _, name := range []string{"another-operators", "a-persons", "a-siblings"} {
			assert.ErrorIs(e, e.applyErr(configMap(name)), ownership.ErrNotOwned, name)
		}
	})
}

func TestRestoredChildNamesTheCauseAndTheRemedy(t *testing.T) {
	each(t, realModes, restorable, func(e *env) {
		e.apply(configMap("web"))
		e.restore(true, configMap("web"))
		err := e.applyErr(configMap("web"))
		assertClass(e, err, reconcile.ClassBlocked, "NotOwned")
		assert.ErrorContains(e, err, "restore from backup")
		assert.ErrorContains(e, err, `ownership.MadeBy("app.example.com")`)
	})
}

func TestGetReadsOnlyTheOwnersChild(t *testing.T) {
	each(t, allModes, restorable, func(e *env) {
		e.apply(configMap("web", "a", "1"))
		e.create(configMap("theirs", "a", "theirs"))
		e.sends(func() {
			for range 2 {
				child := configMap("web", "leftover", "x")
				found, err := e.children.Get(e.ctx, e.owner, child)
				require.NoError(e, err)
				assert.True(e, found)
				assert.Equal(e, map[string]string{"a": "1"}, child.Data)
				child.Data["a"] = "scribbled on a copy"
			}

			missing := configMap("missing", "kept", "x")
			found, err := e.children.Get(e.ctx, e.owner, missing)
			require.NoError(e, err)
			assert.False(e, found)
			assert.Equal(e, configMap("missing", "kept", "x"), missing)

			theirs := configMap("theirs")
			found, err = e.children.Get(e.ctx, e.owner, theirs)
			assert.ErrorIs(e, err, ownership.ErrNotOwned)
			assert.False(e, found)
			assert.Empty(e, theirs.Data)
		})
	})
}

func TestGetIsNeverOlderThanOurLastWrite(t *testing.T) {
	each(t, cachedModes, restorable, func(e *env) {
		e.sync(configMap("changed", "a", "1"), configMap("pruned"))
		e.seen(configMap("pruned"))
		defer e.watches.Hold()()
		e.sync(configMap("changed", "a", "2"), configMap("created", "a", "2"))
		for name, want := range map[string]string{"changed": "2", "created": "2", "pruned": ""} {
			child := configMap(name)
			found, err := e.children.Get(e.ctx, e.owner, child)
			require.NoError(e, err)
			assert.Equal(e, want != "", found, name)
			assert.Equal(e, want, child.Data["a"], name)
		}
	})
}
