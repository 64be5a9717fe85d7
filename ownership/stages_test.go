package ownership_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

var staged = kinds(&corev1.ConfigMap{}, &batchv1.Job{}, &appsv1.Deployment{}).strategy(ownership.Recreate)

func stage(condition string, children ...client.Object) ownership.Stage {
	return ownership.Stage{Condition: condition, Children: children}
}

// release returns the stages of one version of an application: its configuration, a migration, and what serves.
func release(version string) []ownership.Stage {
	return []ownership.Stage{
		stage("Configured", configMap("config", "version", version)),
		stage("Migrated", job("app:"+version)),
		stage("Serving", configMap("server", "version", version)),
	}
}

func (e *env) syncStages(stages ...ownership.Stage) error {
	return e.children.SyncStages(e.ctx, e.owner, stages...)
}

func (e *env) completeJob() {
	const at = `"2026-01-01T00:00:00Z"`
	conditions := `{"type":"Complete","status":"True"}`
	if e.mode != faked && serverMinorVersion(e.T) > 30 { // Later versions require what 1.30 refuses.
		conditions = `{"type":"SuccessCriteriaMet","status":"True"},` + conditions
	}
	e.editStatus(job(""), `{"startTime":`+at+`,"completionTime":`+at+`,"succeeded":1,"conditions":[`+conditions+`]}`)
}

func (e *env) rollOut(version string) {
	e.Helper()
	assertClass(e, e.syncStages(release(version)...), reconcile.ClassWait, "ChildNotReady")
	e.completeJob()
	require.NoError(e, e.syncStages(release(version)...))
	e.seen(configMap("server"))
}

func (e *env) servedVersion() string { return stored(e, configMap("server")).Data["version"] }

// stageConditions returns the owner's conditions as "Type=Status/Reason".
func (e *env) stageConditions() (all []string) {
	for _, c := range e.owner.Status.Conditions {
		all = append(all, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
	}
	return all
}

func TestStageStartsWhenTheEarlierOnesAreReady(t *testing.T) {
	each(t, allModes, staged, func(e *env) {
		e.sends(func() {
			err := e.syncStages(release("1")...)
			assertClass(e, err, reconcile.ClassWait, "ChildNotReady")
			assert.ErrorContains(e, err, "Job "+e.ns+"/web")
		}, "patch", "patch")
		assert.False(e, e.exists(configMap("server")))
		assert.ElementsMatch(e, []string{"Configured=True/Succeeded", "Migrated=False/ChildNotReady", "Serving=False/StageWaiting"}, e.stageConditions())
		serving, _ := conditions.Get(e.owner, "Serving")
		assert.Equal(e, "waiting for stage Migrated", serving.Message)

		e.completeJob()
		e.sends(func() { require.NoError(e, e.syncStages(release("1")...)) }, "patch")
		assert.ElementsMatch(e, []string{"Configured=True/Succeeded", "Migrated=True/Succeeded", "Serving=True/Succeeded"}, e.stageConditions())

		for range 2 {
			stages := release("1")
			e.sends(func() { require.NoError(e, e.syncStages(stages...)) })
			assert.EqualValues(e, 1, stages[1].Children[0].(*batchv1.Job).Status.Succeeded, "a child holds the live object")
			e.restart()
		}
	})
}

func TestStageThatWaitsIsRepairedButNeitherChangedNorPruned(t *testing.T) {
	each(t, realModes, staged, func(e *env) {
		e.rollOut("1")
		e.apply(configMap("dropped"))
		assertClass(e, e.syncStages(release("2")...), reconcile.ClassWait, "ChildNotReady")
		assert.Equal(e, "1", e.servedVersion())
		assert.True(e, e.exists(configMap("dropped")))

		e.edit(configMap("server"), `{"data":{"version":"edited"}}`)
		require.Error(e, e.syncStages(release("2")...))
		assert.Equal(e, "edited", e.servedVersion(), "the earlier form is unknown, and the new one must wait")
		unchangedServer := append(release("2")[:2], release("1")[2])
		require.Error(e, e.syncStages(unchangedServer...))
		assert.Equal(e, "1", e.servedVersion())

		e.completeJob()
		require.NoError(e, e.syncStages(release("2")...))
		assert.Equal(e, "2", e.servedVersion())
		assert.False(e, e.exists(configMap("dropped")))
	})
}

func TestStagesPruneOnceTheLastIsAppliedEvenIfItIsNotReady(t *testing.T) {
	each(t, allModes, staged, func(e *env) {
		e.apply(configMap("dropped"))
		assertClass(e, e.syncStages(release("1")[:2]...), reconcile.ClassWait, "ChildNotReady")
		assert.False(e, e.exists(configMap("dropped")))
	})
}

func TestHeldStageKeepsItsChildrenAndHoldsTheLaterOnes(t *testing.T) {
	each(t, realModes, staged, func(e *env) {
		e.rollOut("1")
		missing := reconcile.Wait("NoPassword", "the password is missing")
		stages := release("2")
		stages[0] = ownership.Stage{Condition: "Configured", Hold: missing}
		stages[1].Children = append(stages[1].Children, nil, configMap("")) // They are built from what is missing.
		e.sends(func() { assert.Equal(e, missing, e.syncStages(stages...)) })
		assert.ElementsMatch(e, []string{"Configured=False/NoPassword", "Migrated=False/StageWaiting", "Serving=False/StageWaiting"}, e.stageConditions())

		stages = release("1")
		stages[1].Hold = reconcile.Blocked("Frozen", errors.New("not today"))
		assertClass(e, e.syncStages(stages...), reconcile.ClassBlocked, "Frozen")
	})
}

func TestFailedStageIsReportedBeforeAnyWait(t *testing.T) {
	each(t, realModes, staged, func(e *env) {
		e.create(configMap("theirs"))
		err := e.syncStages(stage("First", job("app:1"), configMap("theirs"), configMap("ours")), stage("Second", configMap("later")))
		require.ErrorIs(e, err, ownership.ErrNotOwned)
		assert.ElementsMatch(e, []string{"First=False/NotOwned", "Second=False/StageWaiting"}, e.stageConditions())
		assert.True(e, e.exists(configMap("ours")))
		assert.False(e, e.exists(configMap("later")))

		e.editStatus(job(""), `{"startTime":"2026-01-01T00:00:00Z","conditions":[{"type":"FailureTarget","status":"True"},{"type":"Failed","status":"True"}]}`)
		assertClass(e, e.syncStages(release("1")...), reconcile.ClassBlocked, "ChildFailed")
		assert.False(e, e.exists(configMap("server")))
	})
}

func TestLaterStageNeverStartsOnReadinessThatAStaleCacheShows(t *testing.T) {
	const available = `{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1,
		"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}`
	for name, c := range map[string]struct {
		child     func(version string) client.Object
		makeReady func(*env)
	}{
		"replaced": {func(version string) client.Object { return job("app:" + version) }, (*env).completeJob},
		"updated": {
			func(version string) client.Object {
				return deployment(func(d *appsv1.Deployment) { container(d).Image = "app:" + version })
			},
			func(e *env) { e.editStatus(deployment(), available) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, []mode{withOwns}, staged, func(e *env) {
				sync := func(version string) error {
					return e.syncStages(stage("", c.child(version)), stage("", configMap("server", "version", version)))
				}
				require.Error(e, sync("1"))
				c.makeReady(e)
				require.NoError(e, sync("1"))
				e.seen(configMap("server"))

				defer e.watches.Hold()()
				for _, restart := range []bool{false, false, true} {
					if restart { // A new leader's cache may be as far behind as the old one's.
						var err error
						e.children, err = ownership.New(e.client, managerName, e.Options)
						require.NoError(e, err)
					}
					assertClass(e, sync("2"), reconcile.ClassWait, "ChildNotReady")
					assert.Equal(e, "1", e.servedVersion())
				}
			})
		})
	}
}

