package state

import (
	"slices"
	"strconv"
	"strings"
)

// patterns is what is left to match of the ignore patterns, at some depth of an object. A pattern is consumed
// from the front instead of being split, since a key may hold dots.
type patterns []string

// Root returns the kind that a pattern is about, or Outside.
func Root(pattern string) string {
	if end := strings.IndexAny(pattern, ".["); end >= 0 {
		return pattern[:end]
	}
	return pattern
}

func (p patterns) matched() bool { return slices.Contains(p, "") }

// after returns the rest of each pattern that begins with one of the spellings.
func (p patterns) after(spellings ...string) (rests patterns) {
	for _, pattern := range p {
		for _, spelling := range spellings {
			if rest, ok := strings.CutPrefix(pattern, spelling); ok {
				rests = append(rests, rest)
			}
		}
	}
	return rests
}

func (p patterns) inMember(name string) patterns {
	if len(p) == 0 {
		return nil
	}
	return p.after("."+name, "["+strconv.Quote(name)+"]")
}

// inEntry keeps the patterns as they are too: one that names no entry is about all of them.
func (p patterns) inEntry(entry any) patterns {
	if len(p) == 0 {
		return nil
	}
	spellings := []string{"", "[*]"}
	fields, _ := entry.(map[string]any)
	for _, identity := range identities() {
		if id, ok := fields[identity].(string); ok {
			spellings = append(spellings, "["+id+"]")
		}
	}
	if text, ok := entry.(string); ok {
		spellings = append(spellings, "["+text+"]")
	}
	return p.after(spellings...)
}
