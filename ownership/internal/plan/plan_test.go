package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestNextStep(t *testing.T) {
	for name, c := range map[string]struct {
		state State
		want  Step
	}{
		"missing":                           {State{}, Create},
		"missing under Keep":                {State{KeepContent: true}, Create},
		"missing in a stage that waits":     {State{RepairOnly: true}, Postpone},
		"settled":                           {State{Exists: true, Marked: true, Content: Intact}, Done},
		"settled in a stripped cache":       {State{Exists: true, Marked: true, Content: Intact, NeedsManagedFields: true}, Done},
		"changed":                           {State{Exists: true, Marked: true, Content: Changed}, Apply},
		"changed in a stage that waits":     {State{Exists: true, Marked: true, Content: Changed, RepairOnly: true}, Postpone},
		"drifted":                           {State{Exists: true, Marked: true, Content: Drifted}, Apply},
		"drifted in a stage that waits":     {State{Exists: true, Marked: true, Content: Drifted, RepairOnly: true}, Apply},
		"lost a mark":                       {State{Exists: true, Content: Intact}, Apply},
		"perhaps drifted":                   {State{Exists: true, Marked: true, Content: Unknown}, ReadLive},
		"changed under Keep":                {State{Exists: true, Marked: true, KeepContent: true, RepairOnly: true}, Done},
		"lost a mark under Keep":            {State{Exists: true, KeepContent: true}, SetMarks},
		"retention before a change":         {State{Exists: true, RetentionDiffers: true, Content: Changed}, SetMarks},
		"retention in a stage that waits":   {State{Exists: true, RetentionDiffers: true, RepairOnly: true}, SetMarks},
		"legacy fields in a settled child":  {State{Exists: true, Marked: true, Content: Intact, HasLegacyFields: true}, TakeOver},
		"legacy fields in a stripped cache": {State{Exists: true, HasLegacyFields: true, NeedsManagedFields: true}, ReadLive},
	} {
		assert.Equal(t, c.want, Next(c.state), name)
	}
}

func TestChildIsReplacedOnlyIfEveryConditionHolds(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Evidence)
		want   Verdict
	}{
		"all hold":                    {func(*Evidence) {}, Replace},
		"not asked":                   {func(e *Evidence) { e.Asked = false }, NotAsked},
		"retained":                    {func(e *Evidence) { e.Retained = true }, IsRetained},
		"not our change":              {func(e *Evidence) { e.OurChange = false }, NotOurChange},
		"claims would go":             {func(e *Evidence) { e.DeletesClaims = true }, WouldDeleteClaims},
		"claims stay with their Pods": {func(e *Evidence) { e.DeletesClaims, e.KeepsPods, e.AdoptsPods = true, true, true }, Replace},
		"Pods would be stranded":      {func(e *Evidence) { e.KeepsPods = true }, WouldStrandPods},
		"no dry run yet":              {func(e *Evidence) { e.NewChild = NotTried }, TryNewChild},
		"new child refused":           {func(e *Evidence) { e.NewChild = Rejected }, NewChildRejected},
	} {
		evidence := Evidence{Asked: true, OurChange: true, NewChild: Accepted}
		c.change(&evidence)
		assert.Equal(t, c.want, MayReplace(evidence), name)
	}
	assert.Equal(t, NotAsked, MayReplace(Evidence{}))
}

func TestOnlyAnAggregatedRoleLosesItsRules(t *testing.T) {
	for role, want := range map[string]string{
		`{aggregationRule: {}, rules: []}`: `{aggregationRule: {}}`,
		`{rules: []}`:                      `{rules: []}`,
	} {
		document := parse(t, role)
		DropAggregatedRules(document)
		assert.Equal(t, parse(t, want), document)
	}
}

func TestHeadlessServiceIsKnownByEitherFieldInEitherForm(t *testing.T) {
	for spec, want := range map[string]bool{`{clusterIP: None}`: true, `{clusterIPs: [None]}`: true, `{clusterIP: 10.0.0.1}`: false, `{}`: false} {
		var typed corev1.Service
		decode(t, `{spec: `+spec+`}`, &typed)
		assert.Equal(t, want, IsHeadless(&typed), spec)
		assert.Equal(t, want, IsHeadless(&unstructured.Unstructured{Object: parse(t, `{spec: `+spec+`}`)}), spec)
	}
}

func TestOnlyOurOwnHeadlessnessCanBeDropped(t *testing.T) {
	for _, c := range []struct {
		ours, last, want string
		drops, doubted   bool
	}{
		{ours: "spec.clusterIP", want: `{}`, drops: true},
		{ours: "spec.clusterIPs", want: `{type: LoadBalancer}`, drops: true},
		{ours: "spec.type", want: `{}`},
		{ours: "spec.clusterIP", want: `{type: ExternalName}`},
		{ours: "spec.clusterIP", want: `{clusterIP: 10.0.0.1}`},
		{ours: "spec.clusterIP", last: `{clusterIP: None}`, want: `{clusterIP: ""}`, drops: true},
		{ours: "spec.clusterIPs", last: `{clusterIPs: [None]}`, want: `{clusterIPs: []}`, drops: true},
		{ours: "spec.clusterIP", last: `{clusterIP: ""}`, want: `{clusterIP: "", selector: {a: b}}`},
		{ours: "spec.clusterIP", last: `{unknown: a}`, want: `{clusterIP: ""}`, drops: true, doubted: true},
	} {
		live := liveChild(t, `{spec: {type: ClusterIP, clusterIP: None, clusterIPs: [None]}}`, c.ours, "")
		desired := live.Like(parse(t, `{spec: `+c.want+`}`))
		diagnosis, err := DiagnoseHeadless(Refused{
			Live: live, Sent: desired, Desired: desired,
			WasLastApplied: func(desired map[string]any) bool {
				return assert.ObjectsAreEqual(parse(t, `{spec: `+c.last+`}`), desired)
			},
		}, &scriptedServer{})
		assert.NoError(t, err)
		assert.Equal(t, c.drops, diagnosis.Remedy == Replacement, "%+v", c)
		assert.Equal(t, c.doubted, diagnosis.Doubt != "", "%+v", c)
	}
}

func TestDryRunOfAServiceLeavesOutWhatTheLiveOneHolds(t *testing.T) {
	const live = `{spec: {clusterIP: 10.0.0.1, healthCheckNodePort: 30002, ports: [{nodePort: 30001}]}}`
	for spec, want := range map[string]string{
		`{clusterIP: 10.0.0.1}`:    `{}`,
		`{clusterIPs: [10.0.0.1]}`: `{}`,
		`{clusterIP: 10.0.0.2}`:    `{clusterIP: 10.0.0.2}`,
		`{type: NodePort, ports: [{nodePort: 30001}, {nodePort: 30009}]}`:                `{type: NodePort, ports: [{}, {nodePort: 30009}]}`,
		`{type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30002}`: `{type: LoadBalancer, externalTrafficPolicy: Local}`,
		// What the type does not allow stays, so that the dry run fails as the create would.
		`{type: ExternalName, clusterIP: 10.0.0.1}`:                `{type: ExternalName, clusterIP: 10.0.0.1}`,
		`{healthCheckNodePort: 30002, ports: [{nodePort: 30001}]}`: `{healthCheckNodePort: 30002, ports: [{nodePort: 30001}]}`,
	} {
		service := parse(t, `{spec: `+spec+`}`)
		assert.Equal(t, parse(t, want), WithoutAllocations(service, parse(t, live))["spec"], spec)
		assert.Equal(t, parse(t, spec), service["spec"], "the argument")
	}
}
