package statefulset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func parse(t *testing.T, text string) (document map[string]any) {
	require.NoError(t, yaml.Unmarshal([]byte(text), &document))
	return document
}

func TestOnlyWhenDeletedDecidesWhetherClaimsGo(t *testing.T) {
	for policy, want := range map[string]bool{`{whenDeleted: Delete}`: true, `{whenDeleted: Retain, whenScaled: Delete}`: false, `null`: false} {
		assert.Equal(t, want, DeletesClaims(parse(t, `{spec: {persistentVolumeClaimRetentionPolicy: `+policy+`}}`)), policy)
	}
}

func TestNewSelectorMustMatchTheOldPods(t *testing.T) {
	live := parse(t, `{spec: {template: {metadata: {labels: {a: b, c: d}}}}}`)
	for selector, want := range map[string]bool{
		`{matchLabels: {c: d}}`:                            true,
		`{matchLabels: {a: b, e: f}}`:                      false,
		`{matchExpressions: [{key: a, operator: Exists}]}`: true,
		`{matchExpressions: [{key: a, operator: Near}]}`:   false,
		`{a: b}`: true,
		`{a: c}`: false,
		`null`:   false,
	} {
		assert.Equal(t, want, AdoptsPods(live, parse(t, `{spec: {selector: `+selector+`}}`)), selector)
	}
	assert.True(t, AdoptsPods(parse(t, `{data: {}}`), nil), "an object with no Pods")
}

func requesting(size string) string { return `spec: {resources: {requests: {storage: ` + size + `}}}` }

func withTemplate(t *testing.T, name, size string) map[string]any {
	return parse(t, `{spec: {volumeClaimTemplates: [{metadata: {name: `+name+`}, `+requesting(size)+`}]}}`)
}

func TestTemplateOfTheSameSizeOrANewOneGrowsNothing(t *testing.T) {
	for _, live := range []map[string]any{withTemplate(t, "data", "1024Mi"), {}} {
		growths, err := Growths("db", live, withTemplate(t, "data", "1Gi"))
		require.NoError(t, err)
		assert.Empty(t, growths)
	}
}

func TestTemplateThatTheClaimsCannotFollowIsAnError(t *testing.T) {
	live := withTemplate(t, "data", "1Gi")
	_, err := Growths("db", live, withTemplate(t, "data", "1G"))
	assert.ErrorContains(t, err, `"data" asks for 1G, less than its 1Gi`)
	for _, without := range []map[string]any{withTemplate(t, "logs", "2Gi"), {}} {
		_, err = Growths("db", live, without)
		assert.ErrorContains(t, err, `"data" is gone`)
	}
}

func TestOnlyTheSetsOwnSmallerClaimsGrow(t *testing.T) {
	growths, err := Growths("d.b", withTemplate(t, "data", "1Gi"), withTemplate(t, "data", "2Gi"))
	require.NoError(t, err)
	for _, c := range []struct {
		metadata, size string
		grows          bool
	}{
		{"name: data-d.b-0", "1Gi", true},
		{"name: data-d.b-17", "1500Mi", true},
		{"name: data-d.b-0", "2048Mi", false},
		{"name: data-d.b-0", "3Gi", false},
		{"name: data-d.b-1-0", "1Gi", false},
		{"name: data-d.b-01", "1Gi", false},
		{"name: data-d-b-0", "1Gi", false},
		{"name: old-data-d.b-0", "1Gi", false},
		{`name: data-d.b-0, deletionTimestamp: "2020-01-01T00:00:00Z"`, "1Gi", false},
	} {
		claim := func(size string) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: parse(t, `{metadata: {`+c.metadata+`}, `+requesting(size)+`}`)}
		}
		var want *unstructured.Unstructured
		if c.grows {
			want = claim("2Gi")
		}
		original := claim(c.size)
		assert.Equal(t, want, Grown(original, growths), "%+v", c)
		assert.Equal(t, claim(c.size), original)
	}
}
