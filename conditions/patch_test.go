package conditions_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/fixture"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// save edits app's status and saves it.
func save(t *testing.T, c client.Client, app *testapi.App, edit func()) (changed bool) {
	t.Helper()
	before := app.DeepCopy()
	edit()
	changed, err := conditions.PatchStatus(t.Context(), c, before, app)
	require.NoError(t, err)
	return changed
}

func TestStatusIsSavedInOneWriteAndOnlyTheVersionChanges(t *testing.T) {
	f := fixture.New(t, &cluster)
	app := f.App("a")
	var want *testapi.App
	assert.True(t, save(t, f.Client, app, func() {
		conditions.MarkTrue(app, "Ready", "Up", "")
		app.Status.Phase, app.Status.Details, app.Spec.Image = "Up", map[string]string{"a": "1", "b": "2"}, "unsaved"
		want = app.DeepCopy()
	}))
	want.ResourceVersion = f.Stored(app).ResourceVersion
	assert.Equal(t, want, app)
	assert.False(t, save(t, f.Client, app, func() { conditions.MarkTrue(app, "Ready", "Up", "") }))

	assert.True(t, save(t, f.Client, app, func() {
		conditions.Delete(app, "Ready")
		delete(app.Status.Details, "a")
		app.Status.Phase = ""
	}))
	assert.Equal(t, testapi.AppStatus{ObservedGeneration: -1, Details: map[string]string{"b": "2"}}, f.Stored(app).Status)
	assert.Equal(t, "v1", f.Stored(app).Spec.Image)
	assert.Equal(t, []string{"patch status", "patch status"}, f.Sent())
}

func TestAwkwardTextIsStored(t *testing.T) {
	f := fixture.New(t, &cluster)
	app := f.App("a")
	save(t, f.Client, app, func() {
		for i, reason := range []string{"", "has spaces", "has-hyphens", strings.Repeat("R", 2000)} {
			conditions.MarkFalse(app, fmt.Sprint("T", i), reason, "%s", "100% \xff"+strings.Repeat("日本語", 12_000))
		}
	})
	stored := f.Stored(app).Status.Conditions
	require.Len(t, stored, 4)
	for _, c := range stored {
		assert.True(t, utf8.ValidString(c.Message) && strings.HasPrefix(c.Message, "100% ") && strings.HasSuffix(c.Message, "... [truncated]"))
	}
}

func TestAConditionThatChangesBackIsNoTransition(t *testing.T) {
	f := fixture.New(t, &cluster)
	app, then := f.App("a"), metav1.Unix(1000, 0)
	save(t, f.Other, app, func() {
		conditions.Set(app, metav1.Condition{Type: "Ready", Status: "True", Reason: "Up", LastTransitionTime: then})
		conditions.MarkTrue(app, "Second", "Up", "")
	})
	app = f.Stored(app)
	assert.False(t, save(t, f.Client, app, func() {
		conditions.MarkUnknown(app, "Ready", "Checking", "")
		conditions.Delete(app, "Ready")
		conditions.MarkTrue(app, "Ready", "Up", "")
	}))
	assert.Empty(t, f.Sent())

	app = f.Stored(app)
	save(t, f.Client, app, func() {
		conditions.MarkUnknown(app, "Ready", "Checking", "")
		conditions.MarkTrue(app, "Ready", "StillUp", "")
	})
	ready, _ := conditions.Get(f.Stored(app), "Ready")
	assert.Equal(t, "StillUp", ready.Reason)
	assert.Equal(t, then.Unix(), ready.LastTransitionTime.Unix())
}

