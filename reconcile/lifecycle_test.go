package reconcile_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/predicates"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// waker returns a function that queues a pass, as a child's event would.
func (r *rig) waker() func(client.Object) {
	events := make(chan event.GenericEvent)
	r.configure = func(b *builder.Builder) {
		b.WatchesRawSource(source.Channel(events, &handler.EnqueueRequestForObject{}))
	}
	return func(obj client.Object) { events <- event.GenericEvent{Object: obj} }
}

func (r *rig) delete(obj client.Object, opts ...client.DeleteOption) {
	require.NoError(r.t, r.Other.Delete(r.t.Context(), obj, opts...))
}

func (r *rig) awaitGone(obj client.Object) {
	r.t.Helper()
	r.Eventually("the object is gone", func() bool { return r.Gone(obj) })
}

func TestAnObjectsLifeCostsThreeWritesAndARestartNone(t *testing.T) {
	r := newRig(t)
	a, opts := r.App("a"), options{Finalizer: cleanup(succeed)}
	stop := r.run(succeed, opts)
	assert.EqualValues(t, 1, r.await(a, ready).Status.ObservedGeneration)
	r.awaitPasses(1)
	r.rest()
	assert.EqualValues(t, 1, r.calls.Load(), "our own writes must not wake the loop")

	stop()
	r.connect(r.Config)
	r.run(succeed, opts)
	r.awaitCalls(2)
	r.delete(a)
	r.awaitGone(a)
	r.rest()
	assert.Equal(t, []string{"patch", "patch status", "patch"}, r.Sent())
	assert.Equal(t, []string{"Normal Succeeded"}, r.events.with(""))
	assert.Empty(t, r.logs.with(`"error"=`))
}

func TestCleanupDoesNotRunAgainFromAStaleCache(t *testing.T) {
	r := newRig(t)
	var lag testcluster.Lag
	var cleanups atomic.Int64
	r.connect(lag.Wrap(r.Config))
	a, wake, held := r.App("a"), r.waker(), make(chan func(), 2)
	r.run(succeed, options{Finalizer: cleanup(func(context.Context, *app) error {
		if cleanups.Add(1) == 1 {
			held <- lag.Hold()
		}
		return nil
	})})
	r.await(a, ready)
	r.delete(a)
	defer (<-held)()
	r.awaitGone(a)
	wake(a)
	r.rest()
	assert.EqualValues(t, 1, cleanups.Load())
}

func TestTheHandlerDoesNotRunOnAStaleCopyOfADeletedObject(t *testing.T) {
	r := newRig(t)
	var lag testcluster.Lag
	r.connect(lag.Wrap(r.Config))
	a, wake, held := r.App("a"), r.waker(), make(chan func(), 1)
	r.run(func(ctx context.Context, a *app) error {
		if r.calls.Load() > 1 {
			return nil
		}
		held <- lag.Hold()
		return r.Other.Delete(ctx, a.DeepCopy())
	}, options{})
	defer (<-held)()
	r.Eventually("the pass has ended", func() bool { return r.metric("controller_runtime_reconcile_total") > 0 })
	wake(a)
	r.Eventually("another has", func() bool { return r.metric("controller_runtime_reconcile_total") > 1 })
	assert.EqualValues(t, 1, r.calls.Load())
}

func TestAFalse404DoesNotMakeTheLoopIgnoreAnObjectForGood(t *testing.T) {
	r := newRig(t)
	var healed atomic.Bool
	r.connect(testcluster.Intercept(r.Config, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.Contains(req.URL.Path, "/apps/a") && !healed.Load() {
			return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody, Request: req}, nil
		}
		return next.RoundTrip(req)
	}))
	a := r.App("a")
	r.run(succeed, options{})
	r.Eventually("the pass has ended", func() bool { return r.metric("controller_runtime_reconcile_total") > 0 })
	healed.Store(true)
	r.Patch(a, `{"spec":{"image":"v2"}}`)
	r.await(a, ready)
}

