package schedule

import (
	"time"

	"github.com/reconcilekit/reconcilekit/backoff"
)

// maxLagPolls add up to about six seconds.
const maxLagPolls = 12

// Lag spaces the looks at a cache that is behind our own last write. The zero value has had none.
type Lag struct{ polls int }

// Next returns the delay until the next look, or false if the cache has had its time and is to be bypassed.
func (l *Lag) Next() (delay time.Duration, ok bool) {
	if l.polls >= maxLagPolls {
		return 0, false
	}
	delay = backoff.Policy{Base: 10 * time.Millisecond, Cap: time.Second, Jitter: -1}.Delay(l.polls)
	l.polls++
	return delay, true
}
