package fields

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

type Left struct {
	Hidden    string `json:"outer"`
	Ambiguous string
	Tagged    string `json:"Tie"`
}

type Right struct {
	*Right
	Ambiguous string
	Tie       string
	Deep      *int `json:"deep"`
}

type sample struct {
	Left     `json:",inline"`
	*Right   `json:",inline"`
	Outer    string `json:"outer,omitempty"`
	Untagged int
	Skipped  string   `json:"-"`
	Number   *int     `json:"number,string,omitzero"`
	List     []string `json:"list,string"` //nolint:staticcheck // encoding/json ignores the option here.
	private  string
}

func TestOfListsWhatEncodingJSONWrites(t *testing.T) {
	value := sample{Left: Left{"hidden", "left", "tagged"}, Right: &Right{Tie: "untagged"}, Outer: "outer", Number: new(int), private: "x"}
	data, err := json.Marshal(value)
	require.NoError(t, err)
	var written map[string]any
	require.NoError(t, json.Unmarshal(data, &written))

	var names []string
	for _, f := range Of(reflect.TypeFor[*sample]()) {
		names = append(names, f.Name)
		if f.Type.Kind() == reflect.String {
			assert.Equal(t, written[f.Name], f.Index.Get(reflect.ValueOf(value)).String())
		}
		assert.Equal(t, f.Name == "outer", f.OmitEmpty, f.Name)
		assert.Equal(t, f.Name == "number", f.OmitZero, f.Name)
		assert.Equal(t, f.Name == "number", f.Quoted, f.Name)
	}
	assert.Equal(t, slices.Sorted(maps.Keys(written)), names)
}

func TestOnlyAStructHasFields(t *testing.T) {
	assert.Empty(t, Of(nil))
	path, typ := Find(reflect.TypeFor[map[string]int](), "status")
	assert.Nil(t, path)
	assert.Nil(t, typ)
}

func TestGetStopsAtANilPointerAndMakeAllocatesIt(t *testing.T) {
	var value sample
	path, _ := Find(reflect.TypeOf(value), "deep")
	assert.False(t, path.Get(reflect.ValueOf(&value)).IsValid())
	assert.Nil(t, value.Right)

	path.Make(reflect.ValueOf(&value)).SetInt(7)
	assert.Equal(t, 7, *value.Deep)
	assert.EqualValues(t, 7, path.Get(reflect.ValueOf(&value)).Int())
}

func TestSameContentIgnoresMetadataAndStatus(t *testing.T) {
	quota := func(cpu string) *corev1.ResourceQuota {
		return &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}}
	}
	asUnstructured := func(obj runtime.Object) runtime.Object {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		require.NoError(t, err)
		return &unstructured.Unstructured{Object: content}
	}
	same := quota("1000m") // Equal to "1" only in JSON.
	same.Name, same.Kind, same.Status.Used = "other", "ResourceQuota", same.Spec.Hard

	assert.True(t, SameContent(quota("1"), same))
	assert.False(t, SameContent(quota("1"), quota("2")))
	assert.True(t, SameContent(asUnstructured(quota("1")), asUnstructured(same)))
	assert.False(t, SameContent(asUnstructured(quota("1")), asUnstructured(quota("2"))))
	assert.False(t, SameContent(&unstructured.Unstructured{}, asUnstructured(quota("1"))))
	assert.False(t, SameContent(quota("1"), asUnstructured(quota("1"))))
}
