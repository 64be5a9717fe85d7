package ownership_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
)

// The tests in this file hold the library against what Kubernetes' source says that it does in rare cases.

// labellingClient is a wrapper that edits each object on its way to the server.
type labellingClient struct{ client.Client }

func (c labellingClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	labels := obj.GetLabels()
	labels["tenant"] = "blue"
	obj.SetLabels(labels)
	return c.Client.Patch(ctx, obj, patch, opts...)
}

func TestClientWrapperThatEditsObjectsSeesOurApply(t *testing.T) {
	eachCase(t, setup{}, map[string]form{"typed": asTyped, "unstructured": asUnstructured}, func(e *env, form form) {
		e.client = labellingClient{e.client}
		e.restart()
		for _, value := range []string{"created", "updated"} {
			desired := func() client.Object { return form(e.T, amended(e, configMapYAML, `{data: {ours: `+value+`}}`)) }
			e.apply(desired())
			live := stored(e, configMap("web"))
			assert.Equal(e, value, live.Data["ours"])
			assert.Equal(e, "blue", live.Labels["tenant"], value)
			e.sends(func() { assert.False(e, e.apply(desired())) })
		}
	})
}

// The server gives these kinds their template's labels only if they have none, and a child always has ours.
func TestJobAndReplicationControllerDoNotInheritTheirTemplatesLabels(t *testing.T) {
	eachCase(t, setup{}, map[string]string{
		"Job":                   jobYAML,
		"ReplicationController": `{apiVersion: v1, kind: ReplicationController, metadata: {name: web}, spec: {template: ` + podTemplateYAML + `}}`,
	}, func(e *env, manifest string) {
		const labelled = `{spec: {template: {metadata: {labels: {a: b}}}}}`
		plain := renamed(amended(e, manifest, labelled), "plain")
		e.create(plain)
		require.Equal(e, "b", plain.GetLabels()["a"])

		child := e.applied(amended(e, manifest, labelled))
		assert.Equal(e, map[string]string{ownerLabel: string(e.owner.UID)}, child.GetLabels())
	})
}

// The server makes such a Service dual-stack, which a single-stack cluster allows only while it has no selector.
// An update that leaves the policy out keeps it.
func TestHeadlessServiceIsGivenASelector(t *testing.T) {
	eachCase(t, underRecreate, map[string]form{"typed": asTyped, "unstructured": asUnstructured}, func(e *env, form form) {
		const headless, selecting = `{spec: {clusterIP: None}}`, `{spec: {selector: {a: b}}}`
		original := e.applied(form(e.T, amended(e, serviceYAML, headless)))
		after := func() client.Object { return form(e.T, amended(e, serviceYAML, headless, selecting)) }
		e.apply(after())
		e.requireSurvives(original)
		e.assertSameEssence(e.applied(form(e.T, renamed(amended(e, serviceYAML, headless, selecting), "fresh"))), original)
		e.atRest(after)
	})
}

func TestLongListRestsAndAnEditDeepInItIsRepaired(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		var ports, tags []string
		for i := range 200 {
			ports, tags = append(ports, fmt.Sprintf("{port: %d, note: ours}", i)), append(tags, fmt.Sprint("tag-", i))
		}
		desired := func() client.Object {
			return widget(e, "{ports: ["+strings.Join(ports, ",")+"], tags: ["+strings.Join(tags, ",")+"]}")
		}
		e.apply(desired())
		e.atRest(desired)
		for _, edit := range []string{`[{"op":"replace","path":"/spec/ports/150/note","value":"theirs"}]`, `[{"op":"remove","path":"/spec/tags/150"}]`} {
			e.edit(desired(), edit)
			e.restart()
			e.sends(func() { assert.True(e, e.apply(desired()), edit) }, "patch")
		}
	})
}

