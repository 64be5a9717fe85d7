package controller

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/reconcilekit/reconcilekit/backoff"
	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/run"
	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/predicates"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// Name is the operator's field manager, and the prefix of the marks on its children.
const Name = "operator.locust.io"

type reconciler struct {
	client client.Client
	// live confirms what the cache shows, before a step that cannot be undone.
	live client.Reader
	// metadata holds the names of ConfigMaps and Secrets.
	metadata client.Reader
	children *ownership.Children
}

// Setup adds the controller and its watches to mgr.
func Setup(mgr ctrl.Manager) (err error) {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), metadata: mgr.GetCache()}
	recorder := mgr.GetEventRecorder("locust-operator")
	r.children, err = ownership.New(r.client, Name, ownership.Options{
		Kinds:    []client.Object{&batchv1.Job{}, &corev1.Service{}},
		Policy:   recreateJobs,
		Adopt:    ownership.MadeBy(Name),                   // after a restore from backup
		Ready:    func(client.Object) error { return nil }, // A run's progress is read from its Pods.
		Recorder: recorder,
	})
	if err != nil {
		return err
	}
	loop, err := reconcile.New(r.client, &v2.LocustTest{}, r.sync, reconcile.Options[*v2.LocustTest]{
		Finalizer: finalizer.Finalizer[*v2.LocustTest]{Name: "locust.io/finalizer", Cleanup: r.endLoad},
		Finished:  settled,
		Backoff:   backoff.Policy{Cap: 30 * time.Second}, // A retry may be the one that stops load.
		Recorder:  recorder,
	})
	if err != nil {
		return err
	}
	b := loop.Builder(mgr).
		WatchesRawSource(r.children.Source(mgr, &v2.LocustTest{})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(testOfPod), builder.WithPredicates(
			predicates.FieldChanged(func(pod *corev1.Pod) corev1.PodStatus { return pod.Status })))
	for _, kind := range referencedKinds {
		b = b.WatchesRawSource(ownership.ReferenceSource(mgr, &v2.LocustTest{}, metadataOf(kind),
			func(test *v2.LocustTest) []client.ObjectKey { return resources.References(test, kind) }))
	}
	return b.Complete(loop)
}

// recreateJobs lets a Job be replaced, since its Pod template cannot change. Every other child is updated in place.
func recreateJobs(_, child client.Object) ownership.Policy {
	if _, isJob := child.(*batchv1.Job); isJob {
		return ownership.Policy{OnChange: ownership.Recreate}
	}
	return ownership.Policy{}
}

// sync takes a run as far as it can go now. Until the run has ended it returns
// a Wait, which the loop shows as the reason and message of the Ready condition.
func (r *reconciler) sync(ctx context.Context, test *v2.LocustTest) (ctrl.Result, error) {
	result, err := r.step(ctx, test)
	if test.Undecodable != "" {
		// Not Terminal, since a run that is under way must still be followed to its end.
		err = errors.Join(reconcile.Blocked("InvalidValue", errors.New(test.Undecodable)), err)
	}
	return result, err
}

func (r *reconciler) step(ctx context.Context, test *v2.LocustTest) (ctrl.Result, error) {
	stored := test.DeepCopy()
	if err := trackSpec(test); err != nil {
		return ctrl.Result{}, err
	}
	if test.Status.Verdict == nil {
		if err := r.advance(ctx, stored, test); err != nil {
			return ctrl.Result{}, err
		}
	}
	if test.Status.CompletionTime == nil {
		if err := r.stop(ctx, test); err != nil {
			return ctrl.Result{}, err
		}
	}
	return r.report(ctx, test)
}

// advance returns nil once the run's verdict is stored.
func (r *reconciler) advance(ctx context.Context, stored, test *v2.LocustTest) error {
	seen, err := observe(ctx, r.client, test)
	if err == nil && run.Judge(test, seen) != nil {
		// A verdict is final, and the caches of Jobs and Pods may each be behind.
		seen, err = observe(ctx, r.live, test)
	}
	if err != nil {
		return err
	}
	if test.Status.Verdict = run.Judge(test, seen); test.Status.Verdict != nil {
		showSummary(test, seen)
		showHealth(test, seen)
		// Saved now, because stopping destroys the evidence.
		_, err := conditions.PatchStatus(ctx, r.client, stored, test)
		return err
	}
	if !run.Committed(test) {
		if err := r.start(ctx, test, seen); err != nil {
			return err
		}
		// Saved now, or a crash after the workers' release could release others.
		if _, err := conditions.PatchStatus(ctx, r.client, stored, test); err != nil {
			return err
		}
	}
	return r.follow(ctx, test, seen)
}

func observe(ctx context.Context, reader client.Reader, test *v2.LocustTest) (run.Observed, error) {
	var jobs batchv1.JobList
	var pods corev1.PodList
	ofTest := []client.ListOption{
		client.InNamespace(test.Namespace), client.MatchingLabels{resources.NameLabel: resources.NameOf(test)}, client.HasLabels{resources.UIDLabel},
	}
	err := errors.Join(reader.List(ctx, &jobs, ofTest...), reader.List(ctx, &pods, ofTest...))
	return run.Observe(test, jobs.Items, pods.Items), err
}

func testOfPod(_ context.Context, pod client.Object) []reconcile.Request {
	name := pod.GetAnnotations()[resources.TestAnnotation]
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}}
}
