package kubelet

import (
	"slices"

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

	var state corev1.ContainerState
	switch p := w.process.Load(); {
	case p != nil:
		state = p.state()
	case w.reason != "" || pod.DeletionTimestamp != nil:
		// This is what a kubelet reports of a container that it never started.
		state.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}
	default:
		state.Waiting = ptr.To(w.waiting)
	}

	running, notReady := state.Running != nil, "ContainersNotReady"
	switch {
	case state.Waiting != nil:
		status.Phase = corev1.PodPending
	case running:
		status.Phase, notReady = corev1.PodRunning, ""
	case state.Terminated.ExitCode == 0 && w.reason == "":
		status.Phase, notReady = corev1.PodSucceeded, "PodCompleted"
	default:
		status.Phase, notReady = corev1.PodFailed, "PodFailed"
		status.Reason, status.Message = w.reason, w.message
	}
	setCondition(&status, corev1.PodScheduled, true, "", "")
	setCondition(&status, corev1.PodInitialized, true, "", "")
	setCondition(&status, corev1.ContainersReady, running, notReady, "")
	setCondition(&status, corev1.PodReady, running, notReady, "")

	status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, State: state, Ready: running, Started: &running,
		})
	}
	return status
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
