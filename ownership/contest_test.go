package ownership_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

// stillClock moves only when a test says so, which makes a fight independent of the machine's speed. It has no timers.
type stillClock struct {
	clock.RealClock
	start   time.Time
	elapsed atomic.Int64
}

// newStillClock starts in the past, so that a read never waits for the cache to show a write.
func newStillClock() *stillClock { return &stillClock{start: time.Now().Add(-time.Hour)} }

func (c *stillClock) Now() time.Time                            { return c.start.Add(time.Duration(c.elapsed.Load())) }
func (c *stillClock) Since(t time.Time) time.Duration           { return c.Now().Sub(t) }
func (*stillClock) AfterFunc(time.Duration, func()) clock.Timer { return nil }
func (c *stillClock) advance(d time.Duration)                   { c.elapsed.Add(int64(d)) }

// fight is a Children whose time stands still.
type fight struct {
	*env
	time *stillClock
}

// fewRepairs keeps a fight short.
const fewRepairs = 2

func newFight(e *env, maxRepairs int) fight {
	f := fight{e, newStillClock()}
	e.stopSource()
	e.MaxRepairs = maxRepairs
	e.children = f.operator(managerName)
	if e.mode == withSource {
		e.queue, e.stopSource = e.start(e.children.Source(e.mgr, &testapi.App{}))
	}
	return f
}

func (f fight) operator(name string) *ownership.Children {
	children, err := ownership.NewWithClock(f.client, name, f.Options, f.time)
	require.NoError(f, err)
	return children
}

// untilContested lets rival and pass take turns, and returns the first error.
func (f fight) untilContested(rival func(), pass func() error) (err error) {
	f.Helper()
	for turn := 0; err == nil; turn++ {
		require.Less(f, turn, 3*fewRepairs, "the fight is not damped")
		rival()
		err = pass()
	}
	require.ErrorIs(f, err, ownership.ErrContested)
	assertClass(f, err, reconcile.ClassBlocked, "Contested")
	return err
}

func contestedMap() client.Object { return configMap("web", "mode", "ours") }

func (f fight) resetKey() { f.edit(contestedMap(), `{"data":{"mode":"theirs"}}`) }

func TestAFightBacksOffAndEndsByItself(t *testing.T) {
	eachWay(t, allModes, configMaps, func(e *env, write func(client.Object) error) {
		f, pass := newFight(e, fewRepairs), func() error { return write(contestedMap()) }
		require.NoError(e, pass())
		err := f.untilContested(f.resetKey, pass)
		message := fmt.Sprintf(`ConfigMap %s/web: contested, so repairs are slowed down: the field manager "someone" keeps changing data.mode; `+
			`stop it, or list those fields in Policy.Yield`, e.ns)
		stillContested := func() {
			err = pass()
			require.EqualError(e, err, message)
		}
		for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
			f.resetKey()
			e.sends(stillContested)
			require.Equal(e, seconds*time.Second, reconcile.Classify(err).After)
			f.time.advance(seconds * time.Second)
			e.sends(stillContested, "patch")
			e.seen(contestedMap())
			e.sends(stillContested)
		}
		// The last edit was a minute ago.
		assert.Equal(e, 30*time.Second, reconcile.Classify(err).After)
		f.time.advance(30 * time.Second)
		e.sends(func() { require.NoError(e, pass()) })
		f.resetKey()
		e.sends(func() { require.NoError(e, pass()) }, "patch")
	})
}

func TestMaxRepairsIsHowManyEditsAreRepairedAtOnce(t *testing.T) {
	t.Parallel()
	for limit, want := range map[int]int{0: 10, 1: 1, -1: 15} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			each(t, []mode{withSource}, configMaps, func(e *env) {
				f := newFight(e, limit)
				e.apply(contestedMap())
				for i := range 15 {
					f.resetKey()
					if i < want {
						e.sends(func() { assert.True(e, e.apply(contestedMap())) }, "patch")
					} else {
						e.sends(func() { assert.ErrorIs(e, e.applyErr(contestedMap()), ownership.ErrContested) })
					}
				}
			})
		})
	}
}

func TestAChangedDesiredChildIsAppliedAtOnceInAFight(t *testing.T) {
	eachWay(t, []mode{withSource, faked}, configMaps, func(e *env, write func(client.Object) error) {
		f := newFight(e, fewRepairs)
		require.NoError(e, write(contestedMap()))
		_ = f.untilContested(f.resetKey, func() error { return write(contestedMap()) })
		e.sends(func() { _ = write(configMap("web", "mode", "new")) }, "patch")
		assert.Equal(e, "new", stored(e, configMap("web")).Data["mode"])
	})
}

