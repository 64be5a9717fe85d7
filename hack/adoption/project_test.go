package adoption

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const image = "memcached:1.6.26-alpine3.19"

// project is a Kubebuilder project outside the checkout.
type project struct {
	dir string
	lib library
	// version is that of the library, once it has been fetched.
	version string
	// workspace is the go.work in which the project is compiled.
	workspace string
}

func scaffold(t *testing.T, lib library) *project {
	p := &project{dir: filepath.Join(t.TempDir(), "memcached"), lib: lib}
	require.NoError(t, os.Mkdir(p.dir, 0o755))
	kubebuilder := os.Getenv("KUBEBUILDER")
	run(t, p.dir, nil, kubebuilder, "init", "--domain=example.com", "--repo=example.com/memcached")
	run(t, p.dir, nil, kubebuilder, "create", "api", "--group=cache", "--version=v1alpha1", "--kind=Memcached",
		"--plugins=deploy-image/v1-alpha", "--image="+image, "--image-container-port=11211", "--run-as-user=1001",
		"--make=false", "--manifests=false")
	p.generate(t)
	run(t, p.dir, nil, os.Getenv("CONTROLLER_GEN"), "rbac:roleName="+scaffoldedRole, "paths=./internal/controller")
	run(t, p.dir, nil, "go", "mod", "tidy")
	p.joinWorkspace(t)
	return p
}

// joinWorkspace adds the project to a copy of the workspace that this test runs in, so that the Kubernetes
// libraries need no compiling at the project's slightly older versions. That also keeps the library out of the
// user's module cache. Only compiling happens there: `go get` and `go mod tidy` see the project's go.mod alone.
func (p *project) joinWorkspace(t *testing.T) {
	content, err := os.ReadFile(os.Getenv("GOWORK"))
	require.NoError(t, err, "GOWORK must name a workspace with this checkout in it")
	p.workspace = filepath.Join(t.TempDir(), "go.work")
	write(t, p.workspace, content)
	run(t, p.dir, []string{"GOWORK=" + p.workspace}, "go", "work", "use", p.dir)
}

// generate makes the deep-copy code and the CRD from the API types.
func (p *project) generate(t *testing.T) {
	run(t, p.dir, nil, os.Getenv("CONTROLLER_GEN"), "object:headerFile=hack/boilerplate.go.txt", "crd",
		"paths=./api/...", "output:crd:artifacts:config=config/crd/bases")
}

// get runs `go get`, as the manual tells the user to.
func (p *project) get(t *testing.T) {
	run(t, p.dir, p.lib.env, "go", "get", module+"@"+p.lib.commit)
	p.version = run(t, p.dir, p.lib.env, "go", "list", "-m", "-f={{.Version}}", module)
	require.Contains(t, p.version, p.lib.commit[:12])
}

// compile runs `go build` or `go test` in the workspace.
func (p *project) compile(t *testing.T, args ...string) {
	t.Helper()
	run(t, p.dir, []string{"GOWORK=" + p.workspace}, "go", args...)
}

// buildOperator names the program as the project's Dockerfile does, for the name is also its field manager.
func (p *project) buildOperator(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "manager")
	p.compile(t, "build", "-ldflags=-s -w", "-o", file, "./cmd")
	return file
}

// apiFiles returns the content of the API types and of what is generated from them.
func (p *project) apiFiles(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, dir := range []string{"api/v1alpha1", "config/crd/bases"} {
		entries, err := os.ReadDir(filepath.Join(p.dir, dir))
		require.NoError(t, err)
		require.NotEmpty(t, entries)
		for _, entry := range entries {
			name := filepath.Join(dir, entry.Name())
			files[name] = p.read(t, name)
		}
	}
	return files
}

func (p *project) read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(p.dir, name))
	require.NoError(t, err)
	return string(content)
}

func (p *project) copy(t *testing.T, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	require.NoError(t, err)
	write(t, filepath.Join(p.dir, to), content)
}
