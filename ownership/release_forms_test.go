package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
)

// The hash is salted with the owner's UID and the child's namespace, so a recording needs both fixed.
const (
	releaseNamespace = "release"
	releaseOwnerUID  = "0a1b2c3d-0000-4000-8000-000000000001"
)

// releaseOwner is stored nowhere, since the API server picks its own UIDs. No cluster serves its kind,
// so the garbage collector cannot look it up and leaves its children alone.
func releaseOwner(uid types.UID) client.Object {
	owner := &unstructured.Unstructured{}
	owner.SetAPIVersion("unserved.example.com/v1")
	owner.SetKind("Site")
	owner.SetNamespace(releaseNamespace)
	owner.SetName("web")
	owner.SetUID(uid)
	return owner
}

// releasedForm is one way to write one child. A changed or added form needs a new recording: see release_test.go.
type releasedForm struct {
	child client.Object
	// owner is releaseOwner(releaseOwnerUID) if nil.
	owner    client.Object
	strategy ownership.Strategy
	// adopted has someone else create the child first.
	adopted bool
	// mutate selects CreateOrUpdate in place of Apply.
	mutate func(child client.Object)
}

// awkwardText has what JSON or YAML must escape, what encoding/json escapes unasked, and what neither does.
const awkwardText = "\"quoted\" \\ / <a>&b \t\r\n \x01 \x7f \u0085 \u2028 \ufeff é 日本 😀"

