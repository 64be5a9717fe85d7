package fieldset

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// serviceFields is what kube-apiserver records for checkFields's Service.
const serviceFields = `{"f:metadata":{"f:finalizers":{"v:\"a/b\"":{}}},"f:spec":{"f:ports":{` +
	`"k:{\"port\":80,\"protocol\":\"TCP\"}":{".":{},"f:name":{},"f:port":{}}},"f:selector":{}}}`

// checkFields returns the verdict on a Service whose port someone has renamed, given our field set.
// Only a set that still lists that name may pass.
func checkFields() func(raw []byte, change ...func(*metav1.ManagedFieldsEntry)) bool {
	const (
		want = `{"metadata":{"finalizers":["a/b"]},"spec":{"ports":[{"name":"http","port":80}],"selector":{"a":"b"}}}`
		live = `{"metadata":{"finalizers":["a/b"]},"spec":{"ports":[{"name":"renamed","port":80,"protocol":"TCP"}],"selector":{"a":"b"}}}`
	)
	return func(raw []byte, changes ...func(*metav1.ManagedFieldsEntry)) bool {
		entry := func(manager string, operation metav1.ManagedFieldsOperationType, raw []byte) metav1.ManagedFieldsEntry {
			return metav1.ManagedFieldsEntry{Manager: manager, Operation: operation, APIVersion: "v1", FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: raw}}
		}
		entries := []metav1.ManagedFieldsEntry{
			entry("us", "Apply", raw),
			entry("someone", "Update", []byte(`{"f:spec":{"f:ports":{"k:{\"port\":80,\"protocol\":\"TCP\"}":{"f:name":{}}}}}`)),
		}
		for _, change := range changes {
			change(&entries[0])
		}
		return Applies{Manager: "us", APIVersion: "v1"}.Intact(entries, want, live)
	}
}

var malformedFields = []string{
	``, `null`, `[]`, `{}`, `{"f:metadata":{},"f:spec":{}}`, serviceFields + `x`, serviceFields[:len(serviceFields)-1],
	strings.Repeat(`{"f:spec":`, 5000),
	strings.Replace(serviceFields, `"f:name":{},`, ``, 1),
	strings.Replace(serviceFields, `"f:name":{}`, `"f:name":1`, 1),
	strings.Replace(serviceFields, `".":{},"f:name":{},"f:port":{}`, ``, 1),
	strings.Replace(serviceFields, `"f:selector":{}`, `"f:selector":{},"":{}`, 1),
	strings.Replace(serviceFields, `"f:selector":{}`, `"f:selector":{},"f:x":{"k:{":{}}`, 1),
	strings.Replace(serviceFields, `\"port\":80,\"protocol\":\"TCP\"`, ``, 1),
	strings.Replace(serviceFields, `:80`, `:81`, 1),
	strings.Replace(serviceFields, `"k:`, `"f:`, 1),
	strings.Replace(serviceFields, `v:\"a/b\"`, `v:a/b`, 1),
}

// A client that speaks CBOR leaves field sets in that encoding.
func TestManagedFieldsAreReadFromCBORToo(t *testing.T) {
	inCBOR := func(fields string) []byte {
		var tree map[string]any
		require.NoError(t, json.Unmarshal([]byte(fields), &tree))
		raw, err := direct.Marshal(tree)
		require.NoError(t, err)
		return raw
	}
	check, whole := checkFields(), inCBOR(serviceFields)
	assert.True(t, check(whole))
	assert.False(t, check(inCBOR(strings.Replace(serviceFields, `"f:name":{},`, ``, 1))))
	assert.False(t, check(whole[:len(whole)-1]))
}

func TestMalformedManagedFieldsMeanApply(t *testing.T) {
	check := checkFields()
	require.True(t, check([]byte(serviceFields)))
	for _, raw := range malformedFields {
		assert.False(t, check([]byte(raw)), "%.200s", raw)
	}
	for i, change := range []func(*metav1.ManagedFieldsEntry){
		func(e *metav1.ManagedFieldsEntry) { e.FieldsV1 = nil },
		func(e *metav1.ManagedFieldsEntry) { e.FieldsType = "FieldsV2" },
		func(e *metav1.ManagedFieldsEntry) { e.APIVersion = "v2" },
		func(e *metav1.ManagedFieldsEntry) { e.Operation = "Update" },
		func(e *metav1.ManagedFieldsEntry) { e.Subresource = "status" },
	} {
		assert.False(t, check([]byte(serviceFields), change), i)
	}
}

// The API server's own decoder is the judge of what a field set holds.
func FuzzManagedFields(f *testing.F) {
	for _, raw := range append(malformedFields, serviceFields) {
		f.Add([]byte(raw))
	}
	check := checkFields()
	f.Fuzz(func(t *testing.T, raw []byte) {
		if !check(raw) {
			return
		}
		var set fieldpath.Set
		require.True(t, json.Valid(raw))
		require.NoError(t, set.FromJSON(bytes.NewReader(raw)))
		// A port with nothing below it is an atomic one, whose name is ours too. Its key must not be the one that was edited.
		leaves := set.Leaves()
		require.Regexp(t, `(?m)^\.spec\.ports\[.*\](\.name|$)`, leaves.String())
		require.False(t, leaves.Has(fieldpath.MakePathOrDie("spec", "ports", fieldpath.KeyByFields("port", 80, "protocol", "TCP"))))
	})
}

func FuzzParserAgreesWithEncodingJSON(f *testing.F) {
	for _, text := range []string{serviceFields, ` [1, -0.5e3, "\u00e9\\\"", true, null] `, `01`, `{"a":1,}`, `"\x"`, "\"\n\"", `[1 2]`, `"\`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n := new(parser).parse(text)
		if len(text) < maxDepth {
			require.Equal(t, json.Valid([]byte(text)), n != nil)
		}
		var want string
		if n != nil && n.kind == '"' && strings.ToValidUTF8(text, "") == text && json.Unmarshal([]byte(text), &want) == nil {
			require.Equal(t, want, n.text)
		}
	})
}
