package adoption

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/internal/test/process"
)

func command(dir string, env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = append(append(cmd.Environ(), "GOWORK=off"), env...)
	return cmd
}

// run returns what a command printed on its standard output.
func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := command(dir, env, name, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}

func goEnv(t *testing.T, name string) string {
	t.Helper()
	return run(t, ".", nil, "go", "env", name)
}

// program is a command that runs until it is stopped or the test ends.
type program struct {
	*process.Process
	logFile string
}

func start(t *testing.T, env []string, name string, args ...string) *program {
	t.Helper()
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	cmd := command(dir, env, name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	started, err := process.Start(cmd)
	require.NoError(t, err)
	require.NoError(t, log.Close())
	p := &program{Process: started, logFile: log.Name()}
	t.Cleanup(func() {
		p.stop()
		if t.Failed() {
			t.Logf("%s\n%s", cmd, p.log(t))
		}
	})
	return p
}

func (p *program) stop() { p.Stop(30 * time.Second) }

func (p *program) log(t *testing.T) string {
	t.Helper()
	content, err := os.ReadFile(p.logFile)
	require.NoError(t, err)
	return string(content)
}

func (p *program) awaitLog(t *testing.T, text string) {
	t.Helper()
	for timeout := time.After(3 * time.Minute); !strings.Contains(p.log(t), text); {
		select {
		case <-p.Done():
			t.Fatalf("it exited without logging %q: %v", text, p.Wait())
		case <-timeout:
			t.Fatalf("it has not logged %q", text)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
