package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/reconcilekit/reconcilekit/examples/locust/api/v1"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// ownCluster is for a test that changes the CRD, which the load tests and their operator could not bear.
func ownCluster(t *testing.T) *testcluster.Cluster {
	t.Parallel()
	return testcluster.New(t, testcluster.Options{CRDs: []string{crds}})
}

func liveCRD(t *testing.T, c client.Client) *apiextensionsv1.CustomResourceDefinition {
	var crd apiextensionsv1.CustomResourceDefinition
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Name: "locusttests.locust.io"}, &crd))
	return &crd
}

// serveV1 is the manual's command that changes the CRD for the conversion overlay.
var serveV1 = []string{"patch", "crd", "locusttests.locust.io", "--type=json", "--patch-file=config/conversion/crd_patch.yaml"}

func TestInstallsItsCRDOnRequestButNeverOverAnothers(t *testing.T) {
	own := ownCluster(t)
	c, ctx, kubeconfig := admin(t, own), t.Context(), own.Kubeconfig
	foreign := liveCRD(t, c)
	delete(foreign.Annotations, operatorAnnotation)
	foreign.Spec.Names.ShortNames = []string{"theirs"}
	require.NoError(t, c.Update(ctx, foreign))
	assert.Contains(t, refusal(t, kubeconfig, "--install-crd"), "belongs to another operator")
	assert.ErrorContains(t, ensureCRD(ctx, own.Config, false), "belongs to another operator")
	_, err := kubectl(t, own, "", serveV1...)
	assert.Error(t, err, "the conversion patch is only for our CRD")
	assert.NotContains(t, mustKubectl(t, own, "", "kustomize", "config/conversion"), "kind: CustomResourceDefinition")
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
	own := ownCluster(t)
	c, ctx := admin(t, own), t.Context()
	ns := testcluster.Namespace(t, c)
	const manifest = `{apiVersion: locust.io/v1, kind: LocustTest, metadata: {name: old},
  spec: {image: locust, masterCommandSeed: -u 1, workerCommandSeed: locust, workerReplicas: 3, configMap: absent}}`
	out, err := kubectl(t, own, "---\n"+manifest, "apply", "-n", ns, "-f", "-")
	require.Error(t, err)
	assert.Contains(t, out, `no matches for kind "LocustTest" in version "locust.io/v1"`)

	// The overlay is valid, short of cert-manager's kinds.
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	install(t, own, kubeconfig)
	documents := slices.DeleteFunc(strings.Split(mustKubectl(t, own, "", "kustomize", "config/conversion"), "\n---\n"),
		func(doc string) bool { return strings.HasPrefix(doc, "apiVersion: cert-manager.io/") })
	mustKubectl(t, own, strings.Join(documents, "\n---\n"), "apply", "--dry-run=server", "-f", "-")

	// With no Service network, the API server reaches the webhook by its URL.
	dir, address := t.TempDir(), freeAddress(t)
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	ownOperator(t, kubeconfig, "--webhook-bind-address="+address, "--webhook-cert-dir="+dir).waitForLog(t, "Serving webhook server")
	var overlay apiextensionsv1.CustomResourceDefinition
	require.NoError(t, yaml.Unmarshal([]byte(mustKubectl(t, own, "", append(serveV1, "--dry-run=server", "-o=yaml")...)), &overlay))
	webhook := overlay.Spec.Conversion.Webhook
	webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: ptr.To("https://" + address + *webhook.ClientConfig.Service.Path), CABundle: certificate}
	crd := liveCRD(t, c)
	patch := client.MergeFrom(crd.DeepCopy())
	crd.Spec = overlay.Spec
	require.NoError(t, c.Patch(ctx, crd, patch))
	require.NoError(t, ensureCRD(ctx, own.Config, true), "an upgrade keeps the overlay")

	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		out, err := kubectl(t, own, "---\n"+manifest, "apply", "-n", ns, "-f", "-")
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
