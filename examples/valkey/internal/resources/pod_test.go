package resources

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func withOverride(patch string) *v1.Valkey {
	return &v1.Valkey{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       v1.ValkeySpec{Image: "valkey", PodTemplate: &runtime.RawExtension{Raw: []byte(patch)}},
	}
}

func secretWith(password, other string) *corev1.Secret {
	return &corev1.Secret{Data: map[string][]byte{PasswordKey: []byte(password), "other": []byte(other)}}
}

func TestAnOverrideIsMergedByNameAndReachesTheBackup(t *testing.T) {
	db := withOverride(`{"metadata":{"labels":{"team":"web"}},"spec":{"imagePullSecrets":[{"name":"registry"}],"securityContext":{"fsGroup":null},
		"containers":[{"name":"sidecar","image":"other"},{"name":"valkey","env":[{"name":"TZ","value":"UTC"}],"resources":{"limits":{"cpu":1}}}]}}`)
	pod, err := Pod(db, secretWith("a", ""))
	require.NoError(t, err)
	assert.Len(t, pod.Labels, 3)
	assert.Len(t, pod.Spec.Containers, 2)
	assert.Len(t, serverIn(pod).Env, 3)
	resources := serverIn(pod).Resources
	assert.Equal(t, "1", resources.Limits.Cpu().String())

	backup := BackupJob(db, pod).Spec.Template.Spec
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "registry"}}, backup.ImagePullSecrets)
	assert.Nil(t, backup.SecurityContext.FSGroup)
}

func TestABadOverrideNamesItsFault(t *testing.T) {
	server := func(fields string) string { return `{"spec":{"containers":[{"name":"valkey",` + fields + `}]}}` }
	for patch, want := range map[string]string{
		`{"containers":[]}`:                               `unknown field "containers"`,
		`{"spec":{"nodeselector":{"a":"b"}}}`:             `unknown field "spec.nodeselector"`,
		`{"spec":{"containers":{"name":"valkey"}}}`:       "spec.containers",
		`{"spec":{"containers":[{"name":{}}]}}`:           "spec.containers.name",
		`{"spec":{"containers":[{"args":["a"]}]}}`:        "merge key: name",
		`{"spec":{"containers":[{"name":"redis"}]}}`:      `"redis" with no image`,
		`{"spec":{"containers":[null]}}`:                  "spec.podTemplate",
		`{"spec":{"$patch":"merge it"}}`:                  "unknown patch type",
		`{"spec":null}`:                                   "removes the container",
		`{"metadata":{"labels":null}}`:                    "labels that select",
		server(`"$patch":"delete"`):                       "removes the container",
		server(`"image":"newer"`):                         "set spec.image",
		server(`"args":["--port",1]`):                     "spec.containers.args",
		server(`"resources":{"limits":{"memory":"1GB"}}`): "quantities must match",

		server(`"volumeMounts":[{"mountPath":"/data","name":"scratch"}]`): "where the data is",
		server(`"volumeMounts":[{"mountPath":"/data","subPath":"new"}]`):  "where the data is",
	} {
		_, err := Pod(withOverride(patch), secretWith("a", ""))
		assert.ErrorContains(t, err, want, patch)
		assert.Equal(t, "InvalidPodTemplate", reconcile.Classify(err).Reason, patch)
	}
}

func TestOnlyThePasswordRestartsTheServer(t *testing.T) {
	template := func(password, other string) corev1.PodTemplateSpec {
		pod, err := Pod(withOverride(`{}`), secretWith(password, other))
		require.NoError(t, err)
		return pod
	}
	assert.Equal(t, template("a", "x"), template("a", "y"))
	assert.NotEqual(t, template("a", "x"), template("b", "x"))
}

func TestAPasswordThatNoVariableCanHoldIsRefused(t *testing.T) {
	for _, password := range []string{"", "a\x00b"} {
		_, err := Pod(withOverride(`{}`), secretWith(password, ""))
		assert.Equal(t, "InvalidPassword", reconcile.Classify(err).Reason)
	}
}
