package ownership_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// some returns a random selection of options in a random order, with each "#" replaced by 1 or 2.
func some(r *rand.Rand, options ...string) string {
	var picked []string
	for _, i := range r.Perm(len(options))[r.IntN(len(options)+1):] {
		picked = append(picked, strings.ReplaceAll(options[i], "#", fmt.Sprint(1+r.IntN(2))))
	}
	return strings.Join(picked, ", ")
}

func randomDeployment(r *rand.Rand) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {annotations: {%s}}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {%s}, containers: [
			{name: app, image: app, args: [%s], env: [%s], ports: [%s], resources: {limits: {%s}}}]}}, %s}}`,
		some(r, "a: v#", "b: v#"), some(r, "a: v#", "b: v#"), some(r, "a", "b#"),
		some(r, "{name: A, value: v#}", "{name: B}", "{name: C, value: v#}"),
		some(r, "{containerPort: 1}", "{containerPort: 1, protocol: UDP}", "{containerPort: 2, hostIP: 127.0.0.#}"),
		some(r, "cpu: #000m", "memory: #Gi"), some(r, "replicas: #", "paused: false"))
}

func randomWidget(r *rand.Rand) string {
	return fmt.Sprintf(`{apiVersion: parts.example.com/v1, kind: Widget, spec: {values: {m: {%s}, %s}, selector: {%s}, tags: [%s], ports: [%s], %s}}`,
		some(r, "a: #", "b: {c: #}"), some(r, "l: [#]", "s: #"), some(r, "a: v#", "b: v#"), some(r, "a", "b", "c"),
		some(r, "{port: 1}", "{port: 1, protocol: UDP}", "{port: 2, note: v#}"), some(r, "size: #", "steps: [v#]", "enabled: false"))
}

// blend changes a few places of stored, at any depth, to what they are in other.
func blend(r *rand.Rand, stored, other map[string]any) {
	for _, key := range sets.List(sets.KeySet(stored).Union(sets.KeySet(other))) {
		inner, isMap := stored[key].(map[string]any)
		otherInner, otherIsMap := other[key].(map[string]any)
		switch {
		case key == "containers":
			blend(r, stored[key].([]any)[0].(map[string]any), other[key].([]any)[0].(map[string]any))
		case isMap && otherIsMap:
			blend(r, inner, otherInner)
		case r.IntN(6) > 0:
		case other[key] == nil:
			delete(stored, key)
		default:
			stored[key] = other[key]
		}
	}
}

func TestSkippingLeavesTheSameObjectAsAlwaysApplying(t *testing.T) {
	t.Parallel()
	s := widgets().with(undamped)
	s.Kinds = append(s.Kinds, &appsv1.Deployment{})
	for name, random := range map[string]func(*rand.Rand) string{"Deployment": randomDeployment, "Widget": randomWidget} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, r := newEnv(t, withSource, s), rand.New(rand.NewPCG(1, 2))
			named := func(manifest, name string) *unstructured.Unstructured {
				u := in(parse(t, manifest), e.ns)
				u.SetName(name)
				return u
			}
			desired, skips := random(r), 0
			for step := range 80 {
				switch action := r.IntN(8); {
				case action < 2 || step == 0:
					desired = random(r)
				case action == 2:
					e.restart()
				default:
					other, seed := random(r), r.Uint64()
					for _, name := range []string{"skipping", "always"} {
						obj := stored(e, named(desired, name))
						blend(rand.New(rand.NewPCG(seed, 0)), obj.Object["spec"].(map[string]any), parse(t, other).Object["spec"].(map[string]any))
						require.NoError(t, e.admin.Update(e.ctx, obj))
						e.seen(obj)
					}
				}
				var always *unstructured.Unstructured
				for range 2 { // The first apply loses a list that it empties.
					always = named(desired, "always")
					require.NoError(t, e.admin.Apply(e.ctx, client.ApplyConfigurationFromUnstructured(always), client.FieldOwner(managerName), client.ForceOwnership))
				}
				if len(e.requests(func() { e.apply(named(desired, "skipping")) })) == 0 {
					skips++
				}
				require.Equal(t, essence(t, always), essence(t, stored(e, named(desired, "skipping"))), "step %d: %s", step, desired)
			}
			require.Greater(t, skips, 10, "too few passes were skipped to show anything")
		})
	}
}
