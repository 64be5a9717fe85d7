package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/reconcilekit/reconcilekit/backoff"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// spyQueue notes the delays that the queue is given, so that no test needs a stopwatch.
func spyQueue(delays *lines) controller.Options {
	return controller.Options{NewQueue: func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
		return workqueue.NewTypedRateLimitingQueue(spyLimiter{limiter, delays})
	}}
}

type spyLimiter struct {
	workqueue.TypedRateLimiter[reconcile.Request]
	delays *lines
}

func (s spyLimiter) When(req reconcile.Request) time.Duration {
	delay := s.TypedRateLimiter.When(req)
	s.delays.add(delay.String())
	return delay
}

func TestAFailureWithADelayIsBothTimedAndReported(t *testing.T) {
	for name, c := range map[string]struct {
		result reconcile.Result
		err    error
		reason string
	}{
		"After":        {err: reconcile.After(2*time.Second, errPlain), reason: "Error"},
		"RequeueAfter": {result: reconcile.Result{RequeueAfter: 2 * time.Second}, err: errPlain, reason: "Error"},
		"429":          {err: apierrors.NewTooManyRequests("slow down", 2), reason: "Throttled"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var delays lines
			a := r.App("a")
			runHandler(r, a, func(context.Context, *app) (reconcile.Result, error) { return c.result, c.err }, options{Backoff: never, Controller: spyQueue(&delays)})
			r.awaitCalls(2)
			require.NotEmpty(t, delays.with(""))
			assert.Equal(t, "2s", delays.with("")[0])
			assert.Equal(t, "Ready=False/"+c.reason+" Reconciling", brief(r.Stored(a)))
			assert.Positive(t, r.errorsCounted())
			assert.Positive(t, r.metric("reconcile_outcomes_total", "Retry", c.reason))
			assert.Empty(t, r.logs.with("Warning"))
		})
	}
}

func TestAFreshMessageOnEveryFailureStaysOnScheduleButAnEditActsAtOnce(t *testing.T) {
	r := newRig(t)
	var delays lines
	a := r.App("a")
	r.run(func(context.Context, *app) error { return fmt.Errorf("request %d failed", r.calls.Load()) }, options{
		Backoff: backoff.Policy{Base: 10 * time.Millisecond, Factor: 1e6, Cap: time.Hour, Jitter: -1}, Finalizer: cleanup(succeed), Controller: spyQueue(&delays),
	})
	scheduled := func(n int) { r.Eventually("retries are scheduled", func() bool { return len(delays.with("")) >= n }) }
	scheduled(2)
	r.rest()
	assert.Equal(t, []string{"10ms", "1h0m0s"}, delays.with(""))
	assert.Equal(t, []string{"patch", "patch status", "patch status"}, r.Sent())

	r.Patch(a, `{"spec":{"image":"v2"}}`)
	scheduled(4)
	assert.Equal(t, []string{"10ms", "1h0m0s"}, delays.with("")[2:])
	r.delete(a)
	r.awaitGone(a)
}

func TestAReplacementThatArrivesAsOneUpdateIsReconciledAfresh(t *testing.T) {
	r := newRig(t)
	// Ending the watch with 410 Gone makes the informer list again, as it does after a long disconnection.
	var lag testcluster.Lag
	var expired atomic.Bool
	cut, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.connect(testcluster.Intercept(r.Config, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if q := req.URL.Query(); q.Get("watch") != "true" || expired.Load() {
			return next.RoundTrip(req)
		}
		if cut.Err() == nil {
			return lag.RoundTrip(req.WithContext(cut), next)
		}
		expired.Store(true)
		return &http.Response{StatusCode: http.StatusGone, Body: http.NoBody, Request: req}, nil
	}))
	var delays lines
	a := r.App("a")
	r.run(func(context.Context, *app) error { return errPlain },
		options{Backoff: backoff.Policy{Base: 10 * time.Millisecond, Factor: 1e6, Cap: time.Hour, Jitter: -1}, Controller: spyQueue(&delays)})
	r.Eventually("the backoff has grown", func() bool { return len(delays.with("")) == 2 })

	release := lag.Hold()
	r.delete(a)
	r.App("a")
	cancel()
	release()
	r.await(a, "Ready=False/Error Reconciling")
	r.Eventually("the successor is retried", func() bool { return len(delays.with("")) >= 4 })
	assert.Equal(t, "10ms", delays.with("")[2])
}

