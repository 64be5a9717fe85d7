package kubelet

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	osprocess "github.com/reconcilekit/reconcilekit/internal/test/process"
)

// A kubelet's limits on a termination message.
const maxMessageBytes, maxLogBytes, maxLogLines = 4096, 2048, 80

// process is a container that was started.
type process struct {
	container *container
	child     *osprocess.Process
	pid       int
	startedAt metav1.Time
	ready     atomic.Bool // by its probe
	done      chan struct{}
	// These are set before done is closed.
	result  corev1.ContainerStateTerminated
	endedAt time.Time
}

// startProcess calls onChange when the process has ended, or its readiness has changed. One that cannot start ends at
// once, as under containerd.
func startProcess(c *container, argv []string, onChange func()) *process {
	p := &process{container: c, startedAt: metav1.Now().Rfc3339Copy(), done: make(chan struct{})}
	finish := func(result corev1.ContainerStateTerminated) {
		result.StartedAt, result.FinishedAt = p.startedAt, metav1.Now().Rfc3339Copy()
		p.result, p.endedAt = result, time.Now()
		close(p.done)
		onChange()
	}
	cmd := c.command(argv)
	if err := p.start(cmd); err != nil {
		finish(corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: err.Error()})
		return p
	}
	p.pid = cmd.Process.Pid
	if probe := c.spec.ReadinessProbe; probe != nil {
		go p.followReadiness(probe, onChange)
	} else {
		p.ready.Store(true)
	}
	go func() {
		<-p.child.Done()
		// A container ends with its first process, so what that started goes too.
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
		finish(p.resultOf(cmd.ProcessState))
	}()
	return p
}

func (p *process) start(cmd *exec.Cmd) error {
	c := p.container
	err := errors.Join(
		c.image.install(c.programs(), c.ip),
		os.MkdirAll(cmd.Dir, 0o700),
		os.MkdirAll(c.hostPath("/tmp"), 0o700),
		writeFile(c.hostPath(c.spec.TerminationMessagePath), nil),
	)
	if err != nil {
		return err
	}
	log, err := os.Create(p.logPath())
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // The child has its own descriptor.
	cmd.Stdout, cmd.Stderr = log, log
	p.child, err = osprocess.Start(cmd)
	return err
}

func (p *process) resultOf(state *os.ProcessState) corev1.ContainerStateTerminated {
	result := corev1.ContainerStateTerminated{ExitCode: int32(state.ExitCode()), Reason: "Error"}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		result.ExitCode = 128 + int32(status.Signal())
	}
	if result.ExitCode == 0 {
		result.Reason = "Completed"
	}

	// A file that the process removed is an empty message.
	c := p.container
	written, _ := os.ReadFile(c.hostPath(c.spec.TerminationMessagePath))
	result.Message = lastBytes(c.unmapPaths(string(written)), maxMessageBytes)
	if result.Message == "" && result.ExitCode != 0 && c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		log, _ := p.log()
		result.Message = lastLines(lastBytes(log, maxLogBytes), maxLogLines)
	}
	return result
}

func lastBytes(s string, n int) string { return strings.ToValidUTF8(s[max(0, len(s)-n):], "") }

func lastLines(s string, n int) string {
	lines := strings.SplitAfter(s, "\n")
	if lines[len(lines)-1] == "" {
		n++
	}
	return strings.Join(lines[max(0, len(lines)-n):], "")
}

func (p *process) alive() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (p *process) state() corev1.ContainerState {
	if p.alive() {
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: p.startedAt}}
	}
	return corev1.ContainerState{Terminated: p.result.DeepCopy()}
}

func (p *process) signal(sig syscall.Signal) error {
	if !p.alive() {
		return os.ErrProcessDone
	}
	isPID1 := !ptr.Deref(p.container.pod.Spec.ShareProcessNamespace, false)
	if isPID1 && !p.reachesPID1(sig) {
		return nil
	}
	return syscall.Kill(p.pid, sig)
}

var awaitedSignals = regexp.MustCompile(`(?m)^Sig(?:Cgt|Blk):\s*(\w+)`)

// reachesPID1 reports whether the kernel would deliver sig if the process were the first of a PID namespace: only if it
// catches or blocks sig, or none can. Without /proc every signal is delivered.
func (p *process) reachesPID1(sig syscall.Signal) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	if err != nil || sig == syscall.SIGKILL || sig == syscall.SIGSTOP || sig == syscall.SIGCONT {
		return true
	}
	for _, match := range awaitedSignals.FindAllSubmatch(status, -1) {
		if mask, _ := strconv.ParseUint(string(match[1]), 16, 64); mask&(1<<(sig-1)) != 0 {
			return true
		}
	}
	return false
}

// kill returns when the process has ended.
func (p *process) kill() {
	_ = p.signal(syscall.SIGKILL) // It fails only if the process has ended.
	<-p.done
}

func (p *process) logPath() string { return filepath.Join(p.container.dir, "log") }

func (p *process) log() (string, error) {
	log, err := os.ReadFile(p.logPath())
	return p.container.unmapPaths(string(log)), err
}
