package ownership

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// outage keeps one call from repeating, for each child, a failure of the whole server or of one kind. Whoever skips a
// child for it has that first failure to report. The zero value is ready, and is safe for concurrent use.
type outage struct {
	mu     sync.Mutex
	server bool
	kinds  sets.Set[*kinds.Kind]
}

// note takes in the result of the requests for one child.
func (o *outage) note(kind *kinds.Kind, err error) {
	if err == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.server = o.server || refusal.ServerUnavailable(err)
	if refusal.KindUnavailable(err) {
		o.kinds = o.kinds.Union(sets.New(kind))
	}
}

// covers reports whether a request for this kind is bound to fail.
func (o *outage) covers(kind *kinds.Kind) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.server || o.kinds.Has(kind)
}

// kindOf is for what has to be decided before a child is located, which may take a request to discovery.
// It returns nil for a child that locate will refuse.
func (c *Children) kindOf(obj client.Object) *kinds.Kind {
	if kinds.IsNil(obj) {
		return nil
	}
	kind, _ := c.cache.Kinds.Of(obj)
	return kind
}
