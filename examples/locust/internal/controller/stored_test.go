package controller

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

// replay is a namespace that holds what the released operator stored for three tests: "load" has passed, "running" is
// sending load, and the master of "pending" has no node. The operator's slow upgrade test records it.
type replay struct {
	*testing.T
	client.Client
	namespace string
	operator  reconciletest.Recorder
}

// arrival is how the recorded objects come to be in the cluster.
type arrival struct {
	// restored objects refer to UIDs that no longer exist, and have no owner references.
	restored bool
	// With managersKept, managedFields are put back after the create, which gives every field to the creator.
	managersKept bool
}

func newReplay(t *testing.T, how arrival) *replay {
	t.Parallel()
	c := strictClient(t)
	r := &replay{T: t, namespace: testcluster.Namespace(t, c)}
	r.Client = client.NewNamespacedClient(c, r.namespace)
	recording, err := os.ReadFile("testdata/released.jsonl")
	require.NoError(t, err)

	var uids []string // old and new, in turn
	parse := func(line string) *unstructured.Unstructured {
		obj := decode(t, []byte(strings.NewReplacer(uids...).Replace(line)))
		obj.SetNamespace(r.namespace)
		obj.SetResourceVersion("")
		return obj
	}
	for line := range strings.Lines(string(recording)) {
		obj := parse(line)
		old := obj.GetUID()
		obj.SetUID("")
		switch obj.GetKind() {
		case "Job":
			require.NoError(t, unstructured.SetNestedField(obj.Object, true, "spec", "manualSelector"))
		case "Service":
			unstructured.RemoveNestedField(obj.Object, "spec", "clusterIP")
			unstructured.RemoveNestedField(obj.Object, "spec", "clusterIPs")
		}
		managers := obj.GetManagedFields()
		if how.restored {
			obj.SetOwnerReferences(nil)
			obj.SetFinalizers(nil)
		}
		require.NoError(t, r.Create(t.Context(), obj))
		if how.managersKept && managers != nil {
			patch := client.MergeFrom(obj.DeepCopy())
			obj.SetManagedFields(managers)
			require.NoError(t, r.Patch(t.Context(), obj, patch))
		}
		if !how.restored {
			uids = append(uids, string(old), string(obj.GetUID()))
		}
	}
	for line := range strings.Lines(string(recording)) {
		if obj := parse(line); slices.Contains([]string{"LocustTest", "Job", "Pod"}, obj.GetKind()) {
			status := obj.Object["status"]
			require.NoError(t, r.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
			obj.Object["status"] = status
			require.NoError(t, r.Status().Update(t.Context(), obj))
		}
	}
	return r
}

func (r *replay) startOperator() {
	opts := managerOptions(r.T)
	opts.Cache.DefaultNamespaces = map[string]cache.Config{r.namespace: {}}
	mgr := testcluster.NewManager(r.T, r.operator.Wrap(cluster.Get(r.T).Config), opts)
	require.NoError(r, Setup(mgr))
	testcluster.StartManager(r.T, mgr)
}

func (r *replay) until(name string, check func(*assert.CollectT, *v2.LocustTest)) {
	r.Helper()
	require.EventuallyWithT(r, func(c *assert.CollectT) {
		var test v2.LocustTest
		require.NoError(c, r.Get(r.Context(), client.ObjectKey{Name: name}, &test))
		check(c, &test)
	}, patience, tick)
}

// setPod reports the Pod of a Job as a kubelet would.
func (r *replay) setPod(job string, phase corev1.PodPhase, state corev1.ContainerState) {
	var pods corev1.PodList
	require.NoError(r, r.List(r.Context(), &pods, client.MatchingLabels{"performance-test-pod-name": job}))
	require.Len(r, pods.Items, 1)
	pods.Items[0].Status = podStatus(phase, state)
	require.NoError(r, r.Status().Update(r.Context(), &pods.Items[0]))
}

func (r *replay) job(name string) *batchv1.Job {
	var job batchv1.Job
	require.NoError(r, r.Get(r.Context(), client.ObjectKey{Name: name}, &job))
	return &job
}

func TestWhatTheReleasedOperatorStoredGoesOnUndisturbed(t *testing.T) {
	r := newReplay(t, arrival{managersKept: true})
	pendingWorker := r.job("pending-worker").UID
	r.startOperator()

	r.until("running", func(c *assert.CollectT, test *v2.LocustTest) {
		require.NotNil(c, test.Status.Live)
		assert.Equal(c, "unreachable", test.Status.Live.State, "the probe of this operator")
		assert.Equal(c, v2.PhaseRunning, test.Status.Phase)
		assert.False(c, conditions.IsTrue(test, v2.SpecDrifted))
	})
	r.setPod("pending-master", corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	r.until("pending", func(c *assert.CollectT, test *v2.LocustTest) {
		assert.Equal(c, pendingWorker, test.Status.Run.WorkerJobUID)
	})
	for _, write := range r.operator.Writes() {
		isRelease := write.Verb == "patch" && write.Name == "pending-worker"
		assert.False(t, write.Resource == "jobs" && !isRelease, write)
		assert.False(t, strings.HasPrefix(write.Name, "load"), write)
		assert.False(t, strings.HasPrefix(write.Name, "running-"), write)
	}

	r.setPod("running-master", corev1.PodSucceeded, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: releasedSummary}})
	r.setPod("running-worker", corev1.PodSucceeded, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}})
	r.until("running", func(c *assert.CollectT, test *v2.LocustTest) {
		require.NotNil(c, test.Status.Verdict)
		assert.Equal(c, v2.ReasonPassed, test.Status.Verdict.Reason)
	})

	finished := &v2.LocustTest{ObjectMeta: metav1.ObjectMeta{Name: "load"}}
	require.NoError(t, r.Patch(t.Context(), finished, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"runToken":"2"}}`))))
	r.until("load", func(c *assert.CollectT, test *v2.LocustTest) {
		var job batchv1.Job
		require.NoError(c, r.Get(t.Context(), client.ObjectKey{Name: "load-worker"}, &job))
		assert.Equal(c, "2", job.Labels[resources.RunLabel])
	})
}
