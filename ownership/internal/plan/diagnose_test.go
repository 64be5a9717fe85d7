package plan

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

func decode[T any](t *testing.T, text string, into *T) {
	require.NoError(t, yaml.Unmarshal([]byte(text), into))
}

func parse(t *testing.T, text string) (document map[string]any) {
	decode(t, text, &document)
	return document
}

// liveChild returns a stored child. ours and theirs list the dotted paths that "us" and "someone" manage.
func liveChild(t *testing.T, document, ours, theirs string) *fieldset.Field {
	entry := func(manager, paths string) metav1.ManagedFieldsEntry {
		set := fieldpath.NewSet()
		for _, dotted := range strings.Fields(paths) {
			var path fieldpath.Path
			for name := range strings.SplitSeq(dotted, ".") {
				path = append(path, fieldpath.FieldNameElement(name))
			}
			set.Insert(path)
		}
		raw, err := set.ToJSON()
		require.NoError(t, err)
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: &metav1.FieldsV1{Raw: raw}}
	}
	entries := []metav1.ManagedFieldsEntry{entry("us", ours), entry("someone", theirs)}
	return fieldset.Read(parse(t, document), &metav1.ObjectMeta{ManagedFields: entries}, "us")
}

// A rule validates an object. old is nil for a create.
type rule func(old, object map[string]any) error

func at(document map[string]any, dotted string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(document, strings.Split(dotted, ".")...)
	return value
}

func invalid(path, detail string) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Child"}, "web", field.ErrorList{field.Forbidden(field.NewPath(path), detail)})
}

func byWebhook(message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: 403, Message: `admission webhook "a.example.com" denied the request: ` + message}}
}

var (
	errImmutableSpec = invalid("spec", "spec is immutable after creation")
	errPolicy        = apierrors.NewForbidden(schema.GroupResource{Resource: "children"}, "web", errors.New("the field is immutable until Monday"))
)

func refuseChangeOf(path string, refusal error) rule {
	return func(old, object map[string]any) error {
		if old != nil && !reflect.DeepEqual(at(old, path), at(object, path)) {
			return refusal
		}
		return nil
	}
}

func refuseUpdates(refusal error) rule {
	return func(old, _ map[string]any) error {
		if old != nil {
			return refusal
		}
		return nil
	}
}

func refuseBoth(a, b string, refusal error) rule {
	return func(_, object map[string]any) error {
		if at(object, a) != nil && at(object, b) != nil {
			return refusal
		}
		return nil
	}
}

// scriptedServer answers dry runs by its rules, of which the first that objects wins.
type scriptedServer struct {
	live  *fieldset.Field
	rules []rule
	// admit changes an object before it is validated. old is nil for a create.
	admit    func(old, object map[string]any)
	requests int
}

func (s *scriptedServer) send(old, object map[string]any) (map[string]any, error) {
	s.requests++
	object = runtime.DeepCopyJSON(object)
	if s.admit != nil {
		s.admit(old, object)
	}
	for _, check := range s.rules {
		if err := check(old, object); err != nil {
			return nil, err
		}
	}
	return object, nil
}

func (s *scriptedServer) Apply(document map[string]any) error {
	return s.Update(fieldset.Merge(s.live, s.live.Like(document)).Document())
}

func (s *scriptedServer) Update(document map[string]any) error {
	_, err := s.send(s.live.Document(), document)
	return err
}

func (s *scriptedServer) Create(document map[string]any) error {
	_, err := s.Admit(document)
	return err
}

func (s *scriptedServer) Admit(document map[string]any) (map[string]any, error) {
	return s.send(nil, document)
}

func spec(object map[string]any) map[string]any { return object["spec"].(map[string]any) }

func classOnCreate(old, object map[string]any) {
	if old == nil {
		spec(object)["class"] = "fast"
	}
}

// refusedApply is an apply of desired that the rules refuse.
type refusedApply struct {
	// applied is the desired child that has the stored hash. It is empty if none has.
	applied, live, desired string
	ours, theirs           string
	custom, adopting       bool
	rules                  []rule
	admit                  func(old, object map[string]any)

	remedy                  Remedy
	fields, doubt, document string
}

