package reconcilelint_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestCustomBuild runs "golangci-lint custom" with the manual's two files. It compiles all of golangci-lint.
func TestCustomBuild(t *testing.T) {
	golangciLint := os.Getenv("GOLANGCI_LINT")
	if golangciLint == "" {
		t.Skip("run by make test-plugin")
	}
	project := realProject(t)
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	build := strings.Replace(manualFile(t, ".custom-gcl.yml"), "../reconcilekit", root, 1)
	require.NoError(t, os.WriteFile(filepath.Join(project, ".custom-gcl.yml"), []byte(build), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(project, ".golangci.yml"), []byte(manualFile(t, ".golangci.yml")), 0o600))

	version := "v" + os.Getenv("GOLANGCI_LINT_VERSION")
	require.Contains(t, build, "version: "+version+"\n", "the manual must name the version that is tested")
	run(t, project, 0, cloneFromModule(t, version), golangciLint, "custom")

	lint := func(exitCode int, args ...string) string {
		args = append([]string{"run", "--allow-parallel-runners", "--enable-only=reconcilelint",
			"--max-issues-per-linter=0", "--max-same-issues=0", "--uniq-by-line=false", "--output.text.print-issued-lines=false"}, args...)
		return run(t, project, exitCode, []string{"GOLANGCI_LINT_CACHE=" + t.TempDir()}, filepath.Join(project, "custom-gcl"), args...)
	}
	// The command ends a message with the check's name, and golangci-lint begins it so.
	inGolangciForm := regexp.MustCompile(`(?m)(:\d+:\d+: )(.*) \((\w+)\)(; to silence.*)?$`)
	output := run(t, project, foundSomething, nil, buildCommand(t), "-sleep=false", "./...")
	want := findings(inGolangciForm.ReplaceAllString(output, "$1$3: $2$4 (reconcilelint)"))
	require.NotEmpty(t, want)
	require.Equal(t, want, findings(lint(1, "./...")), "it finds what the command does, but for the check that the manual disables")

	before := findings(lint(1, "./writeerror"))
	lint(1, "--fix", "./writeerror")
	after := lint(1, "./writeerror")
	require.NotContains(t, after, "typecheck")
	require.Less(t, len(findings(after)), len(before), "it applies the fixes")
}

// manualFile returns the block of the manual that begins with a comment that names the file.
func manualFile(t *testing.T, name string) string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/lint.md")
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(manual), "```yaml\n# "+name+"\n")
	require.True(t, found, "the manual has no block for %s", name)
	block, _, _ := strings.Cut(rest, "```")
	return block
}

// cloneFromModule makes a repository of golangci-lint's Go module, and returns the environment in which git clones
// that in place of GitHub's. The test then needs only a Go proxy, and builds source whose checksum Go has verified.
func cloneFromModule(t *testing.T, version string) []string {
	t.Helper()
	module := "github.com/golangci/golangci-lint/v2@" + version
	repo := t.TempDir()
	run(t, repo, 0, nil, "go", "mod", "download", module)
	source := strings.TrimSpace(run(t, repo, 0, nil, "go", "list", "-m", "-f={{.Dir}}", module))
	require.NoError(t, os.CopyFS(repo, os.DirFS(source)))
	noUserConfig := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}
	run(t, repo, 0, noUserConfig, "git", "init", "--quiet", "--initial-branch="+version)
	run(t, repo, 0, noUserConfig, "git", "add", "--force", ".")
	run(t, repo, 0, noUserConfig, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message="+version)
	return []string{
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repo + ".insteadOf",
		"GIT_CONFIG_VALUE_0=https://github.com/golangci/golangci-lint.git",
	}
}
