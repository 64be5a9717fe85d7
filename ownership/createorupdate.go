package ownership

import (
	"context"
	"errors"
	"hash/maphash"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
	"github.com/reconcilekit/reconcilekit/ownership/internal/write"
)

// CreateOrUpdate is for a child whose content depends on what is stored, such as a password that is
// made once. mutate edits child, which holds a copy of the live object if there is one, and otherwise
// what the caller passed. It may run more than once: if the cache was behind or someone else wrote first,
// its result is dropped and it runs again on what is really stored.
//
// It sends one POST for a new child, one merge PATCH if mutate changed anything but the status, and
// otherwise nothing. Reads, ownership checks and errors are as for Apply. Of the Policy, Retain and Yield
// apply. On success child holds the live object. After a failure it may hold values that were never stored.
//
// Nothing stored says what mutate wants. So a write counts as a repair only if this process has brought about the same
// result, or sent the same patch, just before. The first after a restart is an update.
//
// Sync and SyncStages do not prune such a child, and Prune and Teardown do. Write a child with Apply or with this, not both.
func (c *Children) CreateOrUpdate(ctx context.Context, owner, child client.Object, mutate func() error) (changed bool, err error) {
	o, err := c.ownerOf(owner)
	if err != nil {
		return false, err
	}
	ch, err := c.writable(o, child)
	if err != nil {
		return false, err
	}
	m := &mutation{child: ch, mutate: mutate}
	err = m.run(ctx)
	return m.change.happened, ch.named(err)
}

// mutation is one call of CreateOrUpdate.
type mutation struct {
	*child
	mutate  func() error
	initial client.Object
	yield   []fieldset.Path

	live   childcache.View
	known  tracker.Facts
	change pendingChange
	// result and patch are hashes of what mutate last made of the child, and of the difference that this made.
	result, patch uint64
}

func (m *mutation) run(ctx context.Context) (err error) {
	if m.mutate == nil {
		return invalidChild(errors.New("mutate is nil"))
	}
	if err := canonical.ToJSONValues(m.desired); err != nil {
		return invalidChild(err)
	}
	if m.yield, err = m.yieldPaths(); err != nil {
		return err
	}
	m.initial = m.desired.DeepCopyObject().(client.Object)
	if m.live, m.known, err = m.c.cache.Get(ctx, m.ref); err != nil {
		return err
	}
	err = m.untilDone(ctx, &m.live, m.step)
	m.report(ctx, &m.change)
	if err != nil {
		return err
	}
	m.c.repairs.Wrote(m.anyContent())
	m.c.repairs.Wrote(m.sameResult())
	if m.change.happened {
		m.c.repairs.Wrote(m.samePatch())
	}
	return m.fillUnlessContested(m.anyContent().Desired, m.live)
}

// anyContent is what repairs are counted under. What mutate makes of a child includes others' fields, so it changes
// with them, and a contest that was tied to it would end at each such change.
func (m *mutation) anyContent() tracker.Attempt { return m.attempt(m.withPolicy(0)) }

// sameResult and samePatch tell a repair from an update. Each is remembered under a key of its own.
func (m *mutation) sameResult() tracker.Attempt {
	return tracker.Attempt{Child: m.attempt(0).Child + 1, Desired: m.result}
}

func (m *mutation) samePatch() tracker.Attempt {
	return tracker.Attempt{Child: m.attempt(0).Child + 2, Desired: m.patch}
}

func (m *mutation) step(ctx context.Context) (next, error) {
	if !m.live.Exists() {
		return m.create(ctx)
	}
	wasApplied := m.Hash(m.live.Object) != ""
	rewritesManagedFields := wasApplied && !m.live.Live && !fieldset.Writable(m.live.Object)
	readsManagedFields := len(m.yield) > 0 && m.live.LacksManagedFields()
	if rewritesManagedFields || readsManagedFields || m.needsManagedFieldsToClaim(m.live) {
		return readLive, nil
	}
	relation, err := m.claim(ctx, m.live)
	if err != nil {
		return done, err
	}
	before, err := m.ref.Kind.Copy(m.live.Object, m.desired)
	if err != nil {
		return done, err
	}
	stored, _ := m.codec().Fingerprint(m.c.seed, before, nil) // What the server returned can be encoded.
	if err := m.edit(before); err != nil {
		return done, err
	}
	// A mutate that clears defaulted fields always seems to change something; one patch shows that it does not.
	version := m.versionHash(m.result, m.live.Object)
	knownNoop := version != 0 && version == m.known.VerifiedVersion
	sameContent := knownNoop || m.result == m.withPolicy(stored)
	if sameContent && m.Marked(m.live.Object) && !wasApplied {
		if !m.known.NotByApply {
			m.note(func(f *tracker.Facts) { f.NotByApply = true })
		}
		return done, nil
	}
	after := m.codec().Stored(m.desired).DeepCopyObject().(client.Object)
	patch, err := client.MergeFrom(before).Data(after)
	if err != nil {
		return done, invalidChild(err)
	}
	m.patch = maphash.Bytes(m.c.seed, patch)
	if err := m.begin(&m.change, m.action(relation), m.anyContent()); err != nil {
		return done, err
	}
	m.Mark(after, "")
	if wasApplied { // Or Sync would take it for a child of Apply that has lost its hash.
		after.SetManagedFields(fieldset.WithoutApply(before, m.Manager))
	}
	reply, err := m.writer().Patch(ctx, m.live, before, after, m.Manager)
	if err == nil && !reply.Changed {
		m.note(func(f *tracker.Facts) { f.VerifiedVersion, f.LastWriteWasNoop = version, true })
	}
	return m.wrote(reply, err)
}

