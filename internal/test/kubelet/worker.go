package kubelet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

const (
	retryPeriod = 250 * time.Millisecond
	// minimumGrace is what a kubelet allows even when a Pod is deleted by force.
	minimumGrace = 2 * time.Second
	restartDelay = time.Second

	reasonEvicted = "Evicted"
)

// worker takes one Pod from scheduling to deletion.
type worker struct {
	kubelet *Kubelet
	address address
	wake    chan struct{}
	pod     atomic.Pointer[corev1.Pod] // as last seen on the server
	removed atomic.Bool                // the Pod is gone from the server
	evicted atomic.Bool
	process atomic.Pointer[process] // the latest

	// Only run's goroutine uses the rest.
	startTime       metav1.Time // when the Pod was first seen on our Node
	waiting         corev1.ContainerStateWaiting
	reason, message string    // why the Pod failed, if that was not its process's doing
	stopping        time.Time // when SIGTERM was sent
	mountFailure    string    // the last one reported
	restarts        int32
	lastState       corev1.ContainerState // of the process before the latest
}

func newWorker(k *Kubelet, pod *corev1.Pod) *worker {
	w := &worker{kubelet: k, address: claimAddress(), wake: make(chan struct{}, 1)}
	w.update(pod)
	return w
}

func (w *worker) update(pod *corev1.Pod) {
	w.pod.Store(pod)
	w.poke()
}

func (w *worker) remove() {
	w.removed.Store(true)
	w.poke()
}

func (w *worker) poke() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *worker) alive() bool {
	p := w.process.Load()
	return p != nil && p.alive()
}

func (w *worker) ready() bool { return w.alive() && w.process.Load().ready.Load() }

// ending reports whether the Pod is being stopped for good.
func (w *worker) ending(pod *corev1.Pod) bool { return w.reason != "" || pod.DeletionTimestamp != nil }

// restartsAfter reports whether p, which has ended, is to be followed by another process.
func (w *worker) restartsAfter(pod *corev1.Pod, p *process) bool {
	switch {
	case w.ending(pod):
		return false
	case pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure:
		return p.result.ExitCode != 0
	}
	return pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
}

func (w *worker) run(ctx context.Context) {
	defer w.address.release()
	ticker := time.NewTicker(retryPeriod)
	defer ticker.Stop()
	for w.alive() || !w.removed.Load() {
		select {
		case <-ctx.Done():
			if p := w.process.Load(); p != nil {
				p.kill()
			}
			return
		case <-w.wake:
		case <-ticker.C:
		}
		pod := w.pod.Load()
		w.kubelet.logRetry(ctx, w.step(ctx, pod), pod)
	}
}

// step does the next thing that the Pod needs, and is safe to repeat.
func (w *worker) step(ctx context.Context, pod *corev1.Pod) error {
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	switch {
	case w.removed.Load():
		w.stop(0)
		return nil
	case pod.Spec.NodeName == "":
		return w.schedule(ctx, pod)
	case pod.Spec.NodeName != w.kubelet.node:
		return nil
	case finished && w.alive():
		w.stop(0)
		return nil
	case finished && pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0:
		return w.kubelet.api.Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: ptr.To[int64](0),
			Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
		})
	case finished:
		return nil
	}

	if w.startTime.IsZero() {
		w.startTime = metav1.Now()
	}
	p := w.process.Load()
	ended := p != nil && !p.alive()
	if completed := ended && !w.restartsAfter(pod, p); !completed {
		w.noteDisruption(pod)
	}
	switch {
	case pod.DeletionTimestamp != nil:
		w.stop(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
	case w.reason != "":
		w.stop(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
	case p == nil:
		w.start(ctx, pod)
	case ended && w.restartsAfter(pod, p) && time.Since(p.endedAt) >= restartDelay:
		w.start(ctx, pod)
	}
	return w.saveStatus(ctx, pod, w.status(pod))
}

// noteDisruption records why the kubelet itself ends the Pod, if it does.
func (w *worker) noteDisruption(pod *corev1.Pod) {
	deadline := pod.Spec.ActiveDeadlineSeconds
	switch {
	case w.evicted.Load():
		w.reason, w.message = reasonEvicted, "The node was low on resource: memory."
	case deadline != nil && time.Since(w.startTime.Time).Seconds() >= float64(*deadline):
		w.reason, w.message = "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
	}
}

func (w *worker) schedule(ctx context.Context, pod *corev1.Pod) error {
	status := *pod.Status.DeepCopy()
	if pod.DeletionTimestamp != nil {
		// On a cluster the Pod garbage collector does this, and a Job may be waiting for it.
		status.Phase = corev1.PodFailed
		return w.saveStatus(ctx, pod, status)
	}
	node, err := w.kubelet.api.Nodes().Get(ctx, w.kubelet.node, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)) {
		setCondition(&status, corev1.PodScheduled, false, corev1.PodReasonUnschedulable,
			"0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.")
		return w.saveStatus(ctx, pod, status)
	}
	if _, err := w.kubelet.claimDirs(ctx, pod); err != nil {
		setCondition(&status, corev1.PodScheduled, false, corev1.PodReasonUnschedulable, "0/1 nodes are available: "+err.Error()+".")
		return w.saveStatus(ctx, pod, status)
	}
	return w.kubelet.api.Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node.Name},
	}, metav1.CreateOptions{})
}

