package reconciletest_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("not part of the quick subset")
	}
	t.Parallel()
}

func only(name string, s Scenario) Scenario {
	s.Only = name
	return s
}

func liveClient(t *testing.T) client.Client {
	t.Helper()
	c, err := client.New(cluster.Get(t).Config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	return c
}

func TestBadScenariosAreRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*Scenario){
		"needs Setup, or both For and New":      func(s *Scenario) { s.For = nil },
		"cannot also have For or New":           func(s *Scenario) { s.Setup = func(ctrl.Manager) error { return nil } },
		"has no Steps":                          func(s *Scenario) { s.Steps = nil },
		"step 2 is nil":                         func(s *Scenario) { s.Steps = append(s.Steps, nil) },
		`unknown fault "crash/1" in Only`:       func(s *Scenario) { s.Only = "crash/1" },
		`unknown fault "slow" in Skip`:          func(s *Scenario) { s.Skip = []string{"stale", "slow"} },
		`"stale/first" in Skip is not a case`:   func(s *Scenario) { s.Skip = []string{"stale/first"} },
		"reconciletest: the rest.Config is nil": func(*Scenario) {},
	} {
		s := plain(markDone)
		spoil(&s)
		assert.ErrorContains(t, reconciletest.Converges(t.Context(), nil, s), want)
	}
}

func TestAScenarioThatCannotRunSaysWhy(t *testing.T) {
	long(t)
	broken := errors.New("broken")
	fail := func(context.Context, client.Client, string) error { return broken }
	setup := func(f func(ctrl.Manager) error) func(*Scenario) {
		return func(s *Scenario) { s.For, s.New, s.Setup = nil, nil, f }
	}
	missing := &unstructured.Unstructured{}
	missing.SetGroupVersionKind(schema.GroupVersionKind{Group: "test.example.com", Version: "v1", Kind: "Missing"})
	direct := liveClient(t)
	for want, spoil := range map[string]func(*Scenario){
		"step 2 failed: broken":               func(s *Scenario) { s.Steps = append(s.Steps, fail) },
		"the stand-in failed: broken":         func(s *Scenario) { s.StandIn = fail },
		"resetting the outside state: broken": func(s *Scenario) { s.Reset = func(context.Context) error { return broken } },
		"encoding the snapshot":               func(s *Scenario) { s.Snapshot = func(context.Context) (any, error) { return fail, nil } },
		"setting up the reconciler: broken":   setup(func(ctrl.Manager) error { return broken }),
		"Setup added no controller":           setup(func(ctrl.Manager) error { return nil }),
		`no matches for kind "Missing"`: func(s *Scenario) {
			*s = watching(func(b *builder.Builder) { b.For(&App{}).Owns(missing) }, markDone)
		},
		"only controllers of reconcile.Request": setup(func(mgr ctrl.Manager) error {
			return builder.TypedControllerManagedBy[string](mgr).Named("typed").Watches(&App{}, nil).
				Complete(reconcile.TypedFunc[string](func(context.Context, string) (ctrl.Result, error) { return ctrl.Result{}, nil }))
		}),
		"is the kind of For in Scenario.Scheme": func(s *Scenario) {
			type unregistered struct{ corev1.Pod }
			s.For = &unregistered{}
		},
		"the reconciler did nothing": func(s *Scenario) { s.For = &corev1.Secret{} },
		"the reconciler panicked": func(s *Scenario) {
			*s = plain(func(context.Context, client.Client, *App) error { panic("nil map") })
		},
		"App web was changed by a client that the checker did not hand out": func(s *Scenario) {
			s.Steps = append(s.Steps, func(ctx context.Context, _ client.Client, namespace string) error {
				return editApp(ctx, direct, namespace)
			})
		},
		`there is no case "500/2": the undisturbed run has 1 write`: func(s *Scenario) { s.Only = "500/2" },
	} {
		s := plain(markDone)
		spoil(&s)
		assert.ErrorContains(t, converges(t, s), want)
	}
}

func TestSkipAndIgnoreExcuseOnlyWhatTheyName(t *testing.T) {
	long(t)
	s := only("500", remembering(func() body {
		attempts := 0
		return func(ctx context.Context, c client.Client, app *App) error {
			if attempts++; app.Status.Phase != "" {
				return nil
			}
			return setPhase(ctx, c, app, fmt.Sprint("done at attempt ", attempts))
		}
	}))
	s.Ignore = []string{"App.status.details"}
	require.ErrorContains(t, converges(t, s), "status.phase")
	s.Ignore = []string{"App.status.phase"}
	require.NoError(t, converges(t, s))

	s = clientErrorsAreTerminal(false)
	s.Skip = []string{"429/1", "conflict"}
	require.NoError(t, converges(t, s))

	s = only("undisturbed", crossNamespaceChild(false))
	s.Ignore = []string{"ConfigMap"}
	require.NoError(t, converges(t, s))

	s = only("undisturbed", wholeSpec(false))
	s.Skip = []string{"idle-writes"}
	require.NoError(t, converges(t, s))

	s = listFromMap(false)
	s.Skip, s.Ignore = []string{"idle-writes"}, []string{"ConfigMap.data"}
	require.ErrorContains(t, converges(t, s), "data.value changed")
}

