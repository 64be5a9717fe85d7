package fieldset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Step leads from a field to one inside it.
type Step struct {
	// Name is that of a field or map key. For an item it is the item's key as managedFields write it, or
	// empty for any item.
	Name string `json:"name"`
	Item bool   `json:"item,omitempty"`
}

// Path leads from the root of an object to a field. With a step for any item, it is a pattern.
type Path []Step

// AnyItem is the step "[*]". It matches each item of a list, and each key of a map.
var AnyItem = Step{Item: true}

// Names returns the path through fields with these names.
func Names(names ...string) Path {
	path := make(Path, len(names))
	for i, name := range names {
		path[i] = Step{Name: name}
	}
	return path
}

func (s Step) matches(other Step) bool { return s == other || s == AnyItem || other == AnyItem }

func (p Path) then(step Step) Path { return append(slices.Clip(p), step) }

// Within reports whether p is outer, or leads into it.
func (p Path) Within(outer Path) bool {
	return len(p) >= len(outer) && slices.EqualFunc(p[:len(outer)], outer, Step.matches)
}

// WithinAny is Within for any of several paths.
func (p Path) WithinAny(outer []Path) bool { return slices.ContainsFunc(outer, p.Within) }

// Overlaps reports whether p is within one of others, or holds one.
func (p Path) Overlaps(others []Path) bool {
	return slices.ContainsFunc(others, func(other Path) bool { return p.Within(other) || other.Within(p) })
}

// InMetadata reports whether p leads into an object's own metadata.
func (p Path) InMetadata() bool { return len(p) > 0 && p[0] == Step{Name: "metadata"} }

// isTag reports whether p is one of an object's own labels or annotations.
func (p Path) isTag() bool {
	return len(p) == 3 && slices.ContainsFunc([]string{"labels", "annotations"}, func(field string) bool {
		return slices.Equal(p[:2], Names("metadata", field))
	})
}

// Parent returns p without its last step. The root is its own parent.
func (p Path) Parent() Path { return p[:max(len(p)-1, 0)] }

// String returns p in the notation of ParsePath. An item's key is a value, so every item is "[*]".
func (p Path) String() string {
	var b strings.Builder
	for i, step := range p {
		switch {
		case step.Item:
			b.WriteString("[*]")
		case step.Name == "" || strings.ContainsFunc(step.Name, needsQuotes):
			b.WriteString("[" + strconv.Quote(step.Name) + "]")
		case i == 0:
			b.WriteString(step.Name)
		default:
			b.WriteString("." + step.Name)
		}
	}
	return b.String()
}

// Strings returns paths as sorted text, each once.
func Strings(paths []Path) []string {
	var texts []string
	for _, p := range paths {
		texts = append(texts, p.String())
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_$", r)
}

// ParsePath reads a path such as `webhooks[*].clientConfig` or `metadata.annotations["a.b/c"]`.
func ParsePath(text string) (Path, error) {
	var path Path
	for rest := text; rest != "" || path == nil; {
		step, after, err := parseStep(rest, path == nil)
		if err != nil && path == nil {
			return nil, fmt.Errorf(`at its start: %w; write it as in "spec.replicas"`, err)
		}
		if err != nil {
			return nil, fmt.Errorf("after %q: %w", text[:len(text)-len(rest)], err)
		}
		path, rest = append(path, step), after
	}
	return path, nil
}

func parseStep(text string, first bool) (step Step, rest string, err error) {
	if rest, ok := strings.CutPrefix(text, "[*]"); ok && !first {
		return AnyItem, rest, nil
	}
	if strings.HasPrefix(text, `["`) {
		quoted, _ := strconv.QuotedPrefix(text[1:])
		name, err := strconv.Unquote(quoted)
		rest, closed := strings.CutPrefix(text[1+len(quoted):], "]")
		if err != nil || !closed {
			return Step{}, "", errors.New(`a quoted key must end with "]`)
		}
		return Step{Name: name}, rest, nil
	}
	if strings.HasPrefix(text, "[") && !first {
		return Step{}, "", errors.New(`a path cannot pick one item of a list; write [*] for each item, or ["key"] for a key of a map`)
	}
	name, dotted := strings.CutPrefix(text, ".")
	if end := strings.IndexFunc(name, needsQuotes); end >= 0 {
		name, rest = name[:end], name[end:]
	}
	if name == "" || dotted == first {
		return Step{}, "", errors.New(`expected a field name, [*] for each item, or ["key"] for a key with other characters than letters, digits, - and _`)
	}
	return Step{Name: name}, rest, nil
}
