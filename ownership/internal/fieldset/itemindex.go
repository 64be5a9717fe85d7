package fieldset

import "slices"

// managedItem is one "k:" or "v:" member of a field set.
type managedItem struct {
	key, fields *node
	stored      *node // in the live list
	position    int   // of stored
	matched     bool  // to a desired item
	next        *managedItem
}

// itemIndex finds the managed items of one list in constant time.
type itemIndex struct {
	// names are the parts of the key that every desired item gives. Others may be left to a default.
	names []string
	// chains hold the items that are equal in those parts.
	chains map[string]*managedItem
}

func (p *parser) indexItems(fields, want *node) (index itemIndex, ok bool) {
	items := make([]managedItem, 0, len(fields.items))
	for i := range fields.items {
		switch member := &fields.items[i]; member.key[0] {
		case '.':
		case 'f':
			return index, false
		default:
			items = append(items, managedItem{key: p.parse(member.key[len("k:"):]), fields: member})
		}
	}
	for _, part := range items[0].key.items {
		if !slices.ContainsFunc(want.items, func(item node) bool { return item.member("", part.key) == nil }) {
			index.names = append(index.names, part.key)
		}
	}
	index.chains = make(map[string]*managedItem, len(items))
	for i := len(items) - 1; i >= 0; i-- {
		chain := index.chainOf(items[i].key)
		items[i].next, index.chains[chain] = index.chains[chain], &items[i]
	}
	return index, true
}

func (x itemIndex) chainOf(item *node) string {
	chain := item.text
	for _, name := range x.names {
		// A Go type may have left a zero out of the live item.
		if part := item.member("", name); !part.isZero() {
			chain += part.text
		}
	}
	return chain
}

// findStored notes where in the live list a managed item is.
func (x itemIndex) findStored(stored *node, position int) {
	for item := x.chains[x.chainOf(stored)]; item != nil; item = item.next {
		if item.stored == nil && identifies(item.key, stored, true) {
			item.stored, item.position = stored, position
		}
	}
}

// match returns the managed item for each desired one, or nil in its place. An item that leaves part of its key
// to a default gets what the fully named ones have left.
func (x itemIndex) match(want []node) []*managedItem {
	matches := make([]*managedItem, len(want))
	for _, exact := range [...]bool{true, false} {
		for i := range want {
			for item := x.chains[x.chainOf(&want[i])]; item != nil && matches[i] == nil; item = item.next {
				if !item.matched && identifies(item.key, &want[i], exact) {
					item.matched, matches[i] = true, item
				}
			}
		}
	}
	return matches
}

// identifies reports whether key is item's key or, in a set, its value. Unless exact, a part of the key
// that item lacks matches anything.
func identifies(key, item *node, exact bool) bool {
	switch {
	case key.kind != item.kind:
		return false
	case key.kind == '[':
		return slices.EqualFunc(key.items, item.items, func(a, b node) bool { return identifies(&a, &b, true) })
	case key.kind != '{':
		return key.equalsScalar(item)
	}
	for i := range key.items {
		part := &key.items[i]
		given := item.member("", part.key)
		missing := given == nil && exact && !part.isZero()
		differs := given != nil && !identifies(part, given, true)
		if missing || differs {
			return false
		}
	}
	return true
}