func TestAFailingOrWaitingCleanupKeepsTheFinalizerAndSaysWhy(t *testing.T) {
	r := newRig(t)
	var step atomic.Int64
	a := r.App("a")
	r.Patch(a, `{"metadata":{"finalizers":["example.com/theirs"]}}`)
	r.run(succeed, options{Backoff: quick, Finalizer: cleanup(func(ctx context.Context, a *app) error {
		switch step.Load() {
		case 0:
			return reconcile.Wait("Draining", "2 left")
		case 1:
			return r.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, GenerateName: "backup-"}})
		}
		return nil
	})})
	r.await(a, ready)
	r.delete(a)
	assert.Len(t, r.await(a, "Ready=False/Draining Reconciling").Finalizers, 2)

	r.delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace}})
	r.Eventually("the namespace refuses new objects", func() bool {
		return r.Other.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "probe"}}, client.DryRunAll) != nil
	})
	step.Store(1)
	assert.Contains(t, r.await(a, "Ready=False/Forbidden Stalled").Status.Conditions[0].Message, "being terminated")

	step.Store(2)
	assert.Equal(t, []string{"example.com/theirs"}, r.await(a, "Ready=False/Finalized").Finalizers)
}

func TestForegroundDeletionRunsNoHandlerAndAddsNoFinalizer(t *testing.T) {
	for name, opts := range map[string]options{"with a finalizer": {Finalizer: cleanup(succeed)}, "without": {}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a := r.App("a")
			r.delete(a, client.PropagationPolicy(metav1.DeletePropagationForeground))
			r.run(succeed, opts)
			r.Eventually("a pass has run", func() bool { return r.metric("controller_runtime_reconcile_total") > 0 })
			assert.Zero(t, r.calls.Load())
			assert.Empty(t, r.Sent())
		})
	}
}

func TestPauseSkipsTheHandlerButNotTheCleanup(t *testing.T) {
	r := newRig(t)
	a := r.App("a")
	r.run(succeed, options{Finalizer: cleanup(succeed), Paused: func(a *app) bool { return a.Annotations["paused"] != "" }})
	r.await(a, ready)
	r.Patch(a, `{"metadata":{"annotations":{"paused":"yes"}},"spec":{"image":"v2"}}`)
	assert.EqualValues(t, 1, r.await(a, ready+" Paused").Status.ObservedGeneration)
	assert.EqualValues(t, 1, r.calls.Load())

	r.Patch(a, `{"metadata":{"annotations":null}}`)
	r.await(a, ready)
	r.Patch(a, `{"metadata":{"annotations":{"paused":"yes"}}}`)
	r.await(a, ready+" Paused")
	r.delete(a)
	r.awaitGone(a)
}

func TestAStuckCleanupDoesNotHideBehindAPause(t *testing.T) {
	r := newRig(t)
	a := r.App("a")
	stuck := func(context.Context, *app) error { return reconcile.Blocked("InUse", errors.New("still in use")) }
	r.run(succeed, options{Finalizer: cleanup(stuck), Paused: func(a *app) bool { return a.Annotations["paused"] != "" }})
	r.await(a, ready)
	r.Patch(a, `{"metadata":{"annotations":{"paused":"yes"}}}`)
	r.await(a, ready+" Paused")
	r.delete(a)
	r.await(a, "Ready=False/InUse Stalled")
}

func TestAFinishedObjectIsLeftAloneUntilItsCleanup(t *testing.T) {
	r := newRig(t)
	a := r.App("a")
	r.run(func(_ context.Context, a *app) error { a.Status.Phase = "Done"; return nil },
		options{Resync: 1, Finalizer: cleanup(succeed), Finished: func(a *app) bool { return a.Status.Phase == "Done" }})
	r.await(a, ready)
	r.Patch(a, `{"spec":{"image":"v2"}}`)
	r.rest()
	assert.EqualValues(t, 1, r.calls.Load())
	assert.EqualValues(t, 1, r.Stored(a).Status.ObservedGeneration)
	r.delete(a)
	r.awaitGone(a)
}

