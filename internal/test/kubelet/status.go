package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// status is the Pod's status as it is now. Times are cut to seconds, so that it equals what the server stored.
func (w *worker) status(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.StartTime = ptr.To(w.startTime.Rfc3339Copy())
	status.HostIP, status.HostIPs = sharedAddress, []corev1.HostIP{{IP: sharedAddress}}
	status.PodIP, status.PodIPs = w.address.ip, []corev1.PodIP{{IP: w.address.ip}}

	container := w.containerStatus(pod)
	end := container.State.Terminated
	switch {
	case end != nil && w.sandboxStopped(pod):
		status.Phase, status.Reason, status.Message = corev1.PodFailed, w.reason, w.message
		if end.ExitCode == 0 && w.reason == "" {
			status.Phase = corev1.PodSucceeded
		}
	case w.process.Load() == nil:
		status.Phase = corev1.PodPending
	default:
		status.Phase = corev1.PodRunning
	}
	if status.Reason == reasonEvicted {
		setCondition(&status, corev1.DisruptionTarget, true, corev1.PodReasonTerminationByKubelet, w.message)
	}

	var notReady string
	switch {
	case status.Phase == corev1.PodSucceeded:
		notReady = "PodCompleted"
	case status.Phase == corev1.PodFailed:
		notReady = "PodFailed"
	case !container.Ready:
		notReady = "ContainersNotReady"
	}
	setCondition(&status, corev1.PodScheduled, true, "", "")
	setCondition(&status, corev1.PodInitialized, true, "", "")
	setCondition(&status, corev1.ContainersReady, container.Ready, notReady, "")
	setCondition(&status, corev1.PodReady, container.Ready, notReady, "")

	status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		container.Name, container.Image = c.Name, c.Image
		status.ContainerStatuses = append(status.ContainerStatuses, container)
	}
	return status
}

func (w *worker) containerStatus(pod *corev1.Pod) corev1.ContainerStatus {
	status := corev1.ContainerStatus{RestartCount: w.restarts, LastTerminationState: w.lastState}
	switch p := w.process.Load(); {
	case p != nil:
		status.State = p.state()
		if status.State.Terminated != nil && w.restartsAfter(pod, p) {
			status.LastTerminationState, status.State = status.State, corev1.ContainerState{Waiting: ptr.To(w.waiting)}
		}
		status.Ready = status.State.Running != nil && p.ready.Load()
	case w.ending(pod):
		// This is what a kubelet reports of a container that it never started.
		status.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}
	default:
		status.State.Waiting = ptr.To(w.waiting)
	}
	status.Started = ptr.To(status.State.Running != nil)
	return status
}

// sandboxStopped reports whether a Pod whose container has ended for good may take its final phase. A kubelet holds
// that back until it has stopped the sandbox, so the container's end is always stored first.
func (w *worker) sandboxStopped(pod *corev1.Pod) bool {
	p := w.process.Load()
	if p == nil {
		return true
	}
	endStored := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil })
	return endStored && time.Since(p.endedAt) >= w.kubelet.opts.SandboxStop(pod)
}

func setCondition(status *corev1.PodStatus, typ corev1.PodConditionType, value bool, reason, message string) {
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == typ })
	if i < 0 {
		i = len(status.Conditions)
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: typ})
	}
	want := corev1.ConditionFalse
	if value {
		want = corev1.ConditionTrue
	}
	c := &status.Conditions[i]
	if c.Status != want {
		c.Status, c.LastTransitionTime = want, metav1.Now().Rfc3339Copy()
	}
	c.Reason, c.Message = reason, message
}
