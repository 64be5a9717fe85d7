package fieldset

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPathIsReadStepByStep(t *testing.T) {
	for text, want := range map[string]Path{
		"spec.replicas":                 Names("spec", "replicas"),
		`metadata.annotations["a.b/c"]`: Names("metadata", "annotations", "a.b/c"),
		`["a b"][""].é`:                 Names("a b", "", "é"),
		`data["*"]`:                     Names("data", "*"),
		"webhooks[*].clientConfig":      {{Name: "webhooks"}, AnyItem, {Name: "clientConfig"}},
	} {
		path, err := ParsePath(text)
		require.NoError(t, err)
		assert.Equal(t, want, path)
		assert.Equal(t, text, path.String())
	}
}

func TestAMalformedPathSaysWhereItWentWrong(t *testing.T) {
	for text, want := range map[string]string{
		"": "at its start", "[*]": "at its start", "/spec/replicas": `write it as in "spec.replicas"`,
		"a.": `after "a":`, "a[*]b": `after "a[*]":`, `a.b["c`: `after "a.b":`, "a.*": `after "a":`,
		"a[0].b": `after "a": a path cannot pick one item`,
	} {
		_, err := ParsePath(text)
		assert.ErrorContains(t, err, want, text)
	}
}

// FuzzParsePath takes its input both as a path and as a key.
func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{"", "spec.replicas", "a[*].b", `a["b.c\"]"]`, `["a"]`, `a["`, "\xff\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		paths := []Path{Names(text), {{Name: "a"}, {Name: text}, AnyItem, {Name: text}}}
		if parsed, err := ParsePath(text); err == nil {
			require.NotEmpty(t, parsed)
			paths = append(paths, parsed)
		}
		for _, path := range paths {
			again, err := ParsePath(path.String())
			require.NoError(t, err)
			require.Equal(t, path, again)
			require.False(t, strings.ContainsFunc(path.String(), unicode.IsControl))
		}
	})
}
