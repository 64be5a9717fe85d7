// Bench runs one workload through reconcilekit and four other ways to write an operator, on a real API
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
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
)

var (
	life = []workload.Step{
		workload.Create, workload.Restart, workload.ChangeSpec, workload.EditByHand,
		workload.RollOut, workload.TouchSecret, workload.DropKey, workload.Delete,
	}
	timedSteps = []workload.Step{workload.Create, workload.Restart, workload.TouchSecret}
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
	counted, timed, scale, rounds int
	rivals                        []rival
	// trial has the settings that all trials share.
	trial trial
}

func parse(args []string) (options, error) {
	o := options{trial: trial{rest: 500 * time.Millisecond}}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.IntVar(&o.counted, "counted", 200, "Apps for the table of requests; 0 skips it")
	flags.IntVar(&o.timed, "timed", 1000, "Apps for the table of time and memory; 0 skips it")
	flags.IntVar(&o.rounds, "rounds", 1, "timed runs of each operator, of which the median is shown")
	flags.IntVar(&o.scale, "scale", 0, "Apps for one more timed run of careful and reconcilekit, such as 10000")
	flags.BoolVar(&o.trial.realistic, "realistic", false, "use labelled children and the 2 KB Deployment")
	flags.BoolVar(&o.trial.strip, "strip", false, "strip managedFields from the cache of every operator but reconcilekit")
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
	case min(o.counted, o.timed, o.scale) < 0 || o.trial.lag < 0:
		return o, errors.New("-counted, -timed, -scale and -lag cannot be negative")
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
	load := loadAverage()
	counted, err := o.measure(ctx, o.rivals, o.counted, 1, life)
	if err != nil {
		return err
	}
	timed, err := o.measure(ctx, o.among(careful, flux, kit), o.timed, o.rounds, timedSteps)
	if err != nil {
		return err
	}
	scaled, err := o.measure(ctx, o.among(careful, kit), o.scale, 1, timedSteps)
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, report{counted, timed, scaled, load}.String())
	return err
}

// among returns those of these rivals that were asked for.
func (o options) among(these ...rival) []rival {
	return slices.DeleteFunc(these, func(r rival) bool { return !slices.Contains(names(o.rivals), r.name) })
}

// measure runs the rivals in turn, and starts each round with another, so that a change in the machine's
// speed falls on all alike.
func (o options) measure(ctx context.Context, rivals []rival, objects, rounds int, steps []workload.Step) (series, error) {
	if objects == 0 {
		return nil, nil
	}
	all := make(series, len(rivals))
	for round := range rounds {
		for turn := range rivals {
			i := (round + turn) % len(rivals)
			t := o.trial
			t.rival, t.objects, t.steps = rivals[i], objects, steps
			fmt.Fprintf(os.Stderr, "%s, %d Apps, round %d of %d\n", t.rival.name, objects, round+1, rounds)
			r, err := t.run(ctx)
			if err != nil {
				return nil, err
			}
			all[i] = column{t.rival.name, append(all[i].rounds, r)}
		}
	}
	return all, nil
}
