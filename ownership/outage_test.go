package ownership_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// syncCall is Sync or SyncStages, with the number of children that it starts at once.
type syncCall struct {
	run    func(e *env, children []client.Object) error
	atOnce int64
}

var syncCalls = map[string]syncCall{
	"Sync": {atOnce: 1, run: func(e *env, children []client.Object) error {
		_, err := e.children.Sync(e.ctx, e.owner, children...)
		return err
	}},
	"SyncStages": {atOnce: 8, run: func(e *env, children []client.Object) error { return e.syncStages(stage("Done", children...)) }},
}

// refuse answers the requests whose path holds part, and counts them.
func (e *env) refuse(part string, refusal *apierrors.StatusError) *atomic.Int64 {
	var refused atomic.Int64
	e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !strings.Contains(req.URL.Path, part) {
			return next.RoundTrip(req)
		}
		refused.Add(1)
		return respond(refusal), nil
	})
	return &refused
}

func TestAGatewayErrorStopsOnlyTheChildrenOfItsKind(t *testing.T) {
	eachCase(t, setup{}, syncCalls, func(e *env, call syncCall) {
		for i, code := range []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout} {
			refused := e.refuse("/configmaps", apierrors.NewGenericServerResponse(code, "get", corev1.Resource("configmaps"), "", "", 0, true))
			other := secret(fmt.Sprint("other-", i))
			err := call.run(e, append(manyConfigMaps(100), other))
			assert.Equal(e, reconcile.ClassRetry, reconcile.Classify(err).Class, code)
			assert.LessOrEqual(e, refused.Load(), call.atOnce, code)
			assert.True(e, e.exists(other), code)
		}
	})
}

func (e *env) manyGadgets(n int) (all []client.Object) {
	for i := range n {
		all = append(all, renamed(e.gadget(), fmt.Sprint("gadget-", i)))
	}
	return all
}

func TestAKindIsLookedUpOnceInACallIfThatFails(t *testing.T) {
	eachCase(t, setup{}, syncCalls, func(e *env, call syncCall) {
		lookups := func(children int, reason string, requests *atomic.Int64) int64 {
			assert.Equal(e, reason, reconcile.Classify(call.run(e, e.manyGadgets(children))).Reason)
			return requests.Swap(0)
		}
		var requests atomic.Int64
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			requests.Add(1)
			return next.RoundTrip(req)
		})
		forOne := lookups(1, "UnknownKind", &requests)
		assert.LessOrEqual(e, lookups(100, "UnknownKind", &requests), forOne)

		refused := e.refuse("/api", apierrors.NewTooManyRequests("slow down", 7))
		forOne = lookups(1, "Throttled", refused)
		assert.Equal(e, forOne, lookups(100, "Throttled", refused))
	})
}

func TestAKindThatIsNotServedIsLookedUpOnceToPrune(t *testing.T) {
	each(t, []mode{direct}, configMaps, func(e *env) {
		discovery := 0
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if strings.HasPrefix(req.URL.Path, "/apis") {
				discovery++
			}
			return next.RoundTrip(req)
		})
		lookups := func(kept int) int {
			discovery = 0
			_, err := e.children.Prune(e.ctx, e.owner, e.manyGadgets(kept)...)
			assert.NoError(e, err)
			return discovery
		}
		forOne := lookups(1)
		assert.LessOrEqual(e, lookups(100), forOne)
	})
}

func TestAStageThatWaitsDoesNotHideAnOverloadedServer(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		first := e.applied(configMap("first"))
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if strings.Contains(req.URL.Path, "/configmaps") {
				return next.RoundTrip(req)
			}
			return respond(apierrors.NewTooManyRequests("slow down", 7)), nil
		})
		held := ownership.Stage{Hold: reconcile.Wait("Held", "not yet"), Children: []client.Object{e.gadget()}}
		assertClass(e, e.syncStages(stage("First", configMap("first", "a", "1")), held), reconcile.ClassRetry, "Throttled")
		assert.NotEqual(e, first.GetResourceVersion(), stored(e, configMap("first")).ResourceVersion, "an earlier stage may be the cure")
	})
}

func TestTeardownStopsAtAnOverloadThatFollowsAnotherFailure(t *testing.T) {
	each(t, []mode{direct}, configMaps, func(e *env) {
		e.sync(manyConfigMaps(4)...)
		deletes := 0
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if req.Method != http.MethodDelete {
				return next.RoundTrip(req)
			}
			if deletes++; deletes == 1 {
				return respond(apierrors.NewForbidden(corev1.Resource("configmaps"), "a", errors.New("protected"))), nil
			}
			return respond(apierrors.NewTooManyRequests("slow down", 7)), nil
		})
		err := e.children.Teardown(e.ctx, e.owner, ownership.Stage{Children: manyConfigMaps(4)})
		assertClass(e, err, reconcile.ClassRetry, "Throttled")
		assert.Equal(e, 2, deletes)
	})
}
