package ownership

import (
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
)

// NewWithClock is New with the clock that times repairs.
func NewWithClock(c client.Client, name string, opts Options, timer clock.WithDelayedExecution) (*Children, error) {
	return newChildren(c, name, opts, timer)
}

// Remembered returns how many entries c holds in memory.
func Remembered(c *Children) int { return c.cache.Tracker.Len() }

// Held returns how many objects' content r holds in memory.
func Held[T, R client.Object](r *References[T, R]) int { return r.targets.Len() }

// Patiently runs f while c waits thirty times as long for its cache. Nothing but f may use c meanwhile.
func Patiently(c *Children, f func()) {
	usual := c.cache.LagLimit
	defer func() { c.cache.LagLimit = usual }()
	c.cache.LagLimit *= 30
	f()
}

// DiscoverOften makes the Sources that c starts from now on notice a CRD at once.
func DiscoverOften(c *Children) { c.cache.DiscoveryInterval = 100 * time.Millisecond }

// Sweep does at once what the timer does in the given time.
func Sweep(c *Children, elapsed time.Duration) {
	for range elapsed / tracker.SweepInterval {
		c.cache.Tracker.Sweep()
	}
}

// ForgetVerified leaves owner's children as a restart does once its Source has synced.
func ForgetVerified(c *Children, owner client.Object) {
	for _, key := range c.cache.Tracker.ChildrenOf(string(owner.GetUID()), func(kinds.Key, tracker.Facts) bool { return false }) {
		c.cache.Tracker.Note(key, func(f *tracker.Facts) { f.VerifiedVersion, f.VerifiedContent = 0, 0 })
	}
}
