package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
)

// The tests in this file are about empty structs, maps and lists, which a plain apply gets wrong.

func TestPartOfACustomResourceThatBecomesEmptyIsUpdatedInPlace(t *testing.T) {
	const app = `{apiVersion: test.example.com/v1, kind: App, metadata: {name: child}}`
	eachCase(t, setup{}, map[string]ownership.Strategy{"Update": ownership.Update, "Recreate": ownership.Recreate}, func(e *env, strategy ownership.Strategy) {
		e.setup = e.strategy(strategy)
		e.restart()
		for name, c := range map[string]struct {
			form                    form
			manifest, before, after string
		}{
			"spec":         {asUnstructured, app, `{image: a}`, `{}`},
			"typed-spec":   {asTyped, app, `{image: a}`, `{}`},
			"map":          {asUnstructured, app, `{image: a, config: {a: b}}`, `{image: a, config: {}}`},
			"map-and-spec": {asTyped, app, `{config: {a: b}}`, `{}`},
			"struct":       {asUnstructured, widgetYAML, `{limits: {max: 1}}`, `{limits: {}}`},
			"set":          {asUnstructured, widgetYAML, `{tags: [a]}`, `{tags: []}`},
			"keyed-list":   {asUnstructured, widgetYAML, `{ports: [{port: 1}]}`, `{ports: []}`},
			"only-a-list":  {asUnstructured, widgetYAML, `{source: {tag: a}}`, `{tags: []}`},
			"gains-lists":  {asUnstructured, widgetYAML, `{}`, `{tags: [], ports: []}`},
			"gains-atomic": {asUnstructured, widgetYAML, `{}`, `{steps: []}`},
			"gains-inner":  {asUnstructured, widgetYAML, `{values: {a: {}}}`, `{values: {a: {b: []}}, tags: []}`},
			"schemaless":   {asUnstructured, widgetYAML, `{values: {a: {b: c}}}`, `{values: {a: {}}}`},
			"two-at-once":  {asUnstructured, widgetYAML, `{limits: {max: 1}, source: {tag: a}}`, `{limits: {}, source: {}}`},
		} {
			child := func(name, spec string) client.Object {
				return c.form(e.T, renamed(amended(e, c.manifest, `{spec: `+spec+`}`), name))
			}
			original := e.applied(child(name, c.before))
			if assert.NoError(e, e.applyErr(child(name, c.after)), name) && assert.True(e, e.survives(original), "%s was deleted", name) {
				e.assertSameEssence(e.applied(child(name+"-fresh", c.after)), original)
				e.atRest(func() client.Object { return child(name, c.after) })
			}
		}
	})
}

// What admission adds at creation has no manager, and the operator may patch under the name that it applies with.
func TestUpdateInThePlaceOfAnApplyKeepsLabelsAndAnnotationsThatWeNeverApplied(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		e.rewriteOnCreate(map[string]string{"Widget": `[{"op":"add","path":"/metadata/labels/injected","value":"a"},
			{"op":"add","path":"/metadata/annotations/injected","value":"a"}]`})
		e.apply(amended(e, widgetYAML, `{metadata: {labels: {dropped: a}}, spec: {limits: {max: 1}}}`))
		patch := rawPatch(`{"metadata":{"annotations":{"patched":"a"}}}`)
		require.NoError(e, e.admin.Patch(e.ctx, e.blank(widget(e, `{}`)), patch, client.FieldOwner(managerName)))
		child := e.applied(amended(e, widgetYAML, `{spec: {limits: {}}}`))
		assert.Equal(e, map[string]string{ownerLabel: string(e.owner.UID), "injected": "a"}, child.GetLabels())
		assert.Subset(e, child.GetAnnotations(), map[string]string{"injected": "a", "patched": "a"})
	})
}

func TestUpdateInThePlaceOfAnApplyAlsoDropsOurAnnotation(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		e.judgeUpdates(func(req *admissionv1.AdmissionRequest) *metav1.Status {
			child := parse(e, string(req.Object.Raw))
			_, hasMax, _ := unstructured.NestedFieldNoCopy(child.Object, "spec", "limits", "max")
			if child.GetAnnotations()["capped"] != "" && !hasMax {
				return denyPlainly("a capped Widget needs a maximum")(req)
			}
			return nil
		})
		e.apply(amended(e, widgetYAML, `{metadata: {annotations: {capped: a}}, spec: {limits: {max: 1}}}`))
		child := e.applied(amended(e, widgetYAML, `{spec: {limits: {}}}`))
		assert.NotContains(e, child.GetAnnotations(), "capped")
	})
}

func TestUpdateInThePlaceOfAnApplyKeepsWhatAdmissionPutInAnEmptyStruct(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		e.rewriteOnCreate(map[string]string{"Widget": `[{"op":"add","path":"/spec/limits/max","value":9}]`})
		const emptied = `{limits: {}, source: {}, selector: {}}`
		original := e.applied(widget(e, `{limits: {}, source: {tag: a}, selector: {a: b}}`))
		e.apply(widget(e, emptied))
		e.assertSameEssence(e.applied(renamed(widget(e, emptied), "fresh")), original)
		e.atRest(func() client.Object { return widget(e, emptied) })
	})
}

func TestEmptyStructThatGainsOnlyEmptyListsKeepsWhatAdmissionAdded(t *testing.T) {
	each(t, []mode{direct, withSource}, underRecreate.with(func(s *setup) { s.Kinds = []client.Object{&Widget{}} }), func(e *env) {
		e.rewriteOnCreate(map[string]string{"Widget": `[{"op":"add","path":"/spec/class","value":"gold"}]`})
		for name, specs := range map[string][]string{
			"atomic":         {`{}`, `{steps: []}`},
			"set":            {`{}`, `{tags: []}`},
			"back-and-forth": {`{tags: []}`, `{}`, `{tags: []}`},
		} {
			child := func(spec string) *unstructured.Unstructured { return renamed(widget(e, spec), name) }
			original := e.applied(child(specs[0]))
			for _, spec := range specs[1:] {
				e.apply(child(spec))
				class, _, _ := unstructured.NestedString(stored(e, e.blank(original)).Object, "spec", "class")
				assert.Equal(e, "gold", class, "%s: %s", name, spec)
			}
			e.requireSurvives(original)
		}
	})
}

func TestEmptyStructGainsAnEmptySetWhicheverWriteFails(t *testing.T) {
	eachCase(t, setup{}, map[string]int{"first": 0, "second": 1}, func(e *env, writesBefore int) {
		original := e.applied(widget(e, `{}`))
		crashAfter(e, writesBefore)
		require.Error(e, e.applyErr(widget(e, `{tags: []}`)))
		e.hook.Store(nil)
		e.apply(widget(e, `{tags: []}`))
		e.assertSameEssence(e.applied(renamed(widget(e, `{tags: []}`), "fresh")), original)
		e.atRest(func() client.Object { return widget(e, `{tags: []}`) })
	})
}
