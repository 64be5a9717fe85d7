package reconcile

import (
	"hash/maphash"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/internal/status"
	"github.com/reconcilekit/reconcilekit/reconcile/internal/schedule"
)

// conditionGuard watches the conditions that the last pass left. The predicate drops status updates, so without it
// a late write by the last leader, or one that the handler made through another copy, would stand for good.
type conditionGuard struct {
	mu sync.Mutex
	// summary is the type that holds the outcome, or "" while there is none to guard. With abnormal,
	// Reconciling and Stalled are guarded too.
	summary  string
	abnormal bool
	running  bool
	repairs  schedule.Repairs
	// digest is that of those conditions, as they should be from version on.
	digest  uint64
	version string
	// missed is the newest update that came while a pass ran.
	missed *update
}

// update is an event of the object, with the queue that a repair would go to.
type update struct {
	obj   client.Object
	queue workqueue.TypedRateLimitingInterface[Request]
}

// begin and end enclose a pass. Updates in between are judged at its end, by what it has stored.
func (g *conditionGuard) begin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running = true
}

// expect guards obj's conditions from version on. An empty summary guards nothing.
func (g *conditionGuard) expect(obj client.Object, version, summary string, abnormal bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.summary, g.abnormal, g.version = summary, abnormal, version
	g.digest = g.digestOf(obj)
}

func (g *conditionGuard) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.missed != nil {
		g.check(*g.missed)
	}
	g.running, g.missed = false, nil
}

// observe is called for every update of the object. One can come before the reply to the write that made it.
func (g *conditionGuard) observe(u update) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running {
		g.missed = &u
	} else {
		g.check(u)
	}
}

// check asks for a pass if u contradicts the guarded conditions.
func (g *conditionGuard) check(u update) {
	if g.summary == "" || live.Older(u.obj.GetResourceVersion(), g.version) {
		return
	}
	if g.digestOf(u.obj) != g.digest {
		u.queue.AddAfter(Request{NamespacedName: client.ObjectKeyFromObject(u.obj)}, g.repairs.Next(time.Now()))
	}
}

var digestSeed = maphash.MakeSeed()

// digestOf leaves out messages and times, which no one waits on.
func (g *conditionGuard) digestOf(obj client.Object) (digest uint64) {
	for _, c := range status.Conditions(obj) {
		guardedAbnormal := g.abnormal && isAbnormal(c)
		if c.Type == g.summary || guardedAbnormal {
			digest ^= maphash.Comparable(digestSeed, [3]string{c.Type, string(c.Status), c.Reason}) + uint64(c.ObservedGeneration)
		}
	}
	return digest
}

func isAbnormal(c metav1.Condition) bool {
	return c.Type == conditions.Reconciling || c.Type == conditions.Stalled
}

// guardConditions is called when the status of a pass that ended in o is stored.
func (p *pass[T]) guardConditions(o Outcome) {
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
	p.state.guard.expect(p.obj, p.state.minResourceVersion, summary, p.opts.Mark == nil)
}
