package goroutines

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// listThenWatch is a source of events that cannot stream its first list.
type listThenWatch struct{ *toolscache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func TestAnIdleInformerHasHandledEveryEvent(t *testing.T) {
	events := watch.NewFake()
	var listedInInformer atomic.Bool
	informer := toolscache.NewSharedInformer(listThenWatch{&toolscache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (apiruntime.Object, error) {
			listedInInformer.Store(InInformer())
			return &corev1.SecretList{}, nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return events, nil },
	}}, &corev1.Secret{}, 0)
	var handled atomic.Int64
	_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: func(any) {
		for range 100 {
			runtime.Gosched()
		}
		handled.Add(1)
	}})
	require.NoError(t, err)
	go informer.RunWithContext(t.Context())

	for sent := range int64(200) {
		events.Add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(sent)}})
		for deadline := time.Now().Add(time.Minute); !InformersAreIdle(); runtime.Gosched() {
			require.True(t, time.Now().Before(deadline), "the informer is never idle")
		}
		require.Equal(t, sent+1, handled.Load())
	}
	assert.True(t, listedInInformer.Load())
	assert.False(t, InInformer())
}