func (c refusedApply) prepare(t *testing.T) (Refused, *scriptedServer) {
	live := liveChild(t, cmp.Or(c.live, c.applied), c.ours, c.theirs)
	server := &scriptedServer{live: live, rules: c.rules, admit: c.admit}
	desired := parse(t, c.desired)
	err := server.Apply(desired)
	require.Error(t, err)
	server.requests = 0
	return Refused{
		Cause: refusal.Of(err), Builtin: !c.custom, Replaceable: true, Adopting: c.adopting,
		Live: live, Sent: live.Like(desired), Desired: live.Like(desired),
		WasLastApplied: func(document map[string]any) bool { return reflect.DeepEqual(parse(t, c.applied), document) },
	}, server
}

func checkDiagnoses(t *testing.T, cases map[string]refusedApply) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got, err := Diagnose(c.prepare(t))
			require.NoError(t, err)
			assert.Equal(t, c.remedy, got.Remedy)
			assert.Equal(t, c.fields, strings.Join(fieldset.Strings(got.Fields), " "))
			assert.Equal(t, parse(t, c.document), got.Document)
			if c.doubt == "" {
				assert.Empty(t, got.Doubt)
			} else {
				assert.Contains(t, got.Doubt, c.doubt)
			}
		})
	}
}

const (
	small, large      = `{spec: {class: a, size: 1}}`, `{spec: {class: a, size: 2}}`
	reclassed         = `{spec: {class: b, size: 1}}`
	rewritten         = `{spec: {class: fast, size: 1}}`
	reclassedAndLarge = `{spec: {class: b, size: 2}}`
	both              = "spec.class spec.size"
)

var fixedClass = refuseChangeOf("spec.class", errImmutableSpec)

func TestOurChangeToAnImmutableFieldLeavesNoDoubt(t *testing.T) {
	refusedBy := func(refusal error, custom bool) refusedApply {
		return refusedApply{applied: small, desired: reclassed, ours: both, custom: custom,
			rules: []rule{refuseChangeOf("spec.class", refusal)}, remedy: Replacement, fields: "spec.class"}
	}
	checkDiagnoses(t, map[string]refusedApply{
		"named":                       refusedBy(invalid("spec.class", "field is immutable"), false),
		"within the named part":       refusedBy(errImmutableSpec, false),
		"by a path that JSON lacks":   refusedBy(invalid("spec.source.class", "field is immutable"), false),
		"by a transition rule":        refusedBy(invalid("spec.class", "pick once"), true),
		"by a custom kind's webhook":  refusedBy(byWebhook("class is immutable"), true),
		"dropped":                     {applied: small, desired: `{spec: {size: 1}}`, ours: both, rules: []rule{fixedClass}, remedy: Replacement, fields: "spec.class"},
		"with no hash to compare":     {live: small, desired: reclassed, ours: both, rules: []rule{fixedClass}, remedy: Replacement, fields: "spec.class"},
		"in a child that is taken on": {live: small, desired: reclassed, theirs: both, adopting: true, rules: []rule{fixedClass}, remedy: Replacement, fields: "spec.class"},
		"beside a rewritten field": {applied: small, live: rewritten, desired: large, ours: both, admit: classOnCreate,
			rules: []rule{refuseChangeOf("spec", errImmutableSpec)}, remedy: Replacement, fields: "spec.size"},
	})
}

