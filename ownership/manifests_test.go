package ownership_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Small valid manifests, to be varied with amended.
const (
	podTemplateYAML = `{metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: "app:1"}]}}`
	claimSpecYAML   = `{accessModes: [ReadWriteOnce], storageClassName: standard, resources: {requests: {storage: 1Gi}}}`

	claimYAML       = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: web}, spec: ` + claimSpecYAML + `}`
	configMapYAML   = `{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {ours: a}}`
	secretYAML      = `{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {ours: first}}`
	serviceYAML     = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}`
	widgetYAML      = `{apiVersion: parts.example.com/v1, kind: Widget, metadata: {name: web}, spec: {}}`
	deploymentYAML  = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, template: ` + podTemplateYAML + `}}`
	statefulSetYAML = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, serviceName: a,
		template: ` + podTemplateYAML + `, volumeClaimTemplates: [{metadata: {name: data}, spec: ` + claimSpecYAML + `}]}}`
	jobYAML = `{apiVersion: batch/v1, kind: Job, metadata: {name: web}, spec: {parallelism: 0,
		template: {spec: {restartPolicy: Never, nodeSelector: {pool: ours}, containers: [{name: app, image: "app:1"}]}}}}`
)

// amended parses a manifest and applies merge patches to it, all in YAML. It skips an empty patch.
func amended(t testing.TB, manifest string, patches ...string) *unstructured.Unstructured {
	u := parse(t, manifest)
	for _, patch := range patches {
		u.Object = mergePatched(u.Object, parse(t, patch).Object)
	}
	return u
}

// mergePatched returns target after a JSON merge patch, and changes neither.
func mergePatched(target, patch map[string]any) map[string]any {
	result := map[string]any{}
	maps.Copy(result, target)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(result, key)
		case map[string]any:
			inner, _ := result[key].(map[string]any)
			result[key] = mergePatched(inner, value)
		default:
			result[key] = value
		}
	}
	return result
}

// inPodSpec returns a patch for a workload's Pod template.
func inPodSpec(patch string) string { return `{spec: {template: {spec: ` + patch + `}}}` }

// inContainer returns a patch that gives a workload one container, with these fields beside its name and image.
func inContainer(fields string) string {
	return inPodSpec(`{containers: [{name: app, image: "app:1", ` + fields + `}]}`)
}

// editAsKubectl is someone's patch in YAML, strategic where the kind allows. It does not wait for the cache.
func (e *env) editAsKubectl(obj client.Object, patch string) error {
	target, patchType := e.blank(obj), types.StrategicMergePatchType
	if target.GroupVersionKind() == widgetKind {
		patchType = types.MergePatchType
	}
	body, err := parse(e, patch).MarshalJSON()
	require.NoError(e, err)
	return e.admin.Patch(e.ctx, target, client.RawPatch(patchType, body))
}

// survives reports whether the object that was once stored as original is still there, and not being deleted.
func (e *env) survives(original client.Object) bool {
	live := e.blank(original)
	require.NoError(e, client.IgnoreNotFound(e.admin.Get(e.ctx, client.ObjectKeyFromObject(live), live)))
	return live.GetUID() == original.GetUID() && live.GetDeletionTimestamp() == nil
}

func (e *env) requireSurvives(original client.Object) {
	e.Helper()
	require.True(e, e.survives(original), "the child was deleted")
}

// releaseProtection stands in for the controllers that let an unused claim, volume or the like go.
func (e *env) releaseProtection(obj client.Object) {
	err := e.admin.Patch(e.ctx, e.blank(obj), rawPatch(`{"metadata":{"finalizers":null}}`))
	require.NoError(e, client.IgnoreNotFound(err))
}

// assertSameEssence checks that two stored objects differ only in their identity, allocated values and empty lists.
// managedFields do not record an empty list, so no apply removes one.
func (e *env) assertSameEssence(want, got client.Object, msgAndArgs ...any) {
	e.Helper()
	lines := func(obj client.Object) string {
		live := stored(e, e.blank(obj))
		dropEmptyLists(live.Object)
		return strings.ReplaceAll(essence(e.T, live), ",", ",\n")
	}
	assert.Equal(e, lines(want), lines(got), msgAndArgs...)
}

func dropEmptyLists(content map[string]any) {
	for key, value := range content {
		switch value := value.(type) {
		case map[string]any:
			dropEmptyLists(value)
		case []any:
			if len(value) == 0 {
				delete(content, key)
			}
		}
	}
}

func renamed(u *unstructured.Unstructured, name string) *unstructured.Unstructured {
	u.SetName(name)
	return u
}

// eachCase runs test in parallel for each case, with a direct client and a namespace of its own.
func eachCase[C any](t *testing.T, s setup, cases map[string]C, test func(e *env, c C)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newEnv(t, direct, s), c)
		})
	}
}

var seeds = flag.Uint64("seeds", 2, "how many seeds each randomized test runs")

// eachSeed is eachCase for the seeds from 1 to -seeds. Each subtest is named after its own.
func eachSeed(t *testing.T, s setup, test func(e *env, r *rand.Rand)) {
	cases := map[string]uint64{}
	for seed := range *seeds {
		cases[fmt.Sprint("seed=", seed+1)] = seed + 1
	}
	eachCase(t, s, cases, func(e *env, seed uint64) { test(e, rand.New(rand.NewPCG(seed, 0))) })
}

// anyOf returns one of options.
func anyOf[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }
