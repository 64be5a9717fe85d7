package main

import (
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
)

// series has a column for each rival, all on the same number of Apps.
type series []column

type column struct {
	name   string
	rounds []result
}

// of returns the columns of these rivals.
func (s series) of(these []rival) series {
	return slices.DeleteFunc(slices.Clone(s), func(c column) bool { return !slices.Contains(names(these), c.name) })
}

// figure is one number that a result gives.
type figure struct {
	name string
	of   func(result) float64
}

func (c column) sorted(f figure) []float64 {
	values := make([]float64, len(c.rounds))
	for i, r := range c.rounds {
		values[i] = f.of(r)
	}
	slices.Sort(values)
	return values
}

func (c column) median(f figure) float64 {
	values := c.sorted(f)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func perObject(name string, step workload.Step, of func(workload.Cost) float64) figure {
	return figure{name, func(r result) float64 { return of(r.steps[step.Name].Cost) / r.steps[step.Name].objects }}
}

func requests(c workload.Cost) float64 { return float64(c.Total()) }
func handled(c workload.Cost) float64  { return float64(c.Handled) }
func elapsed(c workload.Cost) float64  { return milliseconds(c.Elapsed) }
func cpu(c workload.Cost) float64      { return milliseconds(c.CPU) }
func server(c workload.Cost) float64   { return milliseconds(c.ServerCPU) }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func heapPerObject(name string, step workload.Step) figure {
	return figure{name, func(r result) float64 {
		return (float64(r.steps[step.Name].Heap) - float64(r.idle.Heap)) / float64(r.objects) / 1024
	}}
}

var latencyFigures = []figure{
	perObject("create to Ready, ms", workload.Create, elapsed),
	perObject("requests", workload.Create, requests),
}

var cpuFigures = []figure{
	perObject("create: elapsed", workload.Create, elapsed),
	perObject("create: operator CPU", workload.Create, cpu),
	perObject("create: API server CPU", workload.Create, server),
	perObject("restart: operator CPU", workload.Restart, cpu),
	perObject("a Secret appears: operator CPU", workload.TouchSecret, cpu),
}

var heapFigures = []figure{
	heapPerObject("KiB per App", workload.Restart),
	perObject("requests per App in a restart", workload.Restart, requests),
}

var crowdedHeap = figure{"MiB in all, among bystanders", func(r result) float64 {
	return float64(r.steps[workload.Crowd.Name].Heap) / (1 << 20)
}}
