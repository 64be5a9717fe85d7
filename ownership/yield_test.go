package ownership_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// adjustablePolicy restarts the Children with a Policy that the test can edit between calls.
func adjustablePolicy(e *env, yield ...string) *ownership.Policy {
	policy := &ownership.Policy{Yield: yield}
	e.Policy = func(_, _ client.Object) ownership.Policy { return *policy }
	e.restart()
	return policy
}

func scaledTo(n int32) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Spec.Replicas = ptr.To(n) }
}

// autoscale writes as the HorizontalPodAutoscaler does, and waits until the cache has seen it.
func autoscale(e *env, n int32) {
	e.Helper()
	autoscaleUnseen(e, n)
	e.seen(deployment())
}

func autoscaleUnseen(e *env, n int32) {
	e.Helper()
	d := deployment(func(d *appsv1.Deployment) { d.Namespace = e.ns })
	scale := &autoscalingv1.Scale{}
	require.NoError(e, e.admin.SubResource("scale").Get(e.ctx, d, scale))
	scale.Spec.Replicas = n
	require.NoError(e, e.admin.SubResource("scale").Update(e.ctx, d, client.WithSubResourceBody(scale), client.FieldOwner("autoscaler")))
}

// watchReplicas returns a function that lists the counts which the Deployment has had since, under any UID.
func watchReplicas(e *env) func() []int32 {
	c, err := client.NewWithWatch(cluster.Get(e.T).Config, client.Options{Scheme: scheme})
	require.NoError(e, err)
	from := stored(e, deployment())
	watch, err := c.Watch(e.ctx, &appsv1.DeploymentList{},
		&client.ListOptions{Namespace: e.ns, Raw: &metav1.ListOptions{ResourceVersion: from.ResourceVersion}})
	require.NoError(e, err)
	e.Cleanup(watch.Stop)
	counts, version := []int32{*from.Spec.Replicas}, from.ResourceVersion
	return func() []int32 {
		for last := stored(e, deployment()).ResourceVersion; version != last; {
			d, ok := (<-watch.ResultChan()).Object.(*appsv1.Deployment)
			require.True(e, ok, "the watch ended")
			counts, version = append(counts, *d.Spec.Replicas), d.ResourceVersion
		}
		return slices.Compact(slices.Clone(counts))
	}
}

func TestYieldHandsReplicasToAnAutoscalerAndTakesThemBack(t *testing.T) {
	eachWay(t, realModes, deployments, func(e *env, write func(client.Object) error) {
		policy := adjustablePolicy(e, "spec.replicas")
		pass := func(changes ...func(*appsv1.Deployment)) func() {
			return func() { require.NoError(e, write(deployment(changes...))) }
		}
		pass(scaledTo(4))()
		history := watchReplicas(e)
		e.sends(pass(scaledTo(5)), "patch")

		autoscale(e, 9)
		e.sends(pass(scaledTo(5)))
		e.sends(pass(scaledTo(6), newImage), "patch")
		e.restart()
		e.sends(pass(scaledTo(6), newImage))

		policy.Yield = nil
		e.sends(pass(scaledTo(6), newImage), "patch")
		e.sends(pass(scaledTo(6), newImage))
		assert.Equal(e, []int32{4, 5, 9, 6}, history())
		assert.Equal(e, "app:2", container(stored(e, deployment())).Image)
	})
}

func TestAnAutoscalerMayScaleAYieldedCountToZero(t *testing.T) {
	eachWay(t, []mode{direct}, deployments, func(e *env, write func(client.Object) error) {
		adjustablePolicy(e, "spec.replicas")
		require.NoError(e, write(deployment(scaledTo(5))))
		history := watchReplicas(e)
		autoscale(e, 0)
		e.sends(func() { require.NoError(e, write(deployment(scaledTo(5)))) })
		e.restart()
		require.NoError(e, write(deployment(scaledTo(5), newImage)))
		assert.Equal(e, []int32{5, 0}, history())
	})
}

func TestAYieldedFieldThatWeStopSettingKeepsItsValue(t *testing.T) {
	each(t, realModes, deployments, func(e *env) {
		policy := adjustablePolicy(e)
		e.apply(deployment(scaledTo(5)))
		history := watchReplicas(e)

		policy.Yield = []string{"spec.replicas"}
		e.apply(deployment())
		e.atRest(func() client.Object { return deployment() })
		e.apply(deployment(newImage))
		autoscale(e, 9)
		e.atRest(func() client.Object { return deployment(newImage) })
		e.apply(deployment())
		assert.Equal(e, []int32{5, 9}, history())
	})
}

func TestAYieldedServiceAccountIsYieldedUnderBothNames(t *testing.T) {
	each(t, []mode{direct}, deployments, func(e *env) {
		adjustablePolicy(e, "spec.template.spec.serviceAccountName")
		const ours = `{serviceAccountName: ours, serviceAccount: ours}`
		child := e.applied(amended(e, deploymentYAML, inPodSpec(ours)))
		e.edit(child, `{"spec":{"template":{"spec":{"serviceAccountName":"theirs"}}}}`)
		e.apply(amended(e, deploymentYAML, inPodSpec(ours), `{spec: {minReadySeconds: 1}}`))
		assert.Equal(e, "theirs", stored(e, deployment()).Spec.Template.Spec.ServiceAccountName)
	})
}

