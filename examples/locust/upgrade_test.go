package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// releasedCommit is the release from which an upgrade has to work.
const releasedCommit = "0b0ec8b"

// buildRelease compiles the released operator from the repository's history.
func buildRelease(t *testing.T) string {
	dir := t.TempDir()
	for _, args := range [][]string{
		{"git", "-C", "../..", "archive", "-o", filepath.Join(dir, "release.tar"), releasedCommit},
		{"tar", "-C", dir, "-xf", filepath.Join(dir, "release.tar")},
		{"go", "build", "-C", dir, "-buildvcs=false", "-o", "operator", "./examples/locust"},
	} {
		out, err := exec.CommandContext(t.Context(), args[0], args[1:]...).CombinedOutput()
		require.NoError(t, err, "this needs a clone with its history: %s", out)
	}
	return filepath.Join(dir, "operator")
}

// With LOCUST_RECORD=<file>, this also records what the released operator has stored.
func TestSlowUpgradeFromTheReleasedProgramDisturbsNoTest(t *testing.T) {
	testcluster.Slow(t)
	released := buildRelease(t)
	finished := newScenario(t)
	another := func(name string) *scenario {
		return scenarioIn(t, finished.client, client.ObjectKey{Namespace: finished.test.Namespace, Name: name})
	}
	running, pending := another("running"), another("pending")
	flags := []string{"--selector=shard=upgraded", "--namespaces=" + finished.test.Namespace}
	old := startProgram(t, released, serviceAccount(t), flags...)
	t.Cleanup(func() { old.stop(syscall.SIGKILL) })

	finished.endSoon()
	pending.test.Spec.Scheduling.NodeSelector = map[string]string{"upgraded": finished.test.Namespace}
	for _, s := range []*scenario{finished, running, pending} {
		s.test.Labels = map[string]string{"shard": "upgraded"}
		s.create()
	}
	finished.ends(v2.ReasonPassed)
	running.untilLoad()
	pending.untilCondition(v2.PodsHealthy, metav1.ConditionFalse, "Unschedulable")
	old.stop(syscall.SIGTERM)
	if path := os.Getenv("LOCUST_RECORD"); path != "" {
		finished.record(path)
	}
	before := finished.identities()

	ownOperator(t, serviceAccount(t), flags...)
	probed := running.test.Status.Live
	running.until("the new operator's probe", func() bool { return !assert.ObjectsAreEqual(probed, running.test.Status.Live) })
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: shared.kubelet.NodeName()}}
	label := `{"metadata":{"labels":{"upgraded":"` + finished.test.Namespace + `"}}}`
	require.NoError(t, pending.client.Patch(t.Context(), node, client.RawPatch(types.MergePatchType, []byte(label))))
	for _, s := range []*scenario{running, pending} {
		s.endSoon()
		s.ends(v2.ReasonPassed)
		assert.Equal(t, s.requests.Load(), s.test.Status.Results.Requests)
		assert.False(t, conditions.IsTrue(s.test, v2.SpecDrifted))
	}
	assert.Subset(t, finished.identities(), before)
	version := finished.test.ResourceVersion
	finished.ends(v2.ReasonPassed)
	assert.Equal(t, version, finished.test.ResourceVersion)

	finished.endSoon()
	finished.patch(`{"runToken":"2"}`)
	finished.ends(v2.ReasonPassed)
}

// stored returns the namespace's tests and children, each after its owner.
func (s *scenario) stored() (all []client.Object) {
	for _, list := range []client.ObjectList{&v2.LocustTestList{}, &corev1.ConfigMapList{}, &corev1.ServiceList{}, &batchv1.JobList{}, &corev1.PodList{}} {
		require.NoError(s, s.client.List(s.Context(), list, client.InNamespace(s.test.Namespace)))
		require.NoError(s, meta.EachListItem(list, func(obj runtime.Object) error {
			all = append(all, obj.(client.Object))
			return nil
		}))
	}
	return all
}

func (s *scenario) identities() (all []string) {
	for _, obj := range s.stored() {
		all = append(all, obj.GetName()+" "+string(obj.GetUID()))
	}
	return all
}

// record writes what the cluster holds, one object to a line, for the controller's tests to replay.
func (s *scenario) record(path string) {
	var lines bytes.Buffer
	for _, obj := range s.stored() {
		switch obj := obj.(type) {
		case *corev1.ConfigMap:
			obj.Data["lotest_hook.py"] = "# the released hook"
		case *corev1.Pod: // With no address, a replay sends nothing to the master.
			obj.ManagedFields, obj.Status.PodIP, obj.Status.PodIPs = nil, "", nil
		}
		kind, err := s.client.GroupVersionKindFor(obj)
		require.NoError(s, err)
		obj.GetObjectKind().SetGroupVersionKind(kind)
		require.NoError(s, json.NewEncoder(&lines).Encode(obj))
	}
	require.NoError(s, os.WriteFile(path, lines.Bytes(), 0o600))
}
