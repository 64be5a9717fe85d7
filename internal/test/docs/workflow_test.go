package docs

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// CONTRIBUTING.md promises this.
func TestTheWorkflowRunsTheTargetsOfTheCIScript(t *testing.T) {
	script, err := os.ReadFile("../../../.ci/run")
	require.NoError(t, err)
	want := []string{"test-plugin"}
	for _, match := range regexp.MustCompile(`(?m)^\t?step ([\w.-]+)`).FindAllSubmatch(script, -1) {
		want = append(want, string(match[1]))
	}

	content, err := os.ReadFile("../../../.github/workflows/ci.yaml")
	require.NoError(t, err)
	var workflow struct {
		Jobs map[string]struct {
			Strategy struct{ Matrix struct{ Targets []string } }
		}
	}
	require.NoError(t, yaml.Unmarshal(content, &workflow))
	assert.ElementsMatch(t, want, strings.Fields(strings.Join(workflow.Jobs["make"].Strategy.Matrix.Targets, " ")))
}