func TestNothingStaysOnTheServerAfterAFailure(t *testing.T) {
	long(t)
	var namespace string
	s := only("500/2", cleanupRejects404(false))
	s.Steps = append(s.Steps, func(_ context.Context, _ client.Client, ns string) error { namespace = ns; return nil })
	require.ErrorContains(t, converges(t, s), "still held")

	c := liveClient(t)
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "web"}, &App{})))
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKey{Name: namespace}, &corev1.Namespace{})))
}

func TestACancelledCheckStopsAndCleansUp(t *testing.T) {
	long(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var key client.ObjectKey
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		key = client.ObjectKeyFromObject(app)
		defer cancel()
		return addFinalizer(ctx, c, app)
	})
	s.Scheme = scheme
	require.ErrorIs(t, reconciletest.Converges(ctx, cluster.Get(t).Config, s), context.Canceled)
	assert.True(t, apierrors.IsNotFound(liveClient(t).Get(t.Context(), key, &App{})))
}

func TestTheConfigsRateLimitIsNotApplied(t *testing.T) {
	long(t)
	cfg := rest.CopyConfig(cluster.Get(t).Config)
	cfg.QPS, cfg.Burst, cfg.RateLimiter = 0.001, 1, flowcontrol.NewFakeNeverRateLimiter()
	s := only("500", plain(markDone))
	s.Scheme = scheme
	assert.NoError(t, reconciletest.Converges(t.Context(), cfg, s))
}

func TestObjectsFromBeforeTheRunCanBeReadButNotWritten(t *testing.T) {
	long(t)
	direct := liveClient(t)
	shared := &corev1.ConfigMap{ObjectMeta: named(testcluster.Namespace(t, direct), "shared"), Data: map[string]string{"phase": "Shared"}}
	require.NoError(t, direct.Create(t.Context(), shared))

	reader := only("stale", plain(func(ctx context.Context, c client.Client, app *App) error {
		var one corev1.ConfigMap
		var there, everywhere corev1.ConfigMapList
		err := errors.Join(c.Get(ctx, client.ObjectKeyFromObject(shared), &one),
			c.List(ctx, &there, client.InNamespace(shared.Namespace)), c.List(ctx, &everywhere))
		return errors.Join(err, setPhase(ctx, c, app, fmt.Sprint(one.Data["phase"], len(there.Items), len(everywhere.Items))))
	}))
	reader.Steps = append(reader.Steps, expectPhase("Shared1 0"))
	require.NoError(t, converges(t, reader))

	err := converges(t, plain(func(ctx context.Context, c client.Client, _ *App) error { return c.Delete(ctx, shared.DeepCopy()) }))
	require.ErrorContains(t, err, "a write to an object that the run did not create")

	deleteAll := func(selector client.MatchingLabels) Scenario {
		s := only("undisturbed", plain(markDone))
		s.Steps = append(s.Steps, func(ctx context.Context, c client.Client, _ string) error {
			return c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(shared.Namespace), selector)
		})
		return s
	}
	assert.NoError(t, converges(t, deleteAll(client.MatchingLabels{"app": "web"})))
	assert.ErrorContains(t, converges(t, deleteAll(nil)), "Create ConfigMap "+shared.Namespace+"/shared in a step")
	assert.NoError(t, direct.Get(t.Context(), client.ObjectKeyFromObject(shared), shared))
}

func TestADeletionDuringAnOutageThatOnlyALaterStepEndsIsExplained(t *testing.T) {
	long(t)
	failures := 0
	fail := func(calls int) Step {
		return func(context.Context, client.Client, string) error { failures = calls; return nil }
	}
	call := func() error {
		if failures--; failures >= 0 {
			return errors.New("down")
		}
		return nil
	}
	s := only("delete/2", plain(func(ctx context.Context, c client.Client, app *App) error {
		if app.DeletionTimestamp != nil {
			return finalize(ctx, c, app, call)
		}
		if err := addFinalizer(ctx, c, app); err != nil {
			return err
		}
		if err := call(); err != nil {
			return errors.Join(err, setPhase(ctx, c, app, "Down"))
		}
		return markDone(ctx, c, app)
	}))
	s.Steps = []Step{fail(math.MaxInt), createApp, fail(0)}
	assert.ErrorContains(t, converges(t, s), `The steps after step 2 were left out. If the deletion needs one, as to end an outage, put "delete" in`)

	s.Steps = []Step{fail(3), createApp, expectPhase("Done")}
	assert.NoError(t, converges(t, s), "an outage that ends by itself")
}

