package status

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) document {
	t.Helper()
	var doc document
	require.NoError(t, yaml.Unmarshal([]byte(text), &doc))
	return doc
}

func TestRebaseKeepsTheirChangesAndAddsOurs(t *testing.T) {
	for name, tc := range map[string]struct{ base, ours, theirs, want string }{
		"different fields":  {`{a: 1, b: 1}`, `{a: 2, b: 1}`, `{a: 1, b: 2}`, `{a: 2, b: 2}`},
		"one field":         {`{a: 1}`, `{a: 2}`, `{a: 3}`, `{a: 2}`},
		"removals":          {`{a: 1, b: 1}`, `{b: 1}`, `{a: 1}`, `{}`},
		"an object we drop": {`{m: {a: 1}}`, `{}`, `{m: {a: 1, b: 1}}`, `{m: {b: 1}}`},
		"a list is a value": {`{l: [1]}`, `{l: [1, 2]}`, `{l: [1, 3]}`, `{l: [1, 2]}`},
		"conditions by type": {
			`{conditions: [{type: A}, {type: B}]}`, `{conditions: [{type: A, reason: Ours}]}`,
			`{conditions: [{type: A}, {type: B}, {type: C}]}`, `{conditions: [{type: C}, {type: A, reason: Ours}]}`,
		},
	} {
		assert.Equal(t, parse(t, tc.want), rebase(parse(t, tc.base), parse(t, tc.ours), parse(t, tc.theirs)), name)
	}
}

func TestAlignedKeepsTheStoredOrderAndTheTimeOfAnUnchangedStatus(t *testing.T) {
	stored := parse(t, `conditions: [{type: A, status: up, lastTransitionTime: old}, {type: B, status: up, lastTransitionTime: old}]`)
	ours := parse(t, `conditions: [{type: C}, {type: B, status: down, lastTransitionTime: new}, {type: A, status: up, lastTransitionTime: new}]`)
	want := parse(t, `conditions: [{type: A, status: up, lastTransitionTime: old}, {type: B, status: down, lastTransitionTime: new}, {type: C}]`)
	assert.Equal(t, want, aligned(ours, stored))
}

func TestKnownInDropsWhatNoCopyHad(t *testing.T) {
	seen := []document{parse(t, `{a: 0}`), parse(t, `{m: {a: 0}}`)}
	assert.Equal(t, parse(t, `{a: 1, m: {a: 1}}`), knownIn(parse(t, `{a: 1, b: 1, m: {a: 1, b: 1}}`), seen))
}

func TestOnlyTheEmptyValuesThatARefusalNamesAreLeftOut(t *testing.T) {
	patch := parse(t, `{kept: [], full: [1], items: [{a.b: {}}], relative: []}`)
	refusal := apierrors.NewInvalid(schema.GroupKind{}, "a", field.ErrorList{
		field.Invalid(field.NewPath("status.full"), 1, ""), field.Invalid(field.NewPath("status.items[0].a.b"), 0, ""),
		field.Invalid(field.NewPath("relative"), 0, ""),
	})
	cured, changed := withoutRefusedEmpties(patch, refusal)
	assert.True(t, changed)
	assert.Equal(t, parse(t, `{kept: [], full: [1], items: [{a.b: null}], relative: null}`), cured)

	_, changed = withoutRefusedEmpties(patch, assert.AnError)
	assert.False(t, changed)
}

// applied is the algorithm of RFC 7386.
func applied(target, patch any) any {
	members, ok := patch.(document)
	if !ok {
		return patch
	}
	old, _ := target.(document)
	result := document{}
	maps.Copy(result, old)
	for name, member := range members {
		if member == nil {
			delete(result, name)
		} else {
			result[name] = applied(old[name], member)
		}
	}
	return result
}

// fuzzedStatus returns an object with text as its status, and skips an input that is no JSON.
func fuzzedStatus(t *testing.T, text string) *unstructured.Unstructured {
	var status any
	if utiljson.Unmarshal([]byte(text), &status) != nil {
		t.Skip()
	}
	return &unstructured.Unstructured{Object: map[string]any{"status": status}}
}

func FuzzPatchLeadsFromStoredToWanted(f *testing.F) {
	f.Add(`{"a":1,"m":{"b":[1],"c":null}}`, `{"m":{"d":{}},"e":1.5}`)
	f.Add(`{"conditions":[{"type":"A","status":"True","lastTransitionTime":"t"}]}`, `{"conditions":[{"type":"B"},{"type":"A","status":"True"}]}`)
	f.Add(`{"conditions":[1],"m":{}}`, `{"conditions":{},"m":[null]}`)
	f.Fuzz(func(t *testing.T, storedText, wantText string) {
		stored, storedErr := documentOf(fuzzedStatus(t, storedText))
		want, wantErr := documentOf(fuzzedStatus(t, wantText))
		if storedErr != nil || wantErr != nil {
			t.Skip()
		}
		storedBefore, wantBefore := runtime.DeepCopyJSON(stored), runtime.DeepCopyJSON(want)

		sent := aligned(want, stored)
		require.Equal(t, sent, applied(stored, mergePatch(stored, sent)))
		require.Equal(t, want, rebase(stored, stored, want), "with no change of ours, theirs stands")
		merged := rebase(stored, want, stored)
		require.Equal(t, merged, applied(stored, mergePatch(stored, merged)))

		require.Equal(t, storedBefore, stored)
		require.Equal(t, wantBefore, want)
	})
}
