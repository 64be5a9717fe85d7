package reconciletest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/goroutines"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// call is a request for a resource, on its way to the API server.
type call struct {
	Request
	http   *http.Request
	gvk    schema.GroupVersionKind
	logged *write // for a write of a pass
}

func (c *call) key() key { return key{c.gvk.GroupKind(), c.Namespace, c.Name} }

// stores reports whether the call can change an object. Events are not part of the state, and reviews
// of tokens and access are questions, though they are sent as creates.
func (c *call) stores() bool {
	isReview := c.Group == "authentication.k8s.io" || c.Group == "authorization.k8s.io"
	isToken := c.Group == "" && c.Subresource == "token"
	if isReview || isToken || isEvent(c.gvk.GroupKind()) {
		return false
	}
	return c.writes() && !c.http.URL.Query().Has("dryRun")
}

// parse returns nil for discovery, and for a resource that the server does not have.
func (r *run) parse(req *http.Request) *call {
	parsed, version, ok := parseRequest(req, "")
	if !ok {
		return nil
	}
	gvk, err := r.kindFor(schema.GroupVersionResource{Group: parsed.Group, Version: version, Resource: parsed.Resource})
	if err != nil {
		return nil
	}
	return &call{Request: parsed, http: req, gvk: gvk}
}

// transportFor carries the requests of anyone but the reconciler.
func (r *run) transportFor(by actor) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		c := r.parse(req)
		if c == nil || !c.stores() {
			return r.passOn(c, req)
		}
		if by == byInvariant {
			err := problem("", "the invariant sent "+r.describe(c).String()+", but may only read")
			r.abort(err)
			return nil, err
		}
		resp, err := r.send(c, by)
		r.history.Add("%s: %s", by, r.outcome(c, resp, err))
		if by == byScenario && err == nil {
			// A step may count on an object without finalizers going at once.
			err = r.releaseAsRival(req.Context(), heldOnlyByRival)
		}
		if err != nil {
			discard(resp)
			return nil, err
		}
		return resp, nil
	})
}

// reconcilerTransport carries one process's requests, and injects the run's fault.
func (r *run) reconcilerTransport(p *process) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		c := r.parse(req)
		if c != nil && c.stores() {
			r.writing.Lock()
			defer r.writing.Unlock()
		}
		switch {
		case p.ctx.Err() != nil:
			return nil, errDead
		case c != nil && c.stores():
			return r.write(c)
		case c != nil && c.Verb == "watch":
			// Nothing would follow, if it is opened to wait for a deletion.
			if r.anyAwaitsCollector(c.key()) {
				defer r.collectDuringPass()
			}
		case c != nil && !c.writes():
			r.noteRead(c.key())
		}
		if c != nil && c.Name == "" && !c.writes() && goroutines.InInformer() {
			return r.sendForInformer(p, c)
		}
		return r.passOn(c, req)
	})
}

// write handles one of the reconciler's writes. r.writing is held.
func (r *run) write(c *call) (*http.Response, error) {
	current := r.pass.Load()
	if current == nil {
		return r.forward(c)
	}
	log := &r.writes
	if r.resting {
		log = &r.sentAtRest
	}
	*log = append(*log, write{Request: r.describe(c), kind: c.gvk.GroupKind(), step: r.step, pass: current, readBefore: current.takeReads()})
	c.logged = &(*log)[len(*log)-1]
	if r.resting {
		return r.forward(c)
	}
	strike, due := r.dueStrike(c)
	if !due {
		return r.forward(c)
	}
	r.history.Fault(strike.story)
	resp, err := strike.inject(r, c)
	if c.Code == 0 {
		r.history.Add("%s", r.outcome(c, resp, err))
	}
	return resp, err
}

// forward lets one of the reconciler's writes reach the server.
func (r *run) forward(c *call) (*http.Response, error) {
	version := r.world.version()
	resp, err := r.send(c, byReconciler)
	r.history.Add("%s", r.outcome(c, resp, err))
	changes := r.world.since(version)
	for _, ch := range changes {
		r.abort(harmToRival(ch, r.describe(c)))
	}
	if w := c.logged; w != nil {
		w.Code, w.idle = c.Code, len(changes) == 0
		if c.Code >= http.StatusBadRequest {
			w.pass.refused = w.Request
		}
		if c.Verb == "create" && c.Subresource == "" {
			r.noteCreate(w.pass, c)
		}
		r.abort(r.confirmInvariant(w.Request))
		// Sending a write again and again is another way to wait for a deletion.
		if w.idle && r.isPolling(w.pass, key{w.kind, c.Namespace, w.Name}) {
			r.abort(r.collect(r.ctx))
		}
	}
	r.abort(r.recreateIfGone(r.ctx))
	return resp, err
}

// noteCreate remembers which request made an object, and marks a pass that tries to make its own again.
func (r *run) noteCreate(current *pass, c *call) {
	obj, _ := r.world.get(key{c.gvk.GroupKind(), c.Namespace, cmp.Or(c.Name, nameInBody(c.http))})
	if obj == nil || obj.GetDeletionTimestamp() != nil {
		return
	}
	if c.Code == http.StatusCreated {
		r.creators[obj.GetUID()] = current.Request
	} else if creator, ok := r.creators[obj.GetUID()]; ok && creator == current.Request {
		current.repeats = true
	}
}

