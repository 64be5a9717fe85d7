package reconcile_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/backoff"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// bench calls a Loop by hand, on the fake client and in virtual time: scheduling is pure logic.
type bench struct {
	t      *testing.T
	client client.Client
	loop   *reconcile.Loop[*app]
	// result and err are what the handler returns.
	result reconcile.Result
	err    error
}

func onBench(t *testing.T, opts options, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		a := &app{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "1", Generation: 1}}
		b := &bench{t: t, client: fake.NewClientBuilder().WithScheme(testapi.NewScheme()).WithObjects(a).WithStatusSubresource(a).Build()}
		var err error
		b.loop, err = reconcile.New(b.client, &app{}, func(context.Context, *app) (reconcile.Result, error) { return b.result, b.err }, opts)
		require.NoError(t, err)
		test(b)
	})
}

func (b *bench) pass() (time.Duration, error) {
	result, err := b.loop.Reconcile(b.t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Name: "a"}})
	return result.RequeueAfter, err
}

// delays runs n passes, each when the last asked for it.
func (b *bench) delays(n int) string {
	var all []time.Duration
	for range n {
		delay, err := b.pass()
		require.NoError(b.t, err)
		all = append(all, delay)
		time.Sleep(delay)
	}
	return fmt.Sprint(all)
}

func (b *bench) stored() *app {
	a := &app{}
	require.NoError(b.t, b.client.Get(b.t.Context(), client.ObjectKey{Name: "a"}, a))
	return a
}

// failAfter lets d go by and runs a pass that must fail, and gives the conditions.
func (b *bench) failAfter(d time.Duration) string {
	time.Sleep(d)
	_, err := b.pass()
	require.Error(b.t, err)
	return brief(b.stored())
}

var exact = backoff.Policy{Jitter: -1}

func TestAWaitBacksOffToThirtySecondsAndStartsAgainOnChange(t *testing.T) {
	onBench(t, options{Backoff: exact}, func(b *bench) {
		b.err = reconcile.Wait("W", "")
		assert.Equal(t, "[1s 2s 4s 8s 16s 30s 30s]", b.delays(7))

		a := b.stored()
		a.Generation++
		require.NoError(t, b.client.Update(t.Context(), a))
		assert.Equal(t, "[1s 2s]", b.delays(2), "a new generation")

		b.err = nil
		assert.Equal(t, "[0s]", b.delays(1))
		b.err = reconcile.Wait("W", "")
		assert.Equal(t, "[1s 2s]", b.delays(2), "success")

		require.NoError(t, b.client.Delete(t.Context(), a))
		require.NoError(t, b.client.Create(t.Context(), &app{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "2", Generation: 2}}))
		assert.Equal(t, "[1s 2s]", b.delays(2), "a new UID at the same generation")
	})
}

func TestAPassBroughtForwardKeepsToTheSchedule(t *testing.T) {
	onBench(t, options{Backoff: exact}, func(b *bench) {
		b.err = reconcile.Wait("W", "")
		b.delays(2)
		_, _ = b.pass()
		time.Sleep(time.Second)
		assert.Equal(t, "[3s 8s]", b.delays(2))
	})
}

func TestALongDelayDoesNotOutliveItsCause(t *testing.T) {
	onBench(t, options{Backoff: exact}, func(b *bench) {
		long := reconcile.After(time.Hour, reconcile.Wait("WindowClosed", ""))
		b.err = long
		_, _ = b.pass()
		b.err = reconcile.Wait("W", "")
		assert.Equal(t, "[1s 2s]", b.delays(2))

		b.err = long
		_, _ = b.pass()
		b.err = reconcile.After(time.Second, b.err)
		assert.Equal(t, "[1s]", b.delays(1))
		b.err = reconcile.Wait("W", "")
		assert.Equal(t, "[8s]", b.delays(1))
	})
}

func TestTheGenerationIsObservedWhenTheHandlerHasSetReadyItself(t *testing.T) {
	summarise := func(a *app) {
		conditions.MarkTrue(a, "Database", "Up", "")
		conditions.Set(a, conditions.Summary{Type: conditions.Ready, True: []string{"Database"}}.Of(a))
	}
	mark := func(a *app, o reconcile.Outcome) { summarise(a); o.Mark(a, conditions.Ready) }
	onBench(t, options{Mark: mark}, func(b *bench) {
		b.delays(1)
		assert.EqualValues(t, 1, b.stored().Status.ObservedGeneration, "in a Loop")
	})
	a := &app{ObjectMeta: metav1.ObjectMeta{Generation: 1}}
	mark(a, reconcile.Classify(nil))
	assert.EqualValues(t, 1, a.Status.ObservedGeneration, "alone")
}

