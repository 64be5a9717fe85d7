package ownership_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/yaml"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// fixedFields is an entry of testdata/immutable.yaml.
type fixedFields struct {
	Manifest json.RawMessage
	Changes  []fixedFieldChange
}

type fixedFieldChange struct {
	Field                 string
	Before, After, Status json.RawMessage
	Since, Until          uint
}

func TestEveryImmutableFieldIsNamedAndReplacedUnderRecreate(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("testdata/immutable.yaml")
	require.NoError(t, err)
	var table []fixedFields
	require.NoError(t, yaml.UnmarshalStrict(file, &table))
	minor := serverMinorVersion(t)
	for _, entry := range table {
		t.Run(parse(t, string(entry.Manifest)).GetKind(), func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, direct, setup{}.with(crossNamespace))
			manifest := strings.ReplaceAll(string(entry.Manifest), "$NAME", e.ns)
			for i, change := range entry.Changes {
				t.Run(change.Field, func(t *testing.T) {
					if minor < change.Since || minor > cmp.Or(change.Until, minor) {
						t.Skipf("Kubernetes 1.%d lacks the field, or lets it change", minor)
					}
					e.T = t
					before := amended(t, manifest, string(change.Before))
					before.SetName(cmp.Or(before.GetName(), fmt.Sprint(e.ns, "-", i)))
					after := renamed(amended(t, manifest, string(change.Before), string(change.After)), before.GetName())
					e.checkFixedField(change, before, after)
				})
			}
		})
	}
}

func (e *env) checkFixedField(change fixedFieldChange, before, after *unstructured.Unstructured) {
	e.setup = e.strategy(ownership.Update)
	e.restart()
	e.apply(before)
	e.deleteAtTheEnd(before)
	if change.Status != nil {
		e.editStatus(before, string(change.Status))
	}
	if before.GetKind() == "CustomResourceDefinition" {
		e.eventually(func() bool { return ownership.CheckReady(stored(e, before)) == nil }, "the CRD is not established")
	}

	err := e.applyErr(after.DeepCopy())
	assertClass(e, err, reconcile.ClassBlocked, "ImmutableField")
	assert.ErrorContains(e, err, change.Field)
	e.requireSurvives(before)
	assert.Equal(e, essence(e.T, before), essence(e.T, stored(e, before)), "a refused change must leave no trace")

	// The restart leaves only what is stored to tell that the change is ours.
	e.setup = e.strategy(ownership.Recreate)
	e.restart()
	e.eventually(func() bool {
		err := e.applyErr(after.DeepCopy())
		if reconcile.Classify(err).Reason == "ChildTerminating" {
			e.releaseProtection(before)
			return false
		}
		require.NoError(e, err)
		return true
	}, "the old child did not go")
	assert.False(e, e.survives(before), "it was not replaced")
	assert.Empty(e, e.writes(func() { e.apply(after.DeepCopy()) }))
}

func serverMinorVersion(t *testing.T) uint {
	server, err := discovery.NewDiscoveryClientForConfig(cluster.Get(t).Config)
	require.NoError(t, err)
	info, err := server.ServerVersion()
	require.NoError(t, err)
	return version.MustParseGeneric(info.GitVersion).Minor()
}
