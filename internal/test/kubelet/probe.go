package kubelet

import (
	"context"
	"fmt"
	"net"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	osprocess "github.com/reconcilekit/reconcilekit/internal/test/process"
)

// followReadiness keeps p.ready current until the process ends. A container that is not ready is probed sooner than
// its period says, so that tests need not wait.
func (p *process) followReadiness(probe *corev1.Probe, onChange func()) {
	wait := time.Duration(probe.InitialDelaySeconds) * time.Second
	var contrary int32 // results in a row that differ from p.ready
	for {
		select {
		case <-p.done:
			return
		case <-time.After(wait):
		}
		ready, threshold := p.ready.Load(), probe.SuccessThreshold
		if ready {
			threshold = probe.FailureThreshold
		}
		if passed := p.container.probe(probe) == nil; passed == ready {
			contrary = 0
		} else if contrary++; contrary >= threshold {
			contrary = 0
			p.ready.Store(passed)
			onChange()
		}
		if wait = retryPeriod; p.ready.Load() {
			wait = time.Duration(probe.PeriodSeconds) * time.Second
		}
	}
}

func (c *container) probe(probe *corev1.Probe) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	if probe.TCPSocket != nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(c.ip, c.port(probe.TCPSocket.Port)))
		if err != nil {
			return err
		}
		return conn.Close()
	}

	// A kubelet expands only the variables that have a literal value here.
	literal := map[string]string{}
	for _, v := range c.spec.Env {
		literal[v.Name] = v.Value
	}
	child, err := osprocess.Start(c.command(expandAll(probe.Exec.Command, literal)))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { child.Signal(syscall.SIGKILL) })()
	return child.Wait()
}

func (c *container) port(port intstr.IntOrString) string {
	for _, p := range c.spec.Ports {
		if port.Type == intstr.String && p.Name == port.StrVal {
			return fmt.Sprint(p.ContainerPort)
		}
	}
	return port.String()
}
