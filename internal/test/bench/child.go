package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// childVariable makes this program an operator. Its value is a childConfig in JSON.
const childVariable = "RECONCILEKIT_BENCH_OPERATOR"

type childConfig struct {
	Rival, Kubeconfig string
	// Namespace limits the operator's cache, so that several can share a cluster.
	Namespace string
	// Lag holds back each watch event, and Delay each request.
	Lag, Delay time.Duration
	// Profiles is a folder for CPU and heap profiles, or empty.
	Profiles string
}

// question is what the parent writes to the child's input. The child replies to each with one JSON value.
type question string

const askActivity, askCost question = "activity", "cost"

// serve runs one operator and answers questions about it until its input ends.
func serve(ctx context.Context, encoded string) error {
	var config childConfig
	if err := json.Unmarshal([]byte(encoded), &config); err != nil {
		return fmt.Errorf("reading %s: %w", childVariable, err)
	}
	r, err := findRival(config.Rival)
	if err != nil {
		return err
	}
	cfg, err := clientcmd.BuildConfigFromFlags("", config.Kubeconfig)
	if err != nil {
		return err
	}
	cfg.QPS = -1 // As controller-runtime's own loader sets it.
	if config.Lag > 0 {
		cfg = (&testcluster.Lag{Delay: config.Lag}).Wrap(cfg)
	}
	if config.Delay > 0 {
		cfg = testcluster.Intercept(cfg, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			time.Sleep(config.Delay)
			return next.RoundTrip(req)
		})
	}
	operator := r.inProcess(cfg, config.Namespace)
	stopProfile, err := profile(config)
	if err != nil {
		return err
	}
	since := cpuTime()
	if err := operator.Start(ctx); err != nil {
		return err
	}
	return errors.Join(answer(operator, since), stopProfile(), operator.Stop())
}

func answer(operator *workload.InProcess, since time.Duration) error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var q question
		if err := in.Decode(&q); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if q == askActivity {
			activity, err := operator.Activity()
			if err := errors.Join(err, out.Encode(activity)); err != nil {
				return err
			}
			continue
		}
		used := cpuTime() - since
		cost, err := operator.Take()
		cost.CPU, cost.Heap = used, liveHeap()
		if err := errors.Join(err, out.Encode(cost)); err != nil {
			return err
		}
		since = cpuTime() // The measuring is not the operator's work.
	}
}

// cpuTime is this process's user and system time, the garbage collector's included.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // A sync.Pool lets go in the second cycle.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func profileName(folder, rival string) string {
	return filepath.Join(folder, rival+"-"+time.Now().Format("150405.000"))
}

func profile(config childConfig) (stop func() error, err error) {
	if config.Profiles == "" {
		return func() error { return nil }, nil
	}
	name := profileName(config.Profiles, config.Rival)
	cpu, err := os.Create(name + "-cpu.prof")
	if err != nil {
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		heap, err := os.Create(name + "-heap.prof")
		if err != nil {
			return errors.Join(err, cpu.Close())
		}
		return errors.Join(cpu.Close(), pprof.WriteHeapProfile(heap), heap.Close())
	}, pprof.StartCPUProfile(cpu)
}
