package adoption

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
)

// steps are the files of testdata/steps, in the order of docs/adopting.md.
var steps = []struct {
	name    string
	removes []string
	// upgrade marks a step whose operator replaces the scaffolded one on a cluster.
	upgrade bool
}{
	{name: "before"},
	{name: "backoff"},
	{name: "predicates"},
	{name: "finalizer"},
	{name: "conditions"},
	{name: "ownership"},
	{name: "reconcile", upgrade: true},
	{name: "loop", removes: []string{"Reconcile", "finalize", "syncAndReport"}, upgrade: true},
}

// The manual may quote these files, on the ground that they are compiled.
func TestEveryStepIsTaken(t *testing.T) {
	files, err := filepath.Glob("testdata/steps/*")
	require.NoError(t, err)
	var taken []string
	for _, step := range steps {
		taken = append(taken, "testdata/steps/"+step.name+".go")
	}
	assert.ElementsMatch(t, files, taken)
}

func TestAdoption(t *testing.T) {
	if os.Getenv("ADOPTION_MODULE_CACHE") == "" {
		t.Skip("run `make test-adoption`")
	}
	logf.SetLogger(logr.Discard())
	lib := publish(t)
	p := scaffold(t, lib)
	api, goMod := p.apiFiles(t), p.read(t, "go.mod")
	linesBefore := p.countLines(t, "Reconcile", "SetupWithManager")
	scaffolded := p.buildOperator(t)
	c := startCluster(t, p)

	p.get(t)
	for _, step := range steps {
		passed := t.Run(step.name, func(t *testing.T) {
			p.edit(t, step.name, step.removes)
			p.compile(t, "build", "./internal/...")
			if step.upgrade {
				c.upgrade(t, scaffolded, p.buildOperator(t))
			}
		})
		if !passed {
			break
		}
	}
	if !t.Failed() {
		t.Run("the loop is short", func(t *testing.T) {
			lines := p.countLines(t, "SetupWithManager", "newLoop", "sync")
			t.Logf("%d lines of code, from %d", lines, linesBefore)
			assert.LessOrEqual(t, lines, 35)
		})
		t.Run("the project's suite tests the loop", func(t *testing.T) {
			p.copy(t, "testdata/memcached_controller_test.go", "internal/controller/memcached_controller_test.go")
			p.compile(t, "test", "-vet=off", "-count=1", "./internal/controller", "-ginkgo.fail-on-empty")
		})
		t.Run("the API types and the CRD are untouched", func(t *testing.T) {
			p.generate(t)
			assert.Equal(t, api, p.apiFiles(t))
		})
		t.Run("go.mod gains one line", func(t *testing.T) {
			run(t, p.dir, lib.env, "go", "mod", "tidy")
			lines := strings.Split(p.read(t, "go.mod"), "\n")
			ours := slices.Index(lines, "\t"+module+" "+p.version)
			require.NotEqual(t, -1, ours, "no direct requirement of %s %s in %q", module, p.version, lines)
			assert.Equal(t, goMod, strings.Join(slices.Delete(lines, ours, ours+1), "\n"))
		})
	}
	t.Run("go run can fetch the Locust operator, and it starts", func(t *testing.T) {
		// With -n, go fetches and loads all that it would compile, and refuses a go.mod that rules out `go run`.
		run(t, t.TempDir(), lib.env, "go", "run", "-n", module+"/examples/locust@"+lib.commit)
		file := filepath.Join(t.TempDir(), "locust")
		p.compile(t, "build", "-ldflags=-s -w", "-o", file, module+"/examples/locust")
		operator := start(t, []string{"KUBECONFIG=" + c.Kubeconfig}, file, "--install-crd")
		operator.awaitLog(t, "Starting workers")
		require.NoError(t, c.Get(t.Context(), key("", "locusttests.locust.io"), object("apiextensions.k8s.io/v1", "CustomResourceDefinition")))
	})
	t.Run("the user's module cache never saw the library", func(t *testing.T) {
		for _, pattern := range []string{module + "@" + p.version, "cache/download/" + module + "/@v/" + p.version + ".*"} {
			traces, err := filepath.Glob(filepath.Join(goEnv(t, "GOMODCACHE"), pattern))
			require.NoError(t, err)
			assert.Empty(t, traces)
		}
	})
}
