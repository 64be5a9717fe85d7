package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
)

const (
	benchmarkApps = 200
	// sweeps is how many settled passes each App gets after its first.
	sweeps = 40
)

// kitInChildCache reads no Secret, like the rivals.
var kitInChildCache = rival{setup: workload.Kit, cache: workload.LeanCache}

// BenchmarkPass calls Reconcile for settled Apps, on a manager's informer cache. One iteration restarts each
// operator and makes its first pass over every App, then its later ones, so that they take turns.
func BenchmarkPass(b *testing.B) {
	for _, size := range []string{"small", "2KB"} {
		b.Run(size, func(b *testing.B) {
			all := []*passes{
				newPasses(b, "careful", careful, size, 0),
				newPasses(b, "by-hand", byHand, size, 0),
				newPasses(b, "Sync", kit, size, 0),
				newPasses(b, "SyncStages", kit, size, 1),
				newPasses(b, "ChildCache", kitInChildCache, size, 0),
			}
			for b.Loop() {
				for _, p := range all {
					p.restartAndSweep(b)
				}
			}
			b.ReportMetric(0, "ns/op")
			for _, p := range all {
				b.Logf("%-10s  settled: %s   first: %s", p.name, p.settled.beside(all[0].settled), p.first.beside(all[0].first))
			}
		})
	}
}

// usage is the cost of some passes.
type usage struct{ passes, nanoseconds, allocations float64 }

func (u usage) beside(careful usage) string {
	perPass := u.nanoseconds / u.passes
	return fmt.Sprintf("%5.1f µs, %.2f of careful's, %3.0f allocations", perPass/1000, perPass/(careful.nanoseconds/careful.passes), u.allocations/u.passes)
}

// passes is an operator whose controller fills the cache but leaves the passes to the benchmark.
type passes struct {
	name     string
	driver   *workload.Driver
	operator *workload.InProcess
	requests []reconcile.Request

	mu         sync.Mutex
	reconciler reconcile.Reconciler
	// ctx is one that the controller made, with its logger and reconcile ID.
	ctx context.Context

	first, settled usage
}

func newPasses(b *testing.B, name string, r rival, size string, parts int) *passes {
	cfg := cluster.Get(b).Config
	driver, err := workload.NewDriver(b.Context(), cfg, benchmarkApps)
	require.NoError(b, err)
	driver.Realistic, driver.Parts, driver.Rest = size == "2KB", parts, 100*time.Millisecond
	p := &passes{name: name, driver: driver, operator: r.inProcess(cfg, "")}
	// A selector keeps the operators apart, and leaves each the kind of cache that it has in a whole cluster.
	p.operator.Cache = func() (opts cache.Options) {
		if r.cache != nil {
			opts = r.cache()
		}
		opts.DefaultFieldSelector = fields.OneTermEqualSelector("metadata.namespace", driver.Namespace)
		return opts
	}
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
}
