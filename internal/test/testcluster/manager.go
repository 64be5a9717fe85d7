package testcluster

import (
	"context"
	"errors"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Namespace creates a namespace with a new name.
func Namespace(t testing.TB, c client.Client) string {
	t.Helper()
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(t, c.Create(t.Context(), ns))
	return ns.Name
}

// ReadYourWrites reports whether NewManager turns on controller-runtime's
// EnableReadYourWritesConsistency, which RECONCILEKIT_READ_YOUR_WRITES asks for.
func ReadYourWrites() bool { return os.Getenv("RECONCILEKIT_READ_YOUR_WRITES") != "" }

// NewManager returns a manager that listens on nothing and lets tests repeat a controller's name.
func NewManager(t testing.TB, cfg *rest.Config, opts manager.Options) manager.Manager {
	t.Helper()
	opts.Metrics.BindAddress = "0"
	opts.Controller.SkipNameValidation = ptr.To(true)
	if ReadYourWrites() {
		if opts.Client.Cache == nil {
			opts.Client.Cache = &client.CacheOptions{}
		}
		// By name, because the oldest supported controller-runtime lacks the field.
		field := reflect.ValueOf(opts.Client.Cache).Elem().FieldByName("EnableReadYourWritesConsistency")
		require.True(t, field.IsValid(), "RECONCILEKIT_READ_YOUR_WRITES needs controller-runtime v0.25")
		field.Set(reflect.ValueOf(ptr.To(true)))
	}
	mgr, err := manager.New(cfg, opts)
	require.NoError(t, err)
	return mgr
}

// StartManager runs mgr until the test ends or stop is called, which waits for it to finish.
func StartManager(t testing.TB, mgr manager.Manager) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		done <- mgr.Start(ctx)
		cancel()
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; errors.Is(err, context.DeadlineExceeded) && queueDeadlocked() {
			t.Log("controller-runtime's priority queue deadlocked at shutdown")
		} else {
			assert.NoError(t, err)
		}
	})
	t.Cleanup(stop)
	require.True(t, mgr.GetCache().WaitForCacheSync(ctx), "the manager stopped")
	return stop
}

// queueDeadlocked recognises a fault of controller-runtime before v0.25, whatever the reconciler: an item that
// becomes ready as the queue shuts down blocks the busy workers for good.
// https://github.com/kubernetes-sigs/controller-runtime/issues/3538
func queueDeadlocked() bool {
	stacks := make([]byte, 16<<20)
	return regexp.MustCompile(`\[chan send.*\n.*priorityqueue.*handleReadyItems`).Match(stacks[:runtime.Stack(stacks, true)])
}