func TestAKeptValueGoesOnceItIsNoLongerYielded(t *testing.T) {
	each(t, allModes, configMaps.with(func(s *setup) { s.fakeManagedFields = true }), func(e *env) {
		policy := adjustablePolicy(e, "data.a")
		e.apply(configMap("web", "a", "1", "b", "1"))
		e.apply(configMap("web", "b", "1"))
		assert.Equal(e, map[string]string{"a": "1", "b": "1"}, stored(e, configMap("web")).Data)
		policy.Yield = nil
		e.restart()
		e.apply(configMap("web", "b", "1"))
		assert.Equal(e, map[string]string{"b": "1"}, stored(e, configMap("web")).Data)
	})
}

func TestYieldLosesNoRaceAgainstAStaleCache(t *testing.T) {
	eachWay(t, realModes, deployments, func(e *env, write func(client.Object) error) {
		adjustablePolicy(e, "spec.replicas")
		require.NoError(e, write(deployment(scaledTo(5))))
		e.seen(deployment())
		history := watchReplicas(e)
		defer e.watches.Hold()()
		e.beforeWrite(func() { autoscaleUnseen(e, 9) })
		assert.Equal(e, []string{"patch 409", "patch"}, e.writes(func() { require.NoError(e, write(deployment(scaledTo(5), newImage))) }))
		assert.Equal(e, []int32{5, 9}, history())
	})
}

func TestYieldHoldsWithACacheThatChangesManagedFields(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]cache.Options{
		"stripped":   {DefaultTransform: cache.TransformStripManagedFields()},
		"ChildCache": {DefaultTransform: ownership.ChildCache(managerName).Transform},
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, []mode{withSource}, deployments.with(func(s *setup) { s.cache = options }), func(e *env, write func(client.Object) error) {
				adjustablePolicy(e, "spec.replicas")
				w := witnessed(e)
				require.NoError(e, write(deployment(scaledTo(5))))
				w.told(ownership.ActionCreate, "")
				history := watchReplicas(e)
				autoscale(e, 9)
				e.restart()
				assert.Empty(e, e.writes(func() { require.NoError(e, write(deployment(scaledTo(5)))) }))

				e.edit(deployment(), `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"edited"}]`)
				require.NoError(e, write(deployment(scaledTo(5))))
				w.told(ownership.ActionRepair, "someone", "spec.template.spec.containers[*].image")
				require.NoError(e, write(deployment(scaledTo(5), newImage)))
				w.told(ownership.ActionUpdate, "", "spec.template.spec.containers[*].image")
				assert.Equal(e, []int32{5, 9}, history())
			})
		})
	}
}

