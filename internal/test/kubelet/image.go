package kubelet

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Image says which local programs stand for a container image.
type Image struct {
	// Entrypoint runs in a container that has no command. It is a key of Programs, or a program on PATH.
	Entrypoint string
	// Programs come first on the container's PATH, so a command, a script and a probe all find them by these names.
	Programs map[string]Program
	// User is the image's USER, a name or a number. Empty is root.
	User string
}

// Program is a local program.
type Program struct {
	Path string
	// Args follow the caller's own. $(POD_IP) in them is the Pod's address, which a server has to listen on.
	Args []string
}

// LocustImage is the official Locust image, with the program at path as its Locust.
func LocustImage(path string) Image {
	return Image{Entrypoint: "locust", Programs: map[string]Program{"locust": {Path: path}}, User: "locust"}
}

// install writes a script for each of the image's programs into dir.
func (i Image) install(dir, podIP string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, program := range i.Programs {
		path, err := exec.LookPath(program.Path)
		if err != nil {
			return err
		}
		if path, err = filepath.Abs(path); err != nil {
			return err
		}
		words := []string{"exec", quote(path), `"$@"`}
		for _, arg := range program.Args {
			words = append(words, quote(expand(arg, map[string]string{"POD_IP": podIP})))
		}
		if err := writeScript(filepath.Join(dir, name), strings.Join(words, " ")); err != nil {
			return err
		}
	}
	return nil
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// verifyNonRoot refuses a container as a kubelet does, in its words.
func (i Image) verifyNonRoot(pod *corev1.Pod, c *corev1.Container) error {
	ofPod := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	own := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
	if !ptr.Deref(cmp.Or(own.RunAsNonRoot, ofPod.RunAsNonRoot), false) {
		return nil
	}
	user := cmp.Or(own.RunAsUser, ofPod.RunAsUser)
	imageUID, notNumeric := strconv.Atoi(cmp.Or(i.User, "0"))
	var cause string
	switch {
	case user != nil && *user == 0:
		cause = "container's runAsUser breaks non-root policy"
	case user != nil:
		return nil
	case notNumeric != nil:
		cause = fmt.Sprintf("container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root", i.User)
	case imageUID == 0:
		cause = "container has runAsNonRoot and image will run as root"
	default:
		return nil
	}
	return fmt.Errorf("%s (pod: \"%s_%s(%s)\", container: %s)", cause, pod.Name, pod.Namespace, pod.UID, c.Name)
}

// writeScript keeps other goroutines from forking meanwhile. A child would hold the file open for writing until its
// own exec, and running the script in that time fails with ETXTBSY.
func writeScript(name, line string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(name, []byte("#!/bin/sh\n"+line+"\n"), 0o700)
}