func (m *mutation) action(relation marks.Relation) Action {
	switch {
	case relation == marks.Unowned, relation == marks.Inherited:
		return ActionAdopt
	case relation == marks.Stripped, m.c.repairs.Repeats(m.sameResult()), m.c.repairs.Repeats(m.samePatch()):
		return ActionRepair
	case m.OwnerID(m.live.Object) == "":
		return ActionAdopt
	}
	return ActionUpdate
}

func (m *mutation) create(ctx context.Context) (next, error) {
	if m.Owner.Deleting() {
		return done, ownerDeleting(m.Owner)
	}
	if err := m.begin(&m.change, ActionCreate, m.anyContent()); err != nil {
		return done, err
	}
	if err := m.edit(m.initial); err != nil {
		return done, err
	}
	obj := m.codec().Stored(m.desired).DeepCopyObject().(client.Object)
	m.ref.Kind.Identify(obj, m.Key)
	m.Mark(obj, "")
	// The caller's object may be left from an earlier call.
	obj.SetResourceVersion("")
	obj.SetUID("")
	obj.SetManagedFields(nil)
	reply, err := m.writer().Create(ctx, m.live, obj, m.Manager)
	if err == nil {
		stored, _ := m.codec().Fingerprint(m.c.seed, obj, nil) // It now has its defaults.
		m.result = m.withPolicy(stored)
	}
	return m.wrote(reply, err)
}

func (m *mutation) wrote(reply write.Reply, err error) (next, error) {
	then, err := afterWrite(m.live, done, err)
	if err == nil {
		m.change.add(m.live, reply)
		m.live = reply.View
	}
	return then, err
}

// edit runs mutate on a copy of from, in the caller's object.
func (m *mutation) edit(from client.Object) error {
	if err := m.ref.Kind.CopyInto(m.desired, from); err != nil {
		return err
	}
	m.ref.Kind.Identify(m.desired, m.Key)
	if err := m.mutate(); err != nil {
		return err
	}
	if client.ObjectKeyFromObject(m.desired) != m.Key.ObjectKey() {
		return invalidChild(errors.New("mutate changed its name or namespace"))
	}
	if err := errors.Join(canonical.ToJSONValues(m.desired), m.checkController()); err != nil {
		return invalidChild(err)
	}
	mayYield := len(m.yield) > 0 || m.isClusterRole()
	if mayYield && m.live.Exists() {
		if err := m.restoreYielded(from); err != nil {
			return invalidChild(err)
		}
	}
	want, err := m.fingerprints()
	m.result = want.all
	return err
}

// restoreYielded undoes what mutate did to the yielded fields that another manager has set, and to aggregated rules.
func (m *mutation) restoreYielded(before client.Object) error {
	edited := m.ref.Kind.Empty(&unstructured.Unstructured{}).(*unstructured.Unstructured)
	if err := m.ref.Kind.CopyInto(edited, m.codec().Stored(m.desired)); err != nil {
		return err
	}
	live := m.fieldsOf(before)
	yielded, err := fieldset.Yield(live, live.Like(edited.Object), m.yield)
	if err != nil {
		return err
	}
	if m.isClusterRole() && edited.Object["aggregationRule"] != nil {
		yielded.Left = append(yielded.Left, fieldset.Names("rules"))
	}
	edited.Object = fieldset.Graft(edited.Object, live.Only(yielded.Left), yielded.Left)
	return m.ref.Kind.MoveInto(m.desired, edited)
}
