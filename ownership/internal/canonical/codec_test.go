package canonical_test

import (
	"encoding/json"
	"hash/maphash"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

type ourMarks struct{}

func (ourMarks) IsMark(key string) bool                        { return key == "mark" }
func (ourMarks) RefersToOwner(ref *metav1.OwnerReference) bool { return ref.UID == "owner" }

func codecFor(group, kind string) canonical.Codec {
	return canonical.Codec{Kind: kinds.New(schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}), Marks: ourMarks{}}
}

var builtin, secrets, custom = codecFor("", "ConfigMap"), codecFor("", "Secret"), codecFor("example.com", "Widget")

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &u.Object))
	return u
}

func TestDocumentHoldsOnlyWhatTheAuthorDecides(t *testing.T) {
	for _, c := range []struct {
		codec          canonical.Codec
		manifest, want string
	}{
		{builtin, `{apiVersion: v1, kind: A, metadata: {name: a, uid: b, labels: {}}, data: {}, status: {a: b}}`, `{data: {}}`},
		{builtin, `{metadata: {labels: {mark: a, b: c}, annotations: {mark: a}, finalizers: [f], ownerReferences: [{uid: owner}]}}`, `{metadata: {labels: {b: c}, finalizers: [f]}}`},
		{builtin, `{spec: {a: null, b: 0, c: ""}}`, `{spec: {b: 0, c: ""}}`},
		{custom, `{spec: {a: null, creationTimestamp: null}}`, `{spec: {a: null}}`},
		{secrets, `{data: {a: eA==, b: eA==}, stringData: {b: z}}`, `{data: {a: eA==, b: eg==}}`},
		{secrets, `{stringData: {a: 1}}`, `{stringData: {a: 1}}`},
	} {
		obj := parse(t, c.manifest)
		got, err := c.codec.Document(obj)
		require.NoError(t, err)
		assert.Equal(t, parse(t, c.want).Object, got, c.manifest)
		assert.Equal(t, parse(t, c.manifest), obj, "the argument")
	}
}

func TestWhatCannotBeSentIsAnError(t *testing.T) {
	for says, content := range map[string]map[string]any{
		"metadata.labels must map strings": {"metadata": map[string]any{"labels": map[string]any{"a": true}}},
		"no number":                        {"spec": math.Inf(1)},
		"no value of type":                 {"spec": make(chan int)},
	} {
		_, err := custom.Document(&unstructured.Unstructured{Object: content})
		assert.ErrorContains(t, err, says)
	}
}

func TestHashFollowsContentOwnerAndName(t *testing.T) {
	key := kinds.Key{Namespace: "a", Name: "b"}
	hash := builtin.Hash(parse(t, `{data: {a: b}}`), "owner", key)
	assert.Equal(t, hash, builtin.Hash(&corev1.ConfigMap{Data: map[string]string{"a": "b"}}, "owner", key))
	assert.Equal(t, hash, builtin.Hash(parse(t, `{metadata: {labels: {mark: a}}, data: {a: b}, status: {}}`), "owner", key))
	assert.NotEqual(t, hash, builtin.Hash(parse(t, `{data: {a: c}}`), "owner", key))
	assert.NotEqual(t, hash, builtin.Hash(parse(t, `{data: {a: b}}`), "other", key))
	assert.NotEqual(t, hash, builtin.Hash(parse(t, `{data: {a: b}}`), "owner", kinds.Key{Name: "ab"}))
}

func TestFingerprintOfALiveObjectIgnoresOthersLabels(t *testing.T) {
	seed, desired := maphash.MakeSeed(), parse(t, `{metadata: {labels: {a: b}}}`)
	want, err := builtin.Fingerprint(seed, desired, nil)
	require.NoError(t, err)
	for labels, same := range map[string]bool{`{a: b, theirs: c}`: true, `{a: c}`: false, `{}`: false} {
		got, err := builtin.Fingerprint(seed, parse(t, `{metadata: {labels: `+labels+`}}`), desired)
		require.NoError(t, err)
		assert.Equal(t, same, got == want, labels)
	}
}

