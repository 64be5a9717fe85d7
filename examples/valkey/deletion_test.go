package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

func newDisposableValkey() *v1.Valkey {
	db := newValkey()
	db.Spec.DeletionPolicy = v1.Delete
	return db
}

// recreate waits until the Valkey has gone, and then until a new one is ready.
func (w *world) recreate() {
	w.t.Helper()
	w.awaitGone(dbName, &v1.Valkey{})
	w.create(newValkey())
	w.awaitReady()
}

func TestRetainCountsThoughTheOperatorSeesItOnlyAtDeletion(t *testing.T) {
	w := newWorldWithNode(t)
	password := w.serve(newDisposableValkey())
	w.stopOperator()
	w.edit(`{"deletionPolicy":"Retain"}`)
	w.delete(newValkey(), metav1.DeletePropagationBackground)
	w.startOperator()
	w.recreate()
	w.requireServing(oldImage, password)
}

func TestSlowALateRetainSavesOnlyTheDataFromAForegroundDeletion(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	w.serve(newDisposableValkey())
	w.stopOperator()
	w.edit(`{"deletionPolicy":"Retain"}`)
	w.delete(newValkey(), metav1.DeletePropagationForeground)
	w.awaitGone(passwordName, &corev1.Secret{})
	w.startOperator()
	w.recreate()
	w.requireServing(oldImage, w.password())
}

func TestSlowALateDeleteLeavesNoRecordOfTheData(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	w.serve(newValkey())
	w.stopOperator()
	w.edit(`{"deletionPolicy":"Delete"}`)
	w.delete(newValkey(), metav1.DeletePropagationBackground)
	w.startOperator()
	w.awaitGone(dbName, &v1.Valkey{})
	w.awaitGone(dataName, &corev1.PersistentVolumeClaim{})
	db := newValkey()
	db.Spec.Image = newImage
	w.create(db)
	w.awaitReady()
	assert.Equal(t, "0", w.cli(podName, w.password(), "dbsize"))
}

func TestSlowRetainIsTurnedOnBehindAFailedBackup(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	password := w.serve(newDisposableValkey())
	w.edit(`{"image":%q,"deletionPolicy":"Retain"}`, pickyImage)
	w.await(conditions.Stalled, "ChildFailed")
	w.stopOperator()
	w.delete(newValkey(), metav1.DeletePropagationForeground)
	w.awaitGone(dbName, &appsv1.StatefulSet{})
	w.startOperator()
	w.awaitGone(dbName, &v1.Valkey{})
	assert.Equal(t, oldImage, get(w, recordName, &corev1.ConfigMap{}).Data["image"])
	w.recreate()
	w.requireServing(oldImage, password)
}

func TestSlowAnOrphanedServerKeepsItsPodAndData(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	password := w.serve(newDisposableValkey())
	pod := w.pod()
	w.delete(newValkey(), metav1.DeletePropagationOrphan)
	w.recreate()
	assert.Equal(t, pod.UID, w.pod().UID)
	assert.Nil(t, w.data().DeletionTimestamp)
	w.requireServing(oldImage, password)
}

func TestSlowDeletionWhileTheVolumeGrowsLeavesNoPod(t *testing.T) {
	testcluster.Slow(t)
	w := newWorldWithNode(t)
	w.serve(newDisposableValkey())
	w.stopOperator()
	// This is where RecreateKeepingPods stands between its delete and its create.
	w.delete(get(w, dbName, &appsv1.StatefulSet{}), metav1.DeletePropagationOrphan)
	w.awaitGone(dbName, &appsv1.StatefulSet{})
	w.delete(newValkey(), metav1.DeletePropagationBackground)
	w.startOperator()
	w.awaitGone(podName, &corev1.Pod{})
	w.awaitGone(dataName, &corev1.PersistentVolumeClaim{})
}

func TestAnothersServerAndClaimAreLeftAlone(t *testing.T) {
	w := newWorld(t)
	theirs := map[string]string{"app": "theirs"}
	server := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: dbName}, Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: theirs},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: theirs},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "theirs", Image: "theirs"}}},
		},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: newValkey().Spec.Storage}},
		}}},
	}}
	w.create(server, newDisposableValkey())
	w.await(conditions.Stalled, "NotOwned")
	w.eventually(func(c *assert.CollectT) {
		assert.NoError(c, w.client.Get(t.Context(), client.ObjectKey{Name: podName}, &corev1.Pod{}))
	})
	pod := w.pod()
	w.delete(newValkey(), metav1.DeletePropagationBackground)
	w.awaitGone(dbName, &v1.Valkey{})
	assert.Equal(t, server.Generation, get(w, dbName, &appsv1.StatefulSet{}).Generation)
	assert.Equal(t, pod.UID, w.pod().UID)
	assert.Nil(t, w.data().DeletionTimestamp)
}

// A backup tool creates each object again with a new UID, no owner reference and no status.
func TestARestoreKeepsThePodAndThePassword(t *testing.T) {
	w := newWorldWithNode(t)
	password := w.serve(newDisposableValkey())
	pod := w.pod()
	w.stopOperator()
	db := get(w, dbName, &v1.Valkey{})
	saved := []client.Object{
		db.DeepCopy(), get(w, passwordName, &corev1.Secret{}), get(w, recordName, &corev1.ConfigMap{}),
		get(w, dbName, &corev1.Service{}), get(w, dbName, &appsv1.StatefulSet{}),
	}
	db.Finalizers = nil
	require.NoError(t, w.client.Update(t.Context(), db))
	for _, obj := range saved {
		w.delete(obj, metav1.DeletePropagationOrphan)
		w.awaitGone(obj.GetName(), obj.DeepCopyObject().(client.Object))
	}
	for _, obj := range saved {
		obj.SetUID("")
		obj.SetResourceVersion("")
		obj.SetOwnerReferences(nil)
		w.create(obj)
	}

	w.startOperator()
	w.awaitReady()
	for _, child := range saved[1:] {
		assert.True(t, metav1.IsControlledBy(get(w, child.GetName(), child), saved[0]), "%T", child)
	}
	assert.Equal(t, pod.UID, w.pod().UID)
	assert.Equal(t, password, w.password())
	w.requireServing(oldImage, password)
}
