package schedule

import (
	"time"

	"github.com/reconcilekit/reconcilekit/backoff"
)

// repairsForgottenAfter is well above the longest delay of a repair, so that a dispute never outwaits it.
const repairsForgottenAfter = time.Minute

// Repairs spaces the passes that put back a condition which someone overwrote, so that two writers that
// disagree do not spin. The zero value has had none.
type Repairs struct {
	count int
	last  time.Time
}

// Next records that a repair was needed at now, and returns its delay.
func (r *Repairs) Next(now time.Time) time.Duration {
	if now.Sub(r.last) > repairsForgottenAfter {
		r.count = 0
	}
	delay := backoff.Policy{Base: 100 * time.Millisecond, Cap: 10 * time.Second}.Delay(r.count)
	r.count, r.last = r.count+1, now
	return delay
}
