package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
)

func TestAKeyOutlivesUpgradeGrowthAndItsOwner(t *testing.T) {
	w := newWorldWithNode(t)
	password := w.serve(newValkey())
	assert.Contains(t, w.cli(podName, "wrong", "get", "key"), "NOAUTH")
	db := get(w, dbName, &v1.Valkey{})
	for _, stage := range []string{v1.Configured, v1.UpgradeAllowed, v1.RolledOut, v1.Recorded, v1.Monitored} {
		assert.True(t, conditions.IsTrue(db, stage), stage)
	}
	var claims corev1.PersistentVolumeClaimList
	require.NoError(t, w.client.List(t.Context(), &claims))
	require.Len(t, claims.Items, 1, "new data needs no backup")

	w.edit(`{"image":%q}`, newImage)
	w.awaitReady()
	w.requireServing(newImage, password)
	w.awaitGone(jobName, &batchv1.Job{})
	require.Len(t, w.backups(), 1)
	assert.Equal(t, "value", w.readBackup(w.backups()[0], "key"))

	pod, data := w.pod(), w.data()
	w.edit(`{"storage":"2Gi"}`)
	w.awaitReady()
	assert.Equal(t, pod.UID, w.pod().UID)
	assert.Zero(t, w.pod().Status.ContainerStatuses[0].RestartCount)
	assert.True(t, metav1.IsControlledBy(w.pod(), get(w, dbName, &appsv1.StatefulSet{})))
	assert.Equal(t, data.UID, w.data().UID)
	assert.Equal(t, "2Gi", w.data().Spec.Resources.Requests.Storage().String())
	w.awaitEvent("StatefulSet")
	w.assertNeverShown(password)

	again := newValkey()
	again.Spec = get(w, dbName, &v1.Valkey{}).Spec
	w.delete(newValkey(), metav1.DeletePropagationForeground)
	w.awaitGone(dbName, &v1.Valkey{})
	w.awaitGone(podName, &corev1.Pod{})
	w.create(again)
	w.awaitReady()
	assert.Equal(t, password, w.password())
	w.requireServing(newImage, password)
	assert.Len(t, w.backups(), 1)

	w.edit(`{"deletionPolicy":"Delete"}`)
	w.awaitReady()
	w.delete(newValkey(), metav1.DeletePropagationBackground)
	w.awaitGone(dbName, &v1.Valkey{})
	w.awaitGone(dataName, &corev1.PersistentVolumeClaim{})
	w.awaitGone(passwordName, &corev1.Secret{})
	w.awaitGone(recordName, &corev1.ConfigMap{})
	assert.Len(t, w.backups(), 1)
}

func TestTheUsersPasswordIsFollowedAndNeverShown(t *testing.T) {
	w := newWorldWithNode(t)
	db := newValkey()
	db.Spec.PasswordSecretName = "mine"
	w.create(db)
	assert.Contains(t, w.await(v1.Configured, "ReferenceMissing").Message, "mine")

	const first, second = "hunter2 \"quoted\" 'and' $(odd) `text`\nEND\n", "hunter2-rotated"
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "mine"}, StringData: map[string]string{"passwrod": first}}
	w.create(secret)
	assert.Contains(t, w.await(conditions.Stalled, "InvalidPassword").Message, `needs the key "password"`)

	secret.StringData = map[string]string{"password": first}
	require.NoError(t, w.client.Update(t.Context(), secret))
	w.awaitReady()
	require.Equal(t, "OK", w.cli(podName, first, "set", "key", "value"))

	before := w.pod().UID
	secret.StringData = map[string]string{"password": second}
	require.NoError(t, w.client.Update(t.Context(), secret))
	w.eventually(func(c *assert.CollectT) {
		var pod corev1.Pod
		require.NoError(c, w.client.Get(t.Context(), client.ObjectKey{Name: podName}, &pod))
		assert.True(c, pod.UID != before && isReady(&pod))
	})
	w.requireServing(oldImage, second)
	w.assertNeverShown("hunter2")

	w.edit(`{"deletionPolicy":"Delete"}`)
	w.delete(db, metav1.DeletePropagationBackground)
	w.awaitGone(dbName, &v1.Valkey{})
	assert.Equal(t, secret.ResourceVersion, get(w, "mine", &corev1.Secret{}).ResourceVersion)
}

func isReady(pod *corev1.Pod) bool {
	return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready
}

// readBackup starts another server on a backup, and asks it for key.
func (w *world) readBackup(file, key string) string {
	const password = "for-reading"
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "reader"}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{
			Name: "reader", Image: oldImage,
			Command:        []string{"valkey-server", "--dir", "/backups", "--dbfilename", file, "--save", "", "--requirepass", password},
			VolumeMounts:   []corev1.VolumeMount{{Name: "backups", MountPath: "/backups"}},
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(6379)}}},
		}},
		Volumes: []corev1.Volume{{Name: "backups", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: backupsName},
		}}},
	}}
	w.create(pod)
	defer w.delete(pod, metav1.DeletePropagationBackground)
	w.eventually(func(c *assert.CollectT) {
		require.NoError(c, w.client.Get(w.t.Context(), client.ObjectKeyFromObject(pod), pod))
		require.True(c, isReady(pod))
		log, err := w.node.Log(client.ObjectKeyFromObject(pod))
		require.NoError(c, err)
		assert.Contains(c, log, "Ready to accept connections")
	})
	return w.cli(pod.Name, password, "get", key)
}

// awaitEvent waits for an event on the Valkey about a child of this kind.
func (w *world) awaitEvent(kind string) {
	w.t.Helper()
	w.eventually(func(c *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(c, w.client.List(w.t.Context(), &events))
		var related []string
		for _, event := range events.Items {
			if event.Regarding.Kind == "Valkey" && event.Related != nil {
				related = append(related, event.Related.Kind)
			}
		}
		assert.Contains(c, related, kind)
	})
}

// assertNeverShown looks in command lines, conditions, events, and the logs of the operator and the server.
func (w *world) assertNeverShown(password string) {
	w.t.Helper()
	for _, list := range []client.ObjectList{&v1.ValkeyList{}, &appsv1.StatefulSetList{}, &corev1.PodList{}, &eventsv1.EventList{}} {
		require.NoError(w.t, w.client.List(w.t.Context(), list))
		text, err := json.Marshal(list)
		require.NoError(w.t, err)
		assert.NotContains(w.t, string(text), password)
	}
	serverLog, err := w.node.Log(client.ObjectKeyFromObject(w.pod()))
	require.NoError(w.t, err)
	for _, log := range []string{serverLog, w.operatorLog()} {
		assert.NotEmpty(w.t, log)
		assert.NotContains(w.t, log, password)
	}
}
