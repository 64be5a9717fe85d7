package fieldset

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Applies is what Intact needs to know of our applies of one object.
type Applies struct {
	Manager, APIVersion string
	// Custom is true for a kind that can store nulls, empty lists and schemaless maps.
	Custom bool
}

// Intact reports whether entries list, under our name, every field that the JSON object want sets. live is the
// JSON of the object that they belong to.
//
// Whoever changes or removes a field takes it from us. So if want is what we last applied, this proves that an apply
// would change nothing, without comparing values that the server may have normalised. Whatever cannot be
// understood counts as drift.
func (a Applies) Intact(entries []metav1.ManagedFieldsEntry, want, live string) bool {
	ours := applyEntry(entries, a.Manager)
	if ours == nil || ours.APIVersion != a.APIVersion {
		return false
	}
	if ours.FieldsType != fieldsV1 && ours.FieldsType != compactType {
		return false
	}
	p := parsers.Get().(*parser)
	defer p.release()
	fields, wanted := p.parse(string(jsonOf(ours))), p.parse(want)
	if !p.isFieldSet(fields) || wanted == nil {
		return false
	}
	check := driftCheck{parser: p, custom: a.Custom, entries: entries, ours: ours}
	return check.members(wanted, fields, p.parse(live))
}

// isFieldSet checks the FieldsV1 format: objects all the way down, with keys that name path elements.
func (p *parser) isFieldSet(n *node) bool {
	if n == nil || n.kind != '{' {
		return false
	}
	for i := range n.items {
		if item := &n.items[i]; !p.isPathElement(item) || !p.isFieldSet(item) {
			return false
		}
	}
	return true
}

// isPathElement leaves out "i:", which the API server does not write.
func (p *parser) isPathElement(n *node) bool {
	switch prefix, rest, _ := strings.Cut(n.key, ":"); {
	case n.key == ".":
		return len(n.items) == 0
	case prefix == "k":
		id := p.parse(rest)
		return id != nil && id.kind == '{' && len(id.items) > 0
	case prefix == "v":
		return p.parse(rest) != nil
	}
	return strings.HasPrefix(n.key, "f:")
}

// isLeaf is true for a path that is managed with nothing managed below it.
func isLeaf(fields *node) bool {
	onlyItself := len(fields.items) == 1 && fields.items[0].key == "."
	return len(fields.items) == 0 || onlyItself
}

// driftCheck walks the desired object, our field set and the live object side by side.
type driftCheck struct {
	parser  *parser
	custom  bool
	entries []metav1.ManagedFieldsEntry
	ours    *metav1.ManagedFieldsEntry
	others  []*node  // the other entries' field sets, parsed when first needed
	path    []string // the field set's keys down to here
}

func (d *driftCheck) members(want, fields, live *node) bool {
	nextField, nextLive := 0, 0
	for i := range want.items {
		member := &want.items[i]
		managed, stored := fields.memberFrom(&nextField, "f:", member.key), live.memberFrom(&nextLive, "", member.key)
		if !d.member(member, managed, stored) {
			return false
		}
	}
	return true
}

func (d *driftCheck) member(want, fields, live *node) bool {
	// No field set lists a null, or an empty list whose items are merged by key, although they were applied.
	// Nor does it list a struct that holds only those.
	emptyList := want.kind == '[' && len(want.items) == 0
	switch {
	case fields != nil:
		return d.value(want, fields, live)
	case want.isNull():
		return live.isNull()
	case want.kind == '{' && len(want.items) > 0 && live != nil:
		d.path = append(d.path, "f:"+want.key)
		defer func() { d.path = d.path[:len(d.path)-1] }()
		return d.members(want, nil, live)
	case !emptyList:
		return false
	case live == nil:
		return !d.custom
	}
	return len(live.items) == 0 || d.othersManageBelow("f:"+want.key)
}

func (d *driftCheck) value(want, fields, live *node) bool {
	if len(want.items) == 0 {
		return true
	}
	d.path = append(d.path, fields.key)
	defer func() { d.path = d.path[:len(d.path)-1] }()
	switch {
	case isLeaf(fields):
		return d.whole(want, live)
	case want.kind == '{':
		return d.members(want, fields, live)
	}
	return d.items(want, fields, live)
}

// whole judges a collection that we manage as a leaf. In a built-in kind that is an atomic one, and if it
// differs, admission has rewritten it. In a custom kind it may also be what is left of a schemaless map once
// all its members have been taken from us.
func (d *driftCheck) whole(want, live *node) bool {
	if !d.custom {
		return !d.othersManageBelow()
	}
	if want.kind == '[' && len(live.children()) < len(want.items) {
		return false
	}
	for i, next := 0, 0; want.kind == '{' && i < len(want.items); i++ {
		if member := &want.items[i]; !member.isNull() && live.memberFrom(&next, "", member.key) == nil {
			return false
		}
	}
	return !d.othersManageBelow()
}

// othersManageBelow reports whether another manager has something inside the current path, extended by more.
func (d *driftCheck) othersManageBelow(more ...string) bool {
	if d.others == nil {
		d.others = make([]*node, len(d.entries))
		for i := range d.entries {
			if entry := &d.entries[i]; entry != d.ours && entry.Subresource != "status" {
				d.others[i] = d.parser.parse(string(jsonOf(entry)))
			}
		}
	}
	path := slices.Concat(d.path, more)
	return slices.ContainsFunc(d.others, func(fields *node) bool {
		for _, key := range path {
			fields = fields.member("", key)
		}
		return fields != nil && !isLeaf(fields)
	})
}

// items judges a list that is merged by key or by value: we must manage each item, and they must be stored
// in our order, for moving an item takes it from nobody.
func (d *driftCheck) items(want, fields, live *node) bool {
	index, ok := d.parser.indexItems(fields, want)
	if !ok {
		return false
	}
	for i := range live.children() {
		index.findStored(&live.items[i], i)
	}
	previous := -1
	for i, managed := range index.match(want.items) {
		if managed == nil {
			return false
		}
		if managed.stored != nil {
			if managed.position < previous {
				return false
			}
			previous = managed.position
		}
		if !d.value(&want.items[i], managed.fields, managed.stored) {
			return false
		}
	}
	return true
}