func TestAConfigMapCanBeThePrimaryObject(t *testing.T) {
	r := newRig(t)
	var cleaned atomic.Bool
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "a"}}
	require.NoError(t, r.Other.Create(t.Context(), cm))
	run(r, cm, func(context.Context, *corev1.ConfigMap) error { return nil }, reconcile.Options[*corev1.ConfigMap]{
		Finalizer: finalizer.Finalizer[*corev1.ConfigMap]{Name: "example.com/cleanup", Cleanup: func(context.Context, *corev1.ConfigMap) error {
			cleaned.Store(true)
			return nil
		}},
	})
	r.awaitCalls(1)
	r.Patch(cm, `{"data":{"a":"b"}}`)
	r.awaitCalls(2)
	r.delete(cm)
	r.awaitGone(cm)
	assert.True(t, cleaned.Load())
	assert.Equal(t, []string{"patch", "patch"}, r.Sent())
}

func TestTheStatusOfABuiltInKindIsNotMarked(t *testing.T) {
	r := newRig(t)
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "a"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	require.NoError(t, r.Other.Create(t.Context(), service))
	run(r, service, func(context.Context, *corev1.Service) error { return nil }, reconcile.Options[*corev1.Service]{Resync: 1})
	r.awaitCalls(2)
	assert.Empty(t, r.Sent())
}

func TestChangesToTheOwnerAndItsChildrenEachWakeTheLoop(t *testing.T) {
	r := newRig(t)
	a := r.App("a")
	owned := metav1.ObjectMeta{Namespace: r.Namespace, Name: "child", OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(a, testapi.GroupVersion.WithKind("App"))}}
	secret := &corev1.Secret{ObjectMeta: owned}
	service := &corev1.Service{ObjectMeta: owned, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	job := &batchv1.Job{ObjectMeta: owned, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		RestartPolicy: "Never", Containers: []corev1.Container{{Name: "a", Image: "a"}},
	}}}}
	r.configure = func(b *builder.Builder) {
		spec := builder.WithPredicates(predicates.SpecChanged())
		b.Owns(&corev1.Secret{}, spec).Owns(&corev1.Service{}, spec).Owns(&batchv1.Job{}).
			WithEventFilter(predicates.FieldChanged(func(j *batchv1.Job) int32 { return j.Status.Active }))
	}
	r.run(succeed, options{})
	r.await(a, ready)
	wakes := func(change func()) {
		t.Helper()
		before := r.calls.Load()
		change()
		r.awaitCalls(before + 1)
	}
	for _, child := range []client.Object{secret, service, job} {
		wakes(func() { require.NoError(t, r.Other.Create(t.Context(), child)) })
	}
	wakes(func() { r.Patch(secret, `{"stringData":{"a":"b"}}`) })
	wakes(func() { r.Patch(service, `{"spec":{"selector":{"a":"b"}}}`) })
	wakes(func() { r.Patch(job, `{"status":{"active":1}}`) })
	wakes(func() { r.Patch(a, `{"metadata":{"labels":{"a":"b"}}}`) })
	wakes(func() { r.Patch(a, `{"metadata":{"annotations":{"a":"b"}}}`) })
}

func TestStateIsFreedEvenIfThePredicateDropsDeletes(t *testing.T) {
	r := newRig(t)
	loop, err := reconcile.New(r.mgr.GetClient(), &app{}, func(context.Context, *app) (reconcile.Result, error) { return reconcile.Result{}, nil },
		options{Finalizer: cleanup(succeed), Predicate: predicate.Funcs{DeleteFunc: func(event.DeleteEvent) bool { return false }}})
	require.NoError(t, err)
	require.NoError(t, loop.Builder(r.mgr).Complete(loop))
	testcluster.StartManager(t, r.mgr)
	a := r.App("a")
	r.await(a, ready)
	assert.Equal(t, 1, loop.Remembered())
	r.delete(a)
	r.Eventually("the state is freed", func() bool { return loop.Remembered() == 0 })
}
