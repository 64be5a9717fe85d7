package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// immutableChange is a child before and after a change that the API server refuses.
type immutableChange struct {
	field         string
	before, after func() client.Object
}

func immutableChanges(t testing.TB) []immutableChange {
	changed := func(field, manifest, from, to string) immutableChange {
		return immutableChange{field,
			func() client.Object { return parse(t, manifest+from+"}") },
			func() client.Object { return parse(t, manifest+to+"}") }}
	}
	return []immutableChange{
		{"spec.selector", func() client.Object { return deployment() }, func() client.Object { return deployment(newSelector) }},
		{"spec.template", func() client.Object { return job("app:1") }, func() client.Object { return job("app:2") }},
		changed("roleRef", `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: web}, `,
			`roleRef: {kind: Role, name: a}`, `roleRef: {kind: ClusterRole, name: view}`),
		changed("data", `{apiVersion: v1, kind: Secret, metadata: {name: web}, immutable: true, `, `stringData: {a: x}`, `stringData: {a: z}`),
		changed("spec.clusterIP", `{apiVersion: v1, kind: Service, metadata: {name: web}, `,
			`spec: {ports: [{port: 80}]}`, `spec: {clusterIP: None, ports: [{port: 80}]}`),
		changed("spec", `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}, `, `serviceName: a}`, `serviceName: b}`),
	}
}

func TestImmutableChangeNamesTheFieldAndTouchesNothing(t *testing.T) {
	each(t, []mode{withSource}, kinds(&appsv1.Deployment{}, &batchv1.Job{}), func(e *env) {
		for _, change := range immutableChanges(e) {
			before := change.before()
			e.apply(before)
			child := change.after()
			err := e.applyErr(child)
			assert.ErrorContains(e, err, change.field)
			assert.True(e, apierrors.IsInvalid(err))
			assertClass(e, err, reconcile.ClassBlocked, "ImmutableField")
			assert.Less(e, len(err.Error()), 700, "%v", err)
			assert.Equal(e, change.after(), child, "the caller's object")
			assert.Equal(e, before.GetResourceVersion(), stored(e, before).GetResourceVersion())
		}
	})
}

func TestRecreateReplacesExactlyOnce(t *testing.T) {
	each(t, realModes, kinds(&appsv1.Deployment{}, &batchv1.Job{}).strategy(ownership.Recreate), func(e *env) {
		transitionRule := immutableChange{"spec.class",
			func() client.Object { return widget(e, `{class: a}`) }, func() client.Object { return widget(e, `{class: b}`) }}
		for _, change := range append(immutableChanges(e), transitionRule) {
			before, after := change.before(), change.after()
			e.apply(before)
			assert.Equal(e, []string{"patch 422", "delete", "patch"}, e.realWrites(func() {
				assert.True(e, e.apply(after))
				assert.False(e, e.apply(change.after()))
			}), change.field)
			assert.NotEqual(e, before.GetUID(), after.GetUID())
			assert.Equal(e, after.GetUID(), stored(e, after).GetUID())
		}
	})
}

func TestRecreateReplacesASecretWhoseValueOccursInTheRefusal(t *testing.T) {
	each(t, []mode{direct}, secrets.strategy(ownership.Recreate), func(e *env) {
		immutable := true
		old, replacement := secret("web", "a", "chair"), secret("web", "a", "table")
		old.Immutable, replacement.Immutable = &immutable, &immutable
		e.apply(old)
		e.apply(replacement)
		assert.NotEqual(e, old.UID, replacement.UID)
	})
}

func TestRecreateNeverDeletesAClaimToShrinkIt(t *testing.T) {
	each(t, []mode{direct}, setup{}.strategy(ownership.Recreate), func(e *env) {
		claim := func(size string) client.Object {
			return parse(e, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
				spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: `+size+`}}}}`)
		}
		e.apply(claim("2Gi"))
		e.editStatus(claim("2Gi"), `{"phase":"Bound","capacity":{"storage":"2Gi"}}`)
		assert.Equal(e, []string{"patch 422"}, e.realWrites(func() { assert.ErrorContains(e, e.applyErr(claim("1Gi")), "can not be less") }))
	})
}

func TestRecreateUpdatesInPlaceWhenItCan(t *testing.T) {
	each(t, []mode{withSource}, jobs.strategy(ownership.Recreate), func(e *env) {
		first, second := job("app:1"), job("app:1")
		e.apply(first)
		e.edit(first, `{"metadata":{"annotations":{"`+hashKey+`":"from another release"}}}`)
		second.Spec.Parallelism = ptr.To[int32](1)
		e.sends(func() { e.apply(second) }, "patch")
		assert.Equal(e, first.UID, second.UID)
	})
}

func TestRecreateNeverDeletesForAnInvalidChild(t *testing.T) {
	each(t, []mode{withSource, direct}, deployments.strategy(ownership.Recreate), func(e *env) {
		noImage := func(d *appsv1.Deployment) { container(d).Name = "Not_Valid" }
		e.sync(deployment(), job("app:1"), widget(e, `{class: a}`))
		for _, child := range []client.Object{
			deployment(noImage), deployment(noImage, newSelector), job(""), widget(e, `{class: b, size: -1}`), widget(e, `{class: a, size: -1}`),
		} {
			assert.NotContains(e, e.writes(func() { assertClass(e, e.applyErr(child), reconcile.ClassBlocked, "Invalid") }), "delete")
		}
	})
}

func TestRecreateNeverDeletesForAPolicysDenial(t *testing.T) {
	each(t, []mode{direct}, setup{}.strategy(ownership.Recreate), func(e *env) {
		first := widget(e, `{size: 1}`)
		e.apply(first)
		e.create(parse(e, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: immutable-`+e.ns+`}, spec: {
			validations: [{expression: "false", message: release freeze}], matchConstraints: {
				namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+e.ns+`}},
				resourceRules: [{operations: [UPDATE], apiGroups: [parts.example.com], apiVersions: [v1], resources: [widgets]}]}}}`))
		e.create(parse(e, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: `+e.ns+`},
			spec: {policyName: immutable-`+e.ns+`, validationActions: [Deny]}}`))
		e.eventually(func() bool {
			return apierrors.IsInvalid(e.admin.Patch(e.ctx, e.blank(first), rawPatch(`{"spec":{"size":9}}`), client.DryRunAll))
		}, "the policy is not enforced")
		e.sends(func() { assert.ErrorContains(e, e.applyErr(widget(e, `{size: 2}`)), "release freeze") }, "patch 422")
	})
}