func TestRefusalThatIsNotOfOurChangeIsNoReasonToReplace(t *testing.T) {
	fixed := []rule{fixedClass}
	checkDiagnoses(t, map[string]refusedApply{
		"policy":                     {applied: small, desired: reclassed, ours: both, custom: true, rules: []rule{refuseUpdates(errPolicy)}},
		"webhook on a built-in kind": {applied: small, desired: reclassed, ours: both, rules: []rule{refuseUpdates(byWebhook("class is immutable"))}},
		"webhook with other reasons": {applied: small, desired: reclassed, ours: both, custom: true, rules: []rule{refuseUpdates(byWebhook("frozen"))}},
		"invalid alone": {applied: small, desired: reclassed, ours: both, custom: true,
			rules: []rule{refuseBoth("spec.class", "spec.size", invalid("spec", "is immutable"))}},
		"wrong type": {applied: small, desired: reclassed, ours: both, custom: true, rules: []rule{refuseUpdates(
			apierrors.NewInvalid(schema.GroupKind{Kind: "Child"}, "web", field.ErrorList{field.TypeInvalid(field.NewPath("spec"), "null", "must be of type object")}))}},
		"webhook that refuses any update": {applied: small, desired: large, ours: both, custom: true, rules: []rule{refuseUpdates(byWebhook("it is immutable"))},
			remedy: Replacement, fields: "spec.size", doubt: "is refused too"},
		"label": {applied: small, desired: `{metadata: {labels: {a: b}}, spec: {class: a, size: 1}}`, ours: both, rules: []rule{refuseUpdates(errImmutableSpec)},
			remedy: Replacement, doubt: "only labels"},
		"edited": {applied: small, live: reclassed, desired: small, ours: "spec.size", theirs: "spec.class", rules: fixed,
			remedy: Replacement, fields: "spec.class", doubt: `"someone" has set spec.class`},
		"edited, beside our change": {applied: small, live: reclassed, desired: large, ours: "spec.size", theirs: "spec.class", rules: fixed,
			remedy: Replacement, fields: "spec.class", doubt: `"someone" has set spec.class`},
		"removed": {applied: small, live: `{spec: {size: 1}}`, desired: small, ours: "spec.size", rules: fixed,
			remedy: Replacement, fields: "spec.class", doubt: "someone has removed spec.class"},
		"locked": {applied: small, live: `{immutable: true, spec: {class: a, size: 1}}`, desired: reclassed, ours: both, theirs: "immutable", rules: fixed,
			remedy: Replacement, fields: "spec.class", doubt: `"someone" has set immutable`},
		"locked by a custom field": {applied: small, live: `{spec: {class: a, size: 1, lock: true}}`, desired: reclassed, ours: both, theirs: "spec.lock",
			custom: true, rules: fixed, remedy: Replacement, fields: "spec.class", doubt: `"someone" has set spec.lock`},
		"rewritten at creation": {applied: small, live: rewritten, desired: large, ours: both, rules: fixed,
			remedy: KeepAdmitted, document: `{spec: {class: fast, size: 2}}`},
		"rewritten, with no hash to compare": {live: rewritten, desired: small, ours: both, rules: fixed, admit: classOnCreate,
			remedy: KeepAdmitted, document: rewritten},
		"rewritten, and a policy refuses our change": {applied: small, live: rewritten, desired: large, ours: both,
			rules:  []rule{fixedClass, refuseChangeOf("spec.size", errPolicy)},
			remedy: Replacement, fields: "spec.class", doubt: "until Monday"},
		"rewritten, and our change is invalid": {applied: small, live: rewritten, desired: large, ours: both,
			rules:  []rule{fixedClass, refuseChangeOf("spec.size", invalid("spec.size", "can not be less than before"))},
			remedy: Replacement, fields: "spec.class", doubt: "can not be less"},
		"rewritten in each update": {applied: small, desired: large, ours: both, rules: fixed,
			admit:  func(_, object map[string]any) { spec(object)["class"] = "fast" },
			remedy: Replacement, fields: "spec.size", doubt: "is refused too"},
		"an edit hides what we changed": {applied: small, live: `{spec: {class: a, size: 3}}`, desired: reclassedAndLarge, ours: "spec.class", theirs: "spec.size",
			rules:  []rule{refuseChangeOf("spec.class", invalid("spec.class", "field is immutable"))},
			remedy: Replacement, fields: "spec.class", doubt: "hides what we have changed"},
	})
}

