package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Step acts on the cluster as a user or as another controller would. It must write through c, whose
// reads are never stale, and should keep its objects in namespace.
//
// It is called many times, so build its objects afresh each time. No pass runs until it returns, so it
// must not wait for one; ctx ends after a minute. It may be called on another goroutine than the test's,
// so return an error instead of calling t.Fatal.
type Step func(ctx context.Context, c client.Client, namespace string) error

// Scenario says what to check. It needs Steps, and either Setup or both For and New.
type Scenario struct {
	// Scheme holds the kinds in use. Nil means Options.Scheme, or else the built-in kinds.
	Scheme *runtime.Scheme

	// Setup builds new reconcilers and registers their controllers, as SetupWithManager does. Their
	// own watches, predicates and field indexes then decide when a pass runs. It is called for every
	// run and after every crash, and must not carry memory over from an earlier call. Of what it adds
	// to the manager only controllers are started, and recorded events are dropped.
	Setup func(manager.Manager) error

	// For and New replace Setup for a reconciler that needs only a client. A pass then follows every
	// change to an object of For's kind, and to anything that has an owner reference to one. A
	// reconciler with a Builder method, such as reconcile.Loop, keeps its predicate and rate limiter.
	For client.Object
	New func(client.Client) (reconcile.Reconciler, error)

	// Steps create, edit and delete objects. After each the controllers run until they settle, and the
	// state is compared with the undisturbed run's, so a step may also assert what the one before led
	// to. Whatever the steps created is deleted at the end: first what is reconciled, then the rest.
	Steps []Step

	// StandIn plays the controllers that envtest lacks: it may mark a Deployment available, or give a
	// Job its Pods. It is called whenever the reconciler has nothing more to do, and again until it
	// changes nothing. An error fails the run. Garbage collection is already provided.
	StandIn Step

	// Reset returns state outside the cluster to its starting point. It is called before each run,
	// except that the undisturbed run is repeated without it, to learn which values are allocated.
	Reset func(context.Context) error
	// Snapshot returns the state outside the cluster, as anything that encoding/json can marshal. It
	// is compared like an object, and must be back at its starting point when a run ends.
	Snapshot func(context.Context) (any, error)

	// Invariant must hold after each of the reconciler's writes, in every run. It sees the states in
	// between, which a crash would leave for others to find. It may only read.
	Invariant Step
	// CompareFresh adds a run that creates the steps' objects as the last step left them, without status. The
	// children that it gets must equal those of the edited objects, so a field that is never removed shows.
	CompareFresh bool

	// RealDelay is for a reconciler that reads the wall clock. A RequeueAfter up to this long is really waited
	// for, before a step counts as settled; longer ones fire at once. If it is zero, Check waits for up to three
	// seconds in the undisturbed runs and in any other that would otherwise fail. Negative means no waiting,
	// which is quicker for a reconciler that polls but never reads the clock.
	RealDelay time.Duration

	// Ignore lists what may differ between runs, or be left behind: a kind ("PersistentVolumeClaim"), a field
	// ("App.status.attempts", "App.status.conditions.message"), a list's entry by its name or type
	// ("App.status.conditions[Degraded]") or a part of the snapshot ("outside.log"). It must still stop changing.
	// Check refuses a pattern for an unknown kind. A child that ownership.Policy retains needs no entry.
	Ignore []string
	// Known maps a finding's Rule or Case to the reason why it is accepted. Such a finding is still
	// reported, but fails nothing. The report's summary names an entry that matches no finding.
	Known map[string]string

	// Only restricts the check to one fault ("crash-after") or one case, as a finding names it
	// ("crash-after/create configmaps web") or by the number of its write ("crash-after/3"). Skip leaves
	// out cases or faults; "idle-writes" in it allows writes at rest that change nothing.
	Only string
	Skip []string

	// Logf, such as a test's, is told of the progress: a line for each case.
	Logf func(format string, args ...any)

	// Options are the production manager's, if they affect what the reconciler reads. Only these are
	// used: Scheme, Client, NewClient, Controller.UsePriorityQueue, and the cache's default and
	// per-object selectors and transforms.
	Options manager.Options
}

func (s Scenario) validate() error {
	switch {
	case s.Setup != nil && (s.For != nil || s.New != nil):
		return errors.New("the scenario has Setup, so it cannot also have For or New")
	case s.Setup == nil && (s.For == nil || s.New == nil):
		return errors.New("the scenario needs Setup, or both For and New")
	case len(s.Steps) == 0:
		return errors.New("the scenario has no Steps")
	}
	if i := slices.IndexFunc(s.Steps, func(step Step) bool { return step == nil }); i >= 0 {
		return fmt.Errorf("step %d is nil", i+1)
	}
	if s.Only == ruleFresh && !s.CompareFresh {
		return fmt.Errorf("the case %q in Only needs CompareFresh", ruleFresh)
	}
	if !slices.Contains([]string{"", undisturbed, ruleFresh}, s.Only) {
		if err := validateCase("Only", s.Only); err != nil {
			return err
		}
	}
	for _, pattern := range s.Skip {
		if err := validateCase("Skip", pattern); err != nil && pattern != ruleIdleWrites && pattern != ruleFresh {
			return err
		}
	}
	return nil
}