func TestYieldEndsAFightAtOnceAndLaterEditsAreRepaired(t *testing.T) {
	eachWay(t, []mode{withSource, faked}, configMaps, func(e *env, write func(client.Object) error) {
		policy := adjustablePolicy(e)
		f, pass := newFight(e, fewRepairs), func() error { return write(configMap("web", "mode", "ours", "other", "ours")) }
		require.NoError(e, pass())
		_ = f.untilContested(f.resetKey, pass)

		policy.Yield = []string{"data.mode"}
		e.sends(func() { require.NoError(e, pass()) })
		e.edit(contestedMap(), `{"data":{"other":"a person's"}}`)
		e.sends(func() { require.NoError(e, pass()) }, "patch")
		assert.Equal(e, map[string]string{"mode": "theirs", "other": "ours"}, stored(e, configMap("web")).Data)
	})
}

func TestARivalThatAlsoWritesFieldsOfItsOwnIsDamped(t *testing.T) {
	eachWay(t, []mode{withSource}, configMaps, func(e *env, write func(client.Object) error) {
		f, pass := newFight(e, fewRepairs), func() error { return write(contestedMap()) }
		require.NoError(e, pass())
		stamps := 0
		stamp := func() {
			stamps++
			e.edit(contestedMap(), fmt.Sprintf(`{"metadata":{"annotations":{"synced-at":"%d"}}}`, stamps))
		}
		err := f.untilContested(func() { stamp(); f.resetKey() }, pass)
		assert.ErrorContains(e, err, `"someone" keeps changing data.mode;`)

		f.time.advance(time.Second)
		e.sends(func() { _ = pass() }, "patch")
		stamp()
		assert.EqualError(e, pass(), err.Error())
	})
}

func TestMakingAChildAgainIsDamped(t *testing.T) {
	eachWay(t, allModes, configMaps, func(e *env, write func(client.Object) error) {
		f, pass := newFight(e, fewRepairs), func() error { return write(contestedMap()) }
		require.NoError(e, pass())
		err := f.untilContested(func() { e.remove(contestedMap()) }, pass)
		assert.ErrorContains(e, err, "someone keeps deleting it")
		assert.False(e, e.exists(contestedMap()))

		f.time.advance(time.Second)
		assert.EqualError(e, pass(), err.Error())
		assert.True(e, e.exists(contestedMap()))
		f.time.advance(2 * time.Minute)
		assert.NoError(e, pass())
	})
}

func TestAdoptingAChildAgainIsDamped(t *testing.T) {
	adopting := configMaps.with(func(s *setup) { s.Adopt = func(client.Object) bool { return true } })
	eachWay(t, []mode{withSource}, adopting, func(e *env, write func(client.Object) error) {
		f, pass := newFight(e, fewRepairs), func() error { return write(contestedMap()) }
		require.NoError(e, pass())
		err := f.untilContested(func() {
			e.remove(contestedMap())
			e.create(configMap("web", "mode", "theirs"))
		}, pass)
		assert.ErrorContains(e, err, `"someone" keeps changing data.mode;`)
	})
}

func TestOurOwnChangesAndPrunesAreNoFight(t *testing.T) {
	eachWay(t, []mode{withSource}, configMaps, func(e *env, write func(client.Object) error) {
		newFight(e, 1)
		for range 3 {
			for _, value := range []string{"a", "b", "a", "b", "a"} {
				require.NoError(e, write(configMap("web", "mode", value)))
			}
			e.prune()
		}
	})
}

func TestOtherChildrenGoOnInAFight(t *testing.T) {
	each(t, []mode{withSource, withOwns}, configMaps, func(e *env) {
		f := newFight(e, fewRepairs)
		e.sync(contestedMap(), configMap("edited", "a", "1"), configMap("dropped"))
		_ = f.untilContested(f.resetKey, func() error { return e.applyErr(contestedMap()) })
		e.edit(configMap("edited"), `{"data":{"a":"2"}}`)
		e.sends(func() {
			_, err := e.children.Sync(e.ctx, e.owner, contestedMap(), configMap("edited", "a", "1"), configMap("new"))
			assert.ErrorIs(e, err, ownership.ErrContested)
		}, "patch", "patch", "delete")
		assert.Equal(e, "1", stored(e, configMap("edited")).Data["a"])
		assert.True(e, e.exists(configMap("new")))
		assert.False(e, e.exists(configMap("dropped")))
	})
}

