package judge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// follow returns a function that gives kstatus every version of the App stored since the last call. It
// reports the verdicts as in "Current@1", with the generation, and without repeats.
func (s *stage) follow() (verdicts func() []string) {
	ctx := s.t.Context()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(testapi.GroupVersion.WithKind("AppList"))
	require.NoError(s.t, s.client.List(ctx, list, client.InNamespace(s.meta.Namespace)))
	w, err := s.client.Watch(ctx, list, &client.ListOptions{Namespace: s.meta.Namespace, Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	require.NoError(s.t, err)
	s.t.Cleanup(w.Stop)
	return func() (all []string) {
		latest := s.app()
		gone := s.client.Get(ctx, client.ObjectKeyFromObject(latest), latest)
		require.NoError(s.t, client.IgnoreNotFound(gone))
		for {
			select {
			case event := <-w.ResultChan():
				u, ok := event.Object.(*unstructured.Unstructured)
				require.True(s.t, ok, "the watch broke: %v", event)
				requireAgreement(s.t, u)
				all = append(all, fmt.Sprintf("%s@%d", verdict(u), u.GetGeneration()))
				if event.Type == watch.Deleted || gone == nil && u.GetResourceVersion() == latest.ResourceVersion {
					return slices.Compact(all)
				}
			case <-time.After(patience):
				s.t.Fatalf("The watch stopped after %v", all)
			}
		}
	}
}

func TestKstatusCallsABrandNewObjectInProgress(t *testing.T) {
	s := newStage(t)
	verdicts := s.follow()
	s.create("v1")
	assert.Equal(t, []string{"InProgress@1"}, verdicts())
}

func TestKstatusSeesASlowRolloutAsInProgressThenCurrent(t *testing.T) {
	s := newStage(t)
	// What a good rollout meets on its way must not look like failure, or Flux would give up on it.
	hiccups := []error{
		apierrors.NewConflict(schema.GroupResource{}, "web", errors.New("stale")),
		apierrors.NewServiceUnavailable("restarting"), context.DeadlineExceeded, errors.New("connection refused"),
	}
	var passes [3]atomic.Int64 // By generation, so that a late pass of one cannot meet the hiccups of the next.
	s.before = func(_ context.Context, app *testapi.App) error {
		if n := int(passes[app.Generation].Add(1)); n <= len(hiccups) {
			return hiccups[n-1]
		}
		return nil
	}
	verdicts := s.follow()
	s.startOperator()
	s.create("v1")
	for i, image := range []string{"v1", "v2"} {
		generation := int64(i + 1)
		s.edit(fmt.Sprintf(`{"image":%q}`, image))
		for ready := range int32(2) {
			s.roll(image, ready, "ReplicaSetUpdated")
			s.await(conditions.Reconciling, generation, fmt.Sprintf("%d of 2", ready))
		}
		assert.Equal(t, []string{fmt.Sprint("InProgress@", generation)}, verdicts())
		s.finishRollout(image, generation)
		assert.Equal(t, []string{fmt.Sprint("Current@", generation)}, verdicts())
	}

	require.NoError(t, s.client.Delete(t.Context(), s.app()))
	assert.Equal(t, []string{"Terminating@3"}, verdicts())
}

func TestKstatusSeesFailedOnlyForTheGenerationThatFailed(t *testing.T) {
	s := newStage(t)
	verdicts := s.follow()
	s.startOperator()
	s.create("")
	s.await(conditions.Stalled, 1, "spec.image is empty")
	assert.Equal(t, []string{"InProgress@1", "Failed@1"}, verdicts())

	s.edit(`{"image":"broken"}`)
	s.roll("broken", 0, "ProgressDeadlineExceeded")
	s.await(conditions.Stalled, 2, "ProgressDeadlineExceeded")
	assert.Equal(t, []string{"InProgress@2", "Failed@2"}, verdicts())

	s.edit(`{"image":"mended"}`)
	s.finishRollout("mended", 3)
	assert.Equal(t, []string{"InProgress@3", "Current@3"}, verdicts())
}

func TestKstatusCallsAnObjectPausedThroughItsSpecInProgress(t *testing.T) {
	s := newStage(t)
	verdicts := s.follow()
	s.startOperator()
	s.create("v1")
	s.finishRollout("v1", 1)
	s.edit(`{"config":{"paused":"yes"}}`)
	s.await(conditions.Paused, 2, "")
	assert.Equal(t, []string{"InProgress@1", "Current@1", "InProgress@2"}, verdicts())
}
