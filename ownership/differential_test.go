package ownership_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/reconcile"
)

// manifestFamily makes random valid manifests of one kind, as merge patches to a base.
//
// No patch changes what a default was derived from while the default stays valid, as an image's tag decides its pull
// policy. Such a default has no manager, so it outlasts any apply, and only a further request could show that it is stale.
type manifestFamily struct {
	base string
	// mutable returns patches to fields that an update may change.
	mutable func(r *rand.Rand) []string
	// fixed are patches to fields that it may not. A manifest has one of them or none.
	fixed []string
	// edits are someone else's patches. Their values occur in no manifest, so each takes its field from us.
	edits []string
}

func randomPodSpec(r *rand.Rand) string {
	handler := func() string {
		return anyOf(r, "exec: {command: [a]}", "tcpSocket: {port: 80}", "httpGet: {port: 80}", "httpGet: {port: 81, path: /a}", "grpc: {port: 80}")
	}
	variable := anyOf(r, "value: a", "valueFrom: {fieldRef: {fieldPath: metadata.name}}", "valueFrom: {secretKeyRef: {name: a, key: a}}")
	volume := anyOf(r, "emptyDir: {}", "emptyDir: {medium: Memory}", "configMap: {name: a}", "secret: {secretName: a}", "hostPath: {path: /a}")
	container := some(r,
		"args: ["+some(r, "a", "b#")+"]",
		"env: ["+some(r, "{name: A, "+variable+"}", "{name: B, value: v#}")+"]",
		"ports: ["+some(r, "{name: web, containerPort: 8#}", "{containerPort: 53, protocol: UDP}")+"]",
		"resources: {"+some(r, "limits: {"+some(r, "cpu: #", "memory: #Gi")+"}", "requests: {cpu: #00m}")+"}",
		"livenessProbe: {"+handler()+anyOf(r, "", ", periodSeconds: 5")+"}",
		"lifecycle: {preStop: {"+anyOf(r, "exec: {command: [a]}", "httpGet: {port: 80}")+"}}",
		"securityContext: {"+some(r, "runAsUser: #", "capabilities: {drop: [ALL]}")+"}")
	return `{containers: [{name: app, image: "app:1", ` + container + `}` + anyOf(r, "", `, {name: side, image: "side:1"}`) + `], ` + some(r,
		"volumes: ["+some(r, "{name: v, "+volume+"}", "{name: w, emptyDir: {}}")+"]",
		"nodeSelector: {"+some(r, "a: v#", "b: v#")+"}",
		"tolerations: ["+some(r, "{key: k#, operator: Exists}")+"]",
		"securityContext: {"+some(r, "fsGroup: #", "seccompProfile: {type: "+anyOf(r, "RuntimeDefault", "Localhost, localhostProfile: a")+"}")+"}",
		"serviceAccountName: account#") + `}`
}

func podEdits() []string {
	app := func(fields string) string { return inPodSpec(`{containers: [{name: app, ` + fields + `}]}`) }
	return []string{
		app(`image: "theirs:1"`), app(`args: [theirs]`), app(`env: [{name: THEIRS}]`), app(`livenessProbe: {timeoutSeconds: 7}`),
		app(`livenessProbe: {httpGet: {scheme: HTTPS}}`), app(`resources: {limits: {ephemeral-storage: 1Gi}}`),
		inPodSpec(`{securityContext: {fsGroup: 7}}`), inPodSpec(`{volumes: [{name: v, configMap: {defaultMode: 256}}]}`),
	}
}

