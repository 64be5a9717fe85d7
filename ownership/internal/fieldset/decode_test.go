package fieldset

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// BenchmarkDecode sets two ways to decode the inputs of Intact beside the whole of a careful controller's work for
// the same child: the two copies and the comparison of CreateOrUpdate. The child is the 2 KB Deployment of `make bench`,
// as kube-apiserver 1.34 stored it.
func BenchmarkDecode(b *testing.B) {
	desired, stored := readDeployment(b, "testdata/desired.json"), readDeployment(b, "testdata/stored.json")
	codec := canonical.Codec{Kind: kinds.New(appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	ours, want, live := &stored.ManagedFields[0], codec.JSON(desired, nil), codec.JSON(stored, desired)
	require.True(b, Applies{Manager: ours.Manager, APIVersion: ours.APIVersion}.Intact(stored.ManagedFields, want, live))

	for _, way := range []struct {
		name string
		ok   func() bool
	}{
		{"careful", func() bool { return equality.Semantic.DeepEqual(stored.DeepCopy(), stored.DeepCopy()) }},
		{"parser", func() bool {
			p := parsers.Get().(*parser)
			defer p.release()
			return p.isFieldSet(p.parse(string(jsonOf(ours)))) && p.parse(want) != nil && p.parse(live) != nil
		}},
		{"fieldpath and maps", func() bool {
			var wantTree, liveTree map[string]any
			return !setOf(ours).Empty() && utiljson.Unmarshal([]byte(want), &wantTree) == nil && utiljson.Unmarshal([]byte(live), &liveTree) == nil
		}},
	} {
		b.Run(way.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !way.ok() {
					b.Fatal("it failed")
				}
			}
		})
	}
}

func readDeployment(b *testing.B, path string) *appsv1.Deployment {
	text, err := os.ReadFile(path)
	require.NoError(b, err)
	d := &appsv1.Deployment{}
	require.NoError(b, json.Unmarshal(text, d))
	return d
}
