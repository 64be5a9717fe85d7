package reconciletest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest/internal/goroutines"
)

// An operator may make informers of its own from the manager's config, as ownership.References does. Those watch the
// real server, so their events come in real time. Before each pass the checker waits until they have handled every
// change so far. Otherwise a step would seem settled while its event is still on the way.

const informerPollInterval = time.Millisecond

// ownInformers are those of one process that do not belong to the manager's cache.
type ownInformers struct {
	mu      sync.Mutex
	streams []*stream
	stirred bool // one has sent a request, or has been sent an event, since they were last idle
}

// sendForInformer passes on an informer's list or watch.
func (r *run) sendForInformer(p *process, c *call) (*http.Response, error) {
	own := &p.ownInformers
	own.mu.Lock()
	own.stirred = true
	own.mu.Unlock()
	if c.Verb != "watch" || isEvent(c.gvk.GroupKind()) {
		return r.passOn(c, c.http)
	}
	s := &stream{due: &view{world: r.world, selects: selectedBy(c), objects: map[key]*unstructured.Unstructured{}}, read: map[revision]bool{}}
	s.due.take() // The informer has listed these, or gets them first.
	req := c.http.Clone(c.http.Context())
	req.Header.Set("Accept", onlyJSON(req.Header.Get("Accept")))
	resp, err := r.passOn(c, req)
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	s.body, s.lines, resp.Body = resp.Body, bufio.NewReader(resp.Body), s
	own.mu.Lock()
	defer own.mu.Unlock()
	own.streams = append(own.streams, s)
	return resp, nil
}

// selectedBy returns the test for the objects that a watch is about.
func selectedBy(c *call) func(*unstructured.Unstructured) bool {
	query := c.http.URL.Query()
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if labelErr != nil || fieldErr != nil {
		return func(*unstructured.Unstructured) bool { return false } // The server refuses the watch.
	}
	return func(obj *unstructured.Unstructured) bool {
		inNamespace := c.Namespace == "" || c.Namespace == obj.GetNamespace()
		return keyOf(obj).kind == c.gvk.GroupKind() && inNamespace && isSelected(obj, byLabel, byField)
	}
}

// onlyJSON keeps those media types of an Accept header that a stream can read.
func onlyJSON(accept string) string {
	isOther := func(mediaType string) bool { return !strings.Contains(mediaType, runtime.ContentTypeJSON) }
	return strings.Join(append(slices.DeleteFunc(strings.Split(accept, ","), isOther), runtime.ContentTypeJSON), ",")
}

// catchUp returns once the informers have handled every change of the run.
func (o *ownInformers) catchUp(ctx context.Context) error {
	// Looking at all goroutines is slow, so it is left for when nothing else is outstanding.
	caughtUp := func(context.Context) (bool, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, s := range o.streams {
			hasNews, behind := s.progress()
			o.stirred = o.stirred || hasNews
			if behind {
				return false, nil
			}
		}
		o.stirred = o.stirred && !goroutines.InformersAreIdle()
		return !o.stirred, nil
	}
	if done, _ := caughtUp(ctx); done {
		return nil
	}
	if err := wait.PollUntilContextTimeout(ctx, informerPollInterval, patience, false, caughtUp); err != nil {
		return fmt.Errorf("waiting for an informer outside the manager's cache to handle its events: %w", err)
	}
	return nil
}

// revision identifies a watch event. The version is empty for a deletion.
type revision struct {
	uid     types.UID
	version string
}

// stream is the body of a watch's reply. It notes which events its informer has read.
type stream struct {
	body  io.Closer
	lines *bufio.Reader // an event to a line
	line  []byte
	rest  []byte // of line, not yet read
	due   *view

	mu      sync.Mutex
	awaited *revision // the latest event that is due; the others come before it
	read    map[revision]bool
	ended   bool
}

// progress reports whether events have become due since the last call, and whether any is still unread.
func (s *stream) progress() (hasNews, behind bool) {
	events, _ := s.due.take()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ch := range events {
		if ch.after == nil {
			s.awaited = &revision{uid: ch.before.GetUID()}
		} else {
			s.awaited = &revision{ch.after.GetUID(), ch.after.GetResourceVersion()}
		}
	}
	return len(events) > 0, s.awaited != nil && !s.read[*s.awaited] && !s.ended
}

func (s *stream) Read(buffer []byte) (n int, err error) {
	if len(s.rest) == 0 {
		s.line, err = s.lines.ReadBytes('\n')
		if len(s.line) == 0 {
			return 0, err
		}
		s.rest = s.line
	}
	n = copy(buffer, s.rest)
	s.rest = s.rest[n:]
	if len(s.rest) == 0 {
		s.noteRead(s.line)
	}
	return n, nil
}

func (s *stream) noteRead(line []byte) {
	var event struct {
		Type   watch.EventType
		Object metav1.PartialObjectMetadata
	}
	_ = json.Unmarshal(line, &event) // The informer reports what is wrong with it.
	read := revision{event.Object.UID, event.Object.ResourceVersion}
	if event.Type == watch.Deleted {
		read.version = ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.read[read] = true
}

func (s *stream) Close() error {
	s.mu.Lock()
	s.ended = true
	s.mu.Unlock()
	return s.body.Close()
}
