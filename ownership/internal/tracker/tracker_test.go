package tracker

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// manualClock only counts the timers that it is asked for. The test sweeps.
type manualClock struct {
	*clocktesting.FakeClock
	timers int
}

func (c *manualClock) AfterFunc(time.Duration, func()) clock.Timer {
	c.timers++
	return nil
}

// scene is a Tracker, one child and one Source.
type scene struct {
	*Tracker
	time     *manualClock
	kind     *kinds.Kind
	key      kinds.Key
	watch    *Watch
	writer   Writer
	progress string
	cached   bool
	wakes    int
}

func newScene() *scene {
	s := &scene{time: &manualClock{FakeClock: clocktesting.NewFakeClock(time.Unix(1, 0))}, kind: kinds.New(schema.GroupVersionKind{Kind: "Child"})}
	s.Tracker = New(s.time, func(kinds.Key) bool { return s.cached })
	s.key = kinds.Key{Kind: s.kind.ID, Name: "web"}
	s.watch = &Watch{
		Wake:     func(types.NamespacedName) { s.wakes++ },
		Progress: func(kinds.Key) (string, bool) { return s.progress, s.progress != "uncovered" },
	}
	s.writer = Writer{OwnerID: "owner", Watch: s.watch, DropsEchoes: true}
	return s
}

// at returns the child at a version. With none it is absent.
func at(version string) metav1.Object {
	if version == "" {
		return nil
	}
	return &metav1.ObjectMeta{UID: "uid", ResourceVersion: version}
}

func (s *scene) write(from, to string) { s.writeDuring(from, to, func() {}) }

func (s *scene) writeDuring(from, to string, meanwhile func()) {
	s.Writing(s.key, s.writer, func() Result {
		meanwhile()
		return Result{Before: at(from), After: at(to), Changed: from != to, Gone: to == "", Watched: true}
	})
}

func (s *scene) event(from, to string) {
	s.Observe(s.key, Event{Watch: s.watch, Old: at(from), New: at(to), OwnerID: "owner", Wake: func() { s.wakes++ }})
}

func (s *scene) pass(d time.Duration) {
	for range d / SweepInterval {
		s.time.Step(SweepInterval)
		s.Sweep()
	}
}

func (s *scene) outdated(version string) bool {
	known := s.Snapshot(s.key)
	return known.LastWrite.Supersedes(at(version))
}

func (s *scene) children(owner string) []kinds.Key {
	return s.ChildrenOf(owner, func(kinds.Key, Facts) bool { return false })
}

func TestOnlyTheEchoOfOurOwnWriteWakesNobody(t *testing.T) {
	for name, c := range map[string]struct {
		story func(*scene)
		wakes int
	}{
		"another's create":       {func(s *scene) { s.event("", "1") }, 1},
		"our create":             {func(s *scene) { s.write("", "1"); s.event("", "1") }, 0},
		"our update":             {func(s *scene) { s.write("1", "2"); s.event("1", "2") }, 0},
		"our delete":             {func(s *scene) { s.write("1", ""); s.event("2", "") }, 0},
		"our replacement":        {func(s *scene) { s.write("1", ""); s.write("", "3"); s.event("2", ""); s.event("", "3") }, 0},
		"echo before the reply":  {func(s *scene) { s.writeDuring("1", "2", func() { s.event("1", "2") }) }, 0},
		"edit before our write":  {func(s *scene) { s.write("1", "3"); s.event("1", "2"); s.event("2", "3") }, 2},
		"edit after our write":   {func(s *scene) { s.write("1", "2"); s.event("1", "2"); s.event("2", "3") }, 1},
		"both in one event":      {func(s *scene) { s.write("1", "2"); s.event("1", "3") }, 1},
		"resync":                 {func(s *scene) { s.write("1", "2"); s.event("1", "2"); s.event("2", "2") }, 1},
		"delete after our write": {func(s *scene) { s.write("1", "2"); s.event("3", "") }, 1},
		"during a failed write":  {func(s *scene) { s.writeDuring("", "", func() { s.event("1", "2") }) }, 1},
		"second controller":      {func(s *scene) { s.writer.DropsEchoes = false; s.write("1", "2"); s.event("1", "2") }, 1},
		"stopped Source":         {func(s *scene) { s.Stop(s.watch); s.event("1", "2") }, 0},
		"end of a lingering child": {func(s *scene) {
			s.Writing(s.key, s.writer, func() Result { return Result{Before: at("1")} })
			s.event("2", "")
		}, 1},
		"another's version in our reply": {func(s *scene) {
			s.Writing(s.key, s.writer, func() Result { return Result{Before: at("1"), After: at("2"), Watched: true} })
			s.event("1", "2")
		}, 1},
	} {
		s := newScene()
		c.story(s)
		assert.Equal(t, c.wakes, s.wakes, name)
	}
}

func TestWriteThatPanicsReleasesItsEvents(t *testing.T) {
	s := newScene()
	assert.Panics(t, func() { s.writeDuring("1", "2", func() { s.event("1", "2"); panic("in a client wrapper") }) })
	s.event("2", "3")
	assert.Equal(t, 2, s.wakes)
}

func TestVersionsFromBeforeOurWritesAreOutdatedEvenIfTheyAreNoNumbers(t *testing.T) {
	for _, v := range [][]string{{"9", "10", "11", "12"}, {"d", "c", "b", "a"}} {
		s := newScene()
		s.write(v[0], v[1])
		s.write(v[1], v[2])
		s.event(v[0], v[1])
		s.Cached(s.key, at(v[1]))
		laterMayBeEarlier := v[3] == "a"
		assert.Equal(t, []bool{true, true, false, laterMayBeEarlier}, []bool{s.outdated(v[0]), s.outdated(v[1]), s.outdated(v[2]), s.outdated(v[3])}, v)
		s.event(v[1], v[2])
		assert.Zero(t, s.Snapshot(s.key).LastWrite, v)
	}
}

