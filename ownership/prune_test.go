package ownership_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func TestSyncPrunesOnlyWhatItMade(t *testing.T) {
	each(t, allModes, usual, func(e *env) {
		ours := configMap("dropped")
		e.sync(ours, configMap("web"), service())

		lookalike := in(configMap("lookalike"), e.ns)
		lookalike.Labels, lookalike.Annotations = ours.Labels, ours.Annotations
		require.NoError(e, controllerutil.SetControllerReference(e.newOwner("rival"), lookalike, scheme))
		e.create(lookalike)
		e.createAsBefore(configMap("by-hand"))
		other, err := ownership.New(e.client, "other.example.com", e.Options)
		require.NoError(e, err)
		_, err = other.Apply(e.ctx, e.owner, configMap("by-another"))
		require.NoError(e, err)
		e.seen(configMap("by-another"))
		e.seen(service())

		e.restart()
		e.sends(func() {
			assert.NoError(e, e.sync(configMap("web")).Err())
			assert.NoError(e, e.sync(configMap("web")).Err())
		}, "delete", "delete")
		assert.False(e, e.exists(ours) || e.exists(service()))
		for _, name := range []string{"web", "lookalike", "by-hand", "by-another"} {
			assert.True(e, e.exists(configMap(name)), name)
		}
	})
}

func TestFailedPassPrunesNothing(t *testing.T) {
	each(t, []mode{withSource, direct}, configMaps, func(e *env) {
		e.sync(configMap("old"))
		e.create(configMap("theirs"))
		_, err := e.children.Sync(e.ctx, e.owner, configMap("bad", "no spaces", "x"), configMap("theirs"), configMap("new"))
		assert.ErrorContains(e, err, "no spaces")
		assert.ErrorIs(e, err, ownership.ErrNotOwned)
		assert.True(e, e.exists(configMap("new")), "the children after a failure are applied")
		assert.True(e, e.exists(configMap("old")))
	})
}

func TestPruneReportsWhatIsNotGoneYet(t *testing.T) {
	each(t, allModes, configMaps, func(e *env) {
		e.sync(configMap("held"), configMap("kept"))
		e.edit(configMap("held"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
		e.sends(func() {
			for range 3 {
				err := e.prune(configMap("kept")).Err()
				assertClass(e, err, reconcile.ClassWait, "ChildNotReady")
				assert.ErrorContains(e, err, "ConfigMap "+e.ns+"/held")
			}
		}, "delete")
		e.edit(configMap("held"), `{"metadata":{"finalizers":null}}`)
		e.sends(func() { assert.NoError(e, e.prune(configMap("kept")).Err()) })
		assert.True(e, e.exists(configMap("kept")))
	})
}

func TestJobsPodsGoWithIt(t *testing.T) {
	each(t, []mode{withSource}, jobs.strategy(ownership.Recreate), func(e *env) {
		run := func(name string) (pod client.Object) {
			j := job(name)
			e.apply(j)
			pod = &corev1.Pod{Spec: j.Spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
				Name: name, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(j, batchv1.SchemeGroupVersion.WithKind("Job"))},
			}}
			e.create(pod)
			collectorHasSeen(e, &corev1.Pod{Spec: j.Spec.Template.Spec})
			return pod
		}
		replaced, pruned := run("replaced"), run("pruned")
		e.prune()
		e.eventually(func() bool { return !e.exists(replaced) && !e.exists(pruned) }, "pods were orphaned")
	})
}

func TestPruneLeavesTheChildrenOfAnOwnerThatOrphansThem(t *testing.T) {
	each(t, []mode{direct}, configMaps.with(crossNamespace), func(e *env) {
		near, far := configMap("near"), in(configMap("far"), testcluster.Namespace(e, e.admin))
		e.sync(near, far)
		// As cleanup sees the owner before the garbage collector has got to it.
		e.owner.DeletionTimestamp, e.owner.Finalizers = ptr.To(metav1.Now()), []string{metav1.FinalizerOrphanDependents}
		require.NoError(e, e.prune().Err())
		assert.True(e, e.exists(near))
		assert.False(e, e.exists(far))
	})
}

