package reconcile_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func isStatusWrite(req *http.Request) bool {
	return req.Method == http.MethodPatch && strings.HasSuffix(req.URL.Path, "/status")
}

func TestAWriteBetweenOurReadAndOurStatusIsKeptQuietly(t *testing.T) {
	r := newRig(t)
	a := r.App("a")
	r.run(func(_ context.Context, a *app) error {
		r.Patch(a, `{"status":{"readyReplicas":3}}`)
		a.Status.Phase = "Up"
		return nil
	}, options{})
	stored := r.await(a, ready)
	r.awaitPasses(1)
	r.rest()
	assert.Equal(t, []any{"Up", int32(3)}, []any{stored.Status.Phase, stored.Status.ReadyReplicas})
	assert.Equal(t, []string{"Normal Succeeded"}, r.events.with(""))
	assert.Zero(t, r.errorsCounted())
}

func TestStatusReturnsToWhatAStaleCacheStillShows(t *testing.T) {
	for _, lostReply := range []bool{false, true} {
		t.Run(map[bool]string{false: "reply received", true: "reply lost"}[lostReply], func(t *testing.T) {
			r := newRig(t)
			var lag testcluster.Lag
			var failing, lose atomic.Bool
			r.connect(testcluster.Intercept(lag.Wrap(r.Config), func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
				resp, err := next.RoundTrip(req)
				if err == nil && isStatusWrite(req) && lose.Swap(false) {
					return nil, errors.Join(errPlain, resp.Body.Close())
				}
				return resp, err
			}))
			a, wake := r.App("a"), r.waker()
			r.run(func(context.Context, *app) error {
				if failing.Load() {
					return errPlain
				}
				return nil
			}, options{Backoff: never})
			r.await(a, ready)
			r.Eventually("the cache shows Ready", func() bool {
				return r.mgr.GetCache().Get(t.Context(), client.ObjectKeyFromObject(a), a) == nil && brief(a) == ready
			})

			release := lag.Hold()
			defer release()
			failing.Store(true)
			lose.Store(lostReply)
			wake(a)
			r.await(a, "Ready=False/Error Reconciling")
			failing.Store(false)
			wake(a)
			r.rest()
			release()
			r.await(a, ready)
		})
	}
}

func TestACacheThatStaysBehindIsBypassed(t *testing.T) {
	if testcluster.ReadYourWrites() {
		t.Skip("the client itself blocks until the cache catches up")
	}
	r := newRig(t)
	var lag testcluster.Lag
	r.connect(lag.Wrap(r.Config))
	a, held := r.App("a"), make(chan func(), 1)
	r.run(func(context.Context, *app) error {
		if r.calls.Load() > 1 {
			return nil
		}
		held <- lag.Hold()
		return errPlain
	}, options{Backoff: quick})
	defer (<-held)()
	r.await(a, ready)
	assert.Equal(t, []string{"patch status", "get", "patch status"}, r.Sent())
}

func TestStatusSavedInMidPassIsOverwrittenByTheOutcome(t *testing.T) {
	patch := func(ctx context.Context, r *rig, before, a *app) error {
		_, err := conditions.PatchStatus(ctx, r.mgr.GetClient(), before, a)
		return err
	}
	for name, save := range map[string]func(context.Context, *rig, *app, *app) error{
		"PatchStatus": patch,
		"PatchStatus from a stale copy": func(ctx context.Context, r *rig, before, a *app) error {
			r.Patch(a, `{"status":{"readyReplicas":3}}`)
			return patch(ctx, r, before, a)
		},
		"Update": func(ctx context.Context, r *rig, _, a *app) error { return r.mgr.GetClient().Status().Update(ctx, a) },
		"Update, then another writer": func(ctx context.Context, r *rig, _, a *app) error {
			defer r.Patch(a, `{"status":{"readyReplicas":3}}`)
			return r.mgr.GetClient().Status().Update(ctx, a)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a, wake, saved := r.App("a"), r.waker(), make(chan error, 1)
			r.run(func(ctx context.Context, a *app) error {
				if r.calls.Load() == 2 { // The pass that starts and ends at Ready=True.
					before := a.DeepCopy()
					conditions.MarkFalse(a, conditions.Ready, "Working", "")
					saved <- save(ctx, r, before, a)
				}
				return nil
			}, options{})
			r.await(a, ready)
			wake(a)
			require.NoError(t, <-saved)
			r.await(a, ready)
			assert.EqualValues(t, 2, r.calls.Load())
		})
	}
}

func TestAStatusThatContradictsTheOutcomeIsRepaired(t *testing.T) {
	stall := func(a *app) { reconcile.Classify(reconcile.Terminal("Late", errPlain)).Mark(a, conditions.Ready) }
	for name, inMidPass := range map[string]bool{"at rest": false, "through another copy in mid-pass": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a, wake, written := r.App("a"), r.waker(), make(chan error, 1)
			write := func() {
				other := r.Stored(a)
				stall(other)
				written <- r.Other.Status().Update(t.Context(), other)
			}
			r.run(func(context.Context, *app) error {
				if inMidPass && r.calls.Load() == 2 {
					write()
				}
				return nil
			}, options{})
			r.await(a, ready)
			if inMidPass {
				wake(a)
			} else {
				write()
			}
			require.NoError(t, <-written)
			r.await(a, ready)

			calls := r.calls.Load()
			r.Patch(a, `{"status":{"phase":"Theirs"}}`)
			r.rest()
			assert.Equal(t, calls, r.calls.Load(), "any other status write must not wake the loop")
		})
	}
}

