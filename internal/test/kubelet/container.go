package kubelet

import (
	"cmp"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// container turns a Pod's spec into the files, environment and command line of a local process.
type container struct {
	api   corev1client.CoreV1Interface
	pod   *corev1.Pod
	spec  *corev1.Container
	image Image
	ip    string
	dir   string // holds the log, the image's programs, and the folder that stands for the container's root
	env   map[string]string
}

func (c *container) programs() string { return filepath.Join(c.dir, "bin") }

func (c *container) root() string { return filepath.Join(c.dir, "root") }

// hostPath is where a path of the container lives on this machine.
func (c *container) hostPath(containerPath string) string {
	return filepath.Join(c.root(), path.Clean("/"+containerPath))
}

// word matches each path or host name in "--flag=/a,/b", in "/a:/b" and in a shell script.
var word = regexp.MustCompile(`[^=,:;\s"'<>()@]+`)

// mapPaths rewrites the paths in s that lie in a volume or name the termination message.
func (c *container) mapPaths(s string) string {
	return word.ReplaceAllStringFunc(s, func(w string) string {
		mounted := slices.ContainsFunc(c.spec.VolumeMounts, func(m corev1.VolumeMount) bool {
			return strings.HasPrefix(w+"/", path.Clean("/"+m.MountPath)+"/")
		})
		if mounted || w == c.spec.TerminationMessagePath {
			return c.root() + w
		}
		return w
	})
}

// unmapPaths makes a process's output read as it would from a container.
func (c *container) unmapPaths(s string) string { return strings.ReplaceAll(s, c.root(), "") }

func (c *container) commandLine() []string {
	command := c.spec.Command
	if len(command) == 0 {
		command = []string{c.image.Entrypoint}
	}
	return expandAll(slices.Concat(command, c.spec.Args), c.env)
}

// command prepares a process inside the container.
func (c *container) command(argv []string) *exec.Cmd {
	var mapped []string
	for _, arg := range argv {
		mapped = append(mapped, c.mapPaths(arg))
	}
	if _, inImage := c.image.Programs[path.Base(argv[0])]; inImage {
		mapped[0] = filepath.Join(c.programs(), path.Base(argv[0]))
	}
	cmd := exec.Command(mapped[0], mapped[1:]...)
	cmd.Env = c.processEnvironment()
	cmd.Dir = c.hostPath(cmp.Or(c.spec.WorkingDir, "/home/locust"))
	return cmd
}