func TestPruneKeepsWhatIsNamedInAVersionThatIsNotServed(t *testing.T) {
	each(t, []mode{direct}, configMaps, func(e *env) {
		e.apply(configMap("web"))
		e.prune(parse(e, `{apiVersion: v1beta1, kind: ConfigMap, metadata: {name: web}}`))
		assert.True(e, e.exists(configMap("web")))
	})
}

func TestSixHundredChildrenAreAllSeen(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		const total, workers = 600, 4
		all := func() (children []client.Object) {
			for i := range total {
				children = append(children, configMap(fmt.Sprint("child-", i)))
			}
			return children
		}
		var wg sync.WaitGroup
		for worker := range workers {
			wg.Go(func() {
				for _, child := range all()[worker*total/workers:][:total/workers] {
					assert.NoError(e, e.applyErr(child))
				}
			})
		}
		wg.Wait()
		e.sends(func() { e.sync(all()...) })
		e.restart()

		// Each way of finding children has to find the last three of a list, wherever they sort.
		cached, err := ownership.New(e.client, managerName, e.Options)
		require.NoError(e, err)
		uncached, err := ownership.New(e.admin, managerName, e.Options)
		require.NoError(e, err)
		keep := all()
		for _, children := range []*ownership.Children{cached, uncached} {
			for _, i := range []int{len(keep) - 1, 99, 0} {
				dropped := keep[i]
				keep = append(keep[:i], keep[i+1:]...)
				_, err := children.Prune(e.ctx, e.owner, keep...)
				require.NoError(e, err)
				assert.False(e, e.exists(dropped), dropped.GetName())
			}
		}
		require.NoError(e, e.prune().Err())
		var left corev1.ConfigMapList
		require.NoError(e, e.admin.List(e.ctx, &left, client.InNamespace(e.ns)))
		assert.Empty(e, left.Items)
	})
}

func TestMetadataOnlyKindIsWatchedAndPruned(t *testing.T) {
	metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	each(t, realModes, kinds(metadata), func(e *env) {
		child := secret("web", "a", "1")
		e.sync(child)
		assert.Equal(e, "1", string(child.Data["a"]))
		assert.Empty(e, e.writes(func() { e.sync(secret("web", "a", "1")) }))
		e.seen(child)
		e.restart()
		e.sends(func() { e.sync() }, "delete")
	})
}

func TestReportNamesTheChildrenThatAreNotReady(t *testing.T) {
	each(t, []mode{withSource}, kinds(&batchv1.Job{}, &corev1.ConfigMap{}), func(e *env) {
		err := e.sync(configMap("web"), deployment(), job("app:1")).Err()
		assertClass(e, err, reconcile.ClassWait, "ChildNotReady")
		assert.EqualError(e, err, fmt.Sprintf("waiting for Deployment %[1]s/web: readyReplicas is 0 of 1; Job %[1]s/web: it is not complete", e.ns))

		e.editStatus(deployment(), `{"conditions":[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded","message":"100% late"}]}`)
		err = e.sync(configMap("web"), deployment(), job("app:1")).Err()
		assertClass(e, err, reconcile.ClassBlocked, "ChildFailed")
		assert.ErrorContains(e, err, "ProgressDeadlineExceeded: 100% late")
	})
}

func TestReadyOptionDecidesTheReport(t *testing.T) {
	cause := errors.New("cause")
	var verdict error
	each(t, []mode{faked}, configMaps.with(func(s *setup) { s.Ready = func(client.Object) error { return verdict } }), func(e *env) {
		assert.NoError(e, e.sync(deployment()).Err())
		verdict = reconcile.Terminal("Broken", cause)
		assertClass(e, e.sync(deployment()).Err(), reconcile.ClassBlocked, "ChildFailed")
		verdict = cause
		var many []client.Object
		for i := range 12 {
			many = append(many, configMap(fmt.Sprint(i)))
		}
		err := e.sync(many...).Err()
		assertClass(e, err, reconcile.ClassWait, "ChildNotReady")
		assert.ErrorIs(e, err, cause)
		assert.ErrorContains(e, err, "default/9: cause; and 2 more")
	})
}