// start starts the process, or records why it cannot yet or ever.
func (w *worker) start(ctx context.Context, pod *corev1.Pod) {
	if err := checkSupported(pod); err != nil {
		w.reason, w.message = "Unsupported", err.Error()
		return
	}
	c := &container{
		api: w.kubelet.api, pod: pod, spec: &pod.Spec.Containers[0], ip: w.address.ip,
		dir: filepath.Join(w.kubelet.opts.Dir, fmt.Sprintf("%.63s_%s", pod.Name, pod.UID)),
	}
	previous := w.process.Load()
	if previous == nil && !w.mount(ctx, c) {
		return
	}
	var err error
	if c.image, err = w.kubelet.opts.pull(c.spec.Image); err != nil {
		w.notePullFailure(c.spec.Image, err)
		return
	}
	if c.env, err = c.environment(ctx); err == nil {
		err = c.image.verifyNonRoot(pod, c.spec)
	}
	if err != nil {
		w.waiting = corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()}
		return
	}
	argv := c.commandLine()
	if err := w.kubelet.resolveHosts(ctx, c, argv); err != nil {
		w.waiting = corev1.ContainerStateWaiting{Reason: "ContainerCreating", Message: err.Error()}
		return
	}
	if previous != nil {
		w.restarts, w.lastState = w.restarts+1, previous.state()
	}
	w.waiting = corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"} // for when this process has ended
	w.process.Store(startProcess(c, argv, w.poke))
}

func (w *worker) mount(ctx context.Context, c *container) bool {
	claims, err := w.kubelet.claimDirs(ctx, c.pod)
	if err == nil {
		err = c.mountVolumes(ctx, claims)
	}
	if err != nil {
		// A kubelet names the cause only in an event.
		w.waiting = corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
		w.reportMountFailure(ctx, c.pod, err.Error())
	}
	return err == nil
}

func (w *worker) notePullFailure(image string, err error) {
	if w.waiting.Reason != "ErrImagePull" && w.waiting.Reason != "ImagePullBackOff" {
		w.waiting = corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: err.Error()}
		return
	}
	w.waiting = corev1.ContainerStateWaiting{
		Reason:  "ImagePullBackOff",
		Message: fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %v", image, err),
	}
}

// stop sends SIGTERM on the first call, and SIGKILL on a call after the grace period.
func (w *worker) stop(graceSeconds int64) {
	switch p := w.process.Load(); {
	case p == nil:
	case w.stopping.IsZero():
		w.stopping = time.Now()
		_ = p.signal(syscall.SIGTERM) // It fails only if the process has ended.
	case time.Since(w.stopping).Seconds() >= max(float64(graceSeconds), minimumGrace.Seconds()):
		p.kill()
	}
}

func (w *worker) saveStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status = status
	_, err := w.kubelet.api.Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func (w *worker) reportMountFailure(ctx context.Context, pod *corev1.Pod, message string) {
	if message == w.mountFailure {
		return
	}
	now := metav1.Now()
	_, err := w.kubelet.api.Events(pod.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: pod.Name + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
		},
		Type: corev1.EventTypeWarning, Reason: "FailedMount", Message: message,
		Source: corev1.EventSource{Component: "kubelet-stand-in", Host: w.kubelet.node},
		Count:  1, FirstTimestamp: now, LastTimestamp: now,
	}, metav1.CreateOptions{})
	if err == nil {
		w.mountFailure = message
	}
}

// checkSupported refuses what the stand-in could only pretend to run.
func checkSupported(pod *corev1.Pod) error {
	if len(pod.Spec.Containers) != 1 || len(pod.Spec.InitContainers) != 0 {
		return errors.New("the stand-in for the kubelet runs only Pods with one container")
	}
	if probe := pod.Spec.Containers[0].ReadinessProbe; probe != nil && probe.TCPSocket == nil && probe.Exec == nil {
		return errors.New("the stand-in for the kubelet runs only tcpSocket and exec probes")
	}
	for _, v := range pod.Spec.Volumes {
		if v.EmptyDir == nil && v.PersistentVolumeClaim == nil && projectionsOf(v) == nil {
			return fmt.Errorf("the stand-in for the kubelet cannot provide volume %q", v.Name)
		}
	}
	return nil
}