func TestFaultOfTheStagesAsAWholeComesBeforeAnyWrite(t *testing.T) {
	each(t, allModes, staged, func(e *env) {
		conditionless := configMap("owner")
		e.create(conditionless)
		e.sends(func() {
			err := e.syncStages(stage("", configMap("a"), configMap("twice")), stage("", in(configMap("twice"), e.ns)))
			assertClass(e, err, reconcile.ClassBlocked, "InvalidChild")
			assert.ErrorContains(e, err, "twice: it is listed twice, the second time in stage 2")

			err = e.syncStages(stage("Same", configMap("a")), stage("Same", configMap("b")))
			assertClass(e, err, reconcile.ClassBlocked, "InvalidStage")
			assert.ErrorContains(e, err, "the condition Same of stage 2: an earlier stage has it too")

			err = e.syncStages(stage("BackedUp", configMap("a")), stage("backed up", configMap("b")))
			assert.ErrorContains(e, err, "the condition backed up of stage 2: an earlier stage has it too")

			for _, abnormal := range []string{conditions.Stalled, conditions.Reconciling} {
				err = e.syncStages(stage(abnormal, configMap("a")))
				assertClass(e, err, reconcile.ClassBlocked, "InvalidStage")
				assert.ErrorContains(e, err, "True would mean that the owner is not ready")
			}

			err = e.children.SyncStages(e.ctx, conditionless, stage("", configMap("a")), stage("Second", configMap("b")))
			assertClass(e, err, reconcile.ClassBlocked, "InvalidOwner")
			assert.ErrorContains(e, err, "the condition Second of stage 2")
		})
	})
}

func manyConfigMaps(n int) (all []client.Object) {
	labels := map[string]string{"shared": "yes"}
	for i := range n {
		child := configMap(fmt.Sprint("child-", i))
		child.Labels, all = labels, append(all, child)
	}
	return all
}

