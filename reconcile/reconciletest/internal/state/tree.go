// Package state turns objects and outside state into trees that can be compared between runs, learns what
// varies anyway, and words the differences.
package state

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Outside is the branch of a state that holds what is not in the cluster. Kinds are capitalised.
const Outside = "outside"

var (
	timePattern = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?`)
	uidPattern  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// Tree is JSON prepared for comparison. A value is a Tree or a scalar, and never empty. A list is a
// Tree too, whose keys are in brackets: see entryKeys. A state is a Tree by kind, then by name.
type Tree map[string]any

// Only returns the state with one branch.
func (t Tree) Only(branch string) Tree { return Tree{branch: t[branch]} }

// Placeholder stands for a value, and is printed without quotes.
type Placeholder string

// Normaliser removes from JSON what cannot be the same in two runs.
type Normaliser struct {
	// Ignore holds patterns such as "App.status.conditions[Degraded].message".
	Ignore []string
	// NameUID returns what to put in place of a UID.
	NameUID func(uid string) string
}

// Normalise turns an object of the kind root, or the outside state, into a Tree. It is nil if nothing is left.
func (n Normaliser) Normalise(root string, value any) any {
	return n.normalise(patterns(n.Ignore).after(root), value)
}

func (n Normaliser) normalise(ignored patterns, value any) any {
	if ignored.matched() {
		return nil
	}
	t := Tree{}
	put := func(name string, value any) {
		if value != nil {
			t[name] = value
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			put(name, n.normalise(ignored.inMember(name), member))
		}
	case []any:
		// Ignored entries go first, so that they do not decide how the others are keyed.
		value = slices.DeleteFunc(slices.Clone(value), func(entry any) bool { return ignored.inEntry(entry).matched() })
		for i, name := range entryKeys(value) {
			put(name, n.normalise(ignored.inEntry(value[i]), value[i]))
		}
	case string:
		if value == "" {
			return nil
		}
		return n.mask(value)
	default:
		return value
	}
	if len(t) == 0 {
		return nil
	}
	return t
}

// mask replaces times and UIDs.
func (n Normaliser) mask(s string) string {
	if len(s) < len("2006-01-02T15:04:05") {
		return s
	}
	s = timePattern.ReplaceAllString(s, "<time>")
	if n.NameUID == nil {
		return s
	}
	return uidPattern.ReplaceAllStringFunc(s, n.NameUID)
}

// identities are the fields by which a list's entries are known.
func identities() []string { return []string{"name", "type"} }

// entryKeys names a list's entries by their name or type, as in "[Ready]", if those tell them apart.
// Otherwise the keys are "[#0]" and so on, and entries are matched by content, in any order.
func entryKeys(list []any) []string {
	for _, identity := range identities() {
		var keys []string
		for _, entry := range list {
			fields, _ := entry.(map[string]any)
			if id, _ := fields[identity].(string); id != "" && !slices.Contains(keys, "["+id+"]") {
				keys = append(keys, "["+id+"]")
			}
		}
		if len(keys) == len(list) {
			return keys
		}
	}
	keys := make([]string, len(list))
	for i := range list {
		keys[i] = fmt.Sprintf("[#%d]", i)
	}
	return keys
}

func isAnonymous(name string) bool { return strings.HasPrefix(name, "[#") }

// Verbatim turns JSON into a Tree in which order and times count.
func Verbatim(value any) any {
	t := Tree{}
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			t[name] = Verbatim(member)
		}
	case []any:
		for i, entry := range value {
			t[fmt.Sprintf("[%d]", i)] = Verbatim(entry)
		}
	default:
		return value
	}
	return t
}

// SortLists makes a snapshot independent of the order in which a Go map gave its entries.
func SortLists(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			SortLists(member)
		}
	case []any:
		for _, entry := range value {
			SortLists(entry)
		}
		slices.SortFunc(value, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	return value
}
