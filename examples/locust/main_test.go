package main

import (
	"flag"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// refusal runs the program, which must exit with an error, and returns its output.
func refusal(t *testing.T, kubeconfig string, args ...string) string {
	o := ownOperator(t, kubeconfig, args...)
	require.Eventually(t, func() bool {
		select {
		case <-o.Done():
			return true
		default:
			return false
		}
	}, patience, tick)
	require.Error(t, o.Wait())
	return o.log()
}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, l.Close())
	return l.Addr().String()
}

func TestSaysThatThereIsNoCluster(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	assert.Contains(t, refusal(t, path), "no cluster: found no kubeconfig")

	host := "https://" + freeAddress(t)
	require.NoError(t, testcluster.WriteKubeconfig(path, &rest.Config{Host: host, BearerToken: "unused"}))
	assert.Contains(t, refusal(t, path), "no cluster: cannot use the API server at "+host)
}

func TestBadFlagsAreNamed(t *testing.T) {
	for flag, args := range map[string][]string{
		"--selector":             {"--selector=a in"},
		"--namespaces":           {"--namespaces=a,,b"},
		"--concurrency":          {"--concurrency=0"},
		"--webhook-bind-address": {"--webhook-bind-address=9443"},
	} {
		_, err := parse(t, args...).manager()
		assert.ErrorContains(t, err, flag)
	}
}

func parse(t *testing.T, args ...string) *options {
	var o options
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	o.bind(flags)
	require.NoError(t, flags.Parse(args))
	return &o
}

func TestShardsHoldDifferentLeases(t *testing.T) {
	lease := func(args ...string) string {
		opts, err := parse(t, args...).manager()
		require.NoError(t, err)
		return opts.LeaderElectionID
	}
	assert.NotEqual(t, lease("--selector=shard=a"), lease("--selector=shard=b"))
	assert.NotEqual(t, lease("--namespaces=a"), lease())
	assert.Equal(t, lease("--namespaces=a,b"), lease("--namespaces=b, a"))
}

func TestCachedSecretsKeepNoCopyOfTheirContent(t *testing.T) {
	opts, err := parse(t).manager()
	require.NoError(t, err)
	secret := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2"}}}
	for kind, by := range opts.Cache.ByObject {
		if _, ok := kind.(*corev1.Secret); ok {
			_, err := by.Transform(secret)
			require.NoError(t, err)
		}
	}
	assert.Empty(t, secret.Annotations)
}

func TestStandbyIsWarmAndTakesOverAtShutdown(t *testing.T) {
	t.Parallel()
	c := admin(t, cluster.Get(t))
	ns, metrics, probes := testcluster.Namespace(t, c), freeAddress(t), freeAddress(t)
	flags := []string{"--leader-elect", "--leader-election-namespace=locust-system", "--selector=shard=elected", "--kube-api-qps=50"}
	leader := ownOperator(t, serviceAccount(t), flags...)
	leader.waitForLog(t, "Starting workers")
	standby := ownOperator(t, serviceAccount(t), append(flags, "--metrics-bind-address="+metrics, "--health-probe-bind-address="+probes)...)
	standby.waitForLog(t, "Starting EventSource")
	assert.NotContains(t, standby.log(), "Starting workers")

	leader.stop(syscall.SIGTERM)
	require.NoError(t, leader.Wait())
	s := &scenario{T: t, client: c, test: &v2.LocustTest{
		ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "typo", Labels: map[string]string{"shard": "elected"}},
		Spec: v2.LocustTestSpec{
			Image:  "locust",
			Master: v2.MasterSpec{NodeSpec: v2.NodeSpec{Command: "-f 'a.py"}},
			Worker: v2.WorkerSpec{NodeSpec: v2.NodeSpec{Command: "locust"}, Replicas: 1},
		},
	}}
	s.create()
	assert.Contains(t, s.untilCondition("Stalled", metav1.ConditionTrue, "InvalidCommand"), "spec.master.command: a ' quote is never closed")

	for url, want := range map[string]string{probes + "/readyz": "ok", metrics + "/metrics": `name="typo"`} {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			resp, err := http.Get("http://" + url)
			require.NoError(t, err)
			defer func() { _ = resp.Body.Close() }()
			body, _ := io.ReadAll(resp.Body)
			assert.Contains(t, string(body), want)
		}, patience, tick)
	}
}
