package adoption

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/reconcilekit/reconcilekit"

// library is the working tree, committed to a temporary repository.
type library struct {
	commit string
	// env makes the go command fetch the module from there. That version exists nowhere else, so it goes into a
	// module cache of its own, which takes other modules from the user's.
	env []string
}

func publish(t *testing.T) library {
	const checkout = "../.."
	repository := t.TempDir()
	for name := range strings.SplitSeq(run(t, checkout, nil, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		if name == "" {
			continue
		}
		content, err := os.ReadFile(filepath.Join(checkout, name))
		if errors.Is(err, fs.ErrNotExist) { // Deleted, but not yet from the index.
			continue
		}
		require.NoError(t, err)
		write(t, filepath.Join(repository, name), content)
	}
	git := func(args ...string) string {
		env := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
		return run(t, repository, env, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	git("init", "--initial-branch=main")
	git("add", "--all")
	git("commit", "--message=Working tree")

	// The cache is kept, to spare unpacking every dependency again. Earlier runs' commits are not.
	cache := os.Getenv("ADOPTION_MODULE_CACHE")
	require.True(t, filepath.IsAbs(cache) && cache != goEnv(t, "GOMODCACHE"), "ADOPTION_MODULE_CACHE must be the absolute path of a folder of its own")
	for _, stale := range []string{path.Dir(module), "cache/download/" + path.Dir(module), "cache/vcs"} {
		require.NoError(t, os.RemoveAll(filepath.Join(cache, stale)))
	}
	return library{commit: git("rev-parse", "HEAD"), env: []string{
		"GOMODCACHE=" + cache,
		"GOFLAGS=" + goEnv(t, "GOFLAGS") + " -modcacherw",
		"GOPROXY=file://" + goEnv(t, "GOMODCACHE") + "/cache/download," + goEnv(t, "GOPROXY"),
		"GOPRIVATE=" + path.Dir(module),
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf",
		"GIT_CONFIG_VALUE_0=https://" + module,
	}}
}

func write(t *testing.T, file string, content []byte) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(t, os.WriteFile(file, content, 0o644))
}
