package testcluster

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"path"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Lag makes watches, and so the caches that they fill, fall behind the API server.
type Lag struct {
	// Resource is the plural name of the resource whose watches lag; empty means all.
	Resource string
	// Delay is how late every event arrives.
	Delay time.Duration

	gate sync.RWMutex
}

// Hold withholds events until release is called. A cache fills through a watch, so let it sync first.
func (l *Lag) Hold() (release func()) {
	l.gate.Lock()
	return sync.OnceFunc(l.gate.Unlock)
}

// Wrap returns a copy of cfg whose watches lag.
func (l *Lag) Wrap(cfg *rest.Config) *rest.Config { return Intercept(cfg, l.RoundTrip) }

// RoundTrip sends req through next, and makes the reply lag if it is a watch.
func (l *Lag) RoundTrip(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	resp, err := next.RoundTrip(req)
	selected := l.Resource == "" || l.Resource == path.Base(req.URL.Path)
	if err == nil && selected && req.URL.Query().Get("watch") == "true" {
		resp.Body = l.delay(req.Context(), resp.Body)
	}
	return resp, err
}

func (l *Lag) delay(ctx context.Context, body io.ReadCloser) io.ReadCloser {
	type chunk struct {
		data []byte
		due  time.Time
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	chunks := make(chan chunk, 1<<12)
	go func() {
		defer close(chunks)
		buf := make([]byte, 32<<10)
		for {
			n, err := body.Read(buf)
			select {
			case chunks <- chunk{bytes.Clone(buf[:n]), time.Now().Add(l.Delay), err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	r, w := io.Pipe()
	go func() {
		defer func() { _ = body.Close(); _ = w.Close(); cancel() }()
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			l.gate.RLock()
			l.gate.RUnlock()      //nolint:staticcheck // Passing through the gate is the point.
			if ctx.Err() != nil { // A watch that was cut loses what it had not delivered.
				return
			}
			if _, err := w.Write(c.data); err != nil || c.err != nil {
				w.CloseWithError(c.err)
				return
			}
		}
	}()
	return laggingBody{r, cancel, body}
}

type laggingBody struct {
	*io.PipeReader
	cancel func()
	body   io.Closer
}

func (b laggingBody) Close() error {
	b.cancel()
	_ = b.PipeReader.Close() // Never fails.
	return b.body.Close()
}

// Intercept returns a copy of cfg whose requests go through f.
func Intercept(cfg *rest.Config, f func(req *http.Request, next http.RoundTripper) (*http.Response, error)) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) { return f(req, next) })
	})
	return cfg
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
