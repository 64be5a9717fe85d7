// Package floor_test pins the number of requests and passes that an operator written with reconcilekit needs.
package floor_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

var cluster = testcluster.Shared{Options: testcluster.Options{CRDs: testapi.CRDs(), Controllers: []string{"garbagecollector"}}}

func TestMain(m *testing.M) { cluster.Run(m) }

const (
	objects = 10
	// maxHandled allows 1.2 handler calls for each App.
	maxHandled = objects * 12 / 10
	// watchedKinds are the App, its three children and the Secret.
	watchedKinds = 5

	patchApp, patchStatus                         = "patch apps", "patch apps/status"
	applyConfigMap, applyDeployment, applyService = "patch configmaps", "patch deployments", "patch services"
)

type scene struct {
	*testing.T
	driver   *workload.Driver
	operator *workload.InProcess
}

func start(t *testing.T, operator *workload.InProcess, lag *testcluster.Lag) scene {
	t.Helper()
	cfg := cluster.Get(t).Config
	driver, err := workload.NewDriver(t.Context(), cfg, objects)
	require.NoError(t, err)
	driver.Rest = 300 * time.Millisecond
	if lag != nil {
		cfg = lag.Wrap(cfg)
	}
	operator.Config, operator.Namespace = cfg, driver.Namespace
	require.NoError(t, operator.Start(t.Context()))
	t.Cleanup(func() { assert.NoError(t, operator.Stop()) })
	return scene{t, driver, operator}
}

// costs runs a step, and expects these requests for each App and no others.
func (s scene) costs(step workload.Step, requests ...string) workload.Cost {
	s.Helper()
	cost, err := s.driver.Run(s.Context(), s.operator, step)
	require.NoError(s, err)
	s.expect(step.Name, cost, requests)
	if step.Name != workload.Create.Name && step.Name != workload.Restart.Name {
		assert.Zero(s, cost.Lists, "%s: lists, although the caches are full", step.Name)
	}
	return cost
}

// restsAfter waits for rest, and expects these requests for each App since the last step.
func (s scene) restsAfter(what string, requests ...string) workload.Cost {
	s.Helper()
	cost, err := s.driver.Settle(s.Context(), s.operator)
	require.NoError(s, err)
	s.expect(what, cost, requests)
	return cost
}

// isFree runs a step that reaches the handler for each App, and expects no request.
func (s scene) isFree(step workload.Step) {
	s.Helper()
	assert.GreaterOrEqual(s, s.costs(step).Handled, objects, "%s: handler calls", step.Name)
}

func (s scene) expect(what string, cost workload.Cost, requests []string) {
	s.Helper()
	want := map[string]int{}
	for _, request := range requests {
		want[request] += objects
	}
	assert.Equal(s, want, cost.Requests, "%s: requests for %d Apps", what, objects)
	assert.Zero(s, cost.Conflicts, "%s: replies with 409", what)
	assert.LessOrEqual(s, cost.Lists, watchedKinds, "%s: lists", what)
}

func (s scene) childrenAreRight() {
	s.Helper()
	for i := range objects {
		wrong, err := s.driver.Wrong(s.Context(), i)
		require.NoError(s, err)
		assert.Empty(s, wrong, "children of %s", s.driver.Key(i))
	}
}

// eventually reads each App's obj until ok accepts it or the error of reading it.
func (s scene) eventually(what string, obj client.Object, ok func(error) bool) {
	s.Helper()
	for i := range objects {
		require.Eventually(s, func() bool { return ok(s.driver.Client.Get(s.Context(), s.driver.Key(i), obj)) },
			time.Minute, 20*time.Millisecond, "%s: %s", s.driver.Key(i), what)
	}
}

