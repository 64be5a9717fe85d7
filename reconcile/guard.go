package reconcile

import (
	"hash/maphash"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/backoff"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/internal/status"
)

// repairBackoff keeps two writers that disagree on a condition from spinning.
var repairBackoff = backoff.Policy{Base: 100 * time.Millisecond, Cap: 10 * time.Second}

// verdict guards the conditions that the last pass left. The predicate drops status updates, so without it
// a late write by the last leader, or one that the handler made through another copy, would stand for good.
type verdict struct {
	mu sync.Mutex
	// summary is the type that holds the outcome, or "" while there is none to guard. With abnormal,
	// Reconciling and Stalled are guarded too.
	summary  string
	abnormal bool
	running  bool
	repairs  uint8
	// digest is that of those conditions, as they should be from version on.
	digest  uint64
	version string
	// missed is the newest update that came while a pass ran.
	missed *update
}

type update struct {
	obj   client.Object
	queue workqueue.TypedRateLimitingInterface[Request]
}

func (v *verdict) begin() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.running = true
}

// expect guards obj's conditions from version on. An empty summary guards nothing.
func (v *verdict) expect(obj client.Object, version, summary string, abnormal bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.summary, v.abnormal, v.version = summary, abnormal, version
	v.digest = v.digestOf(obj)
}

func (v *verdict) end() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.missed != nil {
		v.check(*v.missed)
	}
	v.running, v.missed = false, nil
}

// observe is called for every update of the object. One can come before the reply to the write that made it.
func (v *verdict) observe(u update) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running {
		v.missed = &u
	} else {
		v.check(u)
	}
}

func (v *verdict) check(u update) {
	if v.summary == "" || live.Older(u.obj.GetResourceVersion(), v.version) || v.digestOf(u.obj) == v.digest {
		return
	}
	u.queue.AddAfter(Request{NamespacedName: client.ObjectKeyFromObject(u.obj)}, repairBackoff.Delay(int(v.repairs)))
	v.repairs = min(v.repairs+1, 10)
}

var digestSeed = maphash.MakeSeed()

// digestOf leaves out messages and times, which no one waits on.
func (v *verdict) digestOf(obj client.Object) (digest uint64) {
	for _, c := range status.Conditions(obj) {
		if c.Type == v.summary || v.abnormal && isAbnormal(c) {
			digest ^= maphash.Comparable(digestSeed, [3]string{c.Type, string(c.Status), c.Reason}) + uint64(c.ObservedGeneration)
		}
	}
	return digest
}

func isAbnormal(c metav1.Condition) bool {
	return c.Type == conditions.Reconciling || c.Type == conditions.Stalled
}

// guardVerdict is called when the status of a pass that ended in o is stored.
func (p *pass[T]) guardVerdict(o Outcome) {
	summary := ""
	switch {
	case o.Quiet || !p.managed:
	case p.opts.Mark == nil && p.hasConditions:
		summary = conditions.Ready
	case p.opts.Mark != nil: // It may keep the outcome in a condition of any type.
		for _, c := range status.Conditions(p.obj) {
			if c.Reason == o.Reason && !isAbnormal(c) && summary == "" {
				summary = c.Type
			}
		}
	}
	p.state.verdict.expect(p.obj, p.state.written, summary, p.opts.Mark == nil)
}