func TestTheStagesAfterAContestedChildWait(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		f := newFight(e, fewRepairs)
		e.apply(contestedMap())
		_ = f.untilContested(f.resetKey, func() error { return e.applyErr(contestedMap()) })
		assert.ErrorIs(e, e.children.SyncStages(e.ctx, e.owner,
			ownership.Stage{Children: []client.Object{contestedMap(), configMap("beside")}},
			ownership.Stage{Children: []client.Object{configMap("later")}}), ownership.ErrContested)
		assert.True(e, e.exists(configMap("beside")))
		assert.False(e, e.exists(configMap("later")))
	})
}

func TestSourceWakesTheOwnerForARepairThatWasHeldBack(t *testing.T) {
	each(t, []mode{withOwns}, configMaps, func(e *env) {
		f := newFight(e, fewRepairs)
		e.apply(contestedMap())
		_ = f.untilContested(f.resetKey, func() error { return e.applyErr(contestedMap()) })
		// A Source that starts only now has no event of the fight to wake the owner for.
		e.queue, e.stopSource = e.start(e.children.Source(e.mgr, &testapi.App{}))
		e.drain()
		require.ErrorIs(e, e.applyErr(contestedMap()), ownership.ErrContested)
		e.eventually(func() bool { return slices.Contains(e.drain(), "web") }, "the owner was not woken")
	})
}

func TestAFightOverReplicasNamesTheAutoscaler(t *testing.T) {
	eachWay(t, []mode{withSource, direct}, deployments, func(e *env, write func(client.Object) error) {
		f, pass := newFight(e, fewRepairs), func() error { return write(deployment(scaledTo(5))) }
		require.NoError(e, pass())
		assert.ErrorContains(e, f.untilContested(func() { autoscale(e, 9) }, pass), `"autoscaler" keeps changing spec.replicas;`)
	})
}

func TestTwoOperatorsOfOneOwnerNameEachOther(t *testing.T) {
	each(t, realModes, configMaps, func(e *env) {
		f := newFight(e, fewRepairs)
		other := f.operator("other.example.com")
		var otherErr error
		otherPass := func() {
			e.seen(contestedMap())
			_, otherErr = other.Apply(e.ctx, e.owner, configMap("web", "mode", "theirs"))
			e.seen(contestedMap())
		}
		e.apply(contestedMap())
		err := f.untilContested(otherPass, func() error { return e.applyErr(contestedMap()) })
		assert.ErrorContains(e, err, `"other.example.com" keeps changing data.mode;`)

		// Each side's pauses must not pass for the end of the fight.
		for range 12 {
			f.time.advance(30 * time.Second)
			require.EqualError(e, e.applyErr(contestedMap()), err.Error())
			otherPass()
			require.ErrorContains(e, otherErr, `"app.example.com" keeps changing data.mode;`)
			require.EqualError(e, e.applyErr(contestedMap()), err.Error())
		}
	})
}

func TestTwoControllersOfOneNameAreToldOfThatCause(t *testing.T) {
	t.Parallel()
	for name, theirs := range map[string]string{"pruning each other's children": "other", "writing one child": "web"} {
		t.Run(name, func(t *testing.T) {
			each(t, realModes, configMaps, func(e *env) {
				f := newFight(e, fewRepairs)
				twin := f.operator(managerName)
				pass := func(children *ownership.Children, child client.Object) error {
					_, err := children.Sync(e.ctx, e.owner, child)
					e.seen(configMap(theirs))
					e.seen(contestedMap())
					return err
				}
				e.sync(contestedMap())
				e.seen(contestedMap())
				err := f.untilContested(
					func() { _ = pass(twin, configMap(theirs, "mode", "theirs")) },
					func() error { return pass(e.children, contestedMap()) })
				assert.ErrorContains(e, err, `perhaps another controller that passes the same name, "app.example.com", to ownership.New`)

				writes := 0
				for range 10 {
					f.time.advance(time.Second)
					_ = pass(twin, configMap(theirs, "mode", "theirs"))
					writes += len(e.writes(func() { _ = pass(e.children, contestedMap()) }))
				}
				assert.Less(e, writes, 10)
			})
		})
	}
}