// A sidecar, say, goes with what others have put into it, whether by an apply or by the update that empties a part.
func TestDroppedItemGoesWithAnothersFieldInIt(t *testing.T) {
	eachCase(t, setup{}, map[string]string{"apply": `{limits: {max: 1}}`, "update": `{limits: {}}`}, func(e *env, rest string) {
		e.apply(widget(e, `{limits: {max: 1}, ports: [{port: 1}, {port: 2}]}`))
		e.edit(widget(e, `{}`), `[{"op":"add","path":"/spec/ports/1/note","value":"theirs"}]`)
		child := amended(e, widgetYAML, `{spec: {ports: [{port: 1}]}}`, `{spec: `+rest+`}`)
		e.apply(child)
		assert.Len(e, child.Object["spec"].(map[string]any)["ports"], 1)
	})
}

// So does an entry of a map. If it was the last, the server's own apply leaves a null in the place of the map.
func TestDroppedMapEntryGoesWithAnothersFieldInIt(t *testing.T) {
	eachCase(t, underRecreate, map[string]string{
		"one of two": `{values: {kept: 1}}`, "the last": `{values: {}}`, "with its map": `{size: 1}`, "with all else": `{}`,
	}, func(e *env, rest string) {
		original := e.applied(widget(e, `{values: {dropped: {a: 1}}}`))
		e.edit(original, `{"spec":{"remark":"theirs","values":{"dropped":{"theirs":7}}}}`)
		desired := func() client.Object { return widget(e, rest) }
		e.apply(desired())
		want := widget(e, rest).Object["spec"].(map[string]any)
		spec := stored(e, e.blank(original)).Object["spec"].(map[string]any)
		assert.Equal(e, want["values"], spec["values"])
		assert.Equal(e, "theirs", spec["remark"])
		e.requireSurvives(original)
		e.atRest(desired)
	})
}

// The server refuses the whole spec of a claim for its class, although its size may change.
func TestRecreateSparesAClaimThatWeResizeAndWhoseClassAdmissionRewrites(t *testing.T) {
	type resize struct {
		rewritesOn  admissionv1.Operation
		size, cause string
	}
	eachCase(t, underRecreate, map[string]resize{
		"at creation, and it cannot grow":   {admissionv1.Create, "2Gi", "resize"},
		"at creation, and it cannot shrink": {admissionv1.Create, "500Mi", "can not be less"},
		"in each update":                    {admissionv1.Update, "2Gi", "is refused too"},
	}, func(e *env, c resize) {
		e.serveWebhook("MutatingWebhookConfiguration", func(req *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
			if req.Operation != c.rewritesOn || req.Kind.Kind != "PersistentVolumeClaim" {
				return admissionv1.AdmissionResponse{Allowed: true}
			}
			patch := `[{"op":"replace","path":"/spec/storageClassName","value":"fast"}]`
			return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(patch), PatchType: ptr.To(admissionv1.PatchTypeJSONPatch)}
		})
		claim := e.boundClaim(parse(e, claimYAML))
		e.assertSpared(claim, amended(e, claimYAML, `{spec: {resources: {requests: {storage: `+c.size+`}}}}`), c.cause)
	})
}

func TestRecreateSparesACustomResourceWhoseWebhookFreezesItsSpec(t *testing.T) {
	each(t, []mode{direct}, underRecreate, func(e *env) {
		const message = "the spec cannot be changed until Monday"
		e.judgeUpdates(func(req *admissionv1.AdmissionRequest) *metav1.Status {
			if parse(e, string(req.Object.Raw)).GetGeneration() == parse(e, string(req.OldObject.Raw)).GetGeneration() {
				return nil
			}
			return denyPlainly(message)(req)
		})
		e.assertSpared(e.applied(widget(e, `{size: 1}`)), widget(e, `{size: 2}`), message)
	})
}

// Deleting a CRD deletes every object of its kind.
func TestRecreateSparesACRDThatDropsAStoredVersion(t *testing.T) {
	each(t, []mode{direct}, underRecreate.with(crossNamespace), func(e *env) {
		original := e.applied(e.gadgetCRD())
		e.deleteAtTheEnd(original)
		e.eventually(func() bool { return ownership.CheckReady(stored(e, e.blank(original))) == nil }, "the CRD is not established")
		e.assertSpared(original, e.gadgetCRDServing("v2"), "storedVersions")
	})
}
