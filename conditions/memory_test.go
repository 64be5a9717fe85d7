package conditions_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

type (
	namedList    []metav1.Condition
	commonStatus struct {
		List namedList `json:"conditions,omitempty"`
	}
	// shaped has a status of any Go type under a field with another name.
	shaped[S any] struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		State             S `json:"status"`
	}
	inlineStatus struct {
		commonStatus `json:",inline"`
	}
)

func (*shaped[S]) DeepCopyObject() runtime.Object { panic("not needed") }

func TestConditionsAreFoundByJSONTagInEveryShape(t *testing.T) {
	for _, obj := range []client.Object{
		&testapi.App{}, &corev1.Service{}, &unstructured.Unstructured{},
		&shaped[commonStatus]{}, &shaped[*commonStatus]{}, &shaped[inlineStatus]{}, &shaped[*inlineStatus]{},
	} {
		obj.SetGeneration(3)
		require.NoError(t, conditions.Check(obj))
		assert.False(t, conditions.IsTrue(obj, "A") || conditions.IsFalse(obj, "A") || conditions.IsCurrent(obj, "A"), "%T", obj)
		assert.False(t, conditions.Delete(obj, "A"))

		assert.True(t, conditions.MarkTrue(obj, "A", "Why", "%d", 1))
		assert.False(t, conditions.MarkTrue(obj, "A", "Why", "1"))
		assert.True(t, conditions.MarkFalse(obj, "B", "Why", ""))
		got, _ := conditions.Get(obj, "A")
		assert.WithinDuration(t, time.Now(), got.LastTransitionTime.Time, time.Hour)
		got.LastTransitionTime = metav1.Time{}
		assert.Equal(t, metav1.Condition{Type: "A", Status: "True", Reason: "Why", Message: "1", ObservedGeneration: 3}, got, "%T", obj)

		assert.True(t, conditions.IsCurrent(obj, "A"))
		obj.SetGeneration(4)
		assert.False(t, conditions.IsCurrent(obj, "A"))
		assert.True(t, conditions.Delete(obj, "A"))
		assert.False(t, conditions.IsTrue(obj, "A"))
		assert.True(t, conditions.IsFalse(obj, "B"))
	}
}

func TestReadingLeavesANilStatusNil(t *testing.T) {
	obj := &shaped[*commonStatus]{}
	conditions.IsTrue(obj, "A")
	conditions.Delete(obj, "A")
	assert.Nil(t, obj.State)
}

func TestWritersPanicWithWhatCheckSays(t *testing.T) {
	for want, obj := range map[string]client.Object{
		"has no status.conditions":    &corev1.ConfigMap{},
		"can be read but not written": &appsv1.Deployment{},
		"is nil":                      (*testapi.App)(nil),
		"not an object":               &unstructured.Unstructured{Object: map[string]any{"status": "up"}},
		"not a list":                  &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": "up"}}},
	} {
		err := conditions.Check(obj)
		require.ErrorContains(t, err, want)
		assert.PanicsWithError(t, err.Error(), func() { conditions.MarkTrue(obj, "A", "R", "") })
		assert.PanicsWithError(t, err.Error(), func() { conditions.Delete(obj, "A") })
		assert.False(t, conditions.IsTrue(obj, "A"))
	}
}

func TestBuiltInConditionsAreRead(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: appsv1.DeploymentStatus{
		ObservedGeneration: 1,
		Conditions:         []appsv1.DeploymentCondition{{Type: "Available", Status: "True", Reason: "R", Message: "M", LastTransitionTime: metav1.Unix(5, 0)}},
	}}
	got, _ := conditions.Get(d, "Available")
	assert.Equal(t, metav1.Condition{Type: "Available", Status: "True", Reason: "R", Message: "M", LastTransitionTime: metav1.Unix(5, 0)}, got)
	assert.False(t, conditions.IsCurrent(d, "Available"))
	d.Status.ObservedGeneration = 2
	assert.True(t, conditions.IsCurrent(d, "Available"))

	job := &batchv1.Job{ObjectMeta: d.ObjectMeta, Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: "Complete", Status: "True"}}}}
	assert.True(t, conditions.IsCurrent(job, "Complete"), "a Job records no generation")
}