func TestRecreateNeverDeletesForAClashWithAnothersField(t *testing.T) {
	each(t, []mode{direct}, setup{}.strategy(ownership.Recreate), func(e *env) {
		first, second := widget(e, `{limits: {max: 10}}`), widget(e, `{limits: {max: 5}}`)
		e.apply(first)
		e.edit(first, `{"spec":{"limits":{"min":8},"remark":"theirs"}}`)
		e.apply(second)
		assert.Equal(e, first.GetUID(), second.GetUID())
		assert.Subset(e, second.Object["spec"], map[string]any{"limits": map[string]any{"max": int64(5)}, "remark": "theirs"})
	})
}

func TestRecreateReplacesAnAdoptedChildWhoseCreatorSharesTheField(t *testing.T) {
	each(t, []mode{direct}, setup{}.with(adoptAll).strategy(ownership.Recreate), func(e *env) {
		first, second := widget(e, `{class: a}`), widget(e, `{class: b}`)
		e.create(first)
		e.apply(widget(e, `{class: a}`))
		e.apply(second)
		assert.NotEqual(e, first.GetUID(), second.GetUID())
	})
}

func TestRecreateDoesNotTakeANameForTheServersVerdict(t *testing.T) {
	each(t, []mode{direct}, setup{}.strategy(ownership.Recreate), func(e *env) {
		first, second := deployment(mounting("immutable-config")), deployment(mounting("immutable-config"))
		e.apply(first)
		e.edit(first, `{"spec":{"template":{"spec":{"volumes":[{"name":"immutable-config","hostPath":{"path":"/tmp"}}]}}}}`)
		e.apply(second)
		assert.Equal(e, first.UID, second.UID)
	})
}

func TestRecreateWaitsForAFinalizer(t *testing.T) {
	each(t, realModes, jobs.strategy(ownership.Recreate), func(e *env) {
		e.apply(job("app:1"))
		e.edit(job(""), `{"metadata":{"finalizers":["example.com/hold"]}}`)
		e.sends(func() {
			for range 3 {
				assertClass(e, e.applyErr(job("app:2")), reconcile.ClassWait, "ChildTerminating")
			}
		}, "patch 422", "patch", "create 409", "delete")
		e.edit(job(""), `{"metadata":{"finalizers":null}}`)
		e.sends(func() { e.apply(job("app:2")) }, "patch")
	})
}

func TestRecreateKeepsAServicesNodePort(t *testing.T) {
	each(t, []mode{direct}, setup{}.strategy(ownership.Recreate), func(e *env) {
		balancer := func(class string, nodePort int32) *corev1.Service {
			s := service()
			s.Spec.Type, s.Spec.LoadBalancerClass, s.Spec.Ports[0].NodePort = corev1.ServiceTypeLoadBalancer, &class, nodePort
			s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
			return s
		}
		first := balancer("example.com/a", 0)
		e.apply(first)
		invalid := balancer("example.com/b", first.Spec.Ports[0].NodePort)
		invalid.Spec.ClusterIP, invalid.Spec.Ports[0].Name = first.Spec.ClusterIP, "Not_Valid"
		assert.ErrorContains(e, e.applyErr(invalid), "Not_Valid")
		require.True(e, e.exists(first), "the server allocates before it validates")

		second := balancer("example.com/b", first.Spec.Ports[0].NodePort)
		second.Spec.ClusterIP, second.Spec.HealthCheckNodePort = first.Spec.ClusterIP, first.Spec.HealthCheckNodePort
		e.apply(second)
		assert.NotEqual(e, first.UID, second.UID)
	})
}

func TestChangeToTheRecreateStrategyConverges(t *testing.T) {
	recreating := func() client.Object {
		return deployment(func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })
	}
	each(t, realModes, deployments.strategy(ownership.Recreate), func(e *env) {
		first := deployment()
		e.apply(first)
		assert.True(e, e.apply(recreating()))
		d := stored(e, first)
		assert.Equal(e, first.UID, d.UID)
		assert.Equal(e, appsv1.DeploymentStrategy{Type: "Recreate"}, d.Spec.Strategy)
		e.atRest(recreating)
	})
}
