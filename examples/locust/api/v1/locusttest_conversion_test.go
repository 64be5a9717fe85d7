package v1

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
)

func filler(seed int64) *randfill.Filler {
	return randfill.NewWithSeed(seed).NilChance(0.3).NumElements(1, 2).Funcs(
		func(*metav1.TypeMeta, randfill.Continue) {},
		func(*metav1.FieldsV1, randfill.Continue) {},
		func(m *metav1.ObjectMeta, c randfill.Continue) { c.Fill(&m.Name); c.Fill(&m.Annotations) },
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(c.Int63n(999), resource.DecimalSI)
		},
	)
}

func TestV2SurvivesARoundTripThroughV1(t *testing.T) {
	for seed := range int64(200) {
		var in, out v2.LocustTest
		filler(seed).Fill(&in)
		in.Undecodable = ""
		if in.Spec.TestFiles.Locustfile != "" {
			in.Spec.TestFiles.ConfigMapRef = ""
		}
		original := in.DeepCopy()
		var old LocustTest
		require.NoError(t, old.ConvertFrom(&in))
		require.NoError(t, old.ConvertTo(&out))
		require.True(t, equality.Semantic.DeepEqual(original, &out), "seed %d: %s", seed, diff.Diff(original, &out))
		require.Equal(t, original, &in)
	}
}

func TestV1SurvivesARoundTripThroughV2(t *testing.T) {
	for seed := range int64(200) {
		var in, out LocustTest
		filler(seed).Fill(&in)
		var hub v2.LocustTest
		require.NoError(t, in.ConvertTo(&hub))
		require.NoError(t, out.ConvertFrom(&hub))
		require.True(t, equality.Semantic.DeepEqual(in, out), "seed %d: %s", seed, diff.Diff(in, out))
	}
}

func TestEveryV1FieldHasItsPlaceInV2(t *testing.T) {
	var old LocustTest
	require.NoError(t, yaml.UnmarshalStrict([]byte(`spec:
  image: i
  imagePullPolicy: Never
  imagePullSecrets: [s]
  masterCommandSeed: m
  workerCommandSeed: w
  workerReplicas: 3
  configMap: c
  libConfigMap: l
  labels: {master: {a: b}, worker: {c: d}}
  annotations: {master: {e: f}, worker: {g: h}}
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {zone: z, pool: p}}}
  tolerations: [{key: k, operator: Equal, value: v, effect: NoSchedule}]`), &old))
	var hub v2.LocustTest
	require.NoError(t, old.ConvertTo(&hub))
	got, err := json.Marshal(hub.Spec)
	require.NoError(t, err)
	assert.YAMLEq(t, `
image: i
imagePullPolicy: Never
imagePullSecrets: [{name: s}]
master: {command: m, labels: {a: b}, annotations: {e: f}}
worker: {command: w, labels: {c: d}, annotations: {g: h}, replicas: 3}
testFiles: {configMapRef: c, libConfigMapRef: l}
scheduling:
  tolerations: [{key: k, operator: Equal, value: v, effect: NoSchedule}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions: [{key: pool, operator: In, values: [p]}, {key: zone, operator: In, values: [z]}]`, string(got))
}

func TestEditThroughV1WinsOverTheSavedSpec(t *testing.T) {
	hub := v2.LocustTest{Spec: v2.LocustTestSpec{RunToken: "7", Scheduling: v2.Scheduling{
		Affinity:    &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}},
		Tolerations: []corev1.Toleration{{Key: "old"}},
	}}}
	var old LocustTest
	require.NoError(t, old.ConvertFrom(&hub))
	old.Spec.Tolerations, old.Spec.Affinity.NodeAffinity.Required = nil, map[string]string{"pool": "p"}
	require.NoError(t, old.ConvertTo(&hub))
	assert.Equal(t, "7", hub.Spec.RunToken)
	assert.Empty(t, hub.Spec.Scheduling.Tolerations)
	assert.NotNil(t, hub.Spec.Scheduling.Affinity.PodAffinity)
	assert.Equal(t, map[string]string{"pool": "p"}, requiredLabels(hub.Spec.Scheduling.Affinity))

	old.Annotations[specAnnotation] = "{"
	assert.ErrorContains(t, old.ConvertTo(&hub), specAnnotation)
}

func TestObjectWithAnUndecodableValueIsReadButNotWrittenBack(t *testing.T) {
	var old LocustTest
	require.NoError(t, old.ConvertFrom(&v2.LocustTest{Undecodable: "spec.volumes[0].secret.defaultMode: too large"}))
	assert.ErrorContains(t, old.ConvertTo(&v2.LocustTest{}), "spec.volumes[0].secret.defaultMode")
}