func TestOnlyTheFieldThatIsInTheWayGoes(t *testing.T) {
	const exec = `{spec: {probe: {exec: a}}}`
	clash := func(refused, theirs string) []rule {
		return []rule{refuseBoth("spec.probe.exec", theirs, invalid(refused, "may not specify both"))}
	}
	checkDiagnoses(t, map[string]refusedApply{
		"among others' fields": {live: `{spec: {probe: {a: 1, b: 2, tcp: 3, z: 4}, other: 1}}`, desired: exec, rules: clash("spec.probe", "spec.probe.tcp"),
			remedy: ClearTheWay, fields: "spec.probe.tcp", document: `{spec: {probe: {a: 1, b: 2, exec: a, z: 4}, other: 1}}`},
		"outside the refused part": {live: `{spec: {probe: {a: 1}, mode: tcp, other: 1}}`, desired: exec, rules: clash("spec.probe.exec", "spec.mode"),
			remedy: ClearTheWay, fields: "spec.mode", document: `{spec: {probe: {a: 1, exec: a}, other: 1}}`},
		"one key of their map": {live: `{spec: {limits: {cpu: 1, memory: 2}}}`, desired: exec, custom: true, rules: clash("spec", "spec.limits.cpu"),
			remedy: ClearTheWay, fields: "spec.limits.cpu", document: `{spec: {probe: {exec: a}, limits: {memory: 2}}}`},
		"a default that an update keeps": {live: `{spec: {policy: dual, other: 1}}`, desired: exec,
			admit: func(old, object map[string]any) {
				spec(object)["policy"] = cmp.Or(at(object, "spec.policy"), at(old, "spec.policy"), "single")
			},
			rules: []rule{func(_, object map[string]any) error {
				if at(object, "spec.policy") == "dual" {
					return invalid("spec.policy", "not configured for that")
				}
				return nil
			}},
			remedy: ClearTheWay, fields: "spec.policy", document: `{spec: {probe: {exec: a}, policy: single, other: 1}}`},
		"none if no removal helps": {live: `{spec: {other: 1}}`, desired: exec, rules: []rule{refuseUpdates(invalid("spec", "too small"))}},
		"none if we are at fault":  {live: `{spec: {other: 1}}`, desired: `{spec: {probe: {exec: a, tcp: 1}}}`, rules: clash("spec", "spec.probe.tcp")},
	})
}

func TestNoFieldIsBlamedForWhatOnlyAnApplyGetsWrong(t *testing.T) {
	c := refusedApply{live: `{spec: {other: 1}}`, desired: `{spec: {ours: 1}}`, rules: []rule{refuseUpdates(invalid("spec", "a struct is left"))}}
	refused, server := c.prepare(t)
	server.rules = nil
	got, err := Diagnose(refused, server)
	require.NoError(t, err)
	assert.Equal(t, ClearTheWay, got.Remedy)
	assert.Equal(t, parse(t, `{other: 1, ours: 1}`), got.Document["spec"])
}

func TestSearchThatNeedsTooManyDryRunsRemovesNothing(t *testing.T) {
	c := refusedApply{desired: `{spec: {ours: 1}}`}
	var fields []string
	for i := range 100 {
		fields = append(fields, fmt.Sprintf("f%02d: 1", i))
		if i%5 == 0 {
			c.rules = append(c.rules, refuseBoth("spec.ours", fmt.Sprintf("spec.f%02d", i), invalid("spec", "may not specify both")))
		}
	}
	c.live = "{spec: {" + strings.Join(fields, ", ") + "}}"
	refused, server := c.prepare(t)
	got, err := Diagnose(refused, server)
	require.NoError(t, err)
	assert.Equal(t, Diagnosis{}, got)
	assert.Equal(t, 26, server.requests, "24, and two for the refused field")
}

func TestDryRunThatReachesNoVerdictEndsTheDiagnosis(t *testing.T) {
	for name, c := range map[string]refusedApply{
		"immutable":  {live: small, desired: reclassed, ours: both, rules: []rule{fixedClass}},
		"in the way": {live: `{spec: {a: 1, b: 1}}`, desired: small, rules: []rule{refuseBoth("spec.a", "spec.size", invalid("spec", "clash"))}},
	} {
		refused, server := c.prepare(t)
		outage := apierrors.NewServiceUnavailable("not now")
		server.rules = []rule{func(_, _ map[string]any) error { return outage }}
		_, err := Diagnose(refused, server)
		assert.ErrorIs(t, err, outage, name)
		assert.Equal(t, 1, server.requests, name)
	}
}

func TestChildThatMayNotBeReplacedCostsNoDryRun(t *testing.T) {
	refused, server := refusedApply{applied: small, desired: reclassed, ours: both, rules: []rule{fixedClass}}.prepare(t)
	refused.Replaceable = false
	got, err := Diagnose(refused, server)
	require.NoError(t, err)
	assert.Equal(t, []string{"spec.class"}, fieldset.Strings(got.Fields))
	assert.Zero(t, server.requests)
}