func TestMaxRetriesCountsOnlyTimedPasses(t *testing.T) {
	const failing, exhausted = "Ready=False/Error Reconciling", "Ready=False/RetriesExhausted Stalled"
	onBench(t, options{Backoff: exact, MaxRetries: 2}, func(b *bench) {
		b.err = errPlain
		for range 10 {
			assert.Equal(t, failing, b.failAfter(0))
		}
		assert.Equal(t, failing, b.failAfter(time.Second))
		assert.Equal(t, failing, b.failAfter(time.Second))
		assert.Equal(t, exhausted, b.failAfter(time.Second))
		_, err := b.pass()
		assert.ErrorIs(t, err, crreconcile.TerminalError(nil))
		assert.ErrorIs(t, err, errPlain)

		b.err = nil
		b.delays(1)
		b.err = errPlain
		assert.Equal(t, failing, b.failAfter(0))
	})
}

func TestCleanupIsNeverGivenUp(t *testing.T) {
	fin := cleanup(func(context.Context, *app) error {
		return reconcile.Terminal("Refused", crreconcile.TerminalError(errPlain))
	})
	onBench(t, options{MaxRetries: 1, Finalizer: fin}, func(b *bench) {
		b.delays(1)
		require.NoError(t, b.client.Delete(t.Context(), b.stored()))
		for range 3 {
			assert.Equal(t, "Ready=False/Refused Stalled", b.failAfter(time.Hour))
		}
		_, err := b.pass()
		assert.NotErrorIs(t, err, crreconcile.TerminalError(nil))
	})
}

func TestFiveConflictsAreQuietAndTheSixthIsNot(t *testing.T) {
	var events lines
	onBench(t, options{Recorder: &events}, func(b *bench) {
		b.delays(1)
		b.err = errConflict
		for i := range 5 {
			delay, err := b.pass()
			require.NoError(t, err)
			assert.InEpsilon(t, 50*time.Millisecond<<i, delay, 0.25)
		}
		assert.Equal(t, ready, brief(b.stored()))
		assert.Equal(t, "Ready=False/Conflict Reconciling", b.failAfter(0))
		assert.Equal(t, []string{"Normal Succeeded", "Warning Conflict"}, events.all)
	})
}

func TestAConflictBesideRequeueAfterIsRetriedAtOnce(t *testing.T) {
	onBench(t, options{}, func(b *bench) {
		b.result.RequeueAfter, b.err = time.Hour, errConflict
		for range 5 {
			delay, err := b.pass()
			require.NoError(t, err)
			assert.Less(t, delay, time.Second)
		}
		assert.Equal(t, "Ready=False/Conflict Reconciling", b.failAfter(0), "the sixth backs off as a failure")
	})
}

func TestAConflictThatIsPutOffForLongIsNotQuiet(t *testing.T) {
	onBench(t, options{}, func(b *bench) {
		b.err = reconcile.After(time.Second, errConflict)
		assert.Equal(t, "[1s]", b.delays(1))
		assert.Empty(t, brief(b.stored()))
		b.err = reconcile.After(time.Hour, errConflict)
		assert.Equal(t, "[1h0m0s]", b.delays(1))
		assert.Equal(t, "Ready=False/Conflict Reconciling", brief(b.stored()))
	})
}

func TestSuccessAfterAConflictResetsAUsersRateLimiter(t *testing.T) {
	limiter := backoff.NewLimiter[reconcile.Request](exact)
	onBench(t, options{Controller: controller.Options{RateLimiter: limiter}}, func(b *bench) {
		b.err = errConflict
		b.delays(2)
		b.err = nil
		b.delays(1)
		assert.Zero(t, limiter.NumRequeues(reconcile.Request{NamespacedName: client.ObjectKey{Name: "a"}}))
	})
}

