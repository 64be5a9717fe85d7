package reconciletest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

// cfg is what envtest's Environment.Start returns.
var cfg *rest.Config

// In a Kubebuilder project, Setup calls SetupWithManager. The controller's own watches and predicates then decide
// when a pass runs.
func ExampleCheck_kubebuilder() {
	report, err := reconciletest.Check(context.Background(), cfg, reconciletest.Scenario{
		Scheme: scheme,
		Setup: func(mgr ctrl.Manager) error {
			return (&AppReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
		},
		Steps:   []reconciletest.Step{createWeb, editApp, expectReady},
		StandIn: rollOut, // marks Deployments as available
	})
	if err := errors.Join(err, report.Err()); err != nil {
		panic(err) // in a test: t.Fatal(err)
	}
}

func createWeb(ctx context.Context, c client.Client, namespace string) error {
	app := &App{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}
	app.Spec.Image = "web:1"
	return c.Create(ctx, app)
}

// A reconciler that needs only a client, and keeps records in a system outside the cluster.
func ExampleConverges() {
	records := map[string]string{}
	err := reconciletest.Converges(context.Background(), cfg, reconciletest.Scenario{
		Scheme: scheme,
		For:    &App{},
		New: func(c client.Client) (reconcile.Reconciler, error) {
			return reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				app := &App{}
				if err := c.Get(ctx, req.NamespacedName, app); err != nil {
					return ctrl.Result{}, client.IgnoreNotFound(err)
				}
				if app.DeletionTimestamp != nil {
					return ctrl.Result{}, finalize(ctx, c, app, func() error { delete(records, app.Name); return nil })
				}
				// Move this below the next statement, and the case "delete/update apps web" leaves a record behind.
				if err := addFinalizer(ctx, c, app); err != nil {
					return ctrl.Result{}, err
				}
				records[app.Name] = app.Spec.Image
				return ctrl.Result{}, nil
			}), nil
		},
		Steps:    []reconciletest.Step{createWeb},
		Reset:    func(context.Context) error { clear(records); return nil },
		Snapshot: func(context.Context) (any, error) { return records, nil },
	})
	if err != nil {
		panic(err) // in a test: t.Fatal(err)
	}
}

func ExampleRecorder() {
	server := httptest.NewServer(http.NotFoundHandler()) // in a real test, envtest's API server
	defer server.Close()

	var recorder reconciletest.Recorder
	configMaps := kubernetes.NewForConfigOrDie(recorder.Wrap(&rest.Config{Host: server.URL})).CoreV1().ConfigMaps("default")
	_, _ = configMaps.Get(context.Background(), "web", metav1.GetOptions{})
	_ = configMaps.Delete(context.Background(), "web", metav1.DeleteOptions{})

	fmt.Println(recorder.Requests())
	fmt.Println(recorder.Writes()[0].Code)
	// Output:
	// [get configmaps default/web delete configmaps default/web]
	// 404
}