func TestDeletedChildIsOutdatedUntilItShowsItsDeletion(t *testing.T) {
	s := newScene()
	s.write("1", "")
	known := s.Snapshot(s.key)
	assert.True(t, known.LastWrite.Supersedes(at("1")))
	assert.False(t, known.LastWrite.Supersedes(&metav1.ObjectMeta{UID: "uid", DeletionTimestamp: &metav1.Time{}}))
	assert.False(t, known.LastWrite.Supersedes(&metav1.ObjectMeta{UID: "successor"}))
}

func TestIndexFollowsAChildFromOwnerToOwner(t *testing.T) {
	s := newScene()
	s.write("", "2")
	assert.Equal(t, []kinds.Key{s.key}, s.children("owner"), "before any cache has it")
	s.event("1", "")
	assert.Len(t, s.children("owner"), 1, "the end of its predecessor")

	s.Observe(s.key, Event{Watch: s.watch, New: at("3"), OwnerID: "other", Wake: func() {}})
	assert.Empty(t, s.children("owner"))
	assert.Len(t, s.children("other"), 1)
	s.event("4", "")
	assert.Zero(t, s.Len())
}

func TestOwnerIsWokenWhenTheEventOfItsCreateIsOverdue(t *testing.T) {
	for progress, wakes := range map[string]int{"4": 0, "5": 1, "9": 1, "uncovered": 0, "": 3, "no number": 3} {
		s := newScene()
		s.progress = progress
		s.write("", "5")
		s.pass(3 * SweepInterval)
		assert.Equal(t, wakes, s.wakes, "the cache is at %q", progress)
		s.pass(time.Hour)
		assert.Zero(t, s.Len(), progress)
	}
}

func TestRecordLastsAsLongAsForgettingItWouldCost(t *testing.T) {
	const brief, long, forever = 15 * time.Second, 31 * time.Minute, 0
	note := func(facts Facts) func(*scene) {
		return func(s *scene) { s.Note(s.key, func(f *Facts) { *f = facts }) }
	}
	for name, c := range map[string]struct {
		story  func(*scene)
		goneIn time.Duration
	}{
		"verified":            {note(Facts{VerifiedVersion: 1}), brief},
		"hidden from a cache": {note(Facts{MissingFromCache: true}), long},
		"spares a write":      {note(Facts{LastWriteWasNoop: true}), long},
		"awaited by an owner": {func(s *scene) { s.WakeOnChange(s.key, s.watch, types.NamespacedName{}) }, long},
		"Source has stopped":  {func(s *scene) { s.event("", "1"); note(Facts{LastWriteWasNoop: true})(s); s.Stop(s.watch) }, brief},
		"gone from the cache": {note(Facts{CacheLacksManagedFields: true}), 2 * brief},
		"still in the cache":  {func(s *scene) { s.cached = true; note(Facts{CacheLacksManagedFields: true})(s) }, forever},
		"watched by a Source": {func(s *scene) { s.event("", "1") }, forever},
	} {
		s := newScene()
		c.story(s)
		s.pass(c.goneIn * 3 / 4)
		assert.NotZero(t, s.Len(), name)
		if c.goneIn == forever {
			s.pass(time.Hour)
			assert.NotZero(t, s.Len(), name)
			continue
		}
		s.pass(c.goneIn/4 + SweepInterval)
		assert.Zero(t, s.Len(), name)
	}
}

func TestRecordInUseDoesNotExpire(t *testing.T) {
	s := newScene()
	s.Note(s.key, func(f *Facts) { f.VerifiedVersion = 1 })
	for range 10 {
		s.pass(3 * SweepInterval)
		require.NotZero(t, s.Snapshot(s.key).VerifiedVersion)
	}
	s.writeDuring("1", "2", func() { s.pass(time.Hour) })
	assert.True(t, s.outdated("1"))
}

func TestTimerRunsOnlyWhileThereIsSomethingToSweep(t *testing.T) {
	s := newScene()
	s.event("", "1")
	assert.Zero(t, s.time.timers)
	s.Stop(s.watch)
	s.Note(s.key, func(*Facts) {})
	assert.Equal(t, 1, s.time.timers)
	s.pass(time.Minute)
	armed := s.time.timers
	s.pass(time.Minute)
	assert.Equal(t, armed, s.time.timers)
}

func TestWaiterIsWokenOnceAndOutlastsAnotherSource(t *testing.T) {
	s, stopped := newScene(), &Watch{Wake: func(types.NamespacedName) { t.Error("a stopped Source was asked for a pass") }}
	for _, watch := range []*Watch{s.watch, stopped, s.watch} {
		s.WakeOnChange(s.key, watch, types.NamespacedName{Name: "owner"})
	}
	s.Stop(stopped)
	s.WakeWaiters(s.key)
	s.WakeWaiters(s.key)
	assert.Equal(t, 1, s.wakes)
}

func TestForgettingAKindLeavesOtherKindsAndWritesInFlight(t *testing.T) {
	s := newScene()
	writing := s.key
	for i := range 200 { // Enough for the maps to be rebuilt on the way.
		s.key.Name = fmt.Sprint(i)
		s.event("", "1")
	}
	other := kinds.Key{Kind: &schema.GroupKind{Kind: "Other"}}
	s.key = other
	s.event("", "1")
	s.key = writing
	s.writeDuring("", "2", func() { s.ForgetKind(s.kind) })
	assert.ElementsMatch(t, []kinds.Key{other, writing}, s.children("owner"))
}