func TestAMergeThatLeavesAnotherWritersStalledIsRepaired(t *testing.T) {
	r := newRig(t)
	a := r.App("a")
	r.run(func(ctx context.Context, a *app) error {
		if r.calls.Load() > 1 {
			return nil
		}
		other := a.DeepCopy()
		conditions.MarkTrue(other, conditions.Stalled, "Late", "")
		return r.Other.Status().Update(ctx, other)
	}, options{})
	r.await(a, ready)
}

func TestStatusRecordsTheGenerationThatWasRead(t *testing.T) {
	r := newRig(t)
	a, proceed := r.App("a"), make(chan struct{})
	defer close(proceed)
	r.run(func(ctx context.Context, a *app) error {
		if a.Generation > 1 {
			<-proceed
			return nil
		}
		r.Patch(a, `{"spec":{"image":"v2"}}`)
		return r.Client.Patch(ctx, a, client.MergeFrom(a.DeepCopy())) // Refills a with generation 2.
	}, options{})
	r.awaitCalls(2)
	stored := r.Stored(a)
	assert.Equal(t, ready, brief(stored))
	assert.EqualValues(t, 1, stored.Status.ObservedGeneration)
	assert.False(t, conditions.IsCurrent(stored, conditions.Ready))
}

func TestAPanicOrATimeoutShowsInStatusAndIsRetried(t *testing.T) {
	r := newRig(t)
	var step atomic.Int64
	a := r.App("a")
	r.run(func(ctx context.Context, _ *app) error {
		switch step.Load() {
		case 0:
			panic("oops")
		case 1:
			<-ctx.Done()
			return ctx.Err()
		}
		return nil
	}, options{Backoff: quick, Controller: controller.Options{ReconciliationTimeout: 300 * time.Millisecond}})
	r.await(a, "Ready=False/Panic Reconciling")
	step.Store(1)
	r.await(a, "Ready=False/Timeout Reconciling")
	step.Store(2)
	r.await(a, ready)
	assert.NotEmpty(t, r.logs.with("status_test.go"), "the stack is logged")
	assert.Positive(t, r.metric("controller_runtime_reconcile_panics_total"))
}

func TestAHandlerThatKeepsPanickingIsGivenUpAtMaxRetries(t *testing.T) {
	r := newRig(t)
	a := r.App("a")
	r.run(func(context.Context, *app) error { panic("oops") }, options{Backoff: quick, MaxRetries: 2})
	r.await(a, "Ready=False/RetriesExhausted Stalled")
	r.rest()
	assert.EqualValues(t, 3, r.calls.Load())
}

func TestAnUnsavedEditIsLoggedAndLeavesTheCacheAlone(t *testing.T) {
	r := newRig(t)
	edits := map[string]func(*app){"spec": func(a *app) { a.Spec.Image = "edited" }, "label": func(a *app) { a.Labels = map[string]string{"a": "b"} }, "none": func(*app) {}}
	r.run(func(_ context.Context, a *app) error { edits[a.Name](a); return nil }, options{Finalizer: cleanup(succeed)})
	for name := range edits {
		assert.Equal(t, "v1", r.await(r.App(name), ready).Spec.Image)
	}
	logged := r.logs.with("is not saved")
	assert.Len(t, logged, 2)
	assert.NotContains(t, strings.Join(logged, ""), `"none"`)
}

func TestShutdownInMidPassWritesNoFailure(t *testing.T) {
	r := newRig(t)
	r.App("a")
	stop := r.run(func(ctx context.Context, _ *app) error { <-ctx.Done(); return ctx.Err() }, options{})
	r.awaitCalls(1)
	stop()
	assert.Empty(t, r.Sent())
	assert.Empty(t, r.events.with(""))
	assert.Zero(t, r.errorsCounted())
}

func TestATerminalErrorIsRetriedOnlyUntilStalledIsStored(t *testing.T) {
	r := newRig(t)
	var writes atomic.Int64
	r.connect(testcluster.Intercept(r.Config, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isStatusWrite(req) && writes.Add(1) <= 3 {
			return nil, errPlain
		}
		return next.RoundTrip(req)
	}))
	a := r.App("a")
	r.run(func(context.Context, *app) error { return reconcile.Terminal("InvalidSpec", errPlain) }, options{Backoff: quick, MaxRetries: 1, Resync: 1})
	r.await(a, "Ready=False/InvalidSpec Stalled")
	r.awaitPasses(4)
	r.rest()
	assert.EqualValues(t, 4, r.calls.Load())
	assert.EqualValues(t, 1, r.metric("controller_runtime_terminal_reconcile_errors_total"))
}

func runCustom(r *rig, schema string, statusSubresource bool, opts reconcile.Options[*unstructured.Unstructured]) {
	thing := r.Custom(schema, statusSubresource)
	require.NoError(r.t, r.Other.Create(r.t.Context(), thing))
	run(r, thing, func(context.Context, *unstructured.Unstructured) error { return nil }, opts)
}

func TestAnUnstructuredKindWithoutObservedGenerationRestsWithoutRequests(t *testing.T) {
	r := newRig(t)
	runCustom(r, `{type: object, properties: {status: {type: object, properties: {conditions:
  {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}`, true,
		reconcile.Options[*unstructured.Unstructured]{Resync: 150 * time.Millisecond})
	r.awaitCalls(10)
	assert.Equal(t, []string{"patch status"}, r.Sent())
}

func TestAKindWithoutAStatusSubresourceSaysSo(t *testing.T) {
	r := newRig(t)
	runCustom(r, `{type: object, x-kubernetes-preserve-unknown-fields: true}`, false, reconcile.Options[*unstructured.Unstructured]{Backoff: never})
	r.Eventually("the cause is logged", func() bool { return len(r.logs.with("no status subresource")) > 0 })
	assert.Equal(t, []string{"Warning NoStatusSubresource"}, r.events.with(""))
}
