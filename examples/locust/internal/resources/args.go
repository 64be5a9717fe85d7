package resources

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/locust"
)

func masterArgs(test *v2.LocustTest, command locust.Command) []string {
	master := test.Spec.Master
	args := append(commonArgs(test, command),
		"--master", fmt.Sprint("--master-port=", masterPort), fmt.Sprint("--expect-workers=", test.Spec.Worker.Replicas))
	if ptr.Deref(master.Autostart, true) {
		args = append(args, "--autostart")
		// Locust refuses --autoquit without --autostart.
		if ptr.Deref(master.Autoquit.Enabled, true) {
			args = append(args, "--autoquit", fmt.Sprint(ptr.Deref(master.Autoquit.Timeout, 60)))
		}
	}
	return slices.Concat(args, []string{"--enable-rebalancing", "--only-summary"}, command.Extra)
}

func workerArgs(test *v2.LocustTest, command locust.Command) []string {
	own := []string{"--worker", fmt.Sprint("--master-port=", masterPort), "--master-host=" + name(test, Master)}
	return slices.Concat(commonArgs(test, command), own, command.Extra)
}

func commonArgs(test *v2.LocustTest, command locust.Command) []string {
	args := append([]string{"--locustfile", strings.Join(locustfiles(test, command), ",")}, command.Args...)
	if test.Spec.Observability.OpenTelemetry.Enabled {
		args = append(args, "--otel")
	}
	return args
}

// locustfiles returns the user's files between the operator's own.
func locustfiles(test *v2.LocustTest, command locust.Command) []string {
	files := command.Files
	if files == nil {
		files = []string{impliedFile(test)}
	}
	if slices.Equal(files, []string{"-"}) { // A worker gets all of the master's.
		return files
	}
	mayBeFolder := func(file string) bool { return !strings.HasSuffix(file, ".py") }
	if slices.ContainsFunc(files, mayBeFolder) {
		files = slices.Concat([]string{path.Join(hookDir, foldersFile)}, files)
	}
	return slices.Concat(files, []string{path.Join(hookDir, hookFile)})
}

// impliedFile is the locustfile of a command that names none.
func impliedFile(test *v2.LocustTest) string {
	switch files := test.Spec.TestFiles; {
	case slices.ContainsFunc(test.Spec.Env.Variables, func(v corev1.EnvVar) bool { return v.Name == "LOCUST_LOCUSTFILE" }):
		return "$(LOCUST_LOCUSTFILE)"
	case files.Locustfile != "" || files.ConfigMapRef != "":
		return path.Join(srcDir(test), defaultFile)
	}
	return defaultFile
}
