package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
)

var life = []workload.Step{
	workload.Create, workload.Restart, workload.ChangeSpec, workload.EditByHand,
	workload.RollOut, workload.TouchSecret, workload.DropKey, workload.Delete,
}

func (o options) requests(ctx context.Context) (string, error) {
	t := o.trial
	t.objects, t.steps = o.counted, life
	s, err := o.measure(ctx, t, 1, rivals...)
	return requestTable(s), err
}

// latency is for a distant or busy API server, and an App with twelve children in three stages.
func (o options) latency(ctx context.Context) (string, error) {
	t := o.trial
	t.objects, t.parts, t.delay, t.steps = o.delayed, 4, o.delay, []workload.Step{workload.CreateOneByOne}
	s, err := o.measure(ctx, t, o.rounds, careful, byHand, flux, kit)
	return figureTable(fmt.Sprintf("Twelve children, %v a request", o.delay), latencyFigures, s, nil), err
}

func (o options) cpu(ctx context.Context) (string, error) {
	const title = "ms per App"
	t := o.trial
	t.objects, t.steps = o.timed, []workload.Step{workload.Create, workload.Restart, workload.TouchSecret}
	timed, err := o.measure(ctx, t, o.rounds, careful, byHand, flux, kit)
	if err != nil {
		return "", err
	}
	t.objects = o.scale
	scaled, err := o.measure(ctx, t, 1, careful, kit)
	return figureTable(title, cpuFigures, timed, nil) + figureTable(title, cpuFigures, scaled, timed), err
}

// bareHeap fills a cluster only once for each operator, as that takes long. Each round is a new process.
func (o options) bareHeap(ctx context.Context) (string, error) {
	crowdedRestart := workload.Restart
	crowdedRestart.Name = workload.Crowd.Name
	t := o.heapTrial()
	t.bystanders = o.bystanders
	t.steps = slices.Concat(t.steps, []workload.Step{workload.TouchSecret, workload.Crowd}, repeat(crowdedRestart, o.rounds-1))
	s, err := o.measure(ctx, t, 1, careful, leanCareful, kit, leanKit)
	title := fmt.Sprintf("Heap with bare children, and then %d bystanders", o.bystanders)
	return figureTable(title, append(slices.Clone(heapFigures), crowdedHeap), s, nil), err
}

func (o options) realisticHeap(ctx context.Context) (string, error) {
	t := o.heapTrial()
	t.realistic = true
	s, err := o.measure(ctx, t, 1, careful, leanCareful, kit, leanKit)
	return figureTable("Heap with realistic children", heapFigures, s, nil), err
}

func (o options) heapTrial() trial {
	t := o.trial
	t.objects, t.realistic = o.weighed, false
	t.steps = append([]workload.Step{workload.Create}, repeat(workload.Restart, o.rounds)...)
	return t
}

func repeat(step workload.Step, times int) []workload.Step {
	return slices.Repeat([]workload.Step{step}, times)
}

// measure runs those of the rivals that were asked for in turn. It starts each round with another, so that a change in
// the machine's speed falls on all alike.
func (o options) measure(ctx context.Context, t trial, rounds int, rivals ...rival) (series, error) {
	if t.objects == 0 {
		return nil, nil
	}
	rivals = slices.DeleteFunc(slices.Clone(rivals), func(r rival) bool { return !slices.Contains(names(o.rivals), r.name) })
	all := make(series, len(rivals))
	for round := range rounds {
		for turn := range rivals {
			i := (round + turn) % len(rivals)
			t.rival = rivals[i]
			fmt.Fprintf(os.Stderr, "%s, %d Apps, round %d of %d\n", t.rival.name, t.objects, round+1, rounds)
			results, err := t.run(ctx)
			if err != nil {
				return nil, err
			}
			all[i] = column{t.rival.name, append(all[i].rounds, results...)}
		}
	}
	return all, nil
}
