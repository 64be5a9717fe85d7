// Package parallel runs a function for several items at once.
package parallel

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Each calls f for every item, at most limit at a time, starting them in order.
//
// A panic in f is passed on to the caller, where a controller can recover from it. client-go's ParallelizeUntil
// would end the process instead.
func Each[T any](items []T, limit int, f func(T)) {
	var (
		workers  sync.WaitGroup
		next     atomic.Int64
		panicked atomic.Pointer[string]
	)
	for range min(limit, len(items)) {
		workers.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					withStack := fmt.Sprintf("%v\n\n%s", value, debug.Stack())
					panicked.CompareAndSwap(nil, &withStack)
				}
			}()
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				f(items[i])
			}
		})
	}
	workers.Wait()
	if panicked.Load() != nil {
		panic(*panicked.Load())
	}
}
