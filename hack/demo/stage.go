package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reconcilekit/reconcilekit/internal/test/kubelet"
	"github.com/reconcilekit/reconcilekit/internal/test/process"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// stage is everything that the demo starts.
type stage struct {
	dir      string
	cluster  *testcluster.Cluster
	target   *httptest.Server
	requests atomic.Int64 // counted by the target
	stops    []func()
}

func (s *stage) samplePath() string      { return filepath.Join(s.dir, "demo.yaml") }
func (s *stage) operatorLogPath() string { return filepath.Join(s.dir, "operator.log") }
func (s *stage) podsPath() string        { return filepath.Join(s.dir, "pods") }

// start calls fail if the operator exits by itself. Call stop afterwards, also after an error.
func (s *stage) start(ctx context.Context, operator string, fail func(error)) error {
	locust, err := testcluster.Program("locust")
	if err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "reconcilekit-demo-"); err != nil {
		return err
	}
	s.stops = append(s.stops, func() { _ = os.RemoveAll(s.dir) })

	say("Starting etcd, kube-apiserver and kube-controller-manager on loopback")
	s.cluster, err = testcluster.Start(ctx, testcluster.Options{
		CRDs:        []string{crds},
		Controllers: []string{"job", "garbagecollector", "namespace", "ttl-after-finished"},
	})
	if err != nil {
		return err
	}
	s.stops = append(s.stops, s.cluster.Stop)

	if err := s.startTarget(); err != nil {
		return err
	}
	say("Started an HTTP target at %s", s.target.URL)

	say("Starting a stand-in for the kubelet: there are no containers, and each Pod is a local process of real Locust")
	node, err := kubelet.Start(ctx, s.cluster.Config, kubelet.Options{Locust: locust, Dir: s.podsPath()})
	if err != nil {
		return err
	}
	s.stops = append(s.stops, node.Stop)

	say("Starting the operator")
	return s.startOperator(operator, fail)
}

// startTarget also writes a copy of the sample that is aimed at the target.
func (s *stage) startTarget() error {
	s.target = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.requests.Add(1) }))
	s.stops = append(s.stops, s.target.Close)

	manifest, err := os.ReadFile(sample)
	if err != nil {
		return err
	}
	if !bytes.Contains(manifest, []byte(sampleHost)) {
		return fmt.Errorf("%s does not name %s, so its load cannot be aimed at the demo's target", sample, sampleHost)
	}
	return os.WriteFile(s.samplePath(), bytes.ReplaceAll(manifest, []byte(sampleHost), []byte(s.target.URL)), 0o600)
}

func (s *stage) startOperator(path string, fail func(error)) error {
	log, err := os.Create(s.operatorLogPath())
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // The operator has its own descriptor.
	cmd := exec.Command(path, "--metrics-bind-address=0", "--health-probe-bind-address=0")
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.cluster.Kubeconfig)
	cmd.Stdout, cmd.Stderr = log, log
	operator, err := process.Start(cmd)
	if err != nil {
		return fmt.Errorf("starting the operator: %w", err)
	}
	s.stops = append(s.stops, func() { operator.Stop(5 * time.Second) })
	go func() {
		<-operator.Done()
		fail(fmt.Errorf("the operator ended (%s)\n%s", cmd.ProcessState, s.operatorLog()))
	}()
	return nil
}

func (s *stage) operatorLog() string {
	log, _ := os.ReadFile(s.operatorLogPath()) // It only adds to an error.
	return "The end of the operator's log:\n" + string(log[max(0, len(log)-3000):])
}

func (s *stage) stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
	say("Stopped everything")
}

func (s *stage) printUsage() {
	kubectl, err := testcluster.Program("kubectl")
	if err != nil {
		kubectl = "kubectl"
	}
	fmt.Printf(`
The cluster is running. In another terminal:

  export KUBECONFIG=%s
  alias kubectl=%q
  kubectl apply -f %s
  kubectl get lotest --watch

The operator's log is %s.
kubectl logs needs a real kubelet; a Pod's log is %s.
Pods run as you, with no isolation, and send load to whatever host they name.
Ctrl-C stops everything and deletes these files.
`, s.cluster.Kubeconfig, kubectl, s.samplePath(), s.operatorLogPath(), filepath.Join(s.podsPath(), "<pod>_<uid>", "log"))
}
