package ownership_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/reconcile"
)

// preciousChild is a manifest with an immutable and a mutable field. In their patches "#" stands for a number.
type preciousChild struct {
	manifest, immutable, mutable string
	// rewrite is what a webhook may do to another immutable field at creation.
	rewrite string
	// edits are someone else's. Most make our next update fail.
	edits []string
}

func preciousChildren() []preciousChild {
	return []preciousChild{
		{
			manifest: claimYAML, immutable: `{spec: {volumeName: volume-#}}`, mutable: `{metadata: {annotations: {a: v#}}}`,
			rewrite: `[{"op":"replace","path":"/spec/storageClassName","value":"fast"}]`,
		},
		{
			manifest: jobYAML, immutable: inContainer(`args: [v#]`), mutable: `{spec: {backoffLimit: #}}`,
			rewrite: `[{"op":"replace","path":"/spec/template/spec/nodeSelector","value":{"zone":"theirs"}}]`,
			edits:   []string{`{spec: {backoffLimit: 0}}`},
		},
		{
			manifest: secretYAML, immutable: `{type: example.com/v#}`, mutable: `{stringData: {ours: value-#}}`,
			edits: []string{`{immutable: true, stringData: {theirs: a}}`, `{immutable: true, stringData: {ours: theirs}}`},
		},
		{
			manifest:  deploymentYAML,
			immutable: `{spec: {selector: {matchLabels: {a: v#}}, template: {metadata: {labels: {a: v#}}}}}`,
			mutable:   inContainer(`env: [{name: A, value: v#}]`),
			edits:     []string{inContainer(`env: [{name: A, value: null, valueFrom: {secretKeyRef: {name: immutable, key: a}}}]`)},
		},
		{
			manifest: widgetYAML, immutable: `{spec: {class: v#}}`, mutable: `{spec: {size: #, disk: 10, limits: {max: 5}}}`,
			edits: []string{`{spec: {disk: 20}}`, `{spec: {limits: {min: 8, max: 9}}}`},
		},
	}
}

// A policy takes a second to come into force, so one stays, and takes its message from an annotation of the child.
const freezeByAnnotation = `{messageExpression: "string(oldObject.metadata.annotations.freeze)", expression:
	"![object, oldObject].all(o, has(o.metadata.annotations) && 'freeze' in o.metadata.annotations)"}`

func TestChildIsDeletedOnlyForOurChangeToAnImmutableField(t *testing.T) {
	eachSeed(t, underRecreate, func(e *env, r *rand.Rand) {
		rewrites := map[string]string{}
		for _, child := range preciousChildren() {
			rewrites[parse(e, child.manifest).GetKind()] = anyOf(r, "", child.rewrite)
		}
		e.rewriteOnCreate(rewrites)
		var judge atomic.Pointer[writeJudge]
		e.judgeUpdates(func(req *admissionv1.AdmissionRequest) *metav1.Status {
			if deny := judge.Load(); deny != nil {
				return (*deny)(req)
			}
			return nil
		})
		e.enforcePolicy(freezeByAnnotation)

		var total trialCounts
		for _, child := range preciousChildren() {
			counts := e.disturb(r, child, &judge)
			total.refused, total.replaced = total.refused+counts.refused, total.replaced+counts.replaced
		}
		require.NotZero(e, total.refused, "no update was refused, so the test shows nothing")
		require.NotZero(e, total.replaced, "no child was replaced, so the test shows nothing")
	})
}

type trialCounts struct{ refused, replaced int }

// disturb takes one child through random events, and applies it after each.
func (e *env) disturb(r *rand.Rand, child preciousChild, judge *atomic.Pointer[writeJudge]) (counts trialCounts) {
	const steps = 16
	form, kind := asUnstructured, parse(e, child.manifest).GetKind()
	words := []string{"updates to production are frozen until Monday", "needs an approval"}
	if kind != "Widget" {
		// Only on a custom kind may a webhook declare a field immutable.
		words = append(words, "field is immutable", "may not change once set")
		form = anyOf(r, asTyped, asUnstructured)
	}
	immutable, mutable, label := 1, 1, 1
	desired := func() client.Object {
		numbered := func(patch string, n int) string { return strings.ReplaceAll(patch, "#", fmt.Sprint(n)) }
		return form(e.T, amended(e, child.manifest,
			numbered(child.immutable, immutable), numbered(child.mutable, mutable), numbered(`{metadata: {labels: {l: v#}}}`, label)))
	}
	judge.Store(nil)
	live, createdWith := e.applied(desired()), immutable
	edit := func(patch string) string { return fmt.Sprintf("edit %s: %v", patch, e.editAsKubectl(live, patch)) }
	deny := func(how string, with writeJudge) string { judge.Store(&with); return "a webhook denies " + how }
	events := []func() string{
		func() string { immutable++; return "we change the immutable field" },
		func() string { mutable++; return "we change the mutable field" },
		func() string { label++; return "we change a label" },
		func() string { e.restart(); return "restart" },
		func() string { return edit(anyOf(r, append(child.edits, `{metadata: {labels: {l: theirs}}}`)...)) },
		func() string { return edit(`{metadata: {annotations: {` + hashKey + `: null}}}`) },
		func() string { return edit(`{metadata: {annotations: {freeze: ` + anyOf(r, words...) + `}}}`) },
		func() string { return deny("plainly", denyPlainly(anyOf(r, words...))) },
		func() string {
			return deny("a field", denyField(anyOf(r, "spec", "spec.size", "data"), anyOf(r, words...)))
		},
		func() string {
			judge.Store(nil)
			return "admission relents; " + edit(`{metadata: {annotations: {freeze: null}}}`)
		},
	}

	story := []string{kind}
	for step := range steps {
		event := events[0] // so that every seed sees a replacement
		if step > 0 {
			event = anyOf(r, events...)
		}
		story = append(story, event())
		err := e.applyErr(desired())
		if e.survives(live) {
			if reconcile.Classify(err).Class == reconcile.ClassBlocked {
				counts.refused++
			}
			continue
		}
		assert.NotEqual(e, createdWith, immutable, "deleted after:\n%s", strings.Join(story, "\n"))
		counts.replaced++
		judge.Store(nil)
		if err != nil {
			require.NoError(e, e.editAsKubectl(live, `{metadata: {annotations: {freeze: null}}}`))
			e.releaseProtection(live)
			e.apply(desired())
		}
		live, createdWith, story = stored(e, e.blank(live)), immutable, append(story, "replaced")
	}
	return counts
}
