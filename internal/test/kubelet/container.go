package kubelet

import (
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
	api  corev1client.CoreV1Interface
	pod  *corev1.Pod
	spec *corev1.Container
	ip   string
	dir  string // holds the log, and the folder that stands for the container's root
}

func (c *container) root() string { return filepath.Join(c.dir, "root") }

// hostPath is where a path of the container lives on this machine.
func (c *container) hostPath(containerPath string) string {
	return filepath.Join(c.root(), path.Clean("/"+containerPath))
}

// word matches each path in "--flag=/a,/b" and in "/a:/b".
var word = regexp.MustCompile(`[^=,:;\s]+`)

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

func (c *container) commandLine(entrypoint string, env map[string]string) []string {
	var argv []string
	for _, arg := range slices.Concat(c.spec.Command, c.spec.Args) {
		argv = append(argv, c.mapPaths(expand(arg, env)))
	}
	if len(c.spec.Command) == 0 {
		return slices.Insert(argv, 0, entrypoint)
	}
	if argv[0] == "locust" {
		argv[0] = entrypoint
	}
	return argv
}
