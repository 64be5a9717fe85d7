package reconciletest_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// bug is a reconciler with one mistake that operators really make, and its corrected twin.
type bug struct {
	name     string
	scenario func(fixed bool) Scenario
	// foundBy is the first case that fails, and says are patterns that its report matches.
	foundBy string
	says    []string
	// alsoBy are later cases that must fail too, each when run alone.
	alsoBy []string
	quick  bool // checked with -short too
}

func bugs() []bug {
	return []bug{
		{name: "a list is built from a Go map", scenario: listFromMap, foundBy: "undisturbed", quick: true,
			says: []string{"does not rest", `ConfigMap web: data.value changed from "[a-d ]+" to "[a-d ]+"`}},
		{name: "CreateOrUpdate replaces the whole spec", scenario: wholeSpec, foundBy: "undisturbed",
			says: []string{"does not rest", "update deployments web is sent although it changes nothing"}},
		{name: "a condition gets a new time on every pass", scenario: freshTransitionTime, foundBy: "undisturbed",
			says: []string{"does not rest", `App web: status.conditions\[0\].lastTransitionTime changed`}},
		{name: "an error with a request id is saved, which wakes the loop", scenario: requestID, foundBy: "undisturbed",
			says: []string{"never settles", `App web: status.phase changed from "refused, request \d+"`}},
		{name: "a child is not watched", scenario: unwatchedChild, foundBy: "undisturbed",
			says: []string{"does not rest", `App web: status.phase changed from "Waiting" to "Ready"`, "a watch or a requeue was missing"}},
		{name: "a typed predicate filters every kind", scenario: typedPredicate, foundBy: "undisturbed",
			says: []string{"panicked on ConfigMap web", "interface conversion", `specimens_test.go:\d+`}},
		{name: "a child in another namespace has no cleanup", scenario: crossNamespaceChild, foundBy: "undisturbed",
			says: []string{"left behind", "ConfigMap default/converges-[a-z0-9]+, created by the reconciler, still exists"}},
		{name: "a Job is deleted with the default policy", scenario: orphanedPods, foundBy: "undisturbed",
			says: []string{"left behind", "Pod web, created by the stand-in, still exists"}},
		{name: "a password is made once per process", scenario: passwordPerProcess, foundBy: "restart",
			says: []string{"a restart changes", `Secret web: data.password changed from \(hidden\) to \(hidden\)`}},
		{name: "cleanup counts on seeing the deletion", scenario: cleanupWithoutFinalizer, foundBy: "offline",
			says: []string{"left behind", `outside.id1 is "web", want absent`}},
		{name: "the generation is recorded before the work", scenario: generationFirst, foundBy: "500/2",
			says: []string{"number 2, create configmaps web", "ConfigMap web is missing"}},
		{name: "cleanup fails on a record that is already gone", scenario: cleanupRejects404, foundBy: "500/2",
			says: []string{"the deletion at the end", `App web is still held by the finalizers \[example.com/cleanup\]`, "404"}},
		{name: "every 4xx is terminal", scenario: clientErrorsAreTerminal, foundBy: "429/1",
			says: []string{"fails for good", `App web: status.phase is absent, want "Done"`}},
		{name: "a conflict is dropped behind a predicate", scenario: droppedConflict, foundBy: "conflict/1", quick: true,
			says: []string{"number 1, update apps/status web", `App web: status.phase is absent, want "Done"`}},
		{name: "status says started before the outside call", scenario: startedTooEarly, foundBy: "lost-reply/2",
			says: []string{`outside.id1 is absent, want "web"`}, alsoBy: []string{"crash-after/2"}},
		{name: "an outside id is kept in memory until it is saved", scenario: idInMemory, foundBy: "crash-before/2",
			says: []string{"it dies", `outside.id\d is "web", want absent`}},
		{name: "generateName follows a cached list", scenario: generateName, foundBy: "stale/1", quick: true,
			says: []string{"number 1, create configmaps web-", `ConfigMap web-\w+ should not exist`}},
		{name: "generateName is guarded by two caches", scenario: generateNameWithStatus, foundBy: "stale-all/1",
			says: []string{`ConfigMap web-\w+ should not exist`}},
		{name: "a finalizer patch has no lock", scenario: unlockedFinalizer, foundBy: "second-controller/1", quick: true,
			says: []string{"App web: metadata.finalizers lost .*second-controller, through patch apps web"}},
		{name: "a status patch has no lock", scenario: unlockedStatus, foundBy: "second-controller/1",
			says: []string{"App web: status.conditions lost SecondController, through patch apps/status web"}},
		{name: "the outside create comes before the finalizer", scenario: createBeforeFinalizer, foundBy: "delete/1", quick: true,
			says: []string{"left behind", `outside.id1 is "web", want absent`}},
		{name: "cleanup trusts the id in status", scenario: cleanupTrustsStatus, foundBy: "crash-delete/2",
			says: []string{"left behind", `outside.id1 is "web", want absent`}},
		{name: "finished work is remembered by name", scenario: rememberedByName, foundBy: "recreate/1",
			says: []string{"ConfigMap web is missing"}},
		{name: "only a new generation counts as a change", scenario: generationOnly, foundBy: "relist",
			says: []string{`App web: status.phase is absent, want "Done"`}},
	}
}

func TestEachBugIsFoundAndItsTwinPasses(t *testing.T) {
	t.Parallel()
	for _, b := range bugs() {
		if testing.Short() && !b.quick {
			continue
		}
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			err := converges(t, b.scenario(false))
			require.Error(t, err)
			t.Log(err)
			for _, pattern := range append(b.says, rerun(b.foundBy)) {
				assert.Regexp(t, pattern, err.Error())
			}
			for _, name := range b.alsoBy {
				s := b.scenario(false)
				s.Only = name
				assert.Regexp(t, rerun(name), converges(t, s))
			}
			passes(t, b.scenario(true))
		})
	}
}

// The test above holds each bug against Converges and each twin against Check. This one does the reverse.
func TestSlowCheckFindsEachBugAndConvergesPassesItsTwin(t *testing.T) {
	testcluster.Slow(t)
	t.Parallel()
	for _, b := range bugs() {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			report := check(t, b.scenario(false))
			require.Error(t, report.Err())
			for _, pattern := range b.says {
				assert.Regexp(t, pattern, report.Err().Error())
			}
			assert.NoError(t, converges(t, b.scenario(true)))
		})
	}
}

func rerun(name string) string { return regexp.QuoteMeta(`set Scenario.Only to "` + name + `"`) }
