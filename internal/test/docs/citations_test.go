package docs

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

var (
	testName = regexp.MustCompile(`\b(?:Test|Fuzz|Example|Benchmark)[A-Z_]\w*`)
	function = regexp.MustCompile(`(?m)^func (\w+)\(`)
	// A name that the code has as a string, such as the reason TestFailed, is not a test's.
	literal = regexp.MustCompile(`"(Test\w+)"`)
)

// unknownTests lists the tests, fuzz tests, examples and benchmarks that a page names and no file declares.
func (r repository) unknownTests() (problems []string) {
	declared := map[string]bool{}
	for _, source := range r.sources {
		for _, match := range slices.Concat(function.FindAllStringSubmatch(source, -1), literal.FindAllStringSubmatch(source, -1)) {
			declared[match[1]] = true
		}
	}
	for _, page := range slices.Sorted(maps.Keys(r.pages)) {
		for _, name := range testName.FindAllString(r.pages[page], -1) {
			if !declared[name] {
				problems = append(problems, fmt.Sprintf("%s: there is no %s", page, name))
			}
		}
	}
	return problems
}

func TestOnlyCitationsOfDeclaredTestsPass(t *testing.T) {
	for text, passes := range map[string]bool{
		"Tests of a LocustTest: `TestWorks/subtest`": true,
		"`TestWork`":            false,
		"the reason TestFailed": true,
		"FuzzWorks":             false,
		"ExampleLoop_Gone":      false,
	} {
		r := load(t, fstest.MapFS{
			"README.md": {Data: []byte(text)},
			"a.go":      {Data: []byte(`const reason = "TestFailed"`)},
			"a_test.go": {Data: []byte("// FuzzWorks\nfunc TestWorks(t *testing.T) {}\n")},
		})
		assert.Equal(t, passes, len(r.unknownTests()) == 0, text)
	}
}
