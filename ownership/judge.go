package ownership

import (
	"encoding/json"
	"hash/maphash"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/plan"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
)

// fingerprints are hashes of the desired child that hold for this process only.
type fingerprints struct {
	content uint64
	all     uint64 // the content, the Policy and the owner
}

func (ch *child) fingerprints() (fingerprints, error) {
	content, err := ch.codec().Fingerprint(ch.c.seed, ch.desired, nil)
	return fingerprints{content, ch.withPolicy(content)}, invalidChild(err)
}

func (ch *child) withPolicy(content uint64) uint64 {
	return maphash.Comparable(ch.c.seed, struct {
		content         uint64
		kind, ownerKind *kinds.Kind
		owner, yield    string
		strategy        Strategy
		retain          bool
	}{content, ch.ref.Kind, ch.Owner.Kind, ch.Owner.ID, strings.Join(ch.policy.Yield, "\n"), ch.policy.OnChange, ch.Retain})
}

// verification is what the tracker's verified hashes are made of.
type verification struct {
	desired, liveContent uint64
	uid                  types.UID
	resourceVersion      string
}

// versionHash is zero for an object that has no versions.
func (ch *child) versionHash(desired uint64, live client.Object) uint64 {
	if !childcache.HasVersions(live) {
		return 0
	}
	return maphash.Comparable(ch.c.seed, verification{desired: desired, uid: live.GetUID(), resourceVersion: live.GetResourceVersion()})
}

func (a *applier) contentHash() uint64 {
	content, _ := a.codec().Fingerprint(a.c.seed, a.live.Object, a.desired) // What the server returned can be encoded.
	return maphash.Comparable(a.c.seed, verification{desired: a.want.all, uid: a.live.GetUID(), liveContent: content})
}

// verified reports whether this very version of the child is known to need nothing.
func (ch *child) verified(want fingerprints, live client.Object, known tracker.Facts) bool {
	if live == nil || known.VerifiedVersion == 0 {
		return false
	}
	return known.VerifiedVersion == ch.versionHash(want.all, live) && !ch.handoverPending()
}

func (a *applier) rememberVerified(writeWasNoop bool) {
	version, content := a.versionHash(a.want.all, a.live.Object), a.contentHash()
	a.note(func(f *tracker.Facts) {
		f.VerifiedVersion, f.VerifiedContent = version, content
		f.LastWriteWasNoop = f.LastWriteWasNoop || writeWasNoop
		f.CacheLacksManagedFields = f.CacheLacksManagedFields || a.cacheLacksManagedFields
	})
	a.c.repairs.Wrote(a.attempt(a.want.all))
}

// judge gathers the facts that decide the next step.
func (a *applier) judge() (state plan.State, err error) {
	state = plan.State{Exists: a.live.Exists(), RepairOnly: a.repairOnly, KeepContent: a.policy.OnChange == Keep}
	if !state.Exists {
		return state, nil
	}
	live := a.live.Object
	state.Marked, state.RetentionDiffers = a.Marked(live), a.RetentionDiffers(live)
	if state.KeepContent {
		state.Marked = state.Marked && a.Hash(live) != "" // Or Sync would never prune it.
		return state, nil
	}
	state.HasLegacyFields = a.succession().Pending(live)
	if a.live.LacksManagedFields() {
		mayHaveLegacyFields := len(a.c.opts.LegacyManagers) > 0 && a.known.VerifiedContent == 0
		state.NeedsManagedFields = mayHaveLegacyFields || len(a.yield) > 0 || a.mayDropHeadless() || a.mayEmptyAPart()
	} else {
		state.NeedsManagedFields = state.HasLegacyFields && !fieldset.Writable(live)
	}
	state.Content, err = a.compare()
	return state, err
}

func (a *applier) compare() (plan.Content, error) {
	live := a.live.Object
	if !a.hashIsCurrent() {
		if a.isResultOfEarlierCall() {
			return plan.Intact, nil
		}
		return plan.Changed, nil
	}
	contentUnchanged := a.known.VerifiedContent != 0 && a.known.VerifiedContent == a.contentHash()
	// A Go type may lack the very field of an unstructured child that was edited.
	cacheShowsEveryField := !kinds.IsUnstructured(a.desired) || kinds.IsUnstructured(live)
	canTellMore := !cacheShowsEveryField && !a.live.LacksManagedFields()
	intact := false
	switch {
	case contentUnchanged && !canTellMore:
		intact = true
	case childcache.ComparesByValue(live):
		intact = childcache.SameValues(a.codec(), a.desired, live)
	case a.live.LacksManagedFields():
		return plan.Unknown, nil
	default:
		want, err := a.sentJSON()
		if err != nil {
			return 0, err
		}
		applies := fieldset.Applies{Manager: a.Manager, APIVersion: a.ref.Kind.GVK.GroupVersion().String(), Custom: !a.ref.Kind.Builtin}
		intact = applies.Intact(live.GetManagedFields(), want, a.codec().JSON(live, a.desired))
	}
	if intact {
		return plan.Intact, nil
	}
	return plan.Drifted, nil
}

// sentJSON returns what an apply would set now.
func (a *applier) sentJSON() (string, error) {
	manifest, err := a.manifest()
	if err != nil || manifest.Document == nil {
		return a.codec().JSON(a.desired, nil), err
	}
	text, err := json.Marshal(manifest.Document)
	return string(text), err
}

// isResultOfEarlierCall is true if the caller has passed the live object back. Applying that would make us own
// every default in it.
func (a *applier) isResultOfEarlierCall() bool {
	if a.desired.GetResourceVersion() == "" {
		return false
	}
	content, err := a.codec().Fingerprint(a.c.seed, a.live.Object, nil)
	return err == nil && content == a.want.content
}

// hashIsCurrent reports whether the desired child is the one last applied.
func (a *applier) hashIsCurrent() bool {
	stored := a.Hash(a.live.Object)
	return stored == a.hash || stored == a.carryingHash()
}

// carryingHash is stored when an apply holds yielded fields that the desired child lacks. It depends on
// Policy.Yield, so that those fields go once they are no longer listed.
func (a *applier) carryingHash() string {
	if len(a.yield) == 0 {
		return a.hash
	}
	return a.hash + "." + canonical.ShortHash([]byte(strings.Join(fieldset.Strings(a.yield), "\n")))[:8]
}

func (a *applier) succession() fieldset.Succession {
	return fieldset.Succession{
		Manager: a.Manager, Interim: a.InterimManager, Legacy: a.c.opts.LegacyManagers, Owner: a.Owner.GetUID(),
		Builtin: a.ref.Kind.Builtin, InterimIsCurrent: a.updated,
	}
}

// action says what kind of change a write to the child in this state is.
func (a *applier) action(state plan.State) Action {
	if !state.Exists {
		return ActionCreate
	}
	live := a.live.Object
	// If our label or hash has been removed, the other still shows that we wrote the child before.
	neverWritten := a.OwnerID(live) == "" && a.Hash(live) == "" && !fieldset.Applied(live, a.Manager)
	hashRemoved := a.Hash(live) == "" && a.MadeByApply(live)
	switch {
	case a.relation == marks.Unowned, a.relation == marks.Inherited, neverWritten:
		return ActionAdopt
	case a.c.repairs.Repeats(a.attempt(a.want.all)) && !a.OwnerVersionDiffers(live):
		return ActionRepair
	case state.RetentionDiffers, state.HasLegacyFields, a.OwnerVersionDiffers(live):
		return ActionUpdate
	case state.KeepContent, state.Content != plan.Changed, hashRemoved:
		return ActionRepair
	}
	return ActionUpdate
}