func TestResyncsSpreadOverTheJitterBandAndYieldToRequeueAfter(t *testing.T) {
	onBench(t, options{Resync: 100 * time.Second}, func(b *bench) {
		var delays []time.Duration
		for range 200 {
			delay, _ := b.pass()
			delays = append(delays, delay)
		}
		assert.InDelta(t, 77.5, slices.Min(delays).Seconds(), 2.5)
		assert.InDelta(t, 97.5, slices.Max(delays).Seconds(), 2.5)

		b.result.RequeueAfter = time.Hour
		assert.Equal(t, "[1h0m0s]", b.delays(1))
		assert.Equal(t, ready, brief(b.stored()))
		b.err = errPlain
		assert.Equal(t, "[1h0m0s]", b.delays(1), "without our limiter, a delay needs a nil error")
	})
}

func TestAUsersRateLimiterIsALowerBound(t *testing.T) {
	floor := backoff.NewLimiter[reconcile.Request](backoff.Policy{Base: 3 * time.Second, Factor: 1, Jitter: -1})
	onBench(t, options{Backoff: exact, Controller: controller.Options{RateLimiter: floor}}, func(b *bench) {
		b.err = reconcile.Wait("W", "")
		assert.Equal(t, "[3s 3s 4s]", b.delays(3))
		b.err = nil
		b.delays(1)
		assert.Zero(t, floor.NumRequeues(reconcile.Request{NamespacedName: client.ObjectKey{Name: "a"}}))
	})
}

func TestClassifyAndMarkCanBeReplaced(t *testing.T) {
	onBench(t, options{
		Classify: func(error) reconcile.Outcome {
			return reconcile.Outcome{Class: reconcile.ClassBlocked, Reason: "out of stock"}
		},
		Mark: func(a *app, o reconcile.Outcome) { o.Mark(a, "Available") },
	}, func(b *bench) {
		b.err = errPlain
		assert.Equal(t, "Stalled", b.failAfter(0))
		c, _ := conditions.Get(b.stored(), "Available")
		assert.Equal(t, []string{"False", "OutOfStock", "boom"}, []string{string(c.Status), c.Reason, c.Message})
		b.err = nil
		b.delays(1)
		assert.True(t, conditions.IsTrue(b.stored(), "Available"))
	})
}

func TestAPanicGoesOnIfRecoverPanicIsOff(t *testing.T) {
	fin := cleanup(func(context.Context, *app) error { panic("oops") })
	onBench(t, options{Finalizer: fin, Controller: controller.Options{RecoverPanic: new(bool)}}, func(b *bench) {
		b.delays(1)
		require.NoError(t, b.client.Delete(t.Context(), b.stored()))
		assert.PanicsWithValue(t, "oops", func() { _, _ = b.pass() })
		assert.Equal(t, "Ready=False/Panic Reconciling", brief(b.stored()))
	})
}

func TestNewNamesTheInvalidArgument(t *testing.T) {
	type options = reconcile.Options[client.Object]
	c, pod := fake.NewClientBuilder().Build(), &corev1.Pod{}
	h := func(context.Context, client.Object) (reconcile.Result, error) { return reconcile.Result{}, nil }
	named := func(name string) options {
		return options{Finalizer: finalizer.Finalizer[client.Object]{Name: name, Cleanup: func(context.Context, client.Object) error { return nil }}}
	}
	try := func(c client.Client, obj client.Object, h reconcile.Handler[client.Object], opts options) error {
		_, err := reconcile.New(c, obj, h, opts)
		return err
	}
	for want, err := range map[string]error{
		"client is nil":          try(nil, pod, h, options{}),
		"object is nil":          try(c, (*corev1.Pod)(nil), h, options{}),
		"handler is nil":         try(c, pod, nil, options{}),
		"testapi.App; add it to": try(c, &app{}, h, options{}),
		"has no kind":            try(c, &unstructured.Unstructured{}, h, options{}),
		`name "a b"`:             try(c, pod, h, named("a b")),
		"on a Pod it needs":      try(c, pod, h, named("example.com")),
		"has no Cleanup":         try(c, pod, h, options{Finalizer: finalizer.Finalizer[client.Object]{Name: "a.io/b"}}),
		"negative Resync":        try(c, pod, h, options{Resync: -1}),
		"negative MaxRetries":    try(c, pod, h, options{MaxRetries: -1}),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.NoError(t, try(c, pod, h, named("example.com/a")))
}
