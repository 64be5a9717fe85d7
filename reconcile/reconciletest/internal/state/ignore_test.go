package state

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPatternRemovesWhatItNamesAndNothingElse(t *testing.T) {
	const object = `{"labels":{"a.b/c":"1"},"finalizers":["x","y"],"list":[{"type":"A","m":"2"},{"type":"AB","m":"3"}]}`
	decode := func(text string) (value any) {
		require.NoError(t, json.Unmarshal([]byte(text), &value))
		return value
	}
	whole := Normaliser{}.Normalise("App", decode(object)).(Tree)
	for pattern, want := range map[string][]string{
		"App.list[A]":         {`list[A] is absent, want {m: "2", type: "A"}`},
		"App.list[A].m":       {`list[A].m is absent, want "2"`},
		"App.list.m":          {`list[A].m is absent, want "2"`, `list[AB].m is absent, want "3"`},
		"App.list[*].m":       {`list[A].m is absent, want "2"`, `list[AB].m is absent, want "3"`},
		"App.finalizers[y]":   {`finalizers[1] is absent, want "y"`},
		"App.labels.a.b/c":    {`labels.a.b/c is absent, want "1"`},
		`App.labels["a.b/c"]`: {`labels.a.b/c is absent, want "1"`},
		"App.labels.a":        nil,
		"App.list[B]":         nil,
		"App.lis":             nil,
		"Apple.list":          nil,
		"Ap":                  nil,
	} {
		got := Normaliser{Ignore: []string{pattern}}.Normalise("App", decode(object))
		var found []string
		for _, d := range Compare(Tree{"App": Tree{"web": whole}}, Tree{"App": Tree{"web": got}}, nil) {
			found = append(found, d.String()[len("App web: "):])
		}
		assert.ElementsMatch(t, want, found, pattern)
	}
}
