package status

import (
	"cmp"
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Pass follows one in-memory object through a reconcile, so that its final status is stored
// whatever was saved on the way.
type Pass struct {
	before, obj client.Object
	// version is obj's resourceVersion, as far as the writes that Pass knows of explain it.
	version string
	// saves are the statuses that were saved on the way. exact says that the last is the whole
	// status at version, and unsure that the server may hold one of which nothing is known.
	saves         []document
	exact, unsure bool
	// outdated is as in history.
	outdated int

	// Latest is the newest resourceVersion that a save saw.
	Latest string
}

type passKey struct{}

// Follow starts a Pass for obj, whose stored status is before's. The context that it returns is how the Pass
// hears of a handler's own Save: one from a stale copy leaves no trace on the object.
func Follow(ctx context.Context, before, obj client.Object) (context.Context, *Pass) {
	p := &Pass{before: before, obj: obj, version: obj.GetResourceVersion()}
	return context.WithValue(ctx, passKey{}, p), p
}

// passOf returns the Pass in ctx if it follows obj itself, and not another object or a copy.
func passOf(ctx context.Context, obj client.Object) *Pass {
	if p, ok := ctx.Value(passKey{}).(*Pass); ok && p.obj == obj {
		return p
	}
	return nil
}

// Wrote accounts for a write that moved obj's resourceVersion but left its status alone.
func (p *Pass) Wrote() { p.version = p.obj.GetResourceVersion() }

// note accounts for a save of obj as it was at version.
func (p *Pass) note(version string, s saved, err error) {
	if err != nil {
		p.unsure = true // The write may have landed all the same.
		p.Checkpoint()
	}
	if s.sent == nil {
		return
	}
	p.moveTo(version)
	doc := s.sent
	if s.Exact { // The reply still has what was cleared before the caller made its copy.
		doc = knownIn(storedDocument(s.Stored), append([]document{doc, storedDocument(p.before)}, p.saves...))
	}
	p.saves, p.exact = append(p.saves, doc), s.Exact
	p.version, p.Latest = p.obj.GetResourceVersion(), s.Stored.GetResourceVersion()
}

// moveTo accounts for a read or a write that Pass did not see, if one has moved obj to version.
func (p *Pass) moveTo(version string) (moved bool) {
	if version == p.version {
		return false
	}
	// A stale read brings nothing of others', and our saves since must still be undone.
	if order, err := resourceversion.CompareResourceVersion(version, cmp.Or(p.Latest, p.version)); err == nil && order >= 0 {
		p.outdated = 1 + len(p.saves)
	}
	p.version = version
	return true
}

// Checkpoint notes obj's status as possibly stored, if a write that Pass did not see may have done that.
func (p *Pass) Checkpoint() {
	if p.moveTo(p.obj.GetResourceVersion()) {
		p.unsure = true
	}
	if p.unsure {
		if doc, err := documentOf(p.obj); err == nil { // Save reports the error.
			p.saves, p.exact = append(p.saves, doc), false
		}
	}
}

// Save stores obj's status, unless it is known to be stored already.
func (p *Pass) Save(ctx context.Context, c client.Client) error {
	if !Has(p.obj) {
		return nil
	}
	if len(p.saves) == 0 && reflect.DeepEqual(value(p.before), value(p.obj)) {
		return nil
	}
	first, err := documentOf(p.before)
	if err != nil {
		return err
	}
	h := history{append([]document{first}, p.saves...), p.outdated}
	if p.exact && !p.unsure {
		h = history{bases: p.saves[len(p.saves)-1:]}
	}
	s, err := save(ctx, c, h, p.obj)
	if s.sent != nil {
		p.Latest = s.Stored.GetResourceVersion()
	}
	return err
}
