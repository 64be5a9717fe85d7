package docs

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

var (
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]^]+\]: +)([^)\s]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// brokenLinks lists the relative links whose file or heading does not exist.
func (r repository) brokenLinks() (problems []string) {
	for _, page := range slices.Sorted(maps.Keys(r.pages)) {
		_, prose := split(r.pages[page])
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose, ""), -1) {
			if target := match[1]; !strings.Contains(target, ":") && !r.resolves(page, target) {
				problems = append(problems, fmt.Sprintf("%s: the link to %s leads nowhere", page, target))
			}
		}
	}
	return problems
}

func (r repository) resolves(page, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	if file != "" {
		page = path.Join(path.Dir(page), file)
	}
	if _, err := fs.Stat(r, page); err != nil {
		return false
	}
	if anchor == "" || path.Ext(page) != ".md" {
		return true
	}
	_, prose := split(r.pages[page])
	return slices.ContainsFunc(heading.FindAllStringSubmatch(prose, -1), func(match []string) bool {
		return anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
	})
}

func TestOnlyLinksThatResolvePass(t *testing.T) {
	for text, passes := range map[string]bool{
		"[a](../README.md#the-go-api)": true,
		"[a](#here) [b](../docs/)":     true,
		"[a](https://example.com/x)":   true,
		"`New[T](client)`":             true,
		"[a](README.md)":               false,
		"[a](../README.md#here)":       false,
		"[a]: missing.md":              false,
	} {
		r := load(t, fstest.MapFS{
			"README.md": {Data: []byte("# The `Go` API\n")},
			"docs/a.md": {Data: []byte("## Here\n" + text)},
		})
		assert.Equal(t, passes, len(r.brokenLinks()) == 0, text)
	}
}
