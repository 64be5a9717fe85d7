package faults

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// A step is one thing that a pass does to the world.
type step string

const (
	register      step = "register"
	deregister    step = "deregister"
	editFinalizer step = "PATCH apps"
	saveStatus    step = "PATCH apps/status"
	applyConfig   step = "PATCH configmaps"
	applySecret   step = "PATCH secrets"
	pruneSecret   step = "DELETE secrets"
)

// A fate is what becomes of a step that a fault cuts off.
type fate string

const (
	lost      fate = "lost"
	replyLost fate = "reply-lost"
	// late is a step that was on its way, and arrives when the test says.
	late fate = "late"
	// delayed is no fault: the step goes on when its hold is cut.
	delayed fate = "delayed"
)

// hold stops one App's pass at one step, until the pass is cancelled or the hold is cut.
type hold struct {
	step         step
	fate         fate
	reached, cut chan struct{}
	// deliver carries out a late step. It is set when reached is closed.
	deliver func(context.Context) error
}

// gate stands between an operator and the world.
type gate struct {
	mu    sync.Mutex
	holds map[string]*hold
}

// hold arranges for the next such step for this App to be held.
func (g *gate) hold(app string, s step, f fate) *hold {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.holds == nil {
		g.holds = map[string]*hold{}
	}
	g.holds[app] = &hold{step: s, fate: f, reached: make(chan struct{}), cut: make(chan struct{})}
	return g.holds[app]
}

func (g *gate) take(app string, s step) *hold {
	g.mu.Lock()
	defer g.mu.Unlock()
	h := g.holds[app]
	if h == nil || h.step != s {
		return nil
	}
	delete(g.holds, app)
	return h
}

var errCut = errors.New("the connection broke")

// pass carries out a step, unless it is to be held.
func (g *gate) pass(ctx context.Context, app string, s step, do func(context.Context) error) error {
	h := g.take(app, s)
	if h == nil {
		return do(ctx)
	}
	if h.fate == replyLost {
		if err := do(ctx); err != nil {
			return err
		}
	}
	h.deliver = do
	close(h.reached)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-h.cut:
		if h.fate == delayed {
			return do(ctx)
		}
		return errCut
	}
}

// objectPath picks out the resource, the App's name and the subresource. A child's name starts with its App's.
var objectPath = regexp.MustCompile(`/(apps|configmaps|secrets)/(app-\d+)[^/]*(/status)?$`)

// wrap returns a copy of cfg whose requests for Apps and their children go through the gate.
func (g *gate) wrap(cfg *rest.Config) *rest.Config {
	return testcluster.Intercept(cfg, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		match := objectPath.FindStringSubmatch(req.URL.Path)
		if match == nil || req.Body == nil {
			return next.RoundTrip(req)
		}
		body, err := io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
		var reply *http.Response
		err = g.pass(req.Context(), match[2], step(req.Method+" "+match[1]+match[3]), func(ctx context.Context) error {
			sent := req.Clone(ctx)
			sent.Body = io.NopCloser(bytes.NewReader(body))
			resp, err := next.RoundTrip(sent)
			if err != nil {
				return err
			}
			// Read at once, so that a reply which nobody gets leaves no stream open.
			data, err := io.ReadAll(resp.Body)
			err = errors.Join(err, resp.Body.Close())
			resp.Body, reply = io.NopCloser(bytes.NewReader(data)), resp
			return err
		})
		if err != nil {
			return nil, err
		}
		return reply, nil
	})
}
