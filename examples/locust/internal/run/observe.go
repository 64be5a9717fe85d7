// Package run reads a LocustTest's Jobs and Pods: which are of the current run,
// how that has ended, and what is about to end by itself. It sends no request.
package run

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/locust"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
)

// Observed is what exists of a test.
type Observed struct {
	// Master and Worker are of the current run.
	Master, Worker Role
	// Jobs, and those Pods that have not ended, are of any run, also of one from before a restore.
	Jobs []*batchv1.Job
	Pods []*corev1.Pod
	// Leftovers says that another run, or a deleted Job, has left something that has to go first.
	Leftovers bool
}

// Role is a Job, or nil, and its Pods.
type Role struct {
	Job  *batchv1.Job
	Pods []*corev1.Pod
}

// Observe sorts the Jobs and Pods that bear test's name.
func Observe(test *v2.LocustTest, jobs []batchv1.Job, pods []corev1.Pod) (seen Observed) {
	restored := func(obj client.Object) bool { return obj.GetLabels()[resources.UIDLabel] != string(test.UID) }
	roleOf := func(obj client.Object) *Role {
		if restored(obj) || obj.GetLabels()[resources.RunLabel] != resources.RunID(test) {
			return nil
		}
		return map[string]*Role{resources.Master: &seen.Master, resources.Worker: &seen.Worker}[obj.GetLabels()[resources.RoleLabel]]
	}
	for _, job := range jobs {
		seen.Jobs = append(seen.Jobs, &job)
		switch role := roleOf(&job); {
		case restored(&job): // It cannot be pruned, but is taken back and replaced.
		case role == nil:
			seen.Leftovers = true
		case job.DeletionTimestamp == nil:
			role.Job = &job
		}
	}
	// In order, so that a message names the same Pod on every pass.
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	for _, pod := range pods {
		role := roleOf(&pod)
		if role != nil && role.Job != nil && metav1.IsControlledBy(&pod, role.Job) {
			role.Pods = append(role.Pods, &pod)
		}
		if !ended(&pod) {
			seen.Pods = append(seen.Pods, &pod)
			seen.Leftovers = seen.Leftovers || role == nil || metav1.GetControllerOf(&pod) == nil
		}
	}
	return seen
}

// Committed reports whether the run may have sent load.
func Committed(test *v2.LocustTest) bool { return test.Status.Run.WorkerJobUID != "" }

// Summary returns the master's account of the run, once it has ended.
func (o Observed) Summary() (locust.Summary, bool) {
	return locust.ParseSummary(ptr.Deref(o.Master.exit(), corev1.ContainerStateTerminated{}).Message)
}

// Idle reports whether job will start no Pod.
func Idle(job *batchv1.Job) bool {
	return job == nil || ptr.Deref(job.Spec.Suspend, false) ||
		conditions.IsTrue(job, string(batchv1.JobComplete)) || conditions.IsTrue(job, string(batchv1.JobFailed))
}

// Started counts the Pods whose container has been started.
func (r Role) Started() (n int) {
	for _, pod := range r.Pods {
		if s := state(pod); s.Running != nil || s.Terminated != nil {
			n++
		}
	}
	return n
}

// Obstacle returns what a Pod's status says keeps it from starting, or no reason.
func (r Role) Obstacle() (reason, message string) {
	for _, pod := range r.Pods {
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
				return c.Reason, "Pod " + pod.Name + ": " + c.Message
			}
		}
		if waiting := state(pod).Waiting; waiting != nil && waiting.Message != "" {
			if reason = waiting.Reason; reason == "ErrImagePull" || reason == "ImagePullBackOff" { // The two alternate.
				reason = "ImagePullFailed"
			}
			return reason, "Pod " + pod.Name + ": " + waiting.Message
		}
	}
	return "", ""
}

// Stuck returns the Job if it lacks Pods, or else a Pod that has not started,
// provided that no Pod was made within the given time.
func (r Role) Stuck(quiet time.Duration) client.Object {
	recent := func(pod *corev1.Pod) bool { return time.Since(pod.CreationTimestamp.Time) < quiet }
	if r.Job == nil || time.Since(r.Job.CreationTimestamp.Time) < quiet || slices.ContainsFunc(r.Pods, recent) {
		return nil
	}
	if len(r.Pods) < int(ptr.Deref(r.Job.Spec.Parallelism, 1)) {
		return r.Job
	}
	if i := slices.IndexFunc(r.Pods, func(pod *corev1.Pod) bool { return state(pod).Waiting != nil }); i >= 0 {
		return r.Pods[i]
	}
	return nil
}

func (r Role) running() bool {
	return slices.ContainsFunc(r.Pods, func(pod *corev1.Pod) bool { return state(pod).Running != nil })
}

// exit returns how the role's first Pod ended, or nil.
func (r Role) exit() *corev1.ContainerStateTerminated {
	if len(r.Pods) == 0 {
		return nil
	}
	return state(r.Pods[0]).Terminated
}

// failed returns a Pod that failed of itself, not for being deleted, or nil.
func (r Role) failed() *corev1.Pod {
	for _, pod := range r.Pods {
		exitCode := ptr.Deref(state(pod).Terminated, corev1.ContainerStateTerminated{}).ExitCode
		if failed := pod.Status.Phase == corev1.PodFailed || exitCode != 0; failed && pod.DeletionTimestamp == nil {
			return pod
		}
	}
	return nil
}

// failure returns the condition which says that the Job has failed or is failing. It has no reason if there is none.
func (r Role) failure() metav1.Condition {
	for _, typ := range []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed} {
		if r.Job != nil && conditions.IsTrue(r.Job, string(typ)) {
			c, _ := conditions.Get(r.Job, string(typ))
			return c
		}
	}
	return metav1.Condition{}
}

// lostAt returns when the role lost a Pod, if it has.
func (r Role) lostAt() (at time.Time, lost bool) {
	if failure := r.failure(); failure.Reason != "" {
		return failure.LastTransitionTime.Time, true
	}
	if pod := r.failed(); pod != nil {
		return ptr.Deref(state(pod).Terminated, corev1.ContainerStateTerminated{}).FinishedAt.Time, true
	}
	return at, false
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// state returns the state of Locust's container, which an injected sidecar may outlive.
func state(pod *corev1.Pod) corev1.ContainerState {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == resources.Container {
			return c.State
		}
	}
	return corev1.ContainerState{}
}
