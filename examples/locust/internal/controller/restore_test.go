package controller

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/run"
)

func TestRestoredTestTakesItsChildrenBackOrStopsThem(t *testing.T) {
	t.Parallel()
	t.Run("with managedFields put back", func(t *testing.T) { testRestore(t, arrival{restored: true, managersKept: true}) })
	t.Run("with every field the creator's", func(t *testing.T) { testRestore(t, arrival{restored: true}) })
}

func testRestore(t *testing.T, how arrival) {
	r := newReplay(t, how)
	// Most backups leave status out, as here for two of the tests.
	for _, name := range []string{"load", "pending"} {
		test := &v2.LocustTest{ObjectMeta: metav1.ObjectMeta{Name: name}}
		require.NoError(t, r.Status().Patch(t.Context(), test, client.RawPatch(types.MergePatchType, []byte(`{"status":null}`))))
	}
	var service corev1.Service
	require.NoError(t, r.Get(t.Context(), client.ObjectKey{Name: "load-master"}, &service))
	r.startOperator()

	for _, name := range []string{"load", "pending"} {
		r.until(name, func(c *assert.CollectT, test *v2.LocustTest) {
			for suffix, children := range map[string][]client.Object{
				"-locust-operator": {&corev1.ConfigMap{}}, "-master": {&corev1.Service{}, &batchv1.Job{}}, "-worker": {&batchv1.Job{}},
			} {
				for _, child := range children {
					require.NoError(c, r.Get(t.Context(), client.ObjectKey{Name: name + suffix}, child))
					assert.True(c, metav1.IsControlledBy(child, test), "%T %s", child, test.Status.Conditions)
					assert.Equal(c, string(test.UID), child.GetLabels()[resources.UIDLabel])
				}
			}
		})
	}
	restored := service.UID
	require.NoError(t, r.Get(t.Context(), client.ObjectKey{Name: "load-master"}, &service))
	assert.Equal(t, restored, service.UID, "only Jobs are recreated")

	// This one has sent load, so it must not run again.
	r.until("running", func(c *assert.CollectT, test *v2.LocustTest) {
		require.NotNil(c, test.Status.Verdict)
		assert.Equal(c, v2.ReasonInterrupted, test.Status.Verdict.Reason)
		assert.True(c, run.Idle(r.job("running-master")) && run.Idle(r.job("running-worker")))
		var pods corev1.PodList
		require.NoError(c, r.List(t.Context(), &pods, client.MatchingLabels{resources.NameLabel: "running"}))
		assert.False(c, slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil }))
	})
}
