package references

import (
	"context"
	"errors"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/live"
)

// store holds the targets that have been read and are still referred to, and the watches that say when they change.
type store struct {
	// fetch asks the API server, and returns nil if there is no such object.
	fetch        func(context.Context, client.ObjectKey) (client.Object, error)
	isReferredTo func(client.ObjectKey) bool
	// everywhere watches the whole cluster. If that is forbidden it is nil, and watch is called for each namespace.
	everywhere *versions
	watch      func(namespace string) *versions

	// mu is also held around isReferredTo, so that the departure of one referrer cannot undo the arrival of another.
	mu         sync.Mutex
	namespaces map[string]*namespace
}

// namespace exists while it has a target.
type namespace struct {
	versions *versions
	targets  map[string]*target
}

// target is one object, which may be missing. Its lock is held during a GET, so that passes which need it share one.
type target struct {
	mu  sync.Mutex
	obj client.Object
	// readAt is the version that the watch showed before the GET, which may have returned a later one.
	readAt string
}

// get returns the store's own object, or nil if it is missing.
func (s *store) get(ctx context.Context, key client.ObjectKey) (client.Object, error) {
	t, versions := s.hold(key)
	if t == nil {
		return s.fetch(ctx, key)
	}
	watched, err := versions.of(ctx, key)
	switch {
	case errors.Is(err, errStopped):
		return s.fetch(ctx, key)
	case err != nil || watched == "":
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.isCurrent(watched) {
		obj, err := s.fetch(ctx, key)
		if err != nil {
			return nil, err
		}
		t.obj, t.readAt = obj, watched
	}
	return t.obj, nil
}

// isCurrent is true while the watch has not passed what the GET returned. A watch that has gone back, as after a
// restore of etcd, says nothing about that.
func (t *target) isCurrent(watched string) bool {
	if watched == t.readAt {
		return true
	}
	if t.obj == nil {
		return false
	}
	held := t.obj.GetResourceVersion()
	catchingUp := live.Older(t.readAt, watched) && live.Older(watched, held)
	return watched == held || catchingUp
}

// hold returns key's entry. It makes none for a key that only a stale copy of a referrer has, as no event would free that.
func (s *store) hold(key client.ObjectKey) (*target, *versions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.find(key); t != nil {
		return t, s.namespaces[key.Namespace].versions
	}
	if !s.isReferredTo(key) {
		return nil, nil
	}
	ns := s.namespaces[key.Namespace]
	if ns == nil {
		ns = &namespace{versions: s.everywhere, targets: map[string]*target{}}
		if ns.versions == nil {
			ns.versions = s.watch(key.Namespace)
		}
		s.namespaces[key.Namespace] = ns
	}
	ns.targets[key.Name] = &target{}
	return ns.targets[key.Name], ns.versions
}

// release forgets key unless something still refers to it. A namespace's watch ends with its last target.
func (s *store) release(key client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.find(key) == nil || s.isReferredTo(key) {
		return
	}
	ns := s.namespaces[key.Namespace]
	delete(ns.targets, key.Name)
	if len(ns.targets) > 0 {
		return
	}
	delete(s.namespaces, key.Namespace)
	if ns.versions != s.everywhere {
		ns.versions.stop()
	}
}

// deleted frees key's content. The entry stays, since its referrers now wait for a new object.
func (s *store) deleted(key client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.find(key) != nil {
		s.namespaces[key.Namespace].targets[key.Name] = &target{}
	}
}

func (s *store) find(key client.ObjectKey) *target {
	if ns := s.namespaces[key.Namespace]; ns != nil {
		return ns.targets[key.Name]
	}
	return nil
}

// len counts the targets whose content is held.
func (s *store) len() (held int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ns := range s.namespaces {
		for _, t := range ns.targets {
			t.mu.Lock()
			if t.obj != nil {
				held++
			}
			t.mu.Unlock()
		}
	}
	return held
}
