package reconciletest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

func TestTheRecorderNamesEachRequestAsRBACDoes(t *testing.T) {
	t.Parallel()
	ctx, ns := t.Context(), testcluster.Namespace(t, liveClient(t))
	var recorder reconciletest.Recorder
	c, err := client.NewWithWatch(recorder.Wrap(cluster.Get(t).Config), client.Options{Scheme: scheme})
	require.NoError(t, err)

	app := &App{ObjectMeta: named(ns, "web")}
	require.NoError(t, c.Create(ctx, app))
	require.NoError(t, markDone(ctx, c, app))
	require.NoError(t, editApp(ctx, c, ns))
	require.NoError(t, c.Get(ctx, client.ObjectKey{Name: ns}, &corev1.Namespace{}))
	require.NoError(t, c.List(ctx, &testapi.AppList{}, client.InNamespace(ns)))
	watch, err := c.Watch(ctx, &testapi.AppList{}, client.InNamespace(ns))
	require.NoError(t, err)
	watch.Stop()
	require.NoError(t, c.DeleteAllOf(ctx, &App{}, client.InNamespace(ns)))
	require.Error(t, c.Delete(ctx, app))

	var got []string
	for _, req := range recorder.Requests() {
		got = append(got, req.String())
	}
	assert.Equal(t, []string{
		"create apps " + ns, "update apps/status " + ns + "/web", "patch apps " + ns + "/web", "get namespaces " + ns,
		"list apps " + ns, "watch apps " + ns, "deletecollection apps " + ns, "delete apps " + ns + "/web",
	}, got)
	writes := recorder.Writes()
	require.Len(t, writes, 5)
	assert.Equal(t, reconciletest.Request{
		Verb: "delete", Group: "test.example.com", Resource: "apps", Namespace: ns, Name: "web", Code: http.StatusNotFound,
	}, writes[4])

	recorder.Reset()
	assert.Empty(t, recorder.Requests())
}

func TestTheRecorderSeesRequestsThroughAProxysPath(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	var recorder reconciletest.Recorder
	core, err := typedcorev1.NewForConfig(recorder.Wrap(&rest.Config{Host: proxy.URL + "/api/clusters/one"}))
	require.NoError(t, err)
	require.Error(t, core.Pods("ns").Delete(t.Context(), "web", metav1.DeleteOptions{}))
	assert.Equal(t, "[delete pods ns/web]", fmt.Sprint(recorder.Writes()))
}

func TestTheRecorderShowsThatASettledPassSendsNoWrite(t *testing.T) {
	t.Parallel()
	ctx, cfg, ns := t.Context(), cluster.Get(t).Config, testcluster.Namespace(t, liveClient(t))
	req := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: ns, Name: "web"}}

	var recorder reconciletest.Recorder
	c, err := client.New(recorder.Wrap(cfg), client.Options{Scheme: scheme})
	require.NoError(t, err)
	require.NoError(t, createApp(ctx, c, ns))
	reconciler := body(markDone).reconciler(c)
	_, err = reconciler.Reconcile(ctx, req)
	require.NoError(t, err)
	require.Len(t, recorder.Writes(), 2)

	recorder.Reset()
	_, err = reconciler.Reconcile(ctx, req) // on an object that has settled
	require.NoError(t, err)
	assert.Empty(t, recorder.Writes())
}
