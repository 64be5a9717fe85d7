package state

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func outsideTree(t *testing.T, text string) Tree {
	t.Helper()
	var value any
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return Tree{Outside: Normaliser{}.Normalise(Outside, value)}
}

func TestOnlyWhatVariesBetweenUndisturbedRunsIsExcused(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second, got string
		want               []string
	}{
		"a value that varies": {`{"id":1,"n":"a"}`, `{"id":2,"n":"a"}`, `{"id":7,"n":"a"}`, nil},
		"its neighbour":       {`{"id":1,"n":"a"}`, `{"id":2,"n":"a"}`, `{"id":7,"n":"b"}`, []string{`outside.n is "b", want "a"`}},
		"its absence":         {`{"id":"x","n":"a"}`, `{"id":"y","n":"a"}`, `{"id":"","n":"a"}`, []string{`outside.id is absent, want "x"`}},
		"keys that vary and are swapped": {
			`{"1":{"n":"a"},"2":{"n":"b"}}`, `{"3":{"n":"a"},"4":{"n":"b"}}`, `{"1":{"n":"b"},"2":{"n":"a"}}`, nil,
		},
		"a duplicate under a key that varies": {
			`{"1":{"n":"a"}}`, `{"2":{"n":"a"}}`, `{"1":{"n":"a"},"2":{"n":"a"}}`, []string{`outside.2 is {n: "a"}, want absent`},
		},
		"a key that does not vary": {`{"a":1}`, `{"a":1}`, `{"b":1}`, []string{"outside.a is absent, want 1", "outside.b is 1, want absent"}},
		"the order of a list":      {`[{"id":1,"n":"a"},{"id":2,"n":"b"}]`, `[{"id":4,"n":"b"},{"id":3,"n":"a"}]`, `[{"id":1,"n":"b"},{"id":9,"n":"a"}]`, nil},
		"a repeated list entry":    {`["a"]`, `["a"]`, `["a","a"]`, []string{`outside[1] is "a", want absent`}},
		"an entry with a type": {
			`[{"type":"A","s":1},{"type":"B","s":2}]`, `[{"type":"A","s":1},{"type":"B","s":2}]`, `[{"type":"B","s":1},{"type":"A","s":1}]`,
			[]string{"outside[B].s is 1, want 2"},
		},
		"a time within text": {`"at 2026-01-02T03:04:05Z"`, `"at 2026-01-02T03:04:05Z"`, `"at 2027-01-02T03:04:05.5+01:00"`, nil},
		"empty and absent":   {`{"a":[],"b":{},"c":1}`, `{"c":1}`, `{"a":null,"c":1}`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			v, first := Volatility{}, outsideTree(t, tc.first)
			require.Empty(t, v.Learn(first, outsideTree(t, tc.second)))
			var found []string
			for _, d := range Compare(first, outsideTree(t, tc.got), v) {
				found = append(found, d.String())
			}
			assert.Equal(t, tc.want, found)
		})
	}
}

func TestAnObjectThatOnlyOneUndisturbedRunHasIsNotExcused(t *testing.T) {
	object := Tree{"data": "x"}
	found := Volatility{}.Learn(Tree{"ConfigMap": Tree{"a": object}}, Tree{"Secret": Tree{"a": object}})
	require.Len(t, found, 2)
	assert.Equal(t, "ConfigMap a is missing", found[0].String())
	assert.Equal(t, "Secret a should not exist", found[1].String())
}
