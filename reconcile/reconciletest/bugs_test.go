package reconciletest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// bug is a reconciler with one mistake that operators really make, and its corrected twin.
type bug struct {
	name     string
	scenario func(fixed bool) Scenario
	// foundBy is the first case that breaks the rule, and says are patterns that the finding matches.
	rule, foundBy string
	says          []string
	// alsoBy are later cases that must fail too, each when run alone.
	alsoBy []string
	quick  bool // checked with -short too
}

func bugs() []bug {
	return []bug{
		{name: "a list is built from a Go map", scenario: listFromMap, rule: "restless", foundBy: "undisturbed", quick: true,
			says: []string{"does not rest", `ConfigMap web: data.value changed from "[a-d ]+" to "[a-d ]+"`}},
		{name: "CreateOrUpdate replaces the whole spec", scenario: wholeSpec, rule: "idle-writes", foundBy: "undisturbed",
			says: []string{"does not rest", "update deployments web is sent although it changes nothing"}},
		{name: "a condition gets a new time on every pass", scenario: freshTransitionTime, rule: "restless", foundBy: "undisturbed",
			says: []string{"does not rest", `App web: status.conditions\[0\].lastTransitionTime changed`}},
		{name: "an error with a request id is saved, which wakes the loop", scenario: requestID, rule: "restless", foundBy: "undisturbed",
			says: []string{"never settles", `App web: status.phase changed from "refused, request \d+"`}},
		{name: "a child is not watched", scenario: unwatchedChild, rule: "restless", foundBy: "undisturbed",
			says: []string{"does not rest", `App web: status.phase changed from "Waiting" to "Ready"`, "a watch or a requeue was missing"}},
		{name: "a typed predicate filters every kind", scenario: typedPredicate, rule: "failing", foundBy: "undisturbed",
			says: []string{"panicked on ConfigMap web", "interface conversion", `specimens_test.go:\d+`}},
		{name: "a child in another namespace has no cleanup", scenario: crossNamespaceChild, rule: "left-behind", foundBy: "undisturbed",
			says: []string{"left behind", "ConfigMap default/converges-[a-z0-9]+, created by the reconciler, still exists"}},
		{name: "a Job is deleted with the default policy", scenario: orphanedPods, rule: "left-behind", foundBy: "undisturbed",
			says: []string{"left behind", "Pod web, created by the stand-in, still exists"}},
		{name: "a password is made once per process", scenario: passwordPerProcess, rule: "differs", foundBy: "restart",
			says: []string{"a restart changes", `Secret web: data.password changed from \(hidden\) to \(hidden\)`}},
		{name: "cleanup counts on seeing the deletion", scenario: cleanupWithoutFinalizer, rule: "left-behind", foundBy: "offline",
			says: []string{"left behind", `outside.id1 is "web", want absent`}},
		{name: "the generation is recorded before the work", scenario: generationFirst, rule: "differs", foundBy: "500/2",
			says: []string{"number 2, create configmaps web", "ConfigMap web is missing"}},
		{name: "cleanup fails on a record that is already gone", scenario: cleanupRejects404, rule: "left-behind", foundBy: "500/2",
			says: []string{"the deletion at the end", `App web is still held by the finalizers \[example.com/cleanup\]`, "404"}},
		{name: "every 4xx is terminal", scenario: clientErrorsAreTerminal, rule: "differs", foundBy: "429/1",
			says: []string{"fails for good", `App web: status.phase is absent, want "Done"`}},
		{name: "a conflict is dropped behind a predicate", scenario: droppedConflict, rule: "differs", foundBy: "conflict/1", quick: true,
			says: []string{"number 1, update apps/status web", `App web: status.phase is absent, want "Done"`}},
		{name: "status says started before the outside call", scenario: startedTooEarly, rule: "differs", foundBy: "lost-reply/2",
			says: []string{`outside.id1 is absent, want "web"`}, alsoBy: []string{"crash-after/2"}},
		{name: "an outside id is kept in memory until it is saved", scenario: idInMemory, rule: "differs", foundBy: "crash-before/2",
			says: []string{"it dies", `outside.id\d is "web", want absent`}},
		{name: "generateName follows a cached list", scenario: generateName, rule: "differs", foundBy: "stale/1", quick: true,
			says: []string{"number 1, create configmaps web-", `ConfigMap web-\w+ should not exist`}},
		{name: "generateName is guarded by two caches", scenario: generateNameWithStatus, rule: "differs", foundBy: "stale-all/1",
			says: []string{`ConfigMap web-\w+ should not exist`}},
		{name: "a finalizer patch has no lock", scenario: unlockedFinalizer, rule: "differs", foundBy: "second-controller/1", quick: true,
			says: []string{"App web: metadata.finalizers lost .*second-controller, through patch apps web"}},
		{name: "a status patch has no lock", scenario: unlockedStatus, rule: "differs", foundBy: "second-controller/1",
			says: []string{"App web: status.conditions lost SecondController, through patch apps/status web"}},
		{name: "the outside create comes before the finalizer", scenario: createBeforeFinalizer, rule: "left-behind", foundBy: "delete/1", quick: true,
			says: []string{"left behind", `outside.id1 is "web", want absent`}},
		{name: "cleanup trusts the id in status", scenario: cleanupTrustsStatus, rule: "left-behind", foundBy: "crash-delete/2",
			says: []string{"left behind", `outside.id1 is "web", want absent`}},
		{name: "finished work is remembered by name", scenario: rememberedByName, rule: "differs", foundBy: "recreate/1",
			says: []string{"ConfigMap web is missing"}},
		{name: "only a new generation counts as a change", scenario: generationOnly, rule: "differs", foundBy: "relist",
			says: []string{`App web: status.phase is absent, want "Done"`}},
	}
}

func TestEachBugIsFoundAndItsTwinPasses(t *testing.T) {
	t.Parallel()
	for _, b := range bugs() {
		if testing.Short() && !b.quick {
			continue
		}
		t.Run(b.name, b.test)
	}
}

func (b bug) test(t *testing.T) {
	t.Parallel()
	report := check(t, b.scenario(false))
	t.Log(report.Err())
	finding := onlyFinding(t, report)
	assert.Equal(t, b.rule, finding.Rule)
	assert.Equal(t, b.foundBy, finding.Case)
	for _, pattern := range b.says {
		assert.Regexp(t, pattern, finding.Text)
	}
	passes(t, b.scenario(true))
}