func TestAForbiddenWriteRecoversWhenTheRoleIsBound(t *testing.T) {
	r := newRig(t)
	a, late := r.App("a"), r.NewClient(r.Cluster.As(r.Namespace))
	meta := metav1.ObjectMeta{Namespace: r.Namespace, Name: "a"}
	r.run(func(ctx context.Context, _ *app) error {
		return client.IgnoreAlreadyExists(late.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}))
	}, options{Backoff: quick})
	r.await(a, "Ready=False/Forbidden Stalled")
	require.NoError(t, r.Other.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: r.Namespace}},
	}))
	r.await(a, ready)
}

func TestAPanicInAnOptionsFunctionBacksOff(t *testing.T) {
	r := newRig(t)
	var delays lines
	r.App("a")
	r.run(succeed, options{Paused: func(*app) bool { panic("oops") }, Controller: spyQueue(&delays), Backoff: backoff.Policy{Base: 10 * time.Millisecond, Jitter: -1}})
	r.Eventually("retries are scheduled", func() bool { return len(delays.with("")) >= 3 })
	assert.Equal(t, []string{"10ms", "20ms", "40ms"}, delays.with("")[:3])
}

func TestAnObjectInBackoffDelaysNoOther(t *testing.T) {
	r := newRig(t)
	r.run(func(_ context.Context, a *app) error { return map[string]error{"bad": errPlain}[a.Name] }, options{Backoff: never})
	r.await(r.App("bad"), "Ready=False/Error Reconciling")
	r.await(r.App("good"), ready)
}

func TestEventsMarkOnlyChangesAndTheServerAcceptsThem(t *testing.T) {
	r := newRig(t)
	a, longReason := r.App("a"), strings.Repeat("R", 200)
	r.run(func(context.Context, *app) error {
		switch n := r.calls.Load(); {
		case n <= 100:
			return fmt.Errorf("100%% failed: %s", strings.Repeat("日本語", 1000))
		case n == 101:
			return reconcile.Blocked(longReason, errPlain)
		}
		return nil
	}, options{Backoff: backoff.Policy{Cap: time.Millisecond}, Resync: 50 * time.Millisecond, Recorder: r.mgr.GetEventRecorder("test")})
	r.await(a, ready)
	var events eventsv1.EventList
	list := func() int {
		require.NoError(t, r.Other.List(t.Context(), &events, client.InNamespace(r.Namespace)))
		return len(events.Items)
	}
	r.Eventually("the events are stored", func() bool { return list() >= 3 })
	r.rest()
	require.Equal(t, 3, list())
	for i, want := range []string{"Warning Error", "Warning " + longReason[:128], "Normal Succeeded"} {
		assert.Equal(t, want, events.Items[i].Type+" "+events.Items[i].Reason)
		assert.Nil(t, events.Items[i].Series)
	}
	assert.Regexp(t, `^100% failed: .*\[truncated\]$`, events.Items[0].Note)
	assert.EqualValues(t, 101, r.errorsCounted())
}

func TestARestartAnnouncesAFailureOnlyIfItIsNew(t *testing.T) {
	r := newRig(t)
	a := r.App("a")
	for i, reason := range []string{"First", "First", "Second"} {
		stop := r.run(func(context.Context, *app) error { return reconcile.Terminal(reason, errPlain) }, options{})
		r.Eventually("the pass has ended", func() bool { return r.errorsCounted() > float64(i) })
		stop()
		r.connect(r.Config)
	}
	assert.Equal(t, "Ready=False/Second Stalled", brief(r.Stored(a)))
	assert.Equal(t, []string{"Warning First", "Warning Second"}, r.events.with(""))
}

func TestReplacingTheLimiterIsLoggedOnceAndDelaysStillHold(t *testing.T) {
	r := newRig(t)
	a, wake := r.App("a"), r.waker()
	watch := r.configure
	r.configure = func(b *builder.Builder) { watch(b.WithOptions(controller.Options{})) }
	r.run(func(context.Context, *app) error { return reconcile.After(time.Hour, errPlain) }, options{})
	r.awaitCalls(2)
	wake(a)
	r.awaitCalls(3)
	r.rest()
	assert.EqualValues(t, 3, r.calls.Load())
	assert.Len(t, r.logs.with("replaced the Loop's rate limiter"), 1)
}
