package ownership_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// The tests in this file refuse an update in ways that look like an immutable field, but are no reason to replace the child.

var underRecreate = setup{}.strategy(ownership.Recreate)

const newLabelPatch = `{metadata: {labels: {tier: gold}}}`

// assertSpared applies desired, before and after a restart. Each time original must stay, and the error be Blocked and name cause.
func (e *env) assertSpared(original, desired client.Object, cause string) {
	e.Helper()
	for range 2 {
		err := e.applyErr(desired.DeepCopyObject().(client.Object))
		if !assert.True(e, e.survives(original), "%s was deleted; %v", e.blank(original).GetKind(), err) {
			return
		}
		assert.ErrorContains(e, err, cause)
		assert.Equal(e, reconcile.ClassBlocked, reconcile.Classify(err).Class, "%v", err)
		e.restart()
	}
}

func (e *env) applied(child client.Object) client.Object {
	e.Helper()
	e.apply(child)
	return child
}

func (e *env) boundClaim(claim client.Object) client.Object {
	e.apply(claim)
	e.editStatus(claim, `{"phase":"Bound","capacity":{"storage":"1Gi"}}`)
	return claim
}

func TestRecreateSparesAChildWhateverAPolicySays(t *testing.T) {
	eachCase(t, underRecreate, map[string]struct{ message, reason string }{
		"freeze":             {"updates to production are frozen until Monday", "Invalid"},
		"the server's words": {"spec: Invalid value: field is immutable", "Forbidden"},
	}, func(e *env, c struct{ message, reason string }) {
		claim := e.boundClaim(asTyped(e.T, parse(e, claimYAML)))
		config, custom := e.applied(parse(e, configMapYAML)), e.applied(widget(e, `{size: 1}`))
		e.enforcePolicy(`{expression: "false", message: "` + c.message + `", reason: ` + c.reason + `}`)

		e.assertSpared(claim, asTyped(e.T, amended(e, claimYAML, newLabelPatch)), c.message)
		e.assertSpared(config, amended(e, configMapYAML, `{data: {ours: b}}`), c.message)
		e.assertSpared(custom, widget(e, `{size: 2}`), c.message)
	})
}

func TestRecreateSparesAChildThatAWebhookGuards(t *testing.T) {
	each(t, []mode{direct}, underRecreate, func(e *env) {
		var judge atomic.Pointer[writeJudge]
		e.judgeUpdates(func(req *admissionv1.AdmissionRequest) *metav1.Status { return (*judge.Load())(req) })
		for name, c := range map[string]struct {
			manifest, change string
			judge            writeJudge
		}{
			"built-in-field": {deploymentYAML, `{spec: {replicas: 2}}`, denyField("spec.replicas", "field is immutable")},
			"built-in-plain": {configMapYAML, `{data: {ours: b}}`, denyPlainly("data cannot be changed")},
			"custom-freeze":  {widgetYAML, `{spec: {size: 2}}`, denyPlainly("updates to production are frozen until Monday")},
			"custom-quota":   {widgetYAML, `{spec: {size: 2}}`, denyField("spec.size", "needs an approval")},
			"custom-label":   {widgetYAML, newLabelPatch, denyField("metadata.labels", "field is immutable")},
		} {
			judge.Store(&c.judge)
			original := e.applied(renamed(parse(e, c.manifest), name))
			e.assertSpared(original, renamed(amended(e, c.manifest, c.change), name), "denied the request")
		}
	})
}

func TestRecreateReplacesACustomResourceWhoseWebhookCallsOurChangeImmutable(t *testing.T) {
	each(t, []mode{direct}, underRecreate, func(e *env) {
		e.judgeUpdates(func(req *admissionv1.AdmissionRequest) *metav1.Status {
			remark := func(raw []byte) string {
				text, _, _ := unstructured.NestedString(parse(e, string(raw)).Object, "spec", "remark")
				return text
			}
			if remark(req.Object.Raw) == remark(req.OldObject.Raw) {
				return nil
			}
			return denyField("spec.remark", "field is immutable")(req)
		})
		original := e.applied(widget(e, `{remark: a}`))
		e.apply(widget(e, `{remark: b}`))
		assert.False(e, e.survives(original))
	})
}

