package docs

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// repository holds the content of Markdown and compiled Go files, by path.
type repository struct {
	fs.FS
	pages, sources map[string]string
}

func load(t *testing.T, files fs.FS) repository {
	r := repository{FS: files, pages: map[string]string{}, sources: map[string]string{}}
	require.NoError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && !compiled(name) {
			return fs.SkipDir
		}
		into := map[string]map[string]string{".md": r.pages, ".go": r.sources}[path.Ext(name)]
		if into == nil || entry.IsDir() {
			return nil
		}
		content, err := fs.ReadFile(files, name)
		if !strings.HasPrefix(string(content), "//go:build ignore") {
			into[name] = string(content)
		}
		return err
	}))
	return r
}

// compiled is false for the folders that the go command skips, except the one that `make test-adoption` compiles.
func compiled(dir string) bool {
	base := path.Base(dir)
	return dir == "." || dir == "hack/adoption/testdata" || dir != "bin" && base != "testdata" && base[0] != '_' && base[0] != '.'
}

// block is a fenced block of a page.
type block struct {
	language, text string
	line           int
}

// split returns a page's fenced blocks, and the page with blank lines in their place.
func split(page string) (blocks []block, prose string) {
	lines := strings.Split(page, "\n")
	var open *block
	for i, line := range lines {
		language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence && open == nil:
			open = &block{language: language, line: i + 1}
		case fence:
			blocks, open = append(blocks, *open), nil
		case open != nil:
			open.text += line + "\n"
		default:
			continue
		}
		lines[i] = ""
	}
	return blocks, strings.Join(lines, "\n")
}

func TestTheManual(t *testing.T) {
	r := load(t, os.DirFS("../../.."))
	require.Contains(t, r.pages, "docs/adopting.md")
	for name, check := range map[string]func() []string{
		"shows only compiled code":    r.uncompiledCode,
		"links to what exists":        r.brokenLinks,
		"cites only tests that exist": r.unknownTests,
	} {
		t.Run(name, func(t *testing.T) {
			if problems := check(); len(problems) > 0 {
				assert.Fail(t, strings.Join(problems, "\n"))
			}
		})
	}
}