func TestAnotherWritersStatusSurvivesTwoWritesFromAStaleCopy(t *testing.T) {
	f := fixture.New(t, &cluster)
	app := f.App("a")
	save(t, f.Other, app, func() {
		app.Status.Details = map[string]string{"dropped": "x"}
		conditions.MarkTrue(app, "Dropped", "R", "")
		conditions.MarkFalse(app, "Theirs", "R", "")
	})
	other, version := f.Stored(app), app.ResourceVersion
	save(t, f.Other, other, func() {
		conditions.MarkTrue(other, "Theirs", "R", "")
		other.Status.ReadyReplicas, other.Status.Details["theirs"] = 3, "x"
	})

	save(t, f.Client, app, func() {
		conditions.MarkFalse(app, "Ours", "R", "")
		conditions.Delete(app, "Dropped")
		app.Status.Details = nil
	})
	save(t, f.Client, app, func() { conditions.MarkTrue(app, "Ours", "R", ""); app.Status.Phase = "Up" })
	assert.Equal(t, version, app.ResourceVersion)

	stored := f.Stored(app)
	assert.True(t, conditions.IsTrue(stored, "Ours") && conditions.IsTrue(stored, "Theirs"))
	assert.Len(t, stored.Status.Conditions, 2)
	stored.Status.Conditions = nil
	assert.Equal(t, testapi.AppStatus{ObservedGeneration: -1, Phase: "Up", ReadyReplicas: 3, Details: map[string]string{"theirs": "x"}}, stored.Status)
}

func TestAFieldThatNeitherCopyHasIsKept(t *testing.T) {
	f := fixture.New(t, &cluster)
	before := f.App("a")
	f.Patch(before, `{"status":{"readyReplicas":3}}`)
	after := f.Stored(before)
	after.Status = before.Status // As a caller does whose own Patch has overwritten the status in memory.
	after.Status.Phase = "Up"
	for _, from := range []string{"the stored version", "a stale one"} {
		_, err := conditions.PatchStatus(t.Context(), f.Client, before, after.DeepCopy())
		require.NoError(t, err)
		assert.Equal(t, testapi.AppStatus{ObservedGeneration: -1, Phase: "Up", ReadyReplicas: 3}, f.Stored(after).Status, from)
	}
}

func TestEndlessConflictsReachTheCaller(t *testing.T) {
	f := fixture.New(t, &cluster)
	app, n := f.App("a"), 0
	c := f.NewClient(testcluster.Intercept(f.Config, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodPatch {
			n++
			f.Patch(app, fmt.Sprintf(`{"status":{"readyReplicas":%d}}`, n))
		}
		return next.RoundTrip(req)
	}))
	after := app.DeepCopy()
	after.Status.Phase = "Up"
	_, err := conditions.PatchStatus(t.Context(), c, app, after)
	assert.True(t, apierrors.IsConflict(err), "got %v", err)
	assert.Equal(t, 8, n)
}

func TestADeletedOrReplacedObjectIsNotFound(t *testing.T) {
	f := fixture.New(t, &cluster)
	before := f.App("a")
	after := before.DeepCopy()
	after.Status.Phase = "Up"
	require.NoError(t, f.Other.Delete(t.Context(), before))
	_, err := conditions.PatchStatus(t.Context(), f.Client, before, after)
	assert.True(t, apierrors.IsNotFound(err), "got %v", err)

	successor := f.App("a")
	_, err = conditions.PatchStatus(t.Context(), f.Client, before, after)
	assert.True(t, apierrors.IsNotFound(err), "got %v", err)
	assert.Empty(t, f.Stored(successor).Status.Phase)
}

func TestAMissingStatusSubresourceIsNamed(t *testing.T) {
	f := fixture.New(t, &cluster)
	before := f.Custom(`{type: object, x-kubernetes-preserve-unknown-fields: true}`, false)
	require.NoError(t, f.Other.Create(t.Context(), before))
	after := before.DeepCopy()
	conditions.MarkTrue(after, "Ready", "Up", "")
	_, err := conditions.PatchStatus(t.Context(), f.Client, before, after)
	assert.ErrorContains(t, err, "no status subresource")
	assert.False(t, apierrors.IsNotFound(err), "callers ignore NotFound")
}

