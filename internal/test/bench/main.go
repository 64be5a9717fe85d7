// Bench runs one workload through reconcilekit and through other ways to write an operator, on a real API
// server, and prints what each cost as Markdown. docs/performance.md has the method and the figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
)

func main() {
	// The rivals' conflicts are counted, and would flood the output.
	logf.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if config := os.Getenv(childVariable); config != "" {
		err = serve(ctx, config)
	} else {
		err = run(ctx, os.Args[1:], os.Stdout)
	}
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type options struct {
	// These are the numbers of Apps for each table.
	counted, delayed, timed, scale, weighed int

	rounds, bystanders int
	delay              time.Duration
	rivals             []rival
	// trial has the settings that all trials share.
	trial trial
}

func parse(args []string) (options, error) {
	o := options{trial: trial{rest: 300 * time.Millisecond}}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.IntVar(&o.counted, "counted", 50, "Apps for the table of requests; 0 skips it")
	flags.IntVar(&o.delayed, "delayed", 20, "Apps for the table of latency; 0 skips it")
	flags.IntVar(&o.timed, "timed", 500, "Apps for the table of CPU time; 0 skips it")
	flags.IntVar(&o.scale, "scale", 0, "Apps for one more timed run of careful and reconcilekit, such as 10000")
	flags.IntVar(&o.weighed, "weighed", 1000, "Apps for the tables of heap; 0 skips them")
	flags.IntVar(&o.rounds, "rounds", 3, "measurements of each figure, of which the median is shown")
	flags.IntVar(&o.bystanders, "bystanders", 10000, "unrelated Secrets and ConfigMaps in the table of heap")
	flags.DurationVar(&o.delay, "delay", 20*time.Millisecond, "delay of every request in the table of latency")
	flags.BoolVar(&o.trial.realistic, "realistic", false, "use labelled children and the 2 KB Deployment for requests, latency and CPU time")
	flags.DurationVar(&o.trial.lag, "lag", 0, "delay of every watch event, such as 50ms")
	flags.StringVar(&o.trial.profiles, "profiles", "", "`folder` for profiles of each operator process and of its API server")
	only := flags.String("operators", strings.Join(names(rivals), ","), "operators to run")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	for name := range strings.SplitSeq(*only, ",") {
		r, err := findRival(name)
		if err != nil {
			return o, err
		}
		o.rivals = append(o.rivals, r)
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case min(o.counted, o.delayed, o.timed, o.scale, o.weighed, o.bystanders) < 0 || min(o.trial.lag, o.delay) < 0:
		return o, errors.New("a number or a duration cannot be negative")
	case o.rounds < 1:
		return o, errors.New("-rounds must be at least 1")
	case o.scale > 0 && o.timed == 0:
		return o, errors.New("-scale is compared with -timed, which must not be 0")
	case o.trial.profiles != "":
		return o, os.MkdirAll(o.trial.profiles, 0o750)
	}
	return o, nil
}

func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(out, machine()); err != nil {
		return err
	}
	for _, table := range []func(context.Context) (string, error){o.requests, o.latency, o.cpu, o.bareHeap, o.realisticHeap} {
		text, err := table(ctx)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
	}
	return nil
}
