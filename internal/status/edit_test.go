package status

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type Common struct {
	ObservedGeneration *int64             `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

type widgetStatus struct {
	*Common  `json:",inline"`
	Required []string          `json:"required"`
	Labels   map[string]string `json:"labels"`
	Bytes    []byte            `json:"bytes"`
	Time     metav1.Time       `json:"time"`
}

// widget keeps its conditions behind two pointers.
type widget struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Status                       *widgetStatus `json:"status,omitempty"`
}

func readyAt(at time.Time) metav1.Condition {
	return metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Up", LastTransitionTime: metav1.NewTime(at)}
}

func TestStatusIsEditedWhereverTheTypeKeepsIt(t *testing.T) {
	for _, obj := range []client.Object{&widget{}, &unstructured.Unstructured{}} {
		require.NoError(t, Writable(obj))
		assert.Empty(t, Conditions(obj))
		assert.False(t, DeleteCondition(obj, "Ready"))

		obj.SetGeneration(3)
		Observe(obj)
		assert.EqualValues(t, 3, ObservedGeneration(obj))
		assert.True(t, SetCondition(obj, readyAt(time.Now())))
		assert.False(t, SetCondition(obj, readyAt(time.Now())))
		assert.True(t, meta.IsStatusConditionTrue(Conditions(obj), "Ready"))
		assert.True(t, DeleteCondition(obj, "Ready"))
		assert.Empty(t, Conditions(obj))
	}
}

func TestConditionsOfAnotherStructAreReadButNotWritten(t *testing.T) {
	job := &batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: "Failed", Status: "True", Reason: "Deadline"}}}}
	assert.Equal(t, []metav1.Condition{{Type: "Failed", Status: "True", Reason: "Deadline"}}, Conditions(job))
	assert.NoError(t, Readable(job))
	assert.ErrorContains(t, Writable(job), "can be read but not written")

	assert.False(t, Has(&corev1.ConfigMap{}))
	assert.ErrorContains(t, Readable(&corev1.ConfigMap{}), "has no status.conditions")
}

func TestANilListOrMapIsSentAsAnEmptyOne(t *testing.T) {
	doc, err := documentOf(&widget{Status: &widgetStatus{}})
	require.NoError(t, err)
	assert.Equal(t, document{"required": []any{}, "labels": document{}}, doc)
}

func TestAConditionIsAsReadByTheCopyOrElseByItsTime(t *testing.T) {
	read, edited := &widget{}, &widget{}
	SetCondition(read, readyAt(time.Unix(1, 0)))
	SetCondition(edited, readyAt(time.Unix(1, 1)))
	assert.True(t, ConditionIsAsRead(nil, read, "Ready"))
	assert.False(t, ConditionIsAsRead(nil, edited, "Ready"))
	assert.True(t, ConditionIsAsRead(read, edited, "Ready"))
	assert.False(t, ConditionIsAsRead(&widget{}, read, "Ready"))
}

func FuzzUnstructuredConditions(f *testing.F) {
	for _, seed := range []string{
		`null`, `3`, `{"conditions":{}}`, `{"conditions":[1,null,{"type":2},{"type":"Other","extra":true}]}`,
		`{"observedGeneration":"1","conditions":[{"type":"Ready","status":"True","lastTransitionTime":"soon"},{"type":"Ready"}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, status string) {
		obj := fuzzedStatus(t, status)
		others := slices.DeleteFunc(Conditions(obj), func(c metav1.Condition) bool { return c.Type == "Ready" })
		if Writable(obj) != nil {
			return
		}
		SetCondition(obj, readyAt(time.Now()))
		require.True(t, meta.IsStatusConditionTrue(Conditions(obj), "Ready"))
		require.False(t, SetCondition(obj, readyAt(time.Now())))
		require.True(t, DeleteCondition(obj, "Ready"))
		require.Equal(t, others, Conditions(obj))
	})
}
