package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
	"sigs.k8s.io/yaml"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/examples/locust/api/v1"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
)

// This cluster must never get a Job controller or a kubelet: real manifests name outside hosts.
var cluster = testcluster.Shared{Options: testcluster.Options{CRDs: []string{"../../config/crd/bases"}}}

func TestMain(m *testing.M) { cluster.Run(m) }

const patience, tick = 2 * time.Minute, 50 * time.Millisecond

func managerOptions(t *testing.T) manager.Options {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1.AddToScheme, v2.AddToScheme)
	require.NoError(t, kinds.AddToScheme(scheme))
	return manager.Options{
		Scheme: scheme,
		Client: client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.ConfigMap{}}}},
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&batchv1.Job{}: ownership.ChildCache(Name), &corev1.Service{}: ownership.ChildCache(Name),
		}},
	}
}

func strictClient(t *testing.T) client.Client {
	c, err := client.New(cluster.Get(t).Config, client.Options{Scheme: managerOptions(t).Scheme})
	require.NoError(t, err)
	return client.WithFieldValidation(c, metav1.FieldValidationStrict)
}

func decode(t *testing.T, manifest []byte) *unstructured.Unstructured {
	var obj unstructured.Unstructured
	require.NoError(t, yaml.UnmarshalStrict(manifest, &obj))
	return &obj
}

// serveV1 does what the conversion overlay does, until the test ends.
func serveV1(t *testing.T, c client.Client) {
	server := httptest.NewTLSServer(conversion.NewWebhookHandler(c.Scheme(), conversion.NewRegistry()))
	t.Cleanup(server.Close)
	authority, err := cert.EncodeCertificates(server.Certificate())
	require.NoError(t, err)
	var crd apiextensionsv1.CustomResourceDefinition
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Name: "locusttests.locust.io"}, &crd))
	base := crd.DeepCopy()
	t.Cleanup(func() { assert.NoError(t, c.Patch(context.Background(), base, client.MergeFrom(&crd))) })
	crd.Spec.Versions[0].Served = true
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &server.URL, CABundle: authority},
	}}
	require.NoError(t, c.Patch(t.Context(), crd.DeepCopy(), client.MergeFrom(base)))
	require.Eventually(t, func() bool { return c.List(t.Context(), &v1.LocustTestList{}) == nil }, patience, tick)
}

// TestRealManifests reads the folder that LOCUST_MANIFESTS names. The table in
// its SOURCES.md says of each file that it is accepted, or must be REJECTED (field ...).
func TestRealManifests(t *testing.T) {
	dir := os.Getenv("LOCUST_MANIFESTS")
	if dir == "" {
		t.Skip("LOCUST_MANIFESTS does not name a folder of manifests")
	}
	sources, err := os.ReadFile(filepath.Join(dir, "SOURCES.md"))
	require.NoError(t, err)
	rows := regexp.MustCompile(`(?m)^\| (\S+\.yaml) \|.*\| (?:accepted|must be REJECTED \((\w+))`).FindAllStringSubmatch(string(sources), -1)
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	require.Len(t, rows, len(files))

	c, ctx := strictClient(t), t.Context()
	serveV1(t, c)
	ns := testcluster.Namespace(t, c)
	opts := managerOptions(t)
	opts.Cache.DefaultNamespaces = map[string]cache.Config{ns: {}}
	mgr := testcluster.NewManager(t, cluster.Get(t).Config, opts)
	require.NoError(t, Setup(mgr))
	testcluster.StartManager(t, mgr)
	ensure := func(obj client.Object) { require.NoError(t, client.IgnoreAlreadyExists(c.Create(ctx, obj))) }

	for i, row := range rows {
		t.Run(row[1], func(t *testing.T) {
			manifest, err := os.ReadFile(filepath.Join(dir, row[1]))
			require.NoError(t, err)
			obj := decode(t, manifest)
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), ns))
			ensure(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: obj.GetNamespace()}})
			err = c.Create(ctx, obj.DeepCopy(), client.DryRunAll)
			if field := row[2]; field != "" {
				require.ErrorContains(t, err, "."+field+": Invalid value")
				return
			}
			require.NoError(t, err)

			// Names repeat among the files.
			obj.SetName(fmt.Sprint(obj.GetName(), "-", i))
			obj.SetNamespace(ns)
			require.NoError(t, c.Create(ctx, obj))
			var test v2.LocustTest
			require.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(obj), &test))
			for _, key := range resources.References(&test, "ConfigMap") {
				ensure(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: key.Name}})
			}
			for _, key := range resources.References(&test, "Secret") {
				ensure(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: key.Name}})
			}
			require.EventuallyWithT(t, func(t *assert.CollectT) {
				require.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(obj), &test))
				ready, _ := conditions.Get(&test, conditions.Ready)
				assert.Equal(t, reasonStarting, ready.Reason, ready.Message)
			}, patience, tick)

			require.NoError(t, c.Get(ctx, client.ObjectKey{Namespace: ns, Name: test.Name + "-master"}, &corev1.Service{}))
			for _, role := range []string{"master", "worker"} {
				var job batchv1.Job
				require.NoError(t, c.Get(ctx, client.ObjectKey{Namespace: ns, Name: test.Name + "-" + role}, &job))
				pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
				pod.Namespace, pod.Name = ns, job.Name
				if class := pod.Spec.RuntimeClassName; class != nil {
					ensure(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: *class}, Handler: "handler"})
				}
				assert.NoError(t, c.Create(ctx, pod, client.DryRunAll))
				assert.NotRegexp(t, `#|\n| locust `, strings.Join(pod.Spec.Containers[0].Args, " "))
			}
		})
	}
}

