package childcache

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// SyncingSource is a source.SyncingSource whose set-up waits for informers, which Start must not.
type SyncingSource struct {
	Name string
	// Err is in the constructor's arguments, and is reported by Start.
	Err error
	// SetUp returns once its informers have synced. It reports what it is waiting for as it goes.
	SetUp func(ctx context.Context, q Queue, waitingFor func(kind string)) error

	mu      sync.Mutex
	done    chan struct{}
	result  error
	pending string
}

func (s *SyncingSource) String() string { return s.Name }

// Start begins the set-up in the background.
func (s *SyncingSource) Start(ctx context.Context, q Queue) error {
	if s.Err != nil {
		return fmt.Errorf("%s: %w", s.Name, s.Err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done != nil {
		return fmt.Errorf("%s is already started; make one for each controller", s.Name)
	}
	done := make(chan struct{})
	s.done = done
	go func() {
		defer close(done)
		if err := s.SetUp(ctx, q, s.waitingFor); err != nil && ctx.Err() == nil {
			s.result = fmt.Errorf("%s: %w", s.Name, err)
		}
	}()
	return nil
}

func (s *SyncingSource) waitingFor(kind string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = kind
}

// WaitForSync returns when the set-up has ended, or says what it is still waiting for.
func (s *SyncingSource) WaitForSync(ctx context.Context) error {
	s.mu.Lock()
	done := s.done
	s.mu.Unlock()
	if done == nil {
		return fmt.Errorf("%s is not started", s.Name)
	}
	select {
	case <-done:
		return s.result
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil // as controller-runtime's own sources do at shutdown
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Errorf("%s: timed out waiting for the cache of %s; is that kind installed, and does RBAC allow list and watch?", s.Name, s.pending)
}