// send passes a write on, and records what it changed.
func (r *run) send(c *call, by actor) (*http.Response, error) {
	if err := c.http.Context().Err(); err != nil {
		return nil, err
	}
	// Under the run's context, since a caller that gave up would leave the write's fate unknown.
	req := c.http.Clone(r.ctx)
	if err := r.protectExisting(r.ctx, c, by); err != nil {
		r.abort(err)
		return nil, err
	}
	if !strings.Contains(req.Header.Get("Accept"), "as=") {
		req.Header.Set("Accept", runtime.ContentTypeJSON)
	}
	resp, err := r.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	discard(resp)
	resp.Body, c.Code = io.NopCloser(bytes.NewReader(body)), resp.StatusCode
	if err == nil && resp.StatusCode < http.StatusMultipleChoices {
		err = r.observe(r.ctx, c, body, by)
	}
	if crd, _ := r.world.get(c.key()); err == nil && crd != nil && isCRD(c.key()) {
		err = r.followCRD(r.ctx, crd)
	}
	if err != nil {
		r.abort(err)
		return nil, err
	}
	return resp, nil
}

// protectExisting refuses a write to an object from before the run, since no later run could start alike.
func (r *run) protectExisting(ctx context.Context, c *call, by actor) error {
	obj, err := r.existingTarget(ctx, c)
	if obj == nil {
		return err
	}
	return problem("", "a write to an object that the run did not create",
		fmt.Sprintf("%s sent %s. Create %s in a step, so that every run starts alike.", by, r.describe(c), r.label(keyOf(obj))))
}

// existingTarget returns an object from before the run that c would write, or nil.
func (r *run) existingTarget(ctx context.Context, c *call) (*unstructured.Unstructured, error) {
	if _, known := r.world.get(c.key()); known || c.Namespace == r.namespace {
		return nil, nil
	}
	if c.Name != "" {
		return r.fetch(ctx, c.gvk, c.key())
	}
	if c.Verb != "deletecollection" {
		return nil, nil
	}
	query, list := c.http.URL.Query(), &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(c.gvk.GroupVersion().WithKind(c.gvk.Kind + "List"))
	selectors := &metav1.ListOptions{LabelSelector: query.Get("labelSelector"), FieldSelector: query.Get("fieldSelector")}
	if err := r.live.List(ctx, list, &client.ListOptions{Namespace: c.Namespace, Raw: selectors}); err != nil {
		return nil, err
	}
	for i := range list.Items {
		if _, known := r.world.get(keyOf(&list.Items[i])); !known {
			return &list.Items[i], nil
		}
	}
	return nil, nil
}

// observe records the effect of an accepted write.
func (r *run) observe(ctx context.Context, c *call, body []byte, by actor) error {
	gvk := r.storedAs(c.gvk)
	if c.Verb == "deletecollection" {
		for _, obj := range r.world.all() {
			if k := keyOf(obj); k.kind == gvk.GroupKind() && k.namespace == c.Namespace {
				if err := r.readBack(ctx, gvk, k, by); err != nil {
					return err
				}
			}
		}
		return nil
	}
	reply := &unstructured.Unstructured{}
	if reply.UnmarshalJSON(body) != nil {
		return r.readBack(ctx, gvk, c.key(), by)
	}
	c.Name = cmp.Or(c.Name, reply.GetName())
	// The reply to the removal of the last finalizer still shows the object, and only the server knows if it went.
	mayBeGone := isTerminating(reply) && len(reply.GetFinalizers()) == 0
	switch {
	case c.Verb == "delete" && c.Subresource == "" && !isTerminating(reply):
		r.world.record(c.key(), nil, by) // The reply is a Status, or the object as it last was.
	case reply.GroupVersionKind() == gvk && !mayBeGone:
		r.world.record(c.key(), reply, by)
	default:
		return r.readBack(ctx, gvk, c.key(), by)
	}
	return nil
}

func (r *run) readBack(ctx context.Context, gvk schema.GroupVersionKind, k key, by actor) error {
	obj, err := r.fetch(ctx, gvk, k)
	if err != nil {
		return fmt.Errorf("reading back %s: %w", r.label(k), err)
	}
	r.world.record(k, obj, by)
	return nil
}

// confirmSoleWriter fails if the server holds something other than what the checker saw written.
func (r *run) confirmSoleWriter(ctx context.Context) error {
	for _, obj := range r.world.all() {
		live, err := r.fetch(ctx, obj.GroupVersionKind(), keyOf(obj))
		if err != nil {
			return err
		}
		changed := live == nil || live.GetResourceVersion() != obj.GetResourceVersion()
		if changed && !r.ignores(obj.GetKind()) && !isCRD(keyOf(obj)) {
			return problem("", "something else writes to the cluster",
				r.label(keyOf(obj))+" was changed by a client that the checker did not hand out.",
				"Use only those, on an API server where no controller runs.")
		}
	}
	return nil
}

// describe returns the request as a report shows it.
func (r *run) describe(c *call) Request {
	req := c.Request
	if req.Namespace == r.namespace {
		req.Namespace = ""
	}
	if req.Verb == "create" && req.Name == "" {
		req.Name = nameInBody(c.http)
	}
	return req
}

// nameInBody returns the name of the object to be created, or its prefix.
func nameInBody(req *http.Request) string {
	var obj metav1.PartialObjectMetadata
	_ = json.Unmarshal(bodyOf(req), &obj) // The server will say what is wrong with it.
	return cmp.Or(obj.Name, obj.GenerateName)
}

// bodyOf returns a copy of the request's body, or nil if it is a stream.
func bodyOf(req *http.Request) []byte {
	if req.GetBody == nil {
		return nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil
	}
	defer body.Close() //nolint:errcheck // It is a copy in memory.
	data, _ := io.ReadAll(body)
	return data
}

func (r *run) outcome(c *call, resp *http.Response, err error) string {
	if err != nil {
		return fmt.Sprintf("%s: %v", r.describe(c), err)
	}
	return fmt.Sprintf("%s: %d", r.describe(c), resp.StatusCode)
}

func discard(resp *http.Response) {
	if resp != nil {
		_ = resp.Body.Close()
	}
}

var errDead = errors.New("the process has died")
