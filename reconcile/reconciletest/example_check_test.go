package reconciletest_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

// accountReconciler gives each ConfigMap a ServiceAccount. Its bug is that it notes the work as done before doing it.
type accountReconciler struct{ client.Client }

func (r accountReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	team := &corev1.ConfigMap{}
	if err := r.Get(ctx, req.NamespacedName, team); err != nil || team.Annotations["done"] == "true" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	metav1.SetMetaDataAnnotation(&team.ObjectMeta, "done", "true")
	if err := r.Update(ctx, team); err != nil {
		return ctrl.Result{}, err
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: team.Namespace, Name: team.Name}}
	if err := ctrl.SetControllerReference(team, account, r.Scheme()); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.Create(ctx, account)
}

// This example starts an API server, so KUBEBUILDER_ASSETS must name the folder with etcd and kube-apiserver.
func ExampleCheck() {
	env := &envtest.Environment{UseExistingCluster: ptr.To(false)}
	cfg, err := env.Start()
	if err != nil {
		panic(err)
	}
	defer func() { _ = env.Stop() }()

	createTeam := func(ctx context.Context, c client.Client, namespace string) error {
		return c.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "blue"}})
	}
	report, err := reconciletest.Check(context.Background(), cfg, reconciletest.Scenario{
		Setup: func(mgr ctrl.Manager) error {
			return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(accountReconciler{mgr.GetClient()})
		},
		Steps: []reconciletest.Step{createTeam},
		Only:  "crash-after", // Leave this out to try every fault.
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(report) // A test would fail on report.Err().
	// Output:
	// reconciletest: 1 finding in 2 cases, from 2 writes
	//   update configmaps blue
	//   create serviceaccounts blue
	// 1. differs: the state differs from the undisturbed run's
	//      case:  crash-after/update configmaps blue
	//      found: ServiceAccount blue is missing
}