func TestTheRulesOfAnAggregatedClusterRoleAreNeverOurs(t *testing.T) {
	ways := map[string]writeWay{
		"typed": (*env).applyErr, "unstructured": byUnstructuredApply,
		"CreateOrUpdate": func(e *env, child client.Object) error {
			want, role := child.(*rbacv1.ClusterRole), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: child.GetName()}}
			_, err := e.children.CreateOrUpdate(e.ctx, e.owner, role, func() error {
				role.AggregationRule, role.Rules, role.Finalizers = want.AggregationRule, want.Rules, want.Finalizers
				return nil
			})
			return err
		},
	}
	roles := kinds(&rbacv1.ClusterRole{}).with(func(s *setup) { s.everywhere, s.CrossNamespace = true, true })
	t.Parallel()
	for name, write := range ways {
		t.Run(name, func(t *testing.T) {
			each(t, []mode{withSource, direct}, roles, func(e *env) {
				labels := map[string]string{"aggregate-to": e.ns}
				rules := []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}}}
				e.create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: e.ns + "-part", Labels: labels}, Rules: rules})
				role := func(finalizers ...string) *rbacv1.ClusterRole {
					return &rbacv1.ClusterRole{
						ObjectMeta:      metav1.ObjectMeta{Name: e.ns, Finalizers: finalizers},
						AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: labels}}},
						Rules:           []rbacv1.PolicyRule{},
					}
				}
				require.NoError(e, write(e, role()))
				e.eventually(func() bool { return len(stored(e, role()).Rules) > 0 }, "the rules were not aggregated")
				e.seen(role())
				e.sends(func() { require.NoError(e, write(e, role())) })

				w := witnessed(e)
				e.sends(func() { require.NoError(e, write(e, role())) })
				require.NoError(e, write(e, role("example.com/hold")))
				require.Len(e, w.changes, 1)
				assert.Equal(e, []string{"metadata.finalizers"}, w.changes[0].Fields)
			})
		})
	}
}

func TestAContestedOwnerIsStalledWithoutFlappingAndRecovers(t *testing.T) {
	each(t, []mode{withOwns}, configMaps, func(e *env) {
		e.Recorder = e.mgr.GetEventRecorder("app")
		f := newFight(e, 0)
		var passes atomic.Int64
		loop, err := reconcile.New(e.client, &testapi.App{}, func(ctx context.Context, app *testapi.App) (reconcile.Result, error) {
			defer passes.Add(1)
			_, err := e.children.Sync(ctx, app, contestedMap())
			return reconcile.Result{}, err
		}, reconcile.Options[*testapi.App]{Recorder: e.Recorder})
		require.NoError(e, err)
		// The queue's timers follow the real time, so this stands in for those that the still clock has passed.
		timer := make(chan event.GenericEvent, 1)
		elapse := func(d time.Duration) {
			f.time.advance(d)
			timer <- event.GenericEvent{Object: e.owner}
		}
		require.NoError(e, loop.Builder(e.mgr).
			WatchesRawSource(e.children.Source(e.mgr, &testapi.App{})).
			WatchesRawSource(source.Channel(timer, &handler.EnqueueRequestForObject{})).Complete(loop))
		isRepaired := func() bool { return stored(e, configMap("web")).Data["mode"] == "ours" }
		isReady := func() bool { return conditions.IsTrue(stored(e, e.owner), conditions.Ready) }
		e.eventually(isReady, "the owner did not become ready")

		for range 10 {
			f.resetKey()
			e.eventually(isRepaired, "an edit was not repaired")
		}
		f.resetKey()
		e.eventually(func() bool { return !isReady() }, "the owner stayed ready")
		stalled := stored(e, e.owner)
		condition, _ := conditions.Get(stalled, conditions.Stalled)
		assert.Equal(e, "Contested", condition.Reason)
		assert.Contains(e, condition.Message, `"someone" keeps changing data.mode;`)

		e.recorder.Reset()
		for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60} {
			before := passes.Load()
			f.resetKey()
			elapse(0)
			e.eventually(func() bool { return passes.Load() > before }, "no pass followed the edit")
			require.False(e, isRepaired())
			elapse(seconds * time.Second)
			e.eventually(isRepaired, "the repair that was due did not come")
		}
		writes := slices.DeleteFunc(e.recorder.Writes(), func(r reconciletest.Request) bool { return r.Resource == "events" })
		assert.Len(e, writes, 7, "two minutes of the fight cost one write for each step of the backoff")
		assert.Equal(e, stalled.ResourceVersion, stored(e, e.owner).ResourceVersion)

		elapse(time.Minute)
		e.eventually(isReady, "the owner did not recover two minutes after the last edit")
		assert.False(e, conditions.IsTrue(stored(e, e.owner), conditions.Stalled))

		e.eventually(func() bool {
			var list eventsv1.EventList
			require.NoError(e, e.admin.List(e.ctx, &list, client.InNamespace(e.ns)))
			repaired := slices.ContainsFunc(list.Items, func(ev eventsv1.Event) bool {
				return ev.Reason == "ChildRepaired" && ev.Regarding.UID == e.owner.UID && ev.Related.Kind == "ConfigMap"
			})
			return repaired && slices.ContainsFunc(list.Items, func(ev eventsv1.Event) bool {
				return ev.Reason == "Contested" && ev.Type == corev1.EventTypeWarning
			})
		}, "the events were not stored")
	})
}
