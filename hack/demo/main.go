// Command demo runs a distributed Locust test through the example operator, on a control plane that it starts on
// loopback. Run it with `make demo` or `make cluster`, which install and build the programs that it needs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	crds   = "examples/locust/config/crd/bases"
	sample = "examples/locust/config/samples/demo.yaml"
	// sampleHost is the address in the sample that stands for the system under test.
	sampleHost = "http://127.0.0.1:8080"
)

var errInterrupted = errors.New("interrupted")

func main() {
	operator := flag.String("operator", "bin/locust-operator", "the operator's binary")
	stay := flag.Bool("stay", false, "run no test, and keep everything running until interrupted")
	flag.Parse()
	logf.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	if err := run(interruptible(), *operator, *stay); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// interruptible returns a context that ends at the first signal. Later ones are ignored, so that the clean-up finishes.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	go func() {
		<-signals
		cancel(errInterrupted)
	}()
	return ctx
}

func run(ctx context.Context, operator string, stay bool) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var s stage
	defer s.stop()

	err := s.start(ctx, operator, fail)
	switch {
	case err == nil && stay:
		s.printUsage()
		<-ctx.Done()
	case err == nil:
		err = s.runSample(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		// It explains the failure better than the "context canceled" that it led to.
		err = cause
	}
	if stay && errors.Is(err, errInterrupted) {
		return nil
	}
	return err
}

var started = time.Now()

func say(format string, args ...any) {
	fmt.Printf("%5.1fs  %s\n", time.Since(started).Seconds(), fmt.Sprintf(format, args...))
}
