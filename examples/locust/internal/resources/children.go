// Package resources turns a LocustTest into the objects that run it. It sends no request.
package resources

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/locust"
	"github.com/reconcilekit/reconcilekit/ownership"
)

const (
	// UIDLabel holds the LocustTest's UID, on every child and Pod. Unlike an
	// owner reference, it stays on a Pod whose Job is deleted.
	UIDLabel = "locust.io/test-uid"
	// NameLabel holds NameOf the LocustTest, on Jobs and Pods. Unlike the UID, that
	// is the same after a restore from backup.
	NameLabel = "performance-test-name"
	// RunLabel holds status.run.generation, on Jobs and Pods.
	RunLabel = "locust.io/run"
	// RoleLabel holds Master or Worker, on Jobs and Pods.
	RoleLabel = "locust.io/role"
	// TestAnnotation holds the LocustTest's name, which may be too long for a label, on Pods.
	TestAnnotation = "locust.io/test"
	// Container is the name of Locust's container.
	Container = "locust"
)

// The roles of Jobs and Pods.
const (
	Master = "master"
	Worker = "worker"
)

const masterPort = 5557

// Children are the objects of one run.
type Children struct {
	Master, Worker *batchv1.Job
	// Support holds what the Jobs need: the ConfigMap and the Services.
	Support []client.Object
}

// Build returns the children of the run in test's status. The worker Job is
// suspended. Any error is a fault in a command, and names its field.
func Build(test *v2.LocustTest) (Children, error) {
	master, err := locust.ParseCommand(test.Spec.Master.Command, test.Spec.Master.ExtraArgs)
	if err != nil {
		return Children{}, fmt.Errorf("spec.master.command: %w", err)
	}
	worker, err := locust.ParseCommand(test.Spec.Worker.Command, test.Spec.Worker.ExtraArgs)
	if err != nil {
		return Children{}, fmt.Errorf("spec.worker.command: %w", err)
	}
	startSeconds, runSeconds := int64(StartSeconds(test)), max(24*3600, int64(master.RunTime().Seconds())+3600)
	if given := test.Spec.Deadlines.RunSeconds; given != nil {
		runSeconds = int64(*given)
	}
	// The hook keeps the deadlines. The Jobs' own is for a master that hangs.
	backstop := startSeconds + runSeconds + 120

	c := Children{
		Master: job(test, Master, backstop, pod(test, Master, masterArgs(test, master), locust.HookEnv(startSeconds, runSeconds, secrets(test)))),
		Worker: job(test, Worker, backstop, pod(test, Worker, workerArgs(test, worker), nil)),
	}
	c.Worker.Spec.Parallelism = ptr.To(test.Spec.Worker.Replicas)
	c.Worker.Spec.Suspend = ptr.To(true)
	c.Support = []client.Object{files(test), service(test, Master, port("rpc", masterPort), port("rpc-2", masterPort+1))}
	if test.Spec.WebUI.Enabled {
		c.Support = append(c.Support, service(test, "webui", port("http", locust.WebPort)))
	}
	return c, nil
}

// StartSeconds returns the start deadline that test's spec asks for.
func StartSeconds(test *v2.LocustTest) int32 {
	return ptr.Deref(test.Spec.Deadlines.StartSeconds, 900)
}

// RunID returns the value of RunLabel for the run in test's status.
func RunID(test *v2.LocustTest) string {
	return strconv.FormatInt(ptr.Deref(test.Status.Run, v2.Run{}).Generation, 10)
}

func name(test *v2.LocustTest, suffix string) string {
	return ownership.ChildName(strings.ReplaceAll(test.Name, ".", "-"), suffix)
}

func objectMeta(test *v2.LocustTest, suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: test.Namespace, Name: name(test, suffix), Labels: map[string]string{UIDLabel: string(test.UID)}}
}

// runLabels are the labels of a role's Job and Pods that a user cannot override.
func runLabels(test *v2.LocustTest, role string) map[string]string {
	return map[string]string{
		UIDLabel: string(test.UID), RunLabel: RunID(test), RoleLabel: role,
		NameLabel: NameOf(test), "performance-test-pod-name": name(test, role),
	}
}

// NameOf returns test's name in a form that fits a label.
func NameOf(test *v2.LocustTest) string {
	if len(test.Name) > validation.LabelValueMaxLength {
		return name(test, "test")
	}
	return test.Name
}

func job(test *v2.LocustTest, role string, deadline int64, pod corev1.PodTemplateSpec) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: test.Namespace, Name: name(test, role), Labels: runLabels(test, role)},
		Spec: batchv1.JobSpec{
			Parallelism:           ptr.To[int32](1),
			BackoffLimit:          ptr.To[int32](0),
			ActiveDeadlineSeconds: &deadline,
			Template:              pod,
		},
	}
}

func service(test *v2.LocustTest, suffix string, ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: objectMeta(test, suffix),
		Spec:       corev1.ServiceSpec{Selector: map[string]string{UIDLabel: string(test.UID), RoleLabel: Master}, Ports: ports},
	}
}

func port(name string, number int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Protocol: corev1.ProtocolTCP, Port: number, TargetPort: intstr.FromInt32(number)}
}

const (
	filesSuffix = "locust-operator"
	hookDir     = "/lotest-operator"
	hookFile    = "lotest_hook.py"
	foldersFile = "lotest_folders.py"
	defaultFile = "locustfile.py"
)

// files holds the operator's own locustfiles and the inline one.
func files(test *v2.LocustTest) *corev1.ConfigMap {
	cm := &corev1.ConfigMap{ObjectMeta: objectMeta(test, filesSuffix), Data: map[string]string{hookFile: locust.Hook, foldersFile: locust.Folders}}
	if source := test.Spec.TestFiles.Locustfile; source != "" {
		cm.Data[defaultFile] = source
	}
	return cm
}

func srcDir(test *v2.LocustTest) string {
	return cmp.Or(test.Spec.TestFiles.SrcMountPath, "/lotest/src")
}

func libDir(test *v2.LocustTest) string {
	return cmp.Or(test.Spec.TestFiles.LibMountPath, "/opt/locust/lib")
}
