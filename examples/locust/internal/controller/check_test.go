package controller

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/run"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

// releasedSummary is a termination message with only the fields that the released hook wrote.
const releasedSummary = `{"ending":"complete","workers":1,"results":{"complete":true,"requests":10}}`

// nodes stands in for the Job controller, the kubelet and Locust. It counts the
// times that each run's load began.
type nodes map[string]int

func (loads nodes) act(ctx context.Context, c client.Client, namespace string) error {
	var jobs batchv1.JobList
	var pods corev1.PodList
	if err := errors.Join(c.List(ctx, &jobs, client.InNamespace(namespace)), c.List(ctx, &pods, client.InNamespace(namespace))); err != nil {
		return err
	}
	podOf := map[string]*corev1.Pod{}
	for _, pod := range pods.Items {
		podOf[pod.Labels[resources.RoleLabel]] = &pod
	}
	for _, job := range jobs.Items {
		pod := podOf[job.Labels[resources.RoleLabel]]
		var err error
		switch {
		case job.Status.CompletionTime != nil || job.DeletionTimestamp != nil:
		case pod == nil && !run.Idle(&job):
			err = loads.start(ctx, c, &job)
		case pod == nil:
		case pod.Status.Phase == corev1.PodSucceeded:
			job.Status = batchv1.JobStatus{Succeeded: 1, StartTime: &job.CreationTimestamp, CompletionTime: ptr.To(metav1.Now()), Conditions: []batchv1.JobCondition{
				{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
			}}
			err = c.Status().Update(ctx, &job)
		case run.Idle(&job):
			err = c.Delete(ctx, pod)
		case podOf[resources.Worker] != nil:
			pod.Status = podStatus(corev1.PodSucceeded, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: releasedSummary}})
			err = c.Status().Update(ctx, pod)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (loads nodes) start(ctx context.Context, c client.Client, job *batchv1.Job) error {
	if id := job.Labels[resources.UIDLabel] + "/" + job.Labels[resources.RunLabel]; job.Labels[resources.RoleLabel] == resources.Worker {
		if loads[id]++; loads[id] > 1 {
			return fmt.Errorf("the load of run %s began twice", id)
		}
	}
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.Name = job.Namespace, job.Name
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	if err := c.Create(ctx, pod); err != nil {
		return err
	}
	pod.Status = podStatus(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	return c.Status().Update(ctx, pod)
}

func podStatus(phase corev1.PodPhase, state corev1.ContainerState) corev1.PodStatus {
	return corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: resources.Container, State: state}}}
}

// Each fault costs a run for every write. A crash is the likeliest to repeat a load.
func TestACrashAfterAnyWriteNeverRepeatsARun(t *testing.T) { checkFaults(t, "crash-after") }

func TestSlowNoFaultRepeatsARun(t *testing.T) {
	testcluster.Slow(t)
	checkFaults(t, "")
}

// checkFaults plays a run that passes and one that is aborted, under one fault or, if only is empty, under all.
func checkFaults(t *testing.T, only string) {
	t.Parallel()
	create := func(ctx context.Context, c client.Client, namespace string) error {
		return c.Create(ctx, &v2.LocustTest{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "load"},
			Spec: v2.LocustTestSpec{
				Image:  "locust",
				Master: v2.MasterSpec{NodeSpec: v2.NodeSpec{Command: "locust"}},
				Worker: v2.WorkerSpec{NodeSpec: v2.NodeSpec{Command: "locust"}, Replicas: 1},
			},
		})
	}
	// expect checks the end of the step before, then edits the spec.
	expect := func(reason string, jobCount int, spec string) reconciletest.Step {
		return func(ctx context.Context, c client.Client, namespace string) error {
			var test v2.LocustTest
			var jobs batchv1.JobList
			if err := errors.Join(c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "load"}, &test), c.List(ctx, &jobs, client.InNamespace(namespace))); err != nil {
				return err
			}
			if test.Status.CompletionTime == nil || test.Status.Verdict.Reason != reason || len(jobs.Items) != jobCount {
				return fmt.Errorf("want %s and %d Jobs, have %d Jobs and %v", reason, jobCount, len(jobs.Items), test.Status.Conditions)
			}
			return c.Patch(ctx, &test, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)))
		}
	}
	report, err := reconciletest.Check(t.Context(), cluster.Get(t).Config, reconciletest.Scenario{
		Options:   managerOptions(t),
		Setup:     Setup,
		Only:      only,
		StandIn:   nodes{}.act,
		Invariant: onlyTheRecordedJobIsReleased,
		Known:     map[string]string{"failing": "an aborted test ends with a Terminal error"},
		Steps: []reconciletest.Step{
			create,
			expect(v2.ReasonPassed, 2, `{"runToken":"2","abort":true,"ttlSecondsAfterFinished":0}`),
			expect(v2.ReasonAborted, 0, `{}`),
		},
	})
	require.NoError(t, err)
	t.Log(report)
	require.NoError(t, report.Err())
	require.Len(t, report.Findings, 1)
}

// onlyTheRecordedJobIsReleased holds that no worker Job may send load unless the stored status names it.
func onlyTheRecordedJobIsReleased(ctx context.Context, c client.Client, namespace string) error {
	var test v2.LocustTest
	var job batchv1.Job
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "load"}, &test); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "load-worker"}, &job); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !run.Idle(&job) && ptr.Deref(test.Status.Run, v2.Run{}).WorkerJobUID != job.UID {
		return errors.New("the worker Job runs, but the status does not name it")
	}
	return nil
}
