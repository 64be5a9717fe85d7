package main

import (
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/reconcilekit/reconcilekit/examples/locust/api/v1"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// The tests that change the CRD are not parallel, so they end before any load test starts.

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

func liveCRD(t *testing.T, c client.Client) *apiextensionsv1.CustomResourceDefinition {
	var crd apiextensionsv1.CustomResourceDefinition
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Name: "locusttests.locust.io"}, &crd))
	return &crd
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

// serveV1 is the manual's command that changes the CRD for the conversion overlay.
var serveV1 = []string{"patch", "crd", "locusttests.locust.io", "--type=json", "--patch-file=config/conversion/crd_patch.yaml"}

func TestInstallsItsCRDOnRequestButNeverOverAnothers(t *testing.T) {
	c, ctx, kubeconfig := admin(t), t.Context(), cluster.Get(t).Kubeconfig
	foreign := liveCRD(t, c)
	delete(foreign.Annotations, operatorAnnotation)
	foreign.Spec.Names.ShortNames = []string{"theirs"}
	require.NoError(t, c.Update(ctx, foreign))
	assert.Contains(t, refusal(t, kubeconfig, "--install-crd"), "belongs to another operator")
	assert.ErrorContains(t, ensureCRD(ctx, cluster.Get(t).Config, false), "belongs to another operator")
	_, err := kubectl(t, "", serveV1...)
	assert.Error(t, err, "the conversion patch is only for our CRD")
	assert.NotContains(t, mustKubectl(t, "", "kustomize", "config/conversion"), "kind: CustomResourceDefinition")
	assert.Equal(t, foreign.Spec, liveCRD(t, c).Spec)

	require.NoError(t, c.Delete(ctx, foreign))
	require.Eventually(t, func() bool { return apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(foreign), foreign)) }, patience, tick)
	assert.Contains(t, refusal(t, kubeconfig), "is not installed in the cluster")

	o := ownOperator(t, kubeconfig, "--install-crd")
	o.waitForLog(t, "Starting workers")
	assert.Equal(t, []string{"lotest"}, liveCRD(t, c).Spec.Names.ShortNames)
	assert.NotRegexp(t, `(?i)starting (metrics|webhook)? ?server`, o.log(), "with no flags it listens on nothing")
	o.stop(syscall.SIGTERM)
	assert.NoError(t, o.Wait())
}

func TestV1NeedsTheConversionOverlayAndKeepsWhatItCannotSee(t *testing.T) {
	c, ctx := admin(t), t.Context()
	ns := testcluster.Namespace(t, c)
	const manifest = `{apiVersion: locust.io/v1, kind: LocustTest, metadata: {name: old},
  spec: {image: locust, masterCommandSeed: -u 1, workerCommandSeed: locust, workerReplicas: 3, configMap: absent}}`
	out, err := kubectl(t, "---\n"+manifest, "apply", "-n", ns, "-f", "-")
	require.Error(t, err)
	assert.Contains(t, out, `no matches for kind "LocustTest" in version "locust.io/v1"`)

	// The overlay is valid, short of cert-manager's kinds.
	kubeconfig := serviceAccount(t)
	documents := slices.DeleteFunc(strings.Split(mustKubectl(t, "", "kustomize", "config/conversion"), "\n---\n"),
		func(doc string) bool { return strings.HasPrefix(doc, "apiVersion: cert-manager.io/") })
	mustKubectl(t, strings.Join(documents, "\n---\n"), "apply", "--dry-run=server", "-f", "-")

	// With no Service network, the API server reaches the webhook by its URL.
	dir, address := t.TempDir(), freeAddress(t)
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	ownOperator(t, kubeconfig, "--webhook-bind-address="+address, "--webhook-cert-dir="+dir).waitForLog(t, "Serving webhook server")
	var overlay apiextensionsv1.CustomResourceDefinition
	require.NoError(t, yaml.Unmarshal([]byte(mustKubectl(t, "", append(serveV1, "--dry-run=server", "-o=yaml")...)), &overlay))
	webhook := overlay.Spec.Conversion.Webhook
	webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: ptr.To("https://" + address + *webhook.ClientConfig.Service.Path), CABundle: certificate}
	base := liveCRD(t, c).Spec
	setCRD := func(spec apiextensionsv1.CustomResourceDefinitionSpec) {
		crd := liveCRD(t, c)
		patch := client.MergeFrom(crd.DeepCopy())
		crd.Spec = spec
		require.NoError(t, c.Patch(ctx, crd, patch))
	}
	setCRD(overlay.Spec)
	defer setCRD(base)
	require.NoError(t, ensureCRD(ctx, cluster.Get(t).Config, true), "an upgrade keeps the overlay")

	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		out, err := kubectl(t, "---\n"+manifest, "apply", "-n", ns, "-f", "-")
		assert.NoError(collect, err, out)
	}, patience, tick)
	s := &scenario{T: t, client: c, test: &v2.LocustTest{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "old"}}}
	s.patch(`{"abort":true,"thresholds":{"maxP95Ms":7}}`)
	s.ends(v2.ReasonAborted)
	assert.EqualValues(t, 3, s.test.Spec.Worker.Replicas)
	before := s.test

	var old v1.LocustTest
	require.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(before), &old))
	old.Spec.Image, old.Status = "newer", v2.LocustTestStatus{} // As a client that knows no status.
	require.NoError(t, c.Update(ctx, &old))
	s.ends(v2.ReasonAborted)
	before.Spec.Image = "newer"
	assert.Equal(t, before.Spec, s.test.Spec)
	assert.Equal(t, before.Status.Run, s.test.Status.Run)
}

func TestStandbyIsWarmAndTakesOverAtShutdown(t *testing.T) {
	t.Parallel()
	c := admin(t)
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