func manifestFamilies() map[string]manifestFamily {
	otherSelector := `{spec: {selector: {matchLabels: {c: d}}, template: {metadata: {labels: {c: d}}}}}`
	return map[string]manifestFamily{
		"deployment": {
			base: deploymentYAML,
			mutable: func(r *rand.Rand) []string {
				strategy := anyOf(r, "{}", "{type: Recreate}", "{type: RollingUpdate}", "{rollingUpdate: {maxSurge: 2}}")
				return []string{inPodSpec(randomPodSpec(r)), `{spec: {` + some(r, "replicas: #", "strategy: "+strategy) + `}}`}
			},
			fixed: []string{otherSelector},
			edits: append(podEdits(), `{spec: {replicas: 7}}`, `{spec: {strategy: {rollingUpdate: {maxUnavailable: 7}}}}`),
		},
		"statefulset": {
			base: statefulSetYAML,
			mutable: func(r *rand.Rand) []string {
				strategy := anyOf(r, "{}", "{type: OnDelete}", "{type: RollingUpdate, rollingUpdate: {partition: 1}}")
				return []string{inPodSpec(randomPodSpec(r)), `{spec: {` + some(r, "minReadySeconds: #", "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}") + `}}`,
					`{spec: {updateStrategy: ` + strategy + `}}`}
			},
			fixed: []string{otherSelector, `{spec: {serviceName: b}}`, `{spec: {volumeClaimTemplates: null}}`},
			// Kubernetes 1.30 does not validate a StatefulSet's Pod spec, so it would accept an edit that makes no sense.
			edits: []string{`{spec: {replicas: 7}}`, inContainer(`args: [theirs]`), inContainer(`env: [{name: THEIRS}]`)},
		},
		"service": {
			base: serviceYAML,
			mutable: func(r *rand.Rand) []string {
				ports := `ports: [{name: web, port: 80` + anyOf(r, "", ", targetPort: web") + `}, ` + some(r, "{name: dns, port: 53, protocol: UDP}", "{name: other, port: 8#}") + `]`
				affinity := anyOf(r, "sessionAffinity: ClientIP", "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 6#}}")
				exposure := anyOf(r, "", "type: NodePort", "type: NodePort, externalTrafficPolicy: Local", "type: LoadBalancer",
					"type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24]")
				return []string{`{spec: {` + ports + `, ` + some(r, "selector: {a: v#}", affinity) + `}}`, `{spec: {` + exposure + `}}`}
			},
			// A headless Service with no selector defaults to two IP families.
			fixed: []string{`{spec: {clusterIP: None, selector: {a: v1}, type: null, externalTrafficPolicy: null, loadBalancerSourceRanges: null}}`},
			edits: []string{`{spec: {publishNotReadyAddresses: true}}`, `{spec: {loadBalancerSourceRanges: [198.51.100.0/24]}}`, `{spec: {ports: [{port: 80, appProtocol: http}]}}`},
		},
		"custom": {
			base: widgetYAML,
			mutable: func(r *rand.Rand) []string {
				return []string{`{spec: {` + some(r, "size: #", "enabled: false", "steps: [v#]",
					"limits: {"+some(r, "min: #", "max: #0")+"}",
					"source: {"+some(r, anyOf(r, "tag: v#", "digest: v#"), "mirrors: #")+"}",
					"values: {"+some(r, "m: {"+some(r, "a: #", "b: {c: #}")+"}", "l: [#]")+"}",
					"selector: {"+some(r, "a: v#", "b: v#")+"}",
					"tags: ["+some(r, "a", "b", "c")+"]",
					"ports: ["+some(r, "{port: 1}", "{port: 1, protocol: UDP}", "{port: 2, note: v#}")+"]") + `}}`}
			},
			edits: []string{`{spec: {size: 7}}`, `{spec: {remark: theirs}}`, `{spec: {limits: {max: 70}}}`, `{spec: {values: {theirs: {a: 7}}}}`, `{spec: {steps: [theirs]}}`},
		},
	}
}

// random returns a manifest, and which of the fixed patches it has.
func (f manifestFamily) random(t testing.TB, r *rand.Rand) (manifest *unstructured.Unstructured, fixed string) {
	if len(f.fixed) > 0 && r.IntN(6) == 0 {
		fixed = anyOf(r, f.fixed...)
	}
	return amended(t, f.base, append(f.mutable(r), fixed)...), fixed
}

func TestWhatWasAppliedBeforeLeavesNoTrace(t *testing.T) {
	eachSeed(t, setup{}, func(e *env, r *rand.Rand) { e.compareWithFreshChildren(r, false) })
}

func TestWhatWasAppliedBeforeAForeignEditLeavesNoTrace(t *testing.T) {
	eachSeed(t, setup{}, func(e *env, r *rand.Rand) { e.compareWithFreshChildren(r, true) })
}

// compareWithFreshChildren gives one child a first manifest and then a second, and another only the second.
func (e *env) compareWithFreshChildren(r *rand.Rand, foreignEdit bool) {
	const pairsOfEachKind = 6
	families := manifestFamilies()
	for _, kind := range slices.Sorted(maps.Keys(families)) {
		for i := range pairsOfEachKind {
			family, name := families[kind], fmt.Sprint(kind, "-", i)
			first, firstFixed := family.random(e, r)
			second, secondFixed := family.random(e, r)
			changed, fresh := renamed(first.DeepCopy(), name), renamed(second.DeepCopy(), name+"-fresh")
			e.apply(changed)
			e.apply(fresh)
			e.deleteAtTheEnd(changed) // Node ports are few.
			e.deleteAtTheEnd(fresh)

			edit := ""
			if foreignEdit {
				// The fresh child gets the same edit, unless it makes no sense there. Then it must go from the other too.
				edit = e.someValidEdit(r, changed, family.edits)
				e.tryEdit(fresh, edit)
				e.apply(renamed(second.DeepCopy(), fresh.GetName()))
			}
			story := fmt.Sprintf("first:  %v\nedit:   %s\nsecond: %v", first.Object["spec"], edit, second.Object["spec"])
			err := e.applyErr(renamed(second.DeepCopy(), name))
			if firstFixed != secondFixed {
				assert.Equal(e, "ImmutableField", reconcile.Classify(err).Reason, "%v\n%s", err, story)
			} else if assert.NoError(e, err, story) {
				e.assertSameEssence(fresh, changed, story)
			}
		}
	}
}

// someValidEdit makes one of the edits that the API server accepts for obj, and returns it.
func (e *env) someValidEdit(r *rand.Rand, obj *unstructured.Unstructured, edits []string) string {
	for _, i := range r.Perm(len(edits)) {
		if e.tryEdit(obj, edits[i]) {
			return edits[i]
		}
	}
	require.Fail(e, "every edit was refused")
	return ""
}

func (e *env) tryEdit(obj *unstructured.Unstructured, edit string) (accepted bool) {
	err := e.editAsKubectl(obj, edit)
	if !apierrors.IsInvalid(err) {
		require.NoError(e, err, edit)
	}
	return err == nil
}
