package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/examples/locust/api/v1"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/internal/test/kubelet"
	"github.com/reconcilekit/reconcilekit/internal/test/process"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

const (
	crds = "config/crd/bases"
	// asOperator makes the test binary run main, so that tests can kill the real program without building it.
	asOperator = "LOCUST_TEST_AS_OPERATOR"
	// otherLocust is the path of a Locust to run in place of the one in KUBEBUILDER_ASSETS.
	otherLocust  = "LOCUST_PROGRAM"
	missingImage = "locustio/locust:missing"
	// slowSandbox, as an annotation, keeps a Pod Running after its container has ended, for long enough to act on that.
	slowSandbox = "example.com/slow-sandbox"
	patience    = 3 * time.Minute
	tick        = 200 * time.Millisecond
)

var cluster = testcluster.Shared{Options: testcluster.Options{
	CRDs:        []string{crds},
	Controllers: []string{"job", "garbagecollector"},
}}

// shared is started by the first test that runs load, and stopped by TestMain.
var shared struct {
	installed, started sync.Once
	dir                string
	kubelet            *kubelet.Kubelet
	operator           *operator
}

func TestMain(m *testing.M) {
	if os.Getenv(asOperator) != "" {
		main()
		return
	}
	// The tests mostly wait, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "5")
	klog.SetLogger(logr.Discard())
	var err error
	if shared.dir, err = os.MkdirTemp("", "locust-e2e-"); err != nil {
		panic(err)
	}
	cluster.Run(m)
	if shared.operator != nil {
		shared.operator.stop(syscall.SIGKILL)
	}
	if shared.kubelet != nil {
		shared.kubelet.Stop()
	}
	_ = os.RemoveAll(shared.dir)
}

func admin(t *testing.T, cluster *testcluster.Cluster) client.Client {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1.AddToScheme, v2.AddToScheme)
	require.NoError(t, kinds.AddToScheme(scheme))
	c, err := client.New(cluster.Config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	return c
}

func kubectl(t *testing.T, cluster *testcluster.Cluster, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), testcluster.Need(t, "kubectl"), args...)
	cmd.Env = []string{"KUBECONFIG=" + cluster.Kubeconfig, "HOME=" + t.TempDir()}
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustKubectl(t *testing.T, cluster *testcluster.Cluster, stdin string, args ...string) string {
	t.Helper()
	out, err := kubectl(t, cluster, stdin, args...)
	require.NoError(t, err, out)
	return out
}

// install applies config/default, and writes a kubeconfig with exactly the rights that it grants.
func install(t *testing.T, cluster *testcluster.Cluster, kubeconfig string) {
	mustKubectl(t, cluster, "", "apply", "--warnings-as-errors", "-k", "config/default")
	require.NoError(t, testcluster.WriteKubeconfig(kubeconfig, cluster.As("system:serviceaccount:locust-system:locust-operator")))
}

// serviceAccount returns the operator's kubeconfig for the shared cluster.
func serviceAccount(t *testing.T) string {
	started, path := cluster.Get(t), filepath.Join(shared.dir, "kubeconfig")
	testcluster.Need(t, "kubectl")
	shared.installed.Do(func() { install(t, started, path) })
	return path
}

// operator is the program, running.
type operator struct {
	*process.Process
	logPath string
}

func startOperator(t *testing.T, kubeconfig string, args ...string) *operator {
	return startProgram(t, os.Args[0], kubeconfig, args...)
}

func startProgram(t *testing.T, program, kubeconfig string, args ...string) *operator {
	log, err := os.CreateTemp(shared.dir, "operator-")
	require.NoError(t, err)
	defer func() { _ = log.Close() }()
	cmd := exec.Command(program, args...)
	cmd.Env = []string{asOperator + "=1", "KUBECONFIG=" + kubeconfig, "HOME=" + shared.dir, "GORACE=halt_on_error=1"}
	cmd.Stdout, cmd.Stderr = log, log
	p, err := process.Start(cmd)
	require.NoError(t, err)
	return &operator{p, log.Name()}
}

// ownOperator starts an operator that ends with the test.
func ownOperator(t *testing.T, kubeconfig string, args ...string) *operator {
	o := startOperator(t, kubeconfig, args...)
	t.Cleanup(func() {
		o.stop(syscall.SIGKILL)
		if t.Failed() {
			t.Log(o.log())
		}
	})
	return o
}

func (o *operator) stop(signal syscall.Signal) {
	o.Signal(signal)
	<-o.Done()
}

func (o *operator) log() string {
	text, _ := os.ReadFile(o.logPath)
	return string(text)
}

