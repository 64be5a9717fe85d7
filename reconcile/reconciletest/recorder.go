package reconciletest

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// Request is one request for a resource. Discovery requests are not recorded.
type Request struct {
	// Verb is as in RBAC: get, list, watch, create, update, patch, delete or deletecollection.
	// A server-side apply is a patch.
	Verb string
	// Group is empty for the core group; Resource is the plural name. A Recorder leaves Name empty for a create.
	Group, Resource, Subresource, Namespace, Name string
	// Code is the reply's HTTP status, or 0 if none has come.
	Code int
}

// String gives the request as in "patch apps/status default/web".
func (r Request) String() string {
	return strings.TrimSpace(r.Verb + " " + path.Join(r.Resource, r.Subresource) + " " + path.Join(r.Namespace, r.Name))
}

func (r Request) writes() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

// Recorder is for assertions about a client's requests, such as that a settled pass sends no write. It notes the
// requests sent through the configs that it wraps, and keeps them until Reset. Its zero value is ready, and it is
// safe for concurrent use.
type Recorder struct {
	mu       sync.Mutex
	requests []*Request
}

// Wrap returns a copy of cfg whose requests are recorded.
func (r *Recorder) Wrap(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	prefix := ""
	if host, _, err := rest.DefaultServerUrlFor(cfg); err == nil { // If not, no client can be made either.
		prefix = path.Join("/", host.Path)
	}
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return &recordingTransport{r, prefix, next} })
	return cfg
}

// Requests returns every request since the last Reset, in the order sent.
func (r *Recorder) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []Request
	for _, req := range r.requests {
		all = append(all, *req)
	}
	return all
}

// Writes returns those of Requests that are not a get, list or watch. Refused ones and dry runs count.
func (r *Recorder) Writes() []Request {
	return slices.DeleteFunc(r.Requests(), func(req Request) bool { return !req.writes() })
}

// Reset forgets the requests so far.
func (r *Recorder) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = nil
}

type recordingTransport struct {
	recorder *Recorder
	prefix   string // of every path, where the server is behind a proxy
	next     http.RoundTripper
}

func (t *recordingTransport) RoundTrip(httpReq *http.Request) (*http.Response, error) {
	req, _, ok := parseRequest(httpReq, t.prefix)
	if !ok {
		return t.next.RoundTrip(httpReq)
	}
	r := t.recorder
	r.mu.Lock()
	r.requests = append(r.requests, &req)
	r.mu.Unlock()
	resp, err := t.next.RoundTrip(httpReq)
	if err == nil {
		r.mu.Lock()
		req.Code = resp.StatusCode
		r.mu.Unlock()
	}
	return resp, err
}

// parseRequest reads /api/v1/... and /apis/group/version/... paths.
func parseRequest(httpReq *http.Request, prefix string) (req Request, version string, ok bool) {
	parts := strings.Split(strings.Trim(strings.TrimPrefix(httpReq.URL.Path, prefix), "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		req.Group, version, parts = parts[1], parts[2], parts[3:]
	default:
		return req, "", false
	}
	if parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
		req.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	req.Resource, req.Name, req.Subresource = parts[0], parts[1], parts[2]
	switch method := httpReq.Method; {
	case method == http.MethodGet && httpReq.URL.Query().Get("watch") == "true":
		req.Verb = "watch"
	case method == http.MethodGet && req.Name == "":
		req.Verb = "list"
	case method == http.MethodPost:
		req.Verb = "create"
	case method == http.MethodPut:
		req.Verb = "update"
	case method == http.MethodDelete && req.Name == "":
		req.Verb = "deletecollection"
	default:
		req.Verb = strings.ToLower(method)
	}
	return req, version, true
}