func TestSecretIsTheSameInEveryForm(t *testing.T) {
	typed := &corev1.Secret{Data: map[string][]byte{"a": []byte("first")}, StringData: map[string]string{"b": "second"}}
	for _, secret := range []client.Object{typed, parse(t, `{kind: Secret, data: {a: Zmlyc3Q=}, stringData: {b: second}}`)} {
		assert.Subset(t, canonical.SecretValues(secret), []string{"first", "second"})
		assert.Equal(t, canonical.Checksum(parse(t, `{kind: Secret, stringData: {a: first, b: second}}`)), canonical.Checksum(secret))
		assert.NotEqual(t, canonical.Checksum(parse(t, `{kind: Secret, stringData: {a: first}}`)), canonical.Checksum(secret))
	}
}

func TestServiceAccountAliasIsSetOnlyInAPodSpec(t *testing.T) {
	for manifest, aliased := range map[string]bool{
		`{spec: {containers: [], serviceAccountName: a}}`:                                            true,
		`{spec: {jobTemplate: {spec: {template: {spec: {containers: [], serviceAccountName: a}}}}}}`: true,
		`{spec: {serviceAccountName: a}}`:                                                            false,
		`{data: {containers: b, serviceAccountName: a}}`:                                             false,
	} {
		document := parse(t, manifest).Object
		canonical.OwnServiceAccountAlias(document)
		if aliased {
			manifest = strings.Replace(manifest, "containers", "serviceAccount: a, containers", 1)
		}
		assert.Equal(t, parse(t, manifest).Object, document)
	}
}

type scalars struct {
	Text   string            `json:"text"`
	Bytes  []byte            `json:"bytes"`
	Number int64             `json:"number"`
	Quoted int64             `json:"quoted,string"`
	Wide   float64           `json:"wide"`
	Narrow float32           `json:"narrow"`
	Texts  map[string]string `json:"texts"`
	Any    map[string]any    `json:"any"`
}

func FuzzEncoderAgreesWithEncodingJSON(f *testing.F) {
	f.Add("a\"\\\x00\n<\u2028\xff", int64(math.MinInt64), 1e21, `{"a":[1.5,null,{"b":null}],"":{}}`)
	f.Add("", int64(0), 1e-7, `[]`)
	f.Add("é", int64(1), math.NaN(), `null`)
	f.Fuzz(func(t *testing.T, text string, number int64, float float64, document string) {
		var tree any
		if json.Unmarshal([]byte(document), &tree) != nil || strings.Contains(document, "creationTimestamp") {
			tree = nil
		}
		spec := scalars{text, []byte(text + "."), number, number, float, float32(float), map[string]string{text: text}, map[string]any{"a": tree}}
		want, wantErr := json.Marshal(map[string]any{"spec": spec})
		obj := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		_, err := custom.Fingerprint(maphash.MakeSeed(), obj, nil)
		require.Equal(t, wantErr != nil, err != nil, "%v, %v", wantErr, err)
		if err == nil {
			require.JSONEq(t, string(want), custom.JSON(obj, nil))
		}
	})
}

func FuzzApplyBodyIsReadByYAMLAsByJSON(f *testing.F) {
	for _, text := range []string{"", "<<", "null", "a: b #c", "\x7f\u0085\u00a0\u2028\ufeff\ufffe\uffff", "\U0001F600\xff\t\r\n", `\u0041\/`, "---"} {
		f.Add(text, text, 1e21)
	}
	f.Fuzz(func(t *testing.T, key, value string, number float64) {
		// YAML refuses a key of over 1,024 characters, and one byte may be written as six.
		if len(key) > 1000/6 || math.IsNaN(number) || math.IsInf(number, 0) {
			t.Skip()
		}
		manifest := map[string]any{"data": map[string]any{key: value}, "items": []any{value, number, nil}}
		body, err := canonical.ApplyBody(manifest)
		require.NoError(t, err)
		var read map[string]any
		require.NoError(t, yaml.Unmarshal(body, &read))
		want, err := json.Marshal(manifest)
		require.NoError(t, err)
		got, err := json.Marshal(read)
		require.NoError(t, err)
		require.JSONEq(t, string(want), string(got))
	})
}