func (o *operator) waitForLog(t *testing.T, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(o.log(), text) }, patience, tick, "waiting for %q", text)
}

// scenario is a LocustTest in a namespace of its own, and the server that it sends load to.
type scenario struct {
	*testing.T
	client   client.Client
	test     *v2.LocustTest
	target   string
	requests atomic.Int64
	// limit is the count of requests at which the load ends by itself; 0 is none.
	limit atomic.Int64
	// lastRequest is when the target was last called, in Unix nanoseconds.
	lastRequest atomic.Int64
}

// patient keeps Locust from taking a worker on a busy machine for lost after three seconds.
const patient = "import locust.runners; locust.runners.HEARTBEAT_LIVENESS = 60\n"

// locustfile asks the target when to end. A short --run-time can pass on a busy machine before any request is sent.
const locustfile = patient + `
import requests
from locust import HttpUser, LoadTestShape, constant, task

class UntilTold(LoadTestShape):
    ramp = 2, 2

    def tick(self):
        if self.get_run_time() < 240 and requests.get(self.runner.environment.host + "/go-on").ok:
            return self.ramp

class Visitor(HttpUser):
    wait_time = constant(0.1)

    @task
    def home(self):
        self.client.get("/")
`

// newScenario prepares a test of one worker and four minutes, which the caller may change before create.
func newScenario(t *testing.T) *scenario {
	t.Parallel()
	locust, kubeconfig := testcluster.Need(t, "locust"), serviceAccount(t)
	shared.started.Do(func() {
		var err error
		shared.kubelet, err = kubelet.Start(t.Context(), cluster.Get(t).Config, kubelet.Options{
			Locust: cmp.Or(os.Getenv(otherLocust), locust), Dir: shared.dir,
			Pull: func(image string) error {
				if image == missingImage {
					return errors.New("manifest unknown")
				}
				return nil
			},
			SandboxStop: func(pod *corev1.Pod) time.Duration {
				if pod.Annotations[slowSandbox] != "" {
					return 4 * time.Second
				}
				return 200 * time.Millisecond
			},
		})
		require.NoError(t, err)
		shared.operator = startOperator(t, kubeconfig, "--selector=!shard")
	})
	require.NotNil(t, shared.operator)

	c := admin(t, cluster.Get(t))
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "e2e-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	require.NoError(t, c.Create(t.Context(), ns))
	return scenarioIn(t, c, client.ObjectKey{Namespace: ns.Name, Name: "load"})
}

func scenarioIn(t *testing.T, c client.Client, key client.ObjectKey) *scenario {
	s := &scenario{T: t, client: c}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/go-on" {
			if limit := s.limit.Load(); limit > 0 && s.requests.Load() >= limit {
				w.WriteHeader(http.StatusGone)
			}
			return
		}
		s.requests.Add(1)
		s.lastRequest.Store(time.Now().UnixNano())
		if r.URL.Path != "/" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	s.target = server.URL
	s.test = &v2.LocustTest{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Spec: v2.LocustTestSpec{
			Image:     "locustio/locust:2.43.3",
			TestFiles: v2.TestFiles{Locustfile: locustfile},
			Master: v2.MasterSpec{
				NodeSpec: v2.NodeSpec{Command: "--stop-timeout 5 --host " + server.URL},
				Autoquit: v2.Autoquit{Timeout: ptr.To[int32](0)},
			},
			Worker: v2.WorkerSpec{NodeSpec: v2.NodeSpec{Command: "locust"}, Replicas: 1},
		},
	}
	t.Cleanup(func() {
		if t.Failed() {
			s.explain()
		}
		_ = c.Delete(context.Background(), s.test)
		server.Close()
	})
	return s
}

func (s *scenario) explain() {
	status, _ := yaml.Marshal(s.test.Status)
	s.Logf("status:\n%s", status)
	var pods corev1.PodList
	_ = s.client.List(context.Background(), &pods, client.InNamespace(s.test.Namespace))
	for _, pod := range pods.Items {
		log, _ := shared.kubelet.Log(client.ObjectKeyFromObject(&pod))
		s.Logf("%s is %s:\n%s", pod.Name, pod.Status.Phase, log)
	}
	for line := range strings.Lines(shared.operator.log()) {
		if strings.Contains(line, s.test.Namespace) || !strings.HasPrefix(line, "{") {
			s.Log(line[:min(len(line), 600)])
		}
	}
}

func (s *scenario) create() { require.NoError(s, s.client.Create(s.Context(), s.test)) }

// endSoon has the load end by itself after five more requests.
func (s *scenario) endSoon() { s.limit.Store(s.requests.Load() + 5) }

