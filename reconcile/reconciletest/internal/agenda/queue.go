package agenda

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// queue takes the place of a controller's work queue. Its workers get a request only when the run
// hands one over, so passes happen one at a time and in a repeatable order.
type queue struct {
	agenda  *Agenda
	name    string
	index   int
	limiter workqueue.TypedRateLimiter[reconcile.Request]
	// classic is client-go's queue, in which a timer outlives a pass that an event brought forward.
	classic bool

	work    chan reconcile.Request
	done    chan struct{}
	started chan struct{} // closed when a worker first asks, by which time every source has synced
	start   sync.Once
	stopped <-chan struct{}
}

var _ priorityqueue.PriorityQueue[reconcile.Request] = (*queue)(nil)

// QueueMaker is the type of a controller's NewQueue option.
type QueueMaker = func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request]

// Replace returns a maker of queues that feed the agenda, and keep timers as original's would. They shut down when
// stopped is closed. started is closed when the controller waits for work.
func (a *Agenda) Replace(original QueueMaker, stopped <-chan struct{}) (_ QueueMaker, started <-chan struct{}) {
	q := &queue{
		agenda: a, index: a.queues, stopped: stopped,
		work: make(chan reconcile.Request, 1), done: make(chan struct{}, 1), started: make(chan struct{}),
	}
	a.queues++
	return func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
		replaced := original(name, limiter)
		defer replaced.ShutDown()
		_, priority := replaced.(priorityqueue.PriorityQueue[reconcile.Request])
		q.name, q.limiter, q.classic = name, limiter, !priority
		return q
	}, q.started
}

func (q *queue) AddWithOpts(opts priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, req := range requests {
		switch it := (Item{q, req}); {
		case opts.RateLimited:
			q.agenda.schedule(it, q.limiter.When(req), true)
		case opts.After > 0:
			q.agenda.schedule(it, opts.After, false)
		default:
			q.agenda.Add(it)
		}
	}
}

func (q *queue) Add(req reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, req) }

func (q *queue) AddAfter(req reconcile.Request, after time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: after}, req)
}

func (q *queue) AddRateLimited(req reconcile.Request) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, req)
}

func (q *queue) GetWithPriority() (req reconcile.Request, priority int, shutdown bool) {
	q.start.Do(func() { close(q.started) })
	select {
	case req = <-q.work:
		return req, 0, false
	case <-q.stopped:
		return req, 0, true
	}
}

func (q *queue) Get() (req reconcile.Request, shutdown bool) {
	req, _, shutdown = q.GetWithPriority()
	return req, shutdown
}

func (q *queue) Len() (n int) {
	q.agenda.mu.Lock()
	defer q.agenda.mu.Unlock()
	for it := range q.agenda.ready {
		if it.queue == q {
			n++
		}
	}
	return n
}

func (q *queue) ShuttingDown() bool {
	select {
	case <-q.stopped:
		return true
	default:
		return false
	}
}

func (q *queue) Done(reconcile.Request)                { q.done <- struct{}{} }
func (q *queue) Forget(req reconcile.Request)          { q.limiter.Forget(req) }
func (q *queue) NumRequeues(req reconcile.Request) int { return q.limiter.NumRequeues(req) }

// The process's context is what stops the queue.
func (*queue) ShutDown()          {}
func (*queue) ShutDownWithDrain() {}
