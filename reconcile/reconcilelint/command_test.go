package reconcilelint_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis/analysistest"
)

const (
	kitModule      = "github.com/reconcilekit/reconcilekit"
	foundSomething = 3 // the command's exit code
)

// TestCommand builds the cases against the real controller-runtime and reconcilekit, which
// keeps the stand-ins honest. It compiles those, so it is slow on an empty build cache.
func TestCommand(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles controller-runtime")
	}
	t.Parallel()
	project, tool := realProject(t), buildCommand(t)
	cases, gopath := standInProject(t)
	want := findings(run(t, cases, foundSomething, gopath, tool, "./..."))
	require.NotEmpty(t, want)
	require.Equal(t, want, findings(run(t, project, foundSomething, nil, tool, "./...")))
}

func slow(t *testing.T) {
	t.Helper()
	if os.Getenv("RECONCILEKIT_SLOW") != "1" {
		t.Skip("set RECONCILEKIT_SLOW=1 to run it")
	}
	t.Parallel()
}

func TestSlowFixesCompileAndLeaveFewerFindings(t *testing.T) {
	slow(t)
	project, tool := realProject(t), buildCommand(t)
	before := findings(run(t, project, foundSomething, nil, tool, "./..."))
	run(t, project, 0, nil, tool, "-fix", "./...")
	// Code that does not compile would give another exit code.
	require.Less(t, len(findings(run(t, project, foundSomething, nil, tool, "./..."))), len(before))
}

func TestSlowAVetToolFindsTheSameAndNoticesAMarkerInAPackageThatIsNotImported(t *testing.T) {
	slow(t)
	tool := buildCommand(t)
	cases, gopath := standInProject(t)
	want := findings(run(t, cases, foundSomething, gopath, tool, "./..."))
	require.Equal(t, want, findings(run(t, cases, 1, gopath, "go", "vet", "-vettool="+tool, "./...")))

	require.Contains(t, strings.Join(want, "\n"), "owner/owner.go")
	marker := "package roles\n\n// +kubebuilder:rbac:groups=*,resources=*,verbs=*\n"
	require.NoError(t, os.WriteFile(filepath.Join(cases, "rbac", "roles", "admin.go"), []byte(marker), 0o600))
	require.Empty(t, run(t, cases, 0, gopath, "go", "vet", "-vettool="+tool, "./rbac/owner"))
}

// standInProject copies the cases and the stand-ins. It returns the folder of the cases, and the environment that builds them.
func standInProject(t *testing.T) (dir string, env []string) {
	t.Helper()
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(analysistest.TestData())))
	return filepath.Join(copied, "src", "example.com"), []string{"GO111MODULE=off", "GOPATH=" + copied}
}

func buildCommand(t *testing.T) string {
	t.Helper()
	tool := filepath.Join(t.TempDir(), "reconcilelint")
	// go vet starts the tool for every dependency, and under the race detector each run lingers for a second.
	run(t, ".", 0, nil, "go", "build", "-race=false", "-o", tool, "./cmd/reconcilelint")
	return tool
}

// realProject copies the cases into a module with the library's own requirements.
func realProject(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	mod, err := os.ReadFile(filepath.Join(root, "go.mod"))
	if errors.Is(err, os.ErrNotExist) {
		t.Skip("needs a checkout of the whole repository")
	}
	require.NoError(t, err)
	sum, err := os.ReadFile(filepath.Join(root, "go.sum"))
	require.NoError(t, err)

	dir := filepath.Join(t.TempDir(), "example.com")
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(analysistest.TestData(), "src", "example.com"))))
	text := strings.Replace(string(mod), "module "+kitModule, "module example.com", 1) +
		fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", kitModule, root)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte(text), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.sum"), sum, 0o600))
	return dir
}

func run(t *testing.T, dir string, exitCode int, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	cmd.Env = append(append(cmd.Environ(), "GOWORK=off"), env...)
	out, err := cmd.CombinedOutput()
	require.Equal(t, exitCode, cmd.ProcessState.ExitCode(), "%s %v: %v\n%s", name, args, err, out)
	return string(out)
}

// Drivers differ in how much of the path they print.
var finding = regexp.MustCompile(`\w+/\w+\.go:\d+:\d+: .*`)

func findings(output string) []string {
	return slices.Sorted(slices.Values(finding.FindAllString(output, -1)))
}
