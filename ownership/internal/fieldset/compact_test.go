package fieldset

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/utils/ptr"
)

// appliedChild makes obj one that "us" has applied for an owner, with one key of data.
func appliedChild[T metav1.Object](obj T, owner types.UID, key string) T {
	fields := `{"f:data":{"f:` + key + `":{}},"f:metadata":{"f:ownerReferences":{"k:{\"uid\":\"` + string(owner) + `\"}":{}}}}`
	obj.SetOwnerReferences([]metav1.OwnerReference{{UID: owner, Controller: ptr.To(true)}})
	obj.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager: "us", Operation: metav1.ManagedFieldsOperationApply, APIVersion: "v1", Time: ptr.To(metav1.Now()),
		FieldsType: fieldsV1, FieldsV1: newFields([]byte(fields)),
	}})
	return obj
}

func TestChildrenOfOneShapeShareTheirManagedFields(t *testing.T) {
	c := NewCompactor("us")
	typed := func(owner types.UID, key string) *metav1.ManagedFieldsEntry {
		obj := appliedChild(&metav1.ObjectMeta{}, owner, key)
		c.Compact(obj)
		assert.True(t, Manages(obj, "us", "data", key))
		return &obj.ManagedFields[0]
	}
	assert.Same(t, typed("1", "a"), typed("2", "a"))
	assert.NotSame(t, typed("1", "a"), typed("1", "b"))
	huge := strings.Repeat("a", maxSharedLength)
	assert.NotSame(t, typed("1", huge), typed("1", huge), "a large shape would outlive its objects")

	content := func(owner types.UID) uintptr {
		obj := appliedChild(&unstructured.Unstructured{}, owner, "a")
		c.Compact(obj)
		assert.True(t, Manages(obj.DeepCopy(), "us", "data", "a"))
		return reflect.ValueOf(obj.Object["metadata"].(map[string]any)["managedFields"]).Pointer()
	}
	assert.Equal(t, content("1"), content("2"))
}

func TestACompactorsMemoryIsBounded(t *testing.T) {
	c := NewCompactor("us")
	for i := range 2 * sharedShapes {
		c.Compact(appliedChild(&metav1.ObjectMeta{}, "1", fmt.Sprint(i)))
	}
	assert.Equal(t, sharedShapes, c.shared.Len())
}

func TestCompactFieldsCannotBeWrittenBack(t *testing.T) {
	obj, original := appliedChild(&metav1.ObjectMeta{}, "1", "a"), appliedChild(&metav1.ObjectMeta{}, "1", "a")
	require.True(t, Writable(obj))
	require.NoError(t, managedfields.ValidateManagedFields(obj.ManagedFields))
	NewCompactor("us").Compact(obj)
	assert.False(t, Writable(obj))
	assert.Error(t, managedfields.ValidateManagedFields(obj.ManagedFields), "the API server would store them")
	assert.False(t, AppliedFieldsDiffer(obj, original, "us"))
}

func TestCompactLeavesWhatItDoesNotUnderstand(t *testing.T) {
	c := NewCompactor("us")
	compact, future := appliedChild(&metav1.ObjectMeta{}, "1", "a"), appliedChild(&metav1.ObjectMeta{}, "1", "a")
	c.Compact(compact)
	future.ManagedFields[0].FieldsType = "FieldsV2"
	for _, obj := range []*metav1.ObjectMeta{{}, compact, future} {
		before := obj.DeepCopy()
		assert.Empty(t, c.Compact(obj))
		assert.Equal(t, before, obj)
	}
}
