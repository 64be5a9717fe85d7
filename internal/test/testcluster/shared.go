package testcluster

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
)

// Shared is one control plane for a package's tests, started by the first that needs it:
//
//	var cluster = testcluster.Shared{Options: testcluster.Options{CRDs: testapi.CRDs()}}
//
//	func TestMain(m *testing.M) { cluster.Run(m) }
type Shared struct {
	Options Options

	once    sync.Once
	cluster *Cluster
	err     error
}

// Run runs the tests, then stops the control plane if one was started.
func (s *Shared) Run(m *testing.M) {
	logf.SetLogger(logr.Discard())
	m.Run()
	if s.cluster != nil {
		s.cluster.Stop()
	}
}

// Get returns the control plane. It treats a missing program as Need does.
func (s *Shared) Get(t testing.TB) *Cluster {
	t.Helper()
	s.once.Do(func() { s.cluster, s.err = Start(context.Background(), s.Options) })
	check(t, s.err)
	return s.cluster
}

// New returns a control plane for one test that cannot share one. It treats a missing program as Need does.
func New(t testing.TB, opts Options) *Cluster {
	t.Helper()
	cluster, err := Start(t.Context(), opts)
	check(t, err)
	t.Cleanup(cluster.Stop)
	return cluster
}

// Need returns a program's path. If it is missing the test is skipped, or fails when
// RECONCILEKIT_REQUIRE_CLUSTER is set, as it is by `make test`.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := Program(program)
	check(t, err)
	return path
}

// Slow skips the test unless RECONCILEKIT_SLOW is 1. It is for the tests named TestSlow..., which `make test-slow` runs.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("RECONCILEKIT_SLOW") != "1" {
		t.Skip("set RECONCILEKIT_SLOW=1 to run it")
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrMissing) && os.Getenv("RECONCILEKIT_REQUIRE_CLUSTER") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
}