func TestTransitionTimeMovesOnlyWithTheStatus(t *testing.T) {
	for _, obj := range []client.Object{&testapi.App{}, &unstructured.Unstructured{}} {
		since := func() int64 { c, _ := conditions.Get(obj, "A"); return c.LastTransitionTime.Unix() }
		conditions.Set(obj, metav1.Condition{Type: "A", Status: "True", LastTransitionTime: metav1.Unix(5, 0)})
		conditions.MarkTrue(obj, "A", "Other", "")
		assert.EqualValues(t, 5, since())
		conditions.MarkUnknown(obj, "A", "Other", "")
		assert.Greater(t, since(), int64(5))
	}
}

func TestOtherUnstructuredConditionsKeepTheirExtraFields(t *testing.T) {
	theirs := map[string]any{"type": "Theirs", "status": "True", "severity": "Info"}
	u := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": []any{runtime.DeepCopyJSON(theirs)}}}}
	conditions.MarkTrue(u, "Ours", "R", "")
	stored, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	assert.Len(t, stored, 2)
	assert.Equal(t, theirs, stored[0])
}

func TestReasonsAreRepairedAndTextStaysText(t *testing.T) {
	app := &testapi.App{}
	for reason, want := range map[string]string{
		"": "Unspecified", "日本語": "Unspecified", "not ready": "NotReady", "image-pull": "ImagePull",
		"404": "Reason404", "A,B:c_d": "A,B:c_d", "Ends:": "Ends", strings.Repeat("x", 2000): strings.Repeat("x", 1024),
	} {
		conditions.MarkFalse(app, "A", reason, "")
		assert.Equal(t, want, app.Status.Conditions[0].Reason)
	}
	mark := conditions.MarkFalse // A variable, since vet would refuse the first call.
	for _, text := range []string{"100% full: GET /a%20b", "%s %d %!", "50%"} {
		mark(app, "A", "R", text)
		assert.Equal(t, text, app.Status.Conditions[0].Message)
		mark(app, "A", "R", "%s", text)
		assert.Equal(t, text, app.Status.Conditions[0].Message)
	}
	conditions.MarkFalse(app, "A", "R", "100%% full")
	assert.Equal(t, "100% full", app.Status.Conditions[0].Message)
}

func requireValid(t *testing.T, typ, status, reason, message string) {
	app := &testapi.App{}
	c := metav1.Condition{Type: typ, Status: metav1.ConditionStatus(status), Reason: reason, Message: message}
	conditions.Set(app, c)
	require.Empty(t, validation.ValidateConditions(app.Status.Conditions, nil))
	got, ok := conditions.Get(app, typ)
	require.True(t, ok && utf8.ValidString(got.Message))
	require.False(t, conditions.Set(app, c), "the repair must be stable")
	require.False(t, conditions.Set(app, got), "a valid condition must be left alone")
}

func TestAnyTextGivesAValidCondition(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"", "a", "Z", "9", "_", ",", ":", " ", "-", ".", "/", "%", "\n", "\x00", "\xff", "\xe2\x82", "é", "日", "🙂", "True"}
	text := func(long int) string {
		var b strings.Builder
		for range r.IntN(6) {
			b.WriteString(strings.Repeat(pieces[r.IntN(len(pieces))], []int{1, 1, 1, 2, long - r.IntN(4)}[r.IntN(5)]))
		}
		return b.String()
	}
	for range 500 {
		requireValid(t, text(64), text(5), text(1025), text(11_000))
	}
}

func FuzzSet(f *testing.F) {
	f.Add("example.com/Ready", "True", "a b", "\xff")
	f.Fuzz(requireValid)
}
