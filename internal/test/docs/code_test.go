package docs

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

var skippedLines = regexp.MustCompile(`(?m)^\s*// \.\.\.\s*$`)

func squeeze(code string) string { return strings.Join(strings.Fields(code), "") }

// uncompiledCode lists the Go blocks that no single Go file contains, whitespace aside. A line "// ..." stands for
// any lines.
func (r repository) uncompiledCode() (problems []string) {
	var sources []string
	for _, source := range r.sources {
		sources = append(sources, squeeze(source))
	}
	for _, page := range slices.Sorted(maps.Keys(r.pages)) {
		blocks, _ := split(r.pages[page])
		for _, b := range blocks {
			parts := skippedLines.Split(b.text, -1)
			if b.language == "go" && !slices.ContainsFunc(sources, func(source string) bool { return containsInOrder(source, parts) }) {
				problems = append(problems, fmt.Sprintf("%s:%d: this block is in no compiled Go file", page, b.line))
			}
		}
	}
	return problems
}

func containsInOrder(source string, parts []string) bool {
	for _, part := range parts {
		var found bool
		if _, source, found = strings.Cut(source, squeeze(part)); !found {
			return false
		}
	}
	return true
}

func TestOnlyBlocksOfCompiledFilesPass(t *testing.T) {
	for code, passes := range map[string]bool{
		"one( )\n\n  two()":        true,
		"one()\n// ...\nthree()":   true,
		"one()\nthree()":           false,
		"three()\n// ...\none()":   false,
		"one()\n// ...\nelsewhere": false,
		"inTestdata()":             false,
		"ignored()":                false,
	} {
		r := load(t, fstest.MapFS{
			"README.md":       {Data: []byte("```sh\nmake\n```\n```go\n" + code + "\n```\n")},
			"a.go":            {Data: []byte("one()\ntwo()\nthree()\n")},
			"b.go":            {Data: []byte("elsewhere\n")},
			"c.go":            {Data: []byte("//go:build ignore\nignored()\n")},
			"a/testdata/a.go": {Data: []byte("inTestdata()\n")},
		})
		assert.Equal(t, passes, len(r.uncompiledCode()) == 0, code)
	}
}
