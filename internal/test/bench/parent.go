package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/process"
)

// subprocess is an operator in a process of its own, so that its CPU time and heap are nobody else's.
type subprocess struct {
	config childConfig
	server kubernetes.Interface

	process   *process.Process
	questions io.WriteCloser
	replies   *json.Decoder
	// serverCPU is the API server's total at the last Take.
	serverCPU time.Duration
}

func (s *subprocess) Start(context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	config, err := json.Marshal(s.config)
	if err != nil {
		return err
	}
	cmd := exec.Command(program)
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(config)), os.Stderr
	if s.questions, err = cmd.StdinPipe(); err != nil {
		return err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	s.replies = json.NewDecoder(replies)
	if s.process, err = process.Start(cmd); err != nil {
		return err
	}
	_, err = s.Activity() // The first reply comes once the manager runs.
	return err
}

func (s *subprocess) Stop() error {
	p := s.process
	if s.process = nil; p == nil {
		return nil
	}
	_ = s.questions.Close() // It fails only if the process has ended, which Wait reports.
	return p.Wait()
}

func (s *subprocess) Activity() (workload.Activity, error) {
	return ask[workload.Activity](s, askActivity)
}

func (s *subprocess) Take() (workload.Cost, error) {
	cost, err := ask[workload.Cost](s, askCost)
	if err != nil {
		return cost, err
	}
	total, err := serverCPU(s.server)
	cost.ServerCPU, s.serverCPU = total-s.serverCPU, total
	return cost, err
}

func ask[Reply workload.Activity | workload.Cost](s *subprocess, q question) (reply Reply, err error) {
	if err = json.NewEncoder(s.questions).Encode(q); err == nil {
		err = s.replies.Decode(&reply)
	}
	if err != nil {
		return reply, fmt.Errorf("the operator's process does not answer: %w", err)
	}
	return reply, nil
}

// serverCPU reads kube-apiserver's own count of its CPU time.
func serverCPU(server kubernetes.Interface) (time.Duration, error) {
	metrics, err := server.Discovery().RESTClient().Get().AbsPath("/metrics").Timeout(time.Minute).DoRaw(context.Background())
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(metrics)) {
		if value, ok := strings.CutPrefix(line, "process_cpu_seconds_total "); ok {
			seconds, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
			return time.Duration(seconds * float64(time.Second)), err
		}
	}
	return 0, errors.New("the API server's metrics lack process_cpu_seconds_total")
}
