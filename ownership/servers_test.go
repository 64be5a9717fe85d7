package ownership_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// The tests in this file run against API servers that are out of the ordinary: one that sheds load, one that
// loses a kind, and one whose resourceVersions are no numbers.

// API Priority and Fairness refuses in plain text, and names the delay only in a header.
func TestSyncStopsOnceClientGoGivesUpOnRetryAfter(t *testing.T) {
	const attemptsOfClientGo = 11
	each(t, []mode{direct}, configMaps, func(e *env) {
		e.sync(configMap("first"))
		var requests atomic.Int64
		e.intercept(func(*http.Request, http.RoundTripper) (*http.Response, error) {
			seconds := "0" // client-go really waits, except after a request's last attempt.
			if requests.Add(1)%attemptsOfClientGo == 0 {
				seconds = "7"
			}
			return &http.Response{
				StatusCode: http.StatusTooManyRequests,
				Header:     http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Retry-After": {seconds}},
				Body:       io.NopCloser(strings.NewReader("Too many requests, please try again later.\n")),
			}, nil
		})

		_, err := e.children.Sync(e.ctx, e.owner, configMap("a"), configMap("b"), configMap("c"))
		assert.EqualValues(e, attemptsOfClientGo, requests.Load())
		assertClass(e, err, reconcile.ClassRetry, "Throttled")
		assert.Equal(e, 7*time.Second, reconcile.Classify(err).After)
	})
}

// watchKinds gives a Children that had no Kinds these, whose informers start only now.
func (e *env) watchKinds(objs ...client.Object) {
	e.Kinds, e.children = objs, nil
	e.restart()
}

// With CrossNamespace, a cleanup does not trust the cache, and lists each kind from the API server.
func TestCleanupWithSourceOutlastsAnUninstalledKind(t *testing.T) {
	each(t, []mode{withSource}, setup{}.with(func(s *setup) { s.CrossNamespace = true }), func(e *env) {
		crd := e.gadgetCRD()
		listGadgets := func() error {
			return e.client.List(e.ctx, &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": e.gadget().GetAPIVersion(), "kind": "GadgetList"}})
		}
		e.create(crd)
		e.eventually(func() bool { return listGadgets() == nil }, "the kind is not served")
		e.watchKinds(e.gadget(), &corev1.ConfigMap{})
		e.sync(configMap("web"))

		e.remove(crd)
		e.eventually(func() bool { return apierrors.IsNotFound(listGadgets()) }, "the kind is still served")
		e.sync(configMap("web"))

		e.owner.DeletionTimestamp = &metav1.Time{Time: time.Now()}
		stage := ownership.Stage{Children: []client.Object{e.gadget(), configMap("web")}}
		require.NoError(e, e.children.Teardown(e.ctx, e.owner, stage))
		assert.False(e, e.exists(configMap("web")))
	})
}

// opaqueVersions shows every resourceVersion in JSON with a letter before it, as an aggregated API server may.
func opaqueVersions(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	plain, opaque := []byte(`"resourceVersion":"`), []byte(`"resourceVersion":"v`)
	req = req.Clone(req.Context())
	req.URL.RawQuery = strings.Replace(req.URL.RawQuery, "resourceVersion=v", "resourceVersion=", 1)
	if req.Body != nil {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		body = bytes.ReplaceAll(body, opaque, plain)
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	resp, err := next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	original := resp.Body
	rewritten, pipe := io.Pipe()
	go func() { // A watch sends one event on each line.
		defer func() { _ = original.Close() }()
		lines := bufio.NewReader(original)
		for {
			line, readErr := lines.ReadBytes('\n')
			if _, err := pipe.Write(bytes.ReplaceAll(line, plain, opaque)); err != nil || readErr != nil {
				pipe.CloseWithError(readErr)
				return
			}
		}
	}()
	resp.Body, resp.ContentLength = rewritten, -1
	return resp, nil
}

// Each Apply comes while the cache still shows the size that it asks for.
func TestLaggingCacheIsWaitedForWhereVersionsAreNoNumbers(t *testing.T) {
	if testcluster.ReadYourWrites() {
		t.Skip("the client itself reports a write as failed if its resourceVersion is no number")
	}
	each(t, cachedModes, setup{lag: 100 * time.Millisecond}, func(e *env) {
		e.intercept(opaqueVersions)
		e.watchKinds(&Widget{})
		sized := func(size int) *Widget { return asTyped(e.T, widget(e, fmt.Sprintf(`{size: %d}`, size))).(*Widget) }
		require.Regexp(e, `^v\d+$`, e.applied(sized(1)).GetResourceVersion())

		for _, size := range []int{2, 1, 2} {
			ownership.Patiently(e.children, func() { assert.True(e, e.apply(sized(size))) })
			assert.Equal(e, size, *stored(e, sized(0)).Spec.Size)
		}
	})
}