func TestSchemaRefusesABadSpecAndNamesTheField(t *testing.T) {
	c := strictClient(t)
	sample, err := os.ReadFile("../../config/samples/inline.yaml")
	require.NoError(t, err)
	create := func(more string) (*unstructured.Unstructured, error) {
		obj := decode(t, sample)
		obj.SetNamespace("default")
		var spec map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(more), &spec))
		maps.Copy(obj.Object["spec"].(map[string]any), spec)
		return obj, c.Create(t.Context(), obj, client.DryRunAll)
	}
	stored, err := create("")
	require.NoError(t, err)
	assert.Equal(t, "IfNotPresent", stored.Object["spec"].(map[string]any)["imagePullPolicy"])
	_, err = create(`volumes: [{name: a, ephemeral: {volumeClaimTemplate: {metadata: {labels: {a: b}}, spec: {}}}}]`)
	assert.NoError(t, err, "a claim template has metadata")

	for spec, field := range map[string]string{
		`worker: {command: x, replicas: 501}`:                   "spec.worker.replicas",
		`master: {}`:                                            "spec.master.command",
		`master: {command: x, autoquit: {timeout: -1}}`:         "spec.master.autoquit.timeout",
		`testFiles: {locustfile: x, configMapRef: c}`:           "spec.testFiles.locustfile",
		`thresholds: {maxFailureRatio: 5}`:                      "spec.thresholds.maxFailureRatio",
		`deadlines: {runSeconds: 0}`:                            "spec.deadlines.runSeconds",
		`observability: {openTelemetry: {enabled: true}}`:       "spec.observability.openTelemetry.endpoint",
		`volumeMounts: [{name: a, mountPath: /a, target: all}]`: "spec.volumeMounts[0].target",

		// These would not fit their Go types.
		`deadlines: {runSeconds: 9999999999}`:                   "spec.deadlines.runSeconds",
		`deadlines: {startSeconds: 9999999999}`:                 "spec.deadlines.startSeconds",
		`ttlSecondsAfterFinished: 9999999999`:                   "spec.ttlSecondsAfterFinished",
		`master: {command: x, autoquit: {timeout: 9999999999}}`: "spec.master.autoquit.timeout",
		`thresholds: {maxP95Ms: 99999999999999999999}`:          "spec.thresholds.maxP95Ms",
	} {
		_, err := create(spec)
		assert.ErrorContains(t, err, field, spec)
	}
}