func TestRequiredZeroFieldsAreSentAndUnknownOnesKept(t *testing.T) {
	f := fixture.New(t, &cluster)
	stored := f.Custom(`{type: object, properties: {status: {type: object, required: [count],
 properties: {count: {type: integer}, phase: {type: string}, newer: {type: string}}}}}`, true)
	require.NoError(t, f.Other.Create(t.Context(), stored))
	type status struct {
		Count int    `json:"count"`
		Phase string `json:"phase,omitempty"`
	}
	c := f.NewClient(f.Config)
	c.Scheme().AddKnownTypeWithName(stored.GroupVersionKind(), &shaped[status]{})
	metav1.AddToGroupVersion(c.Scheme(), stored.GroupVersionKind().GroupVersion())
	setPhase := func(phase string) any {
		var before shaped[status]
		require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(stored), &before))
		after := before
		after.State.Phase = phase
		_, err := conditions.PatchStatus(t.Context(), c, &before, &after)
		require.NoError(t, err)
		require.NoError(t, f.Other.Get(t.Context(), client.ObjectKeyFromObject(stored), stored))
		return stored.Object["status"]
	}
	assert.Equal(t, map[string]any{"count": int64(0), "phase": "A"}, setPhase("A"))
	f.Patch(stored, `{"status":{"newer":"kept"}}`)
	assert.Equal(t, map[string]any{"count": int64(0), "phase": "B", "newer": "kept"}, setPhase("B"))
}

func TestANilListOrMapIsStoredEmptyUnlessThatIsRefused(t *testing.T) {
	f := fixture.New(t, &cluster)
	stored := f.Custom(`{type: object, properties: {status: {type: object, required: [nodes, sizes], properties: {
 nodes: {type: array, items: {type: string}}, sizes: {type: object, additionalProperties: {type: integer}},
 peers: {type: array, minItems: 1, items: {type: string}},
 zones: {type: array, items: {type: object, required: [nodes], properties: {nodes: {type: array, items: {type: string}},
  peers: {type: array, minItems: 1, items: {type: string}}, key: {type: string, format: byte}}}}}}}}`, true)
	require.NoError(t, f.Other.Create(t.Context(), stored))
	type zone struct {
		Nodes []string `json:"nodes"`
		Peers []string `json:"peers"`
		Key   []byte   `json:"key"`
	}
	type status struct {
		Nodes []string       `json:"nodes"`
		Sizes map[string]int `json:"sizes"`
		Peers []string       `json:"peers"`
		Zones []zone         `json:"zones,omitempty"`
		Since metav1.Time    `json:"since"`
	}
	c := f.NewClient(f.Config)
	c.Scheme().AddKnownTypeWithName(stored.GroupVersionKind(), &shaped[status]{})
	metav1.AddToGroupVersion(c.Scheme(), stored.GroupVersionKind().GroupVersion())
	var before shaped[status]
	require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(stored), &before))
	after := before
	after.State.Zones = []zone{{}}
	_, err := conditions.PatchStatus(t.Context(), c, &before, &after)
	require.NoError(t, err)
	require.NoError(t, f.Other.Get(t.Context(), client.ObjectKeyFromObject(stored), stored))
	assert.Equal(t, map[string]any{"nodes": []any{}, "sizes": map[string]any{}, "zones": []any{map[string]any{"nodes": []any{}}}}, stored.Object["status"])
}

func TestTheFakeClientMergesAStaleCopyToo(t *testing.T) {
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).WithObjects(app).WithStatusSubresource(app).Build()
	other := app.DeepCopy()
	save(t, c, other, func() { conditions.MarkTrue(other, "Theirs", "R", "") })
	save(t, c, app, func() { conditions.MarkTrue(app, "Ours", "R", "") })
	require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(app), app))
	assert.Len(t, app.Status.Conditions, 2)

	_, err := conditions.PatchStatus(t.Context(), c, app, app)
	assert.ErrorContains(t, err, "same pointer")
	_, err = conditions.PatchStatus(t.Context(), c, &testapi.App{}, app)
	assert.ErrorContains(t, err, "different objects")
}