// releasedForms returns new objects on each call. Each child has its form's name.
func releasedForms(t *testing.T) map[string]releasedForm {
	foreign := func() client.Object {
		cm := configMap("", "a", "1")
		cm.Finalizers = []string{"example.com/z", "example.com/a"}
		cm.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "unserved.example.com/v1", Kind: "Team", Name: "z", UID: "2", BlockOwnerDeletion: ptr.To(false)},
			{APIVersion: "unserved.example.com/v1", Kind: "Team", Name: "a", UID: "1"},
		}
		return cm
	}
	withOurReference := configMap("", "a", "1")
	withOurReference.OwnerReferences = []metav1.OwnerReference{{APIVersion: "unserved.example.com/v1", Kind: "Site", Name: "web", UID: releaseOwnerUID}}
	tagged := configMap("", "a", "1")
	tagged.Labels = map[string]string{"z": "1", "a.example.com/b": ""}
	tagged.Annotations = map[string]string{"text": awkwardText, "empty": ""}
	rawValues := &Widget{}
	rawValues.Spec.Values = &runtime.RawExtension{Raw: []byte(`{"z": 1.50, "a": ["<", 1e3]}`)}
	configured, err := ownership.FromApplyConfiguration(corev1ac.ServiceAccount("", "").WithAutomountServiceAccountToken(false))
	require.NoError(t, err)
	clusterOwner := releaseOwner(releaseOwnerUID)
	clusterOwner.SetNamespace("")
	setPassword := func(child client.Object) {
		child.(*corev1.Secret).StringData = map[string]string{"password": "made once"}
	}

	forms := map[string]releasedForm{
		"typed-empty":       {child: configMap("")},
		"typed-escapes":     {child: configMap("", "text", awkwardText, "empty", "", "Z", "1", "a.b", "2")},
		"typed-binary":      {child: &corev1.ConfigMap{BinaryData: map[string][]byte{"bytes": {0, 0xfb, 0xff}}, Immutable: ptr.To(false)}},
		"typed-tags":        {child: tagged},
		"typed-deployment":  {child: deployment()},
		"typed-zero-values": {child: deployment(withZeroValuesAndQuantities)},
		"typed-service":     {child: service()},
		"typed-job":         {child: releasedJob()},
		"typed-statefulset": {child: asTyped(t, parse(t, `{apiVersion: apps/v1, kind: StatefulSet, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}},
			volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}}`))},
		"typed-empty-structs": {child: asTyped(t, parse(t, `{apiVersion: apps/v1, kind: DaemonSet, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {securityContext: {}, containers: [{name: a, image: a, resources: {}}],
				topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]}}}}`))},

		"unstructured-escapes": {child: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"text": awkwardText},
		}}},
		"unstructured-nulls": {child: parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {creationTimestamp: null, labels: null}, status: {replicas: 1},
			spec: {replicas: null, strategy: {}, selector: {matchLabels: {a: b}}, template: {metadata: {creationTimestamp: null, labels: {a: b}},
				spec: {serviceAccountName: a, volumes: [], containers: [{name: a, image: a, resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]}}}}`)},
		"apply-configuration": {child: configured},

		"custom-typed-empty": {child: &Widget{}},
		"custom-typed-raw":   {child: rawValues},
		"custom-typed-lists": {child: asTyped(t, widget(t, `{size: 0, tags: [b, a], selector: {a: b}, ports: [{port: 2}, {port: 1, protocol: UDP}]}`))},
		"custom-empty":       {child: widget(t, `{}`)},
		"custom-empty-parts": {child: widget(t, `{limits: {}, selector: {}, tags: [], values: {a: {}}}`)},
		"custom-floats":      {child: widget(t, `{values: {half: 0.5, small: 0.0000001, large: 1.0e+21, negative: -2.25, exact: 9007199254740993}}`)},
		"custom-nulls":       {child: widget(t, `{values: {none: null, list: [null, 1], inner: {none: null, creationTimestamp: null}}}`)},
		"custom-go-values": {child: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "parts.example.com/v1", "kind": "Widget", "spec": map[string]any{
				"size": 7, "tags": []string{"a"}, "selector": map[string]string{"a": "b"}, "values": map[string]any{"third": float32(0.3), "whole": 2.0},
			},
		}}},

		"secret-data":         {child: &corev1.Secret{Data: map[string][]byte{"a": []byte("1"), "empty": {}}}},
		"secret-string-data":  {child: &corev1.Secret{Data: map[string][]byte{"a": {1}, "both": {2}}, StringData: map[string]string{"both": awkwardText}}},
		"secret-unstructured": {child: parse(t, `{apiVersion: v1, kind: Secret, type: example.com/a, data: {a: YQ==, both: YQ==}, stringData: {both: b}}`)},

		"foreign-references":      {child: foreign()},
		"own-reference":           {child: withOurReference},
		"by-label":                {child: in(secret("", "a", "1"), "default")},
		"by-label-cluster-scoped": {child: parse(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: [{nonResourceURLs: [/a], verbs: [get]}]}`)},
		"by-label-aggregated": {child: parse(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: [],
			aggregationRule: {clusterRoleSelectors: [{matchLabels: {absent: role}}]}}`)},

		"owner-short-uid":      {child: configMap("", "a", "1"), owner: releaseOwner("short")},
		"owner-odd-uid":        {child: configMap("", "a", "1"), owner: releaseOwner("no label/value!")},
		"owner-no-uid":         {child: in(configMap("", "a", "1"), "default"), owner: releaseOwner("")},
		"owner-cluster-scoped": {child: in(configMap("", "a", "1"), releaseNamespace), owner: clusterOwner},

		"adopted":      {child: configMap("", "a", "1"), adopted: true},
		"recreate":     {child: releasedJob(), strategy: ownership.Recreate},
		"keep":         {child: secret("", "a", "1"), strategy: ownership.Keep},
		"keep-adopted": {child: configMap("", "a", "1"), strategy: ownership.Keep, adopted: true},

		"mutated":          {child: &corev1.Secret{}, mutate: setPassword},
		"mutated-adopted":  {child: &corev1.Secret{}, mutate: setPassword, adopted: true},
		"mutated-by-label": {child: in(&corev1.Secret{}, "default"), mutate: setPassword},
		"mutated-custom":   {child: widget(t, `{size: 1}`), mutate: func(child client.Object) { child.SetLabels(labels.Merge(child.GetLabels(), labels.Set{"a": "b"})) }},
	}
	for name, form := range forms {
		form.child.SetName(name)
		if form.owner == nil {
			form.owner = releaseOwner(releaseOwnerUID)
		}
		forms[name] = form
	}
	return forms
}

func withZeroValuesAndQuantities(d *appsv1.Deployment) {
	d.Spec.Replicas = ptr.To[int32](0)
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: ptr.To(intstr.FromInt32(0)), MaxSurge: ptr.To(intstr.FromString("50%"))}
	d.Status.Replicas = 1
	pod := &d.Spec.Template.Spec
	pod.ServiceAccountName, pod.AutomountServiceAccountToken = "a", ptr.To(false)
	pod.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	app := container(d)
	app.Args, app.Env = []string{"", "0"}, []corev1.EnvVar{{Name: "Z"}, {Name: "A", Value: "1"}}
	app.Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("0.5"), "memory": resource.MustParse("1024Mi")}
	app.Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("0")}
	app.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(80)}}}
}

func releasedJob() client.Object {
	j := job("app:1")
	j.Spec.ManagedBy = ptr.To("example.com/nobody")
	return j
}
