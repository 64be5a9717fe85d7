//go:build !race

// Recording every allocation takes six times as long under the race detector, so `make test` runs this file without it.

package faults

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

var (
	objects = flag.Int("objects", 250, "how many Apps the heap test creates and deletes between its two readings")
	alive   = flag.Int("alive", smallWave, "how many of them exist at a time")
)

const (
	smallWave = 25
	// allowedLeak is in bytes an object: less than the name of one.
	allowedLeak = 16
)

// The maps of client-go's caches keep their largest size for good, so that is reached before the first reading.
func TestHeapReturnsAfterObjectsAreDeleted(t *testing.T) {
	if testing.Short() {
		t.Skip("creates hundreds of objects")
	}
	const readings = 2
	require.GreaterOrEqual(t, *objects, readings*smallWave, "-objects")
	require.Positive(t, *alive, "-alive")
	w := newWorld(t)
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 1 // Every allocation.
	o := w.startOperator(operatorOptions{lean: true})
	made := 0
	churn := func(total, atOnce int) {
		for end := made + total; made < end; {
			n := min(atOnce, end-made)
			o.wave(made, n)
			made += n
		}
	}
	// Buffers come and go, so the heap is the lesser of two readings.
	heap := func() int64 {
		least := int64(math.MaxInt64)
		for range readings {
			churn(smallWave, smallWave)
			least = min(least, liveHeap())
		}
		return least
	}

	churn(max(*alive, readings*smallWave), *alive) // Whatever is made on first use, and maps at their largest.
	after := heap()
	// The heap also moves in single steps, as when a map grows. One down could hide a leak, so a
	// round counts only if it is level. A leak grows in every round.
	for range 4 {
		before := after
		churn(*objects-readings*smallWave, *alive)
		after = heap()
		t.Logf("%d objects took the heap from %d to %d bytes: %+.1f each", *objects, before, after, float64(after-before)/float64(*objects))
		if max(after-before, before-after) <= allowedLeak*int64(*objects) {
			return
		}
	}
	t.Errorf("The heap moved by more than %d bytes an object in every round", allowedLeak)
}

// wave takes n Apps through their whole life, and returns when the operator's cache has lost them all.
func (o *operator) wave(first, n int) {
	t, ctx := o.t, o.t.Context()
	// One request for each, since deleting a large collection can outlast the server's time limit.
	each := func(do func(name string) error) {
		errs := make([]error, 4)
		var wg sync.WaitGroup
		for worker := range errs {
			wg.Go(func() {
				for i := worker; i < n && errs[worker] == nil; i += len(errs) {
					errs[worker] = do(fmt.Sprintf("app-%06d", first+i))
				}
			})
		}
		wg.Wait()
		require.NoError(t, errors.Join(errs...))
	}
	each(func(name string) error {
		app := named(name)
		app.Spec.Image = "v1"
		return o.client.Create(ctx, app)
	})
	o.eventually("the Apps to be ready", func(t assert.TestingT) {
		var apps testapi.AppList
		assert.NoError(t, o.mgr.GetCache().List(ctx, &apps, client.UnsafeDisableDeepCopy))
		assert.Equal(t, n, len(slices.DeleteFunc(apps.Items, func(app testapi.App) bool { return !conditions.IsTrue(&app, conditions.Ready) })))
	})

	each(func(name string) error { return o.client.Delete(ctx, named(name)) })
	o.eventually("the Apps to go", func(t assert.TestingT) {
		var apps testapi.AppList
		assert.NoError(t, o.mgr.GetCache().List(ctx, &apps, client.UnsafeDisableDeepCopy))
		assert.Zero(t, len(apps.Items))
	})
	require.Empty(t, o.registry.list())
	each(func(name string) error { // As the garbage collector would.
		return o.client.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name + "-config"}})
	})
	o.eventually("the children to go", func(t assert.TestingT) {
		var configMaps corev1.ConfigMapList
		assert.NoError(t, o.mgr.GetCache().List(ctx, &configMaps, client.UnsafeDisableDeepCopy))
		assert.Zero(t, len(configMaps.Items))
	})
}

// liveHeap sums the live allocations in the heap profile, but for those of the plumbing.
func liveHeap() (bytes int64) {
	for range 3 { // A sync.Pool keeps its items for a cycle, and the profile lags by one.
		runtime.GC()
	}
	var records []runtime.MemProfileRecord
	n, ok := runtime.MemProfile(nil, false)
	for !ok {
		records = make([]runtime.MemProfileRecord, n+100)
		n, ok = runtime.MemProfile(records, false)
	}
	for _, r := range records[:n] {
		if !isPlumbing(r.Stack()) {
			bytes += r.InUseBytes()
		}
	}
	return bytes
}

// plumbing moves by tens of kilobytes with the machine's load, whatever the number of objects: connections and
// their buffers, the buckets of latency histograms, and the scheduler's spare parts.
var plumbing = regexp.MustCompile(`/http2\.|^net/http\.\(\*Transport\)|^net\.|^crypto/tls\.|prometheus\.\(\*histogram|^runtime\.(malg|allocm|newproc|acquireSudog|\(\*timers\))`)

func isPlumbing(stack []uintptr) bool {
	for frames, more := runtime.CallersFrames(stack), true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); plumbing.MatchString(frame.Function) {
			return true
		}
	}
	return false
}