func TestAFieldInAFightComesToRestWithTheirValueOnceYielded(t *testing.T) {
	// It has no rules, so the API server never calls it.
	const webhooks = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {}, webhooks: [
		{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/a", caBundle: Cg==}},
		{name: b.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/b", caBundle: Cg==}}]}`
	const widgetWith = `{apiVersion: parts.example.com/v1, kind: Widget, metadata: {annotations: {a.b/c: ours}}, spec: %s}`
	t.Parallel()
	for _, c := range []struct{ name, manifest, path, edit string }{
		{"a placeholder in a keyed list", webhooks, "webhooks[*].clientConfig.caBundle", `[{"op":"replace","path":"/webhooks/1/clientConfig/caBundle","value":"Y2E="}]`},
		{"an item whose key has a default", fmt.Sprintf(widgetWith, `{ports: [{port: 1, note: ours}]}`), "spec.ports[*].note", `[{"op":"replace","path":"/spec/ports/0/note","value":"theirs"}]`},
		{"an atomic list", fmt.Sprintf(widgetWith, `{steps: [a]}`), "spec.steps", `{"spec":{"steps":["a","theirs"]}}`},
		{"an atomic map", fmt.Sprintf(widgetWith, `{selector: {a: ours}}`), "spec.selector", `{"spec":{"selector":{"b":"theirs"}}}`},
		{"an annotation", fmt.Sprintf(widgetWith, `{size: 1}`), `metadata.annotations["a.b/c"]`, `{"metadata":{"annotations":{"a.b/c":"theirs"}}}`},
		{"a Secret's key", `{apiVersion: v1, kind: Secret, metadata: {}, stringData: {token: ours}}`, "data.token", `{"stringData":{"token":"theirs"}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := kinds(parse(t, c.manifest)).with(func(s *setup) { s.CrossNamespace, s.everywhere = true, c.manifest == webhooks })
			each(t, []mode{withSource, direct}, s, func(e *env) {
				policy, revision := adjustablePolicy(e), "1"
				child := func() client.Object {
					u := parse(e, c.manifest)
					u.SetName(e.ns)
					u.SetLabels(map[string]string{"revision": revision})
					return u
				}
				f := newFight(e, fewRepairs)
				e.apply(child())
				err := f.untilContested(func() { e.edit(child(), c.edit) }, func() error { return e.applyErr(child()) })
				require.ErrorContains(e, err, `"someone" keeps changing `+c.path+";")

				policy.Yield = []string{c.path}
				e.atRest(child)
				w := witnessed(e)
				revision = "2"
				e.apply(child())
				w.told(ownership.ActionUpdate, "", "metadata.labels.revision")
				e.atRest(child)

				policy.Yield = nil
				e.apply(child())
				w.told(ownership.ActionRepair, "someone", c.path)
			})
		})
	}
}

func TestOnlyTheFieldsThatAnotherSetAreLeftOfAYieldedStruct(t *testing.T) {
	each(t, []mode{withSource}, widgets(), func(e *env) {
		adjustablePolicy(e, "spec.limits")
		e.apply(widget(e, `{limits: {min: 1, max: 5}}`))
		e.edit(widget(e, `{}`), `{"spec":{"limits":{"max":9}}}`)
		child := widget(e, `{limits: {min: 2, max: 6}}`)
		e.apply(child)
		limits, _, _ := unstructured.NestedMap(child.Object, "spec", "limits")
		assert.Equal(e, map[string]any{"min": int64(2), "max": int64(9)}, limits)
	})
}

func TestAYieldedFieldThatTheGoTypeDoesNotShowIsLeft(t *testing.T) {
	each(t, cachedModes, kinds(&Widget{}), func(e *env) {
		adjustablePolicy(e, "spec.remark", "spec.ports[*].note")
		child := func() client.Object { return widget(e, `{remark: ours, ports: [{port: 1, note: ours}]}`) }
		e.apply(child())
		// The type lacks the one field, and omits the other's zero value.
		e.edit(child(), `{"spec":{"remark":"theirs","ports":[{"port":1,"note":""}]}}`)
		e.atRest(child)
	})
}

func TestAYieldedFieldThatAnotherRemovesIsOursAgain(t *testing.T) {
	eachWay(t, []mode{withSource}, configMaps, func(e *env, write func(client.Object) error) {
		adjustablePolicy(e, "data.mode")
		require.NoError(e, write(contestedMap()))
		e.edit(contestedMap(), `{"data":{"mode":"theirs"}}`)
		e.edit(contestedMap(), `{"data":{"mode":null}}`)
		require.NoError(e, write(contestedMap()))
		assert.Equal(e, "ours", stored(e, configMap("web")).Data["mode"])
	})
}

func TestASecretsKeyCanBeYieldedUnderStringData(t *testing.T) {
	each(t, []mode{withSource}, secrets, func(e *env) {
		adjustablePolicy(e, "stringData.token")
		e.apply(secret("web", "token", "ours"))
		e.edit(secret("web"), `{"stringData":{"token":"theirs"}}`)
		e.atRest(func() client.Object { return secret("web", "token", "ours") })
	})
}

func TestYieldingAPartOfAnAtomicListIsBlockedOnceItIsTaken(t *testing.T) {
	each(t, []mode{withSource}, deployments, func(e *env) {
		adjustablePolicy(e, "spec.template.spec.tolerations[*].value")
		child := func() client.Object {
			return deployment(func(d *appsv1.Deployment) {
				d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "a", Value: "ours"}}
			})
		}
		e.apply(child())
		e.edit(child(), `[{"op":"replace","path":"/spec/template/spec/tolerations/0/value","value":"theirs"}]`)
		e.sends(func() {
			err := e.applyErr(child())
			assertClass(e, err, reconcile.ClassBlocked, "InvalidChild")
			assert.ErrorContains(e, err, `"someone" has taken all of spec.template.spec.tolerations, which is atomic`)
		})
	})
}

func TestAPathThatCannotBeYieldedIsBlocked(t *testing.T) {
	eachWay(t, []mode{faked}, configMaps, func(e *env, write func(client.Object) error) {
		policy := adjustablePolicy(e)
		for why, paths := range map[string][]string{
			"expected a field name": {"", ".data.a", "data..a", "data.a ", "/data/a", "metadata.labels.a/b"},
			"cannot pick one item":  {"items[0]", "data['a']"},
			"must end with":         {`data["a`, `data["a"`},
			"identity":              {"kind", "apiVersion", "metadata", "metadata.name", `["metadata"].uid`, "metadata.ownerReferences[*]"},
			"own marks":             {"metadata.labels", "metadata.annotations[*]", "metadata[*]", `metadata.labels["` + ownerLabel + `"]`, `metadata.annotations["` + hashKey + `"]`},
			"never sent":            {"status.replicas"},
		} {
			for _, path := range paths {
				policy.Yield = []string{"data.fine", path}
				e.sends(func() {
					err := write(configMap("web"))
					assertClass(e, err, reconcile.ClassBlocked, "InvalidChild")
					assert.ErrorContains(e, err, fmt.Sprintf("the path %q in Policy.Yield", path))
					assert.ErrorContains(e, err, why)
				})
			}
		}
		policy.Yield = []string{"metadata.finalizers", "metadata.finalizers[*]", "metadata.labels.app", "data[*]"}
		assert.NoError(e, write(configMap("web")))
	})
}