func TestEveryStepCostsTheFloor(t *testing.T) {
	t.Parallel()
	const delay = 50 * time.Millisecond
	for name, c := range map[string]struct {
		lag             *testcluster.Lag
		realistic, lean bool
		parts           int
	}{
		"no lag":                     {},
		"2 KB Deployment, in stages": {realistic: true, parts: 1},
		"ChildCache and References":  {realistic: true, lean: true},
		"all watches lag":            {lag: &testcluster.Lag{Delay: delay}},
		"the owner's watch lags":     {lag: &testcluster.Lag{Delay: delay, Resource: "apps"}},
		"the Deployment watch lags":  {lag: &testcluster.Lag{Delay: delay, Resource: "deployments"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			operator := &workload.InProcess{Setup: workload.Kit}
			if c.lean {
				operator = &workload.InProcess{Setup: workload.LeanKit, Cache: workload.LeanCache}
			}
			s := start(t, operator, c.lag)
			s.driver.Realistic, s.driver.Parts = c.realistic, c.parts

			created := s.costs(workload.Create, patchApp, applyConfigMap, applyDeployment, applyService, patchStatus)
			assert.LessOrEqual(t, created.Handled, maxHandled, "handler calls for the creation")
			s.childrenAreRight()
			s.isFree(workload.Restart)
			changed := s.costs(workload.ChangeSpec, applyDeployment, patchStatus)
			assert.LessOrEqual(t, changed.Handled, maxHandled, "handler calls for the spec change")
			s.costs(workload.EditByHand, applyDeployment)
			s.isFree(workload.RollOut)
			if c.lean {
				s.costs(workload.TouchSecret, "get secrets")
			} else {
				s.isFree(workload.TouchSecret)
			}
			s.costs(workload.DropKey, applyConfigMap, patchStatus)
			s.childrenAreRight()
			s.costs(workload.Delete, patchApp)

			s.eventually("the Service is collected", &corev1.Service{}, apierrors.IsNotFound)
			s.driver.Rest = 1100 * time.Millisecond
			s.restsAfter("garbage collection")
		})
	}
}

func TestFollowingARolloutAddsOneStatusWrite(t *testing.T) {
	t.Parallel()
	s := start(t, &workload.InProcess{Setup: workload.KitFollowingRollouts}, nil)
	app := &testapi.App{}

	require.NoError(t, s.driver.Act(t.Context(), workload.Create))
	s.eventually("waits for the rollout", app, func(err error) bool { return err == nil && conditions.IsFalse(app, conditions.Ready) })
	s.restsAfter("creation", patchApp, applyConfigMap, applyDeployment, applyService, patchStatus)

	require.NoError(t, s.driver.Act(t.Context(), workload.RollOut))
	require.NoError(t, s.driver.Await(t.Context(), workload.Create))
	s.restsAfter("the end of the rollout", patchStatus)
	s.costs(workload.Restart)
}

// The operator drops the events of its own writes. Here a foreign write follows its own before either event arrives.
func TestAChangeRightAfterOurWriteIsNotMissed(t *testing.T) {
	t.Parallel()
	behindOurWrite := func(t *testing.T, foreign func(scene)) scene {
		t.Parallel()
		lag := &testcluster.Lag{Resource: "deployments"}
		s := start(t, &workload.InProcess{Setup: workload.Kit}, lag)
		s.costs(workload.Create, patchApp, applyConfigMap, applyDeployment, applyService, patchStatus)
		s.costs(workload.Restart) // So that no event of the creation is still on its way.
		release := lag.Hold()
		defer release()
		s.costs(workload.ChangeSpec, applyDeployment, patchStatus)
		foreign(s)
		return s
	}
	t.Run("hand edit", func(t *testing.T) {
		s := behindOurWrite(t, func(s scene) { require.NoError(t, s.driver.Act(t.Context(), workload.EditByHand)) })
		require.NoError(t, s.driver.Await(t.Context(), workload.EditByHand))
		s.restsAfter("the repair", applyDeployment)
		s.childrenAreRight()
	})
	t.Run("deletion", func(t *testing.T) {
		s := behindOurWrite(t, func(s scene) {
			require.NoError(t, s.driver.Client.DeleteAllOf(t.Context(), &appsv1.Deployment{}, client.InNamespace(s.driver.Namespace)))
		})
		s.eventually("the Deployment is back", &appsv1.Deployment{}, func(err error) bool { return err == nil })
		s.restsAfter("the repair", applyDeployment)
		s.childrenAreRight()
	})
	t.Run("status", func(t *testing.T) {
		s := behindOurWrite(t, func(s scene) { require.NoError(t, s.driver.Act(t.Context(), workload.RollOut)) })
		s.isFree(workload.Step{Name: "the late events"})
	})
}
