package main

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

const (
	benchmarkApps = 500
	// sweeps is how many settled passes each App gets after its first.
	sweeps = 20
)

// BenchmarkPass calls Reconcile for settled Apps, on a manager's informer cache. One iteration restarts each
// operator and makes its first pass over every App, then its later ones, so that the two take turns.
func BenchmarkPass(b *testing.B) {
	for _, size := range []string{"small", "2KB"} {
		b.Run(size, func(b *testing.B) {
			theirs, ours := newPasses(b, careful, size == "2KB"), newPasses(b, kit, size == "2KB")
			for b.Loop() {
				theirs.restartAndSweep(b)
				ours.restartAndSweep(b)
			}
			b.ReportMetric(0, "ns/op")
			compare(b, "first", theirs.first, ours.first)
			compare(b, "settled", theirs.settled, ours.settled)
		})
	}
}

// usage is the cost of some passes.
type usage struct{ passes, nanoseconds, allocations, bytes float64 }

func compare(b *testing.B, pass string, theirs, ours usage) {
	metric := func(unit string, t, o float64) {
		t, o = t/theirs.passes, o/ours.passes
		b.Logf("%-7s pass, %-6s  careful %6.0f  reconcilekit %6.0f", pass, unit, t, o)
		b.ReportMetric(o/t, pass+"-"+unit+"/careful")
	}
	metric("cpu-ns", theirs.nanoseconds, ours.nanoseconds)
	metric("allocs", theirs.allocations, ours.allocations)
	metric("bytes", theirs.bytes, ours.bytes)
}

// passes is an operator whose controller fills the cache but leaves the passes to the benchmark.
type passes struct {
	driver   *workload.Driver
	operator *workload.InProcess
	requests []reconcile.Request

	mu         sync.Mutex
	reconciler reconcile.Reconciler
	// ctx is one that the controller made, with its logger and reconcile ID.
	ctx context.Context

	first, settled usage
}

func newPasses(b *testing.B, r rival, realistic bool) *passes {
	testcluster.Need(b, "kube-apiserver")
	cluster, err := testcluster.Start(b.Context(), testcluster.Options{CRDs: testapi.CRDs()})
	require.NoError(b, err)
	b.Cleanup(cluster.Stop)
	driver, err := workload.NewDriver(b.Context(), cluster.Config, benchmarkApps)
	require.NoError(b, err)
	driver.Realistic, driver.Rest = realistic, 100*time.Millisecond
	p := &passes{driver: driver, operator: r.inProcess(cluster.Config, "")}
	require.NoError(b, p.operator.Start(b.Context()))
	b.Cleanup(func() { require.NoError(b, p.operator.Stop()) })
	for _, step := range []workload.Step{workload.Create, workload.RollOut} {
		_, err = driver.Run(b.Context(), p.operator, step)
		require.NoError(b, err)
	}
	require.NoError(b, p.operator.Stop())
	for i := range benchmarkApps {
		p.requests = append(p.requests, reconcile.Request{NamespacedName: driver.Key(i)})
	}
	p.operator.Divert = func(r reconcile.Reconciler) reconcile.Reconciler {
		return reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.reconciler, p.ctx = r, ctx
			return reconcile.Result{}, nil
		})
	}
	return p
}

func (p *passes) restartAndSweep(b *testing.B) {
	_, err := p.driver.Run(b.Context(), p.operator, workload.Restart)
	require.NoError(b, err)
	p.sweep(b, 1, &p.first)
	p.sweep(b, sweeps, &p.settled)

	cost, err := p.operator.Take()
	require.NoError(b, err)
	require.Empty(b, cost.Requests, "a settled pass sent requests")
	require.Equal(b, (1+sweeps)*benchmarkApps, cost.Handled, "not every pass reached the children")
	require.NoError(b, p.operator.Stop())
	p.reconciler, p.ctx = nil, nil // So that the other operator's garbage collections do not mark this one's cache.
}

func (p *passes) sweep(b *testing.B, times int, total *usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	started := cpuTime()
	for range times {
		for _, req := range p.requests {
			if result, err := p.reconciler.Reconcile(p.ctx, req); err != nil || !result.IsZero() {
				b.Fatalf("the pass for %s returned %+v, %v", req, result, err)
			}
		}
	}
	total.nanoseconds += float64(cpuTime() - started)
	runtime.ReadMemStats(&after)
	total.passes += float64(times * len(p.requests))
	total.allocations += float64(after.Mallocs - before.Mallocs)
	total.bytes += float64(after.TotalAlloc - before.TotalAlloc)
}
