package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/metric"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
)

// Options configures New. The zero value works.
type Options struct {
	// Kinds are what Source watches and Prune searches, as in &appsv1.Deployment{}. Children of these
	// kinds are read from a cache: Source's, or else the client's if it has one. A child of any other
	// kind costs a GET per pass, starts no watch and is never pruned. A metadata-only kind is watched
	// and pruned as such, and read with a GET.
	Kinds []client.Object
	// OptionalKinds are Kinds whose CRD may be absent, or come and go while the operator runs. Ask
	// [Children.Serves] before you build such a child. Source looks for each in discovery every ten
	// seconds, which needs no right to read CRDs. Without Source they are not cached.
	//
	// Grant the same RBAC as for Kinds. If a kind is served at the start and cannot be listed, the manager's
	// cache never syncs, as for any kind.
	OptionalKinds []client.Object

	// Policy says how each child is treated. It is asked for each child of each call, CreateOrUpdate too, so
	// keep it cheap. Before a deletion it is asked about the stored child, in the Go form that Kinds has.
	// Nil means the zero Policy. New refuses it together with OnChange.
	Policy func(owner, desired client.Object) Policy
	// OnChange is a short form of Policy, for one that sets only the Strategy.
	OnChange func(desired client.Object) Strategy
	// Adopt decides whether to take an object that has a child's name and no controller. Nil refuses.
	// It may be called concurrently. See [MadeBy].
	Adopt func(live client.Object) bool
	// Ready judges each child of Sync and SyncStages. An error that classifies as Blocked or Terminal means
	// failed; any other means not yet. Nil means CheckReady.
	Ready func(live client.Object) error
	// LegacyManagers are the field managers that wrote the children before this library did. By
	// default that is the program's name: for a Kubebuilder project "manager", or "main" under `make run`.
	// Their fields become ours, at the cost of one more PATCH, so any that the desired child does not
	// set go, replicas too. That happens once for a child: what is later written under such a name stays.
	LegacyManagers []string
	// CrossNamespace allows children that cannot have an owner reference: those in another namespace
	// than the owner's, and cluster-scoped ones under a namespaced owner. They are owned by label.
	// The garbage collector does not remove them, so call Prune or Teardown in a finalizer's cleanup.
	CrossNamespace bool

	// Observe is called after each write that changed something. It may be called concurrently.
	Observe func(context.Context, Change)
	// Recorder, if set, gets an event on the owner for each repair, adoption, replacement and prune.
	Recorder events.EventRecorder
	// MaxRepairs is how often one child may be repaired in a minute before it counts as contested: see
	// [ErrContested]. Zero means 10, and a negative number no limit.
	MaxRepairs int

	// APIReader serves the reads that must not come from a cache. Nil means the API reader of Source's
	// cluster, or else the client, asked for an unstructured object, which by default it does not cache.
	APIReader client.Reader
}

const defaultMaxRepairs = 10

// Children writes and prunes the children of any number of owners. It is safe for concurrent use.
// Make one for a controller and keep it, for it remembers what it has written and verified.
type Children struct {
	client  client.Client
	opts    Options
	names   *marks.Names
	cache   *childcache.Reader
	repairs *tracker.Repairs
	writes  *prometheus.CounterVec
	seed    maphash.Seed
}

// New returns a Children that writes through c. It sends no request.
//
// name is a DNS subdomain of at most 128 characters, such as "app.example.com". It is the field manager
// and the prefix of every label and annotation written, so keep it for good and give each controller its own.
func New(c client.Client, name string, opts Options) (*Children, error) {
	children, err := newChildren(c, name, opts, clock.RealClock{})
	if err != nil {
		return nil, fmt.Errorf("ownership: %w", err)
	}
	return children, nil
}

func newChildren(c client.Client, name string, opts Options, timer clock.WithDelayedExecution) (*Children, error) {
	switch problems := validation.IsDNS1123Subdomain(name); {
	case kinds.IsNil(c):
		return nil, errors.New("the client is nil")
	case len(problems) > 0:
		return nil, fmt.Errorf("name %q is not a DNS subdomain: %s", name, strings.Join(problems, "; "))
	case len(name) > marks.MaxManagerLength:
		return nil, fmt.Errorf("name %q is longer than a field manager's %d characters", name, marks.MaxManagerLength)
	case slices.Contains(opts.LegacyManagers, ""):
		return nil, errors.New("LegacyManagers holds an empty name")
	case opts.Policy != nil && opts.OnChange != nil:
		return nil, errors.New("both Policy and OnChange are set; return the Strategy from Policy, as Policy.OnChange")
	}
	if opts.Ready == nil {
		opts.Ready = CheckReady
	}
	writes, err := metric.Counter("reconcile_child_writes_total", "Writes that changed a child.", "manager", "kind", "action")
	if err != nil {
		return nil, err
	}
	names := marks.NewNames(name)
	cache := childcache.New(c, opts.APIReader, names, timer)
	for i, obj := range opts.Kinds {
		if err := cache.Add(obj, false); err != nil {
			return nil, fmt.Errorf("Kinds[%d]: %w", i, err) //nolint:staticcheck // It begins with a field's name.
		}
	}
	for i, obj := range opts.OptionalKinds {
		if err := cache.Add(obj, true); err != nil {
			return nil, fmt.Errorf("OptionalKinds[%d]: %w", i, err)
		}
	}
	return &Children{
		client: c, opts: opts, names: names, cache: cache, writes: writes, seed: maphash.MakeSeed(),
		repairs: tracker.NewRepairs(cmp.Or(opts.MaxRepairs, defaultMaxRepairs), timer),
	}, nil
}

// made reports whether c came from New.
func (c *Children) made() bool { return c != nil && c.client != nil }
