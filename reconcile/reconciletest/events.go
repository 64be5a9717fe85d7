package reconciletest

import (
	"bytes"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Events are no part of the state: they are not compared, meet no fault, and are read from the server. They
// are removed after each run all the same, or one with a fixed name would be in the next run's way.

func isEvent(kind schema.GroupKind) bool {
	inEventGroup := kind.Group == "" || kind.Group == "events.k8s.io"
	return inEventGroup && kind.Kind == "Event"
}

// passOn sends a request that does not change the state. c is nil for discovery.
func (r *run) passOn(c *call, req *http.Request) (*http.Response, error) {
	resp, err := r.transport.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusCreated || c == nil || !isEvent(c.gvk.GroupKind()) {
		return resp, err
	}
	body, err := io.ReadAll(resp.Body)
	discard(resp)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	if event := (&unstructured.Unstructured{}); event.UnmarshalJSON(body) == nil {
		r.events.record(keyOf(event), event, byReconciler)
	}
	return resp, nil
}
