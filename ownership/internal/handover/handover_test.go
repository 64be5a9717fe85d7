package handover

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
)

const storedKey = "app.example.com/yielded-7863c7ee96024c2c"

func read(stored string) (*Note, error) {
	owner := &corev1.ConfigMap{}
	owner.Annotations = map[string]string{storedKey: stored}
	key := kinds.Key{Kind: &schema.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: "shop", Name: "web"}
	return Read(owner, &marks.Child{Names: marks.NewNames("app.example.com"), Key: key})
}

func TestAStoredNoteGivesItsValuesToTheItemsThatAreStillWanted(t *testing.T) {
	note, err := read(`{"from":"1","values":{"replicas":9,"items":[{"name":"a","size":2},{"name":"b","size":3}]},"paths":[
		[{"name":"replicas"}],
		[{"name":"items"},{"name":"k:{\"name\":\"a\"}","item":true},{"name":"size"}],
		[{"name":"items"},{"name":"k:{\"name\":\"b\"}","item":true},{"name":"size"}]]}`)
	require.NoError(t, err)
	item := func(name string, size int64) any { return map[string]any{"name": name, "size": size} }
	assert.Equal(t,
		map[string]any{"replicas": int64(9), "items": []any{item("c", 1), item("a", 2)}},
		note.Into(map[string]any{"items": []any{item("c", 1), item("a", 1)}}))
}

func TestAMalformedNoteIsAnErrorThatNamesIt(t *testing.T) {
	for _, stored := range []string{`{"from":`, `{"from":"1","values":{},"paths":[[]]}`} {
		_, err := read(stored)
		assert.ErrorContains(t, err, storedKey+" is malformed; remove it")
	}
}
