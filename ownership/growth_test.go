package ownership_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// These need a control plane of their own, as the StatefulSet controller would disturb the other tests.
func TestRecreateKeepingPods(t *testing.T) {
	t.Parallel()
	s := kinds(&appsv1.StatefulSet{}).strategy(ownership.RecreateKeepingPods)
	s.cluster = testcluster.New(t, testcluster.Options{CRDs: testapi.CRDs(), Controllers: []string{"statefulset", "garbagecollector"}})
	for class, expands := range map[string]bool{"elastic": true, "rigid": false} {
		require.NoError(t, adminOf(t, s.cluster).Create(t.Context(), parse(t, fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass,
			metadata: {name: %s}, provisioner: example.com/none, allowVolumeExpansion: %t}`, class, expands))))
	}
	run := func(name string, m mode, s setup, test func(*env)) {
		t.Run(name, func(t *testing.T) { each(t, []mode{m}, s, test) })
	}
	run("grows every claim and keeps every Pod", withSource, s, growsEveryClaimAndKeepsEveryPod)
	run("grows after a crash at any write", direct, s, growsAfterACrashAtAnyWrite)
	run("leaves all alone if it cannot succeed", direct, s, leavesAllAloneIfItCannotSucceed)
	run("takes sizes as people type them", direct, s, takesSizesAsPeopleTypeThem)
	run("spares Pods of an earlier revision", direct, s, sparesPodsOfAnEarlierRevision)
	run("names a missing RBAC rule", direct, s.with(limitedUser), namesAMissingRule)
}

// database deletes its claims with it, so that a careless deletion shows.
func database(t testing.TB, class, size string, patches ...string) *unstructured.Unstructured {
	return amended(t, statefulSetYAML, append([]string{`{spec: {replicas: 2, podManagementPolicy: Parallel,
		persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, volumeClaimTemplates: [` + claimTemplate("data", class, size) + `]}}`}, patches...)...)
}

func claimTemplate(name, class, size string) string {
	return `{metadata: {name: ` + name + `}, spec: {accessModes: [ReadWriteOnce], storageClassName: ` + class + `, resources: {requests: {storage: ` + size + `}}}}`
}

func claim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (e *env) sizeOf(name string) string {
	return stored(e, claim(name)).Spec.Resources.Requests.Storage().String()
}

// running waits until the StatefulSet controls this many Pods, and returns the UIDs of all Pods and claims.
func (e *env) running(replicas int) map[string]types.UID {
	e.Helper()
	var pods corev1.PodList
	e.eventually(func() bool {
		set, controlled := stored(e, e.blank(parse(e, statefulSetYAML))), 0
		require.NoError(e, e.admin.List(e.ctx, &pods, client.InNamespace(e.ns)))
		for _, pod := range pods.Items {
			if metav1.IsControlledBy(&pod, set) {
				controlled++
			}
		}
		return controlled == replicas && len(pods.Items) == replicas
	}, "the StatefulSet does not control its Pods")
	var claims corev1.PersistentVolumeClaimList
	require.NoError(e, e.admin.List(e.ctx, &claims, client.InNamespace(e.ns)))
	uids := map[string]types.UID{}
	for _, pod := range pods.Items {
		uids[pod.Name] = pod.UID
	}
	for _, c := range claims.Items {
		if c.DeletionTimestamp == nil {
			uids[c.Name] = c.UID
		}
	}
	return uids
}

// startDatabase returns once the garbage collector knows the Pods, which it would otherwise fail to orphan.
func (e *env) startDatabase(class string, replicas int) (set client.Object, uids map[string]types.UID) {
	set = e.applied(database(e, class, "1Gi", fmt.Sprintf(`{spec: {replicas: %d}}`, replicas)))
	uids = e.running(replicas)
	for i := range replicas {
		e.editStatus(claim(fmt.Sprint("data-web-", i)), `{"phase":"Bound","capacity":{"storage":"1Gi"}}`)
	}
	collectorHasSeen(e, parse(e, claimYAML))
	collectorHasSeen(e, parse(e, `{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a}]}}`))
	return set, uids
}

func (e *env) applyUntilReplaced(child func() client.Object) {
	e.Helper()
	e.eventually(func() bool {
		err := e.applyErr(child())
		// The StatefulSet controller writes the status at the same time.
		retried := reconcile.Classify(err).Reason == "ChildTerminating" || apierrors.IsConflict(err)
		require.True(e, err == nil || retried, "%v", err)
		return err == nil
	}, "the StatefulSet was not replaced")
}

func growsEveryClaimAndKeepsEveryPod(e *env) {
	old, _ := e.startDatabase("elastic", 3)
	e.apply(database(e, "elastic", "1Gi")) // The third replica's claim stays behind.
	for _, name := range []string{"data-web-backup-0", "data-web-07"} {
		e.create(renamed(parse(e, claimYAML), name))
	}
	uids := e.running(2)

	grown := func() client.Object { return asTyped(e.T, database(e, "elastic", "2Gi")) }
	e.applyUntilReplaced(grown)
	assert.False(e, e.survives(old))
	assert.Equal(e, uids, e.running(2))
	for name, size := range map[string]string{"data-web-0": "2Gi", "data-web-1": "2Gi", "data-web-2": "2Gi", "data-web-backup-0": "1Gi", "data-web-07": "1Gi"} {
		assert.Equal(e, size, e.sizeOf(name), name)
	}
	e.atRest(grown)
}

func growsAfterACrashAtAnyWrite(e *env) {
	_, uids := e.startDatabase("elastic", 2)
	crashes := 0
	e.eventually(func() bool {
		wrote := false
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if wrote {
				return nil, http.ErrServerClosed
			}
			resp, err := next.RoundTrip(req)
			isWrite := req.Method != http.MethodGet && req.URL.Query().Get("dryRun") == ""
			wrote = isWrite && err == nil && resp.StatusCode < 300
			return resp, err
		})
		err := e.applyErr(database(e, "elastic", "2Gi"))
		if wrote {
			crashes++
			e.restart()
		}
		return err == nil
	}, "the StatefulSet was not replaced")
	assert.Equal(e, 4, crashes, "two claims, the deletion and the creation")
	assert.Equal(e, uids, e.running(2))
	assert.Equal(e, "2Gi", e.sizeOf("data-web-1"))
}

func leavesAllAloneIfItCannotSucceed(e *env) {
	set, uids := e.startDatabase("rigid", 2)
	const otherLabels = `{spec: {selector: {matchLabels: {a: c}}, template: {metadata: {labels: {a: c}}}}}`
	e.assertSpared(set, database(e, "rigid", "2Gi"), "must support resize")
	e.assertSpared(set, database(e, "rigid", "512Mi"), "a volume cannot shrink")
	e.assertSpared(set, database(e, "rigid", "1Gi", otherLabels), "would not adopt its Pods")
	e.assertSpared(set, database(e, "rigid", "1G"), "a volume cannot shrink")
	for _, templates := range []string{"", claimTemplate("renamed", "rigid", "1Gi")} {
		e.assertSpared(set, database(e, "rigid", "1Gi", `{spec: {volumeClaimTemplates: [`+templates+`]}}`), `claim template "data" is gone`)
	}
	assert.Equal(e, set.GetGeneration(), stored(e, e.blank(set)).GetGeneration())
	assert.Equal(e, uids, e.running(2))
	assert.Equal(e, "1Gi", e.sizeOf("data-web-0"))
}

func namesAMissingRule(e *env) {
	e.allow("apps", "statefulsets", "", "get", "create", "patch", "delete")
	e.allow(testapi.GroupVersion.Group, "apps", "finalizers", "update")
	set, uids := e.startDatabase("elastic", 2)
	for _, verb := range []string{"list", "patch"} {
		e.assertSpared(set, database(e, "elastic", "2Gi"), "cannot "+verb+` resource "persistentvolumeclaims"`)
		e.allow("", "persistentvolumeclaims", "", verb)
	}
	e.applyUntilReplaced(func() client.Object { return database(e, "elastic", "2Gi") })
	assert.Equal(e, uids, e.running(2))
}

func takesSizesAsPeopleTypeThem(e *env) {
	set, uids := e.startDatabase("elastic", 2)
	e.apply(database(e, "elastic", "1024Mi"))
	e.requireSurvives(set)

	const twoGi = "2147483648"
	e.editStatus(claim("data-web-1"), `{"phase":"Pending"}`)
	e.assertSpared(set, database(e, "elastic", twoGi), "data-web-1")
	assert.Equal(e, "1Gi", e.sizeOf("data-web-0"), "none grows unless all can")

	e.editStatus(claim("data-web-1"), `{"phase":"Bound"}`)
	e.applyUntilReplaced(func() client.Object { return database(e, "elastic", twoGi) })
	assert.Equal(e, uids, e.running(2))
	assert.Equal(e, twoGi, e.sizeOf("data-web-1"))
}

func sparesPodsOfAnEarlierRevision(e *env) {
	const (
		newLabel    = `{spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}, template: {metadata: {labels: {c: d}}}}}`
		selectingIt = `{spec: {selector: {matchLabels: {c: d}}}}`
	)
	set, _ := e.startDatabase("elastic", 2)
	e.apply(database(e, "elastic", "1Gi", newLabel))
	updated := func(pods int32) func() bool {
		return func() bool {
			live := stored(e, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "web"}})
			return live.Status.ObservedGeneration == live.Generation && live.Status.Replicas == 2 && live.Status.UpdatedReplicas == pods
		}
	}
	e.eventually(updated(0), "the new template was not observed")
	e.assertSpared(set, database(e, "elastic", "1Gi", newLabel, selectingIt), "would not adopt its Pods")

	require.NoError(e, e.admin.DeleteAllOf(e.ctx, &corev1.Pod{}, client.InNamespace(e.ns)))
	e.eventually(updated(2), "the Pods were not made again")
	e.applyUntilReplaced(func() client.Object { return database(e, "elastic", "1Gi", newLabel, selectingIt) })
	assert.False(e, e.survives(set))
}
