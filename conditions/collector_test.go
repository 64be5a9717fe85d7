package conditions_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

func TestGaugesFollowTheObjectsAndKeepTheirNames(t *testing.T) {
	app := with("Ready=False")
	app.Namespace, app.Name = "ns", "web"
	app.Status.Conditions = append(app.Status.Conditions, app.Status.Conditions[0])
	c := fake.NewClientBuilder().WithScheme(testapi.NewScheme()).WithObjects(app).Build()
	registry := prometheus.NewPedanticRegistry()
	for _, kind := range []client.Object{&testapi.App{}, &appsv1.Deployment{}} {
		collector, err := conditions.NewCollector(c, kind)
		require.NoError(t, err)
		require.NoError(t, registry.Register(collector))
	}
	assert.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP reconcile_condition The conditions that each object reports; always 1.
# TYPE reconcile_condition gauge
reconcile_condition{group="test.example.com",kind="App",name="web",namespace="ns",reason="WhyReady",status="False",type="Ready"} 1
`)))
	require.NoError(t, c.Delete(t.Context(), app))
	assert.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader("")))
}

func TestAFailedListDoesNotFailTheScrape(t *testing.T) {
	c := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			return errors.New("down")
		},
	}).Build()
	collector, err := conditions.NewCollector(c, &appsv1.Deployment{})
	require.NoError(t, err)
	assert.NoError(t, testutil.CollectAndCompare(collector, strings.NewReader("")))
}

func TestNewCollectorNamesABadKind(t *testing.T) {
	c := fake.NewClientBuilder().Build()
	_, err := conditions.NewCollector(c, &testapi.App{})
	assert.ErrorContains(t, err, "no kind is registered")
	_, err = conditions.NewCollector(c, &corev1.ConfigMap{})
	assert.ErrorContains(t, err, "has no status.conditions")
}