func TestRecreateSparesAChildThatAdmissionRewroteAtCreation(t *testing.T) {
	type rewritten struct {
		form                    form
		manifest, change, field string
	}
	const classy = `{apiVersion: parts.example.com/v1, kind: Widget, metadata: {name: web}, spec: {class: ours}}`
	each(t, []mode{direct}, underRecreate, func(e *env) {
		e.rewriteOnCreate(map[string]string{
			"PersistentVolumeClaim": `[{"op":"replace","path":"/spec/storageClassName","value":"fast"}]`,
			"Job":                   `[{"op":"replace","path":"/spec/template/spec/nodeSelector","value":{"zone":"theirs"}}]`,
			"Widget":                `[{"op":"replace","path":"/spec/class","value":"theirs"}]`,
		})
		for name, c := range map[string]rewritten{
			"claim-label":       {asTyped, claimYAML, newLabelPatch, "spec"},
			"claim-annotation":  {asUnstructured, claimYAML, `{metadata: {annotations: {a: b}}}`, "spec"},
			"job-restart":       {asTyped, jobYAML, "", "spec.template"},
			"job-mutable-field": {asUnstructured, jobYAML, `{spec: {activeDeadlineSeconds: 9000}}`, "spec.template"},
			"custom-restart":    {asUnstructured, classy, "", "spec.class"},
			"custom-mutable":    {asUnstructured, classy, `{spec: {size: 9}}`, "spec.class"},
		} {
			original := e.applied(c.form(e.T, renamed(parse(e, c.manifest), name)))
			e.restart()
			desired := renamed(amended(e, c.manifest, c.change), name)
			err := e.applyErr(c.form(e.T, desired))
			if !assert.True(e, e.survives(original), "%s was deleted", name) {
				continue
			}
			// Either answer is right: our change is made around the rewritten field, or the field is reported.
			if err != nil {
				e.assertSpared(original, c.form(e.T, desired), c.field)
			} else {
				live := stored(e, e.blank(original)).Object
				assert.Equal(e, mergePatched(live, parse(e, c.change).Object), live, "%s: our change is missing", name)
			}
		}
	})
}

func TestRecreateSparesACustomResourceThatSomeoneGrew(t *testing.T) {
	eachCase(t, underRecreate, map[string]string{
		"nothing changes":       `{disk: 10}`,
		"another field changes": `{disk: 10, size: 1}`,
		"we ask for less":       `{disk: 15}`,
	}, func(e *env, desired string) {
		original := e.applied(widget(e, `{disk: 10}`))
		e.edit(original, `{"spec":{"disk":20}}`)
		e.assertSpared(original, widget(e, desired), "can only grow")
	})
}

func TestRecreateSparesAClaimThatSomeoneGrew(t *testing.T) {
	each(t, []mode{direct}, underRecreate, func(e *env) {
		e.createUntilTheEnd(parse(e, `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: `+e.ns+`},
			provisioner: example.com/none, allowVolumeExpansion: true}`))
		expandable := `{spec: {storageClassName: ` + e.ns + `}}`
		claim := e.boundClaim(amended(e, claimYAML, expandable))
		e.eventually(func() bool {
			return e.editAsKubectl(claim, `{spec: {resources: {requests: {storage: 2Gi}}}}`) == nil
		}, "admission has not seen the storage class")
		e.editStatus(claim, `{"capacity":{"storage":"2Gi"}}`)
		e.assertSpared(claim, amended(e, claimYAML, expandable, newLabelPatch), "storage")
	})
}

func TestRecreateSparesAChildThatSomeoneLocked(t *testing.T) {
	type locked struct {
		form             form
		manifest, change string
	}
	eachCase(t, underRecreate, map[string]locked{
		"Secret":    {asTyped, secretYAML, `{stringData: {ours: second}}`},
		"ConfigMap": {asUnstructured, configMapYAML, `{data: {added: b}}`},
	}, func(e *env, c locked) {
		original := e.applied(c.form(e.T, parse(e, c.manifest)))
		e.edit(original, `{"immutable":true,"data":{"theirs":"eA=="}}`)
		e.assertSpared(original, c.form(e.T, amended(e, c.manifest, c.change)), "immutable")
	})
}

func TestRecreateSparesAStatefulSetThatWouldTakeItsClaimsWithIt(t *testing.T) {
	const (
		deleting = `{spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}`
		larger   = `{spec: {volumeClaimTemplates: [{metadata: {name: data},
			spec: {accessModes: [ReadWriteOnce], storageClassName: standard, resources: {requests: {storage: 2Gi}}}}]}}`
	)
	type policies struct {
		form                        form
		before, edit, after, change string
	}
	eachCase(t, underRecreate, map[string]policies{
		"more storage":           {form: asTyped, before: deleting, after: deleting, change: larger},
		"another field":          {form: asUnstructured, before: deleting, after: deleting, change: `{spec: {serviceName: b}}`},
		"policy dropped with it": {form: asTyped, before: deleting, change: larger},
		"someone else's policy":  {form: asUnstructured, edit: deleting, change: larger},
	}, func(e *env, c policies) {
		original := e.applied(c.form(e.T, amended(e, statefulSetYAML, c.before)))
		if c.edit != "" {
			require.NoError(e, e.editAsKubectl(original, c.edit))
		}
		e.assertSpared(original, c.form(e.T, amended(e, statefulSetYAML, c.after, c.change)), "RecreateKeepingPods")
	})
}