func expectPhase(want string) Step {
	return func(ctx context.Context, c client.Client, namespace string) error {
		app := &App{}
		if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "web"}, app); err != nil || app.Status.Phase == want {
			return err
		}
		return fmt.Errorf("the phase is %q, want %q", app.Status.Phase, want)
	}
}

func TestASecretsContentIsNotReported(t *testing.T) {
	long(t)
	err := converges(t, only("500/2", plain(func(ctx context.Context, c client.Client, app *App) error {
		secret := &corev1.Secret{ObjectMeta: named(app.Namespace, app.Name)}
		value := "first-password"
		if app.Status.Phase != "" {
			value = "other-password"
		}
		return errors.Join(markDone(ctx, c, app), ensure(ctx, c, app, secret, func() {
			if secret.Data == nil {
				secret.Data = map[string][]byte{"password": []byte(value)}
			}
		}))
	})))
	require.ErrorContains(t, err, "Secret web: data.password is (hidden), want (hidden)")
	for _, value := range []string{"first-password", "other-password"} {
		assert.NotContains(t, err.Error(), value)
		assert.NotContains(t, err.Error(), base64.StdEncoding.EncodeToString([]byte(value)))
	}
}

func TestARequeueIsNotWaitedOut(t *testing.T) {
	long(t)
	outside := &registry{}
	s := outside.attach(Scenario{For: &App{}, Only: "crash-after", New: func(c client.Client) (reconcile.Reconciler, error) {
		inner := outside.keeping(func(_ context.Context, _ client.Client, app *App) error {
			outside.ensure(app.Name)
			return nil
		}).reconciler(c)
		return reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			_, err := inner.Reconcile(ctx, req)
			return ctrl.Result{RequeueAfter: 24 * time.Hour}, err
		}), nil
	}})
	s.Steps = []Step{
		createApp,
		func(context.Context, client.Client, string) error { return outside.remove("web") },
		func(context.Context, client.Client, string) error {
			if outside.find("web") == "" {
				return errors.New("the resync did not repair the record")
			}
			return nil
		},
	}
	assert.NoError(t, converges(t, s))
}

func TestOutsideStateThatKeepsChangingIsNamed(t *testing.T) {
	long(t)
	puts := 0
	s := plain(func(context.Context, client.Client, *App) error { puts++; return nil })
	s.Snapshot = func(context.Context) (any, error) { return map[string]int{"puts": puts}, nil }
	s.Ignore = []string{"outside.puts"}
	assert.ErrorContains(t, converges(t, s), "outside.puts changed from 1 to 2")
}

func TestACrashEndsThePassAtOnce(t *testing.T) {
	long(t)
	survivors, processes := 0, 0
	require.NoError(t, converges(t, only("crash-after/1", remembering(func() body {
		processes++
		return func(ctx context.Context, c client.Client, app *App) error {
			err := markDone(ctx, c, app)
			if ctx.Err() != nil {
				survivors++
			}
			return err
		}
	}))))
	assert.Zero(t, survivors)
	assert.Equal(t, 4, processes, "two undisturbed runs, and the case with its successor")
}

func TestWritesFromSeveralGoroutinesMeetEveryFault(t *testing.T) {
	long(t)
	assert.NoError(t, converges(t, plain(func(ctx context.Context, c client.Client, app *App) error {
		var wg sync.WaitGroup
		errs := make([]error, 2)
		for i := range errs {
			wg.Go(func() {
				errs[i] = ensure(ctx, c, app, &corev1.ConfigMap{ObjectMeta: named(app.Namespace, fmt.Sprint("c", i))}, func() {})
			})
		}
		wg.Wait()
		return errors.Join(errs...)
	})))
}

// go test only compiles an example without output, and these need an API server.
func TestAScaffoldedReconcilerAndTheOtherExamplePass(t *testing.T) {
	long(t)
	cfg = cluster.Get(t).Config
	require.NotPanics(t, ExampleCheck_kubebuilder)
	require.NotPanics(t, ExampleConverges)
}

func TestWhatTheSecondUndisturbedRunLacksIsNotTakenForAllocated(t *testing.T) {
	long(t)
	done := false // outlives the process, like a package-level variable
	err := converges(t, plain(func(ctx context.Context, c client.Client, app *App) error {
		if done {
			return nil
		}
		done = true
		return markDone(ctx, c, app)
	}))
	assert.ErrorContains(t, err, `App web: status.phase is absent, want "Done"`)
}