func TestStageIsWrittenEightChildrenAtATime(t *testing.T) {
	each(t, []mode{withSource}, staged, func(e *env) {
		var started, inFlight, excess atomic.Int32
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if req.Method == http.MethodPatch {
				defer inFlight.Add(-1)
				if inFlight.Add(1) > 8 {
					excess.Add(1)
				}
				started.Add(1)
				assert.Eventually(e, func() bool { return started.Load() >= 8 }, patience, tick, "the writes are not concurrent")
			}
			return next.RoundTrip(req)
		})
		require.NoError(e, e.syncStages(stage("", manyConfigMaps(20)...)))
		assert.EqualValues(e, 20, started.Load())
		assert.Zero(e, excess.Load())
	})
}

func TestStagesStopAtAnOverloadedServer(t *testing.T) {
	each(t, []mode{withSource}, staged, func(e *env) {
		e.apply(configMap("later", "a", "1"))
		e.edit(configMap("later"), `{"data":{"a":"edited"}}`)
		var sent atomic.Int32
		e.intercept(func(*http.Request, http.RoundTripper) (*http.Response, error) {
			sent.Add(1)
			return respond(apierrors.NewTooManyRequests("busy", 0)), nil
		})
		err := e.syncStages(stage("", manyConfigMaps(50)...), stage("", configMap("later", "a", "1")))
		assertClass(e, err, reconcile.ClassRetry, "Throttled")
		assert.NotContains(e, err.Error(), "later")
		assert.LessOrEqual(e, sent.Load(), int32(8))
	})
}

func TestOverloadedServerLeavesTheConditionOfASettledStageTrue(t *testing.T) {
	each(t, []mode{withSource}, staged, func(e *env) {
		sync := func(version string) error {
			return e.syncStages(stage("Configured", configMap("config", "version", version)), stage("Serving", configMap("server")))
		}
		require.NoError(e, sync("1"))
		e.seen(configMap("server"))
		e.intercept(func(*http.Request, http.RoundTripper) (*http.Response, error) {
			return respond(apierrors.NewTooManyRequests("busy", 0)), nil
		})
		require.Error(e, sync("2"))
		assert.ElementsMatch(e, []string{"Configured=False/Throttled", "Serving=True/Succeeded"}, e.stageConditions())
	})
}

func TestTeardownDeletesStraysAndThenStagesFromLastToFirst(t *testing.T) {
	each(t, allModes, staged, func(e *env) {
		order := []string{"stray", "last", "middle", "first"}
		for _, name := range order {
			e.apply(configMap(name))
			e.edit(configMap(name), `{"metadata":{"finalizers":["example.com/hold"]}}`)
		}
		e.create(configMap("theirs"))
		teardown := func() error {
			held := stage("Ignored", configMap("middle"), configMap("never-made"))
			held.Hold = errors.New("ignored")
			return e.children.Teardown(e.ctx, e.owner, stage("", configMap("first"), configMap("theirs")), held, stage("", configMap("last")))
		}
		for i, name := range order {
			e.sends(func() {
				for range 2 {
					err := teardown()
					assertClass(e, err, reconcile.ClassWait, "ChildNotReady")
					assert.ErrorContains(e, err, name)
				}
			}, "delete")
			for _, earlier := range order[i+1:] {
				assert.Nil(e, stored(e, configMap(earlier)).DeletionTimestamp, "%s went before %s", earlier, name)
			}
			e.edit(configMap(name), `{"metadata":{"finalizers":null}}`)
		}
		e.sends(func() { assert.NoError(e, teardown()) })
		assert.True(e, e.exists(configMap("theirs")))
		assert.Empty(e, e.owner.Status.Conditions)
	})
}

func TestTeardownNeedsOnePassIfNothingLingers(t *testing.T) {
	each(t, allModes, staged, func(e *env) {
		e.sync(configMap("first"), secret("uncached"))
		require.NoError(e, e.children.Teardown(e.ctx, e.owner, stage("", configMap("first")), stage("", secret("uncached"))))
		assert.False(e, e.exists(configMap("first")))
		assert.False(e, e.exists(secret("uncached")))
	})
}

func TestTeardownRefusesAChildInTwoStages(t *testing.T) {
	each(t, []mode{faked}, staged, func(e *env) {
		e.sync(configMap("twice"), configMap("stray"))
		e.sends(func() {
			err := e.children.Teardown(e.ctx, e.owner, stage("", configMap("twice")), stage("", configMap("twice")))
			assertClass(e, err, reconcile.ClassBlocked, "InvalidChild")
			assert.ErrorContains(e, err, "twice: it is listed twice")
		})
	})
}

func TestTeardownFindsAChildInAnotherNamespaceThatTheCacheLacks(t *testing.T) {
	each(t, cachedModes, staged.with(func(s *setup) { s.CrossNamespace = true }), func(e *env) {
		other := testcluster.Namespace(e, e.admin)
		e.apply(in(configMap("far"), other))
		e.restart()
		e.owner.DeletionTimestamp = ptr.To(metav1.Now())
		require.NoError(e, e.children.Teardown(e.ctx, e.owner, stage("", in(configMap("far"), other))))
		assert.False(e, e.exists(in(configMap("far"), other)), "no garbage collector will delete it")
	})
}