func (s *scenario) patch(spec string) {
	s.Helper()
	require.NoError(s, s.client.Patch(s.Context(), s.test, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
}

// until reads the test into s.test until it satisfies done.
func (s *scenario) until(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(tick) {
		var live v2.LocustTest
		require.NoError(s, s.client.Get(s.Context(), client.ObjectKeyFromObject(s.test), &live))
		if s.test = &live; done() {
			return
		}
		require.True(s, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// untilCondition waits for a condition of the current generation, and returns its message.
func (s *scenario) untilCondition(typ string, status metav1.ConditionStatus, reason string) string {
	s.Helper()
	var c metav1.Condition
	s.until(fmt.Sprint(typ, "=", status, " for ", reason), func() bool {
		c, _ = conditions.Get(s.test, typ)
		return conditions.IsCurrent(s.test, typ) && c.Status == status && c.Reason == reason
	})
	return c.Message
}

func (s *scenario) untilLoad() {
	s.Helper()
	before := s.requests.Load()
	s.until("load", func() bool {
		require.Nil(s, s.test.Status.Verdict)
		return s.requests.Load() > before && s.test.Status.Phase == v2.PhaseRunning
	})
}

// ends waits for the end of the run, checks what every end must show, and returns the verdict's message.
func (s *scenario) ends(reason string) string {
	s.Helper()
	s.until("the end", func() bool {
		return conditions.IsTrue(s.test, v2.TestCompleted) && conditions.IsCurrent(s.test, v2.TestCompleted)
	})
	status := s.test.Status
	require.Equal(s, reason, status.Verdict.Reason, status.Verdict.Message)
	completed, _ := conditions.Get(s.test, v2.TestCompleted)
	ready, _ := conditions.Get(s.test, conditions.Ready)
	if reason == v2.ReasonPassed {
		assert.Equal(s, []string{"Succeeded", "TestSucceeded", "True"}, []string{string(status.Phase), completed.Reason, string(ready.Status)})
	} else {
		assert.Equal(s, []string{"Failed", "TestFailed", reason}, []string{string(status.Phase), completed.Reason, ready.Reason})
	}
	s.assertNoPodRuns()
	return status.Verdict.Message
}

func (s *scenario) assertNoPodRuns() {
	s.Helper()
	for _, pod := range append(s.pods(resources.Master), s.pods(resources.Worker)...) {
		assert.Contains(s, []corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}, pod.Status.Phase, pod.Name)
	}
}

// assertNoMoreLoad watches the target for twenty times the users' wait time.
func (s *scenario) assertNoMoreLoad() {
	s.Helper()
	before := s.requests.Load()
	assert.Never(s, func() bool { return s.requests.Load() != before }, 2*time.Second, tick)
}

func (s *scenario) pods(role string) []corev1.Pod {
	var pods corev1.PodList
	require.NoError(s, s.client.List(s.Context(), &pods, client.InNamespace(s.test.Namespace),
		client.MatchingLabels{"performance-test-pod-name": s.test.Name + "-" + role}))
	return pods.Items
}

// events returns those of the namespace's LocustTests.
func (s *scenario) events() []eventsv1.Event {
	var events eventsv1.EventList
	require.NoError(s, s.client.List(s.Context(), &events, client.InNamespace(s.test.Namespace), client.MatchingFields{"regarding.kind": "LocustTest"}))
	return events.Items
}

// log returns what the role's first Pod has written.
func (s *scenario) log(role string) string {
	log, err := shared.kubelet.Log(client.ObjectKeyFromObject(&s.pods(role)[0]))
	require.NoError(s, err)
	return log
}

func (s *scenario) signal(role string, signal syscall.Signal) {
	require.NoError(s, shared.kubelet.Signal(client.ObjectKeyFromObject(&s.pods(role)[0]), signal))
}

// named sets obj's namespace and name, for a request.
func (s *scenario) named(obj client.Object, name string) client.Object {
	obj.SetNamespace(s.test.Namespace)
	obj.SetName(name)
	return obj
}

func (s *scenario) exists(obj client.Object, name string) bool {
	err := s.client.Get(s.Context(), client.ObjectKey{Namespace: s.test.Namespace, Name: name}, obj)
	require.NoError(s, client.IgnoreNotFound(err))
	return err == nil
}

// gate runs the manual's command for pipelines, and returns what it prints.
func (s *scenario) gate() string {
	return mustKubectl(s.T, cluster.Get(s.T), "", "wait", "-n", s.test.Namespace, "lotest/"+s.test.Name,
		"--for=condition=TestCompleted", "--timeout=3m", "-o", "jsonpath={.status.phase}")
}
