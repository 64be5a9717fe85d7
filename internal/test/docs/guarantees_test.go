package docs

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryGuaranteeHasItsTests(t *testing.T) {
	names := func(page, pattern string) (found []string) {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(content, -1) {
			found = append(found, string(match[1]))
		}
		return found
	}
	promises := names("../../../docs/guarantees.md", `(?m)^- \*\*(.+?)\.\*\*`)
	require.NotEmpty(t, promises)
	assert.Equal(t, promises, names("../README.md", "(?m)^\\| (.+?) \\| `(?:Test|Fuzz)"))
}
