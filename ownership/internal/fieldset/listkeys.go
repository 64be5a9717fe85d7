package fieldset

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// listKeys says how the items of one list are told apart.
type listKeys struct {
	// names are the sorted fields of an item's key. A set has none: its items are their own keys.
	names []string
	// defaults hold what the server puts in a part of the key that an item leaves out.
	defaults map[string]value.Value
}

// listKeysOf learns a list's keys from the items that have managers. It returns nil if none has.
func listKeysOf(o owners) *listKeys {
	var keys *listKeys
	note := func(m owner, element fieldpath.PathElement) {
		if keys == nil {
			// This is the one part of a key that has a default in Kubernetes' own kinds.
			keys = &listKeys{defaults: map[string]value.Value{"protocol": value.NewValueInterface("TCP")}}
		}
		if element.Key != nil {
			keys.learn(m, element)
		}
	}
	for _, m := range o {
		if m.inside != nil {
			m.inside.Members.Iterate(func(element fieldpath.PathElement) { note(m, element) })
			m.inside.Children.Iterate(func(element fieldpath.PathElement) { note(m, element) })
		}
	}
	if keys != nil {
		slices.Sort(keys.names)
	}
	return keys
}

func (k *listKeys) learn(m owner, element fieldpath.PathElement) {
	item, granular := m.inside.Children.Get(element)
	for _, part := range *element.Key {
		if !slices.Contains(k.names, part.Name) {
			k.names = append(k.names, part.Name)
		}
		// Whoever added an item manages the parts of its key that they gave. Any other part is a default.
		added := granular && m.inside.Members.Has(element)
		if added && !item.Members.Has(fieldpath.FieldNameElement(part.Name)) {
			k.defaults[part.Name] = part.Value
		}
	}
}

// element returns what stands for item in managedFields.
func (k *listKeys) element(item any) fieldpath.PathElement {
	fields, isMap := item.(map[string]any)
	if !isMap || len(k.names) == 0 {
		return fieldpath.ValueElement(value.NewValueInterface(item))
	}
	var key []value.Field
	for _, name := range k.names {
		if given := fields[name]; given != nil {
			key = append(key, value.Field{Name: name, Value: value.NewValueInterface(given)})
		} else if fallback := k.defaults[name]; fallback != nil {
			key = append(key, value.Field{Name: name, Value: fallback})
		}
	}
	return fieldpath.KeyElement(key...)
}
