package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/examples/valkey/internal/resources"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

func TestABadOverrideStallsAndAGoodOneReachesTheServer(t *testing.T) {
	w := newWorldWithNode(t)
	password := w.serve(newValkey())
	server := get(w, dbName, &appsv1.StatefulSet{})
	w.edit(`{"podTemplate":{"spec":{"containers":[{"name":"valkey","arg":["--maxmemory","64mb"]}]}}}`)
	assert.Contains(t, w.await(conditions.Stalled, "InvalidPodTemplate").Message, `unknown field "spec.containers[0].arg"`)
	assert.Equal(t, server.Generation, get(w, dbName, &appsv1.StatefulSet{}).Generation)

	w.edit(`{"podTemplate":{"spec":{"containers":[{"name":"valkey","args":["--maxmemory","64mb"]}]}}}`)
	w.awaitReady()
	w.requireServing(oldImage, password)
	assert.Equal(t, "maxmemory\n67108864", w.cli(podName, password, "config", "get", "maxmemory"))
}

func TestTheSamplesAreAccepted(t *testing.T) {
	w := newWorld(t)
	w.create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "sessions-auth"}, StringData: map[string]string{"password": "sample"}})
	samples, err := filepath.Glob("config/samples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		manifest, err := os.ReadFile(sample)
		require.NoError(t, err)
		var db v1.Valkey
		require.NoError(t, yaml.UnmarshalStrict(manifest, &db))
		w.create(&db)
		w.eventually(func(c *assert.CollectT) { // With no node, it stays pending.
			assert.NoError(c, w.client.Get(t.Context(), client.ObjectKey{Name: db.Name + "-0"}, &corev1.Pod{}))
		})
	}
}

func TestTheAPIServerRefusesWhatCannotWork(t *testing.T) {
	w := newWorld(t)
	w.create(newValkey())
	for spec, want := range map[string]string{
		`{"storage":"500m"}`:           "at least 1Mi",
		`{"storage":10}`:               "at least 1Mi",
		`{"storage":"1e9.5"}`:          "at least 1Mi", // The schema's pattern accepts it, and Go could not decode it.
		`{"storage":"10GB"}`:           "spec.storage",
		`{"image":"valkey:1 "}`:        "spec.image",
		`{"storageClassName":"fixed"}`: "cannot change its class",
		`{"storageClassName":null}`:    "cannot be added or removed",
		`{"deletionPolicy":"retain"}`:  "supported values",
	} {
		assert.ErrorContains(t, w.client.Patch(t.Context(), newValkey(), specPatch(spec)), want, spec)
	}
	for _, name := range []string{"a.b", "1st", strings.Repeat("a", 53)} {
		db := newValkey()
		db.Name = name
		assert.ErrorContains(t, w.client.Create(t.Context(), db), "must start with a letter", name)
	}
}

func TestAServiceMonitorIsMadeOnceItsKindExists(t *testing.T) {
	t.Parallel()
	own := testcluster.New(t, testcluster.Options{CRDs: []string{crds}}) // It must start without the kind.
	w := newWorldOn(t, own)
	db := newValkey()
	db.Spec.ExporterImage = "exporter"
	w.create(db)
	w.await(v1.RolledOut, "ChildNotReady")
	require.NoError(t, runWorkloads(t.Context(), w.client))
	w.awaitReady()

	_, err := envtest.InstallCRDs(own.Config, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{monitorCRD()}, MaxTime: time.Minute})
	require.NoError(t, err)
	monitor := resources.MonitorKind()
	w.eventually(func(c *assert.CollectT) {
		assert.NoError(c, w.client.Get(t.Context(), client.ObjectKey{Name: dbName}, monitor))
	})
	selector, _, err := unstructured.NestedStringMap(monitor.Object, "spec", "selector", "matchLabels")
	require.NoError(t, err)
	var services corev1.ServiceList
	require.NoError(t, w.client.List(t.Context(), &services, client.MatchingLabels(selector)))
	require.Len(t, services.Items, 1)

	w.delete(db, metav1.DeletePropagationBackground)
	w.awaitGone(dbName, &v1.Valkey{})
	w.awaitGone(dbName, resources.MonitorKind())
}

func monitorCRD() *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "servicemonitors.monitoring.coreos.com"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "monitoring.coreos.com", Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "servicemonitors", Kind: "ServiceMonitor"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)},
				},
			}},
		},
	}
}
