package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

func TestAFailedBackupStopsTheUpgrade(t *testing.T) {
	w := newWorldWithNode(t)
	password := w.serve(newValkey())
	pod := w.pod()
	w.edit(`{"image":%q}`, pickyImage)
	assert.Contains(t, w.await(conditions.Stalled, "ChildFailed").Message, jobName)
	w.await(v1.RolledOut, "StageWaiting")

	// Deleting the Job tries again, and skips nothing.
	failed := get(w, jobName, &batchv1.Job{})
	w.delete(failed, metav1.DeletePropagationBackground)
	w.eventually(func(c *assert.CollectT) {
		var job batchv1.Job
		require.NoError(c, w.client.Get(t.Context(), client.ObjectKeyFromObject(failed), &job))
		assert.True(c, job.UID != failed.UID && job.Status.Failed > 0)
	})
	w.await(conditions.Stalled, "ChildFailed")
	assert.Empty(t, w.backups())
	assert.Equal(t, pod.UID, w.pod().UID)
	w.requireServing(oldImage, password)

	// Nor does deleting the StatefulSet.
	w.delete(get(w, dbName, &appsv1.StatefulSet{}), metav1.DeletePropagationBackground)
	w.awaitGone(podName, &corev1.Pod{})
	w.edit(`{"image":%q}`, newImage)
	assert.Contains(t, w.await(v1.UpgradeAllowed, "NoServerToBackUp").Message, oldImage)
	w.awaitGone(dbName, &appsv1.StatefulSet{})

	w.edit(`{"image":%q}`, oldImage)
	w.awaitReady()
	w.requireServing(oldImage, password)
	w.awaitGone(jobName, &batchv1.Job{})
}

func TestSlowAnImageThatDoesNotStartIsRolledBack(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	password := w.serve(newValkey())
	w.edit(`{"image":%q}`, crashingImage)
	w.eventually(func(c *assert.CollectT) {
		var pod corev1.Pod
		require.NoError(c, w.client.Get(t.Context(), client.ObjectKey{Name: podName}, &pod))
		assert.True(c, pod.Spec.Containers[0].Image == crashingImage && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].RestartCount > 0)
	})
	w.await(v1.RolledOut, "ChildNotReady")

	w.edit(`{"image":%q}`, newImage)
	assert.Contains(t, w.await(v1.UpgradeAllowed, "NoServerToBackUp").Message, oldImage)
	w.edit(`{"image":%q}`, oldImage)
	w.awaitReady()
	w.requireServing(oldImage, password)
	assert.Len(t, w.backups(), 1)
}

func TestSlowABackupForAnEarlierSpecDoesNotCount(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	password := w.serve(newValkey())
	pod := w.pod()
	// The backup succeeds, and then the smaller size stops the rollout.
	w.edit(`{"image":%q,"storage":"512Mi"}`, newImage)
	assert.Contains(t, w.await(conditions.Stalled, "ImmutableField").Message, "cannot shrink")
	require.Len(t, w.backups(), 1)
	first := w.backups()[0]
	require.Equal(t, "OK", w.cli(podName, password, "set", "later", "too"))
	assert.Equal(t, pod.UID, w.pod().UID)

	w.edit(`{"storage":"2Gi"}`)
	w.awaitReady()
	w.requireServing(newImage, password)
	assert.Equal(t, "2Gi", w.data().Spec.Resources.Requests.Storage().String())
	require.Len(t, w.backups(), 2)
	for _, backup := range w.backups() {
		if backup != first {
			assert.Equal(t, "too", w.readBackup(backup, "later"))
		}
	}
}

func TestSlowAServerThatIsNotOnRecordIsBackedUp(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	password := w.serve(newValkey())
	w.stopOperator()
	w.delete(get(w, recordName, &corev1.ConfigMap{}), metav1.DeletePropagationBackground)
	w.edit(`{"image":%q}`, pickyImage)
	w.startOperator()
	w.await(conditions.Stalled, "ChildFailed")

	w.edit(`{"image":%q}`, newerImage)
	w.awaitReady()
	w.requireServing(newerImage, password)
	assert.Len(t, w.backups(), 1)
}

func TestSlowRetainedDataIsUpgradedWithoutABackupOnlyOnRequest(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	password := w.serve(newValkey())
	w.delete(newValkey(), metav1.DeletePropagationBackground)
	w.awaitGone(dbName, &v1.Valkey{})
	db := newValkey()
	db.Spec.Image = newImage
	w.create(db)
	assert.Contains(t, w.await(v1.UpgradeAllowed, "NoServerToBackUp").Message, oldImage)
	w.awaitGone(dbName, &appsv1.StatefulSet{})

	w.delete(get(w, recordName, &corev1.ConfigMap{}), metav1.DeletePropagationBackground)
	w.awaitReady()
	w.requireServing(newImage, password)
}

func TestSlowAVolumeThatCannotGrowIsLeftAlone(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	db := newValkey()
	db.Spec.StorageClassName = ptr.To("fixed")
	password := w.serve(db)
	server := get(w, dbName, &appsv1.StatefulSet{})
	w.edit(`{"storage":"2Gi"}`)
	assert.Contains(t, w.await(conditions.Stalled, "Forbidden").Message, "must support resize")

	w.edit(`{"storage":"1024Mi"}`)
	w.awaitReady()
	assert.Equal(t, server.UID, get(w, dbName, &appsv1.StatefulSet{}).UID)
	w.requireServing(oldImage, password)
}
