package main

import (
	"context"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// setUpCareful sets single fields in place, so that the server's defaults and other writers' keys stay and
// a settled child is not written. It cannot tell a key that it once set from another writer's, and keeps both.
func setUpCareful(mgr manager.Manager, meter *workload.Meter) error {
	return watch(mgr, &testapi.App{}, handWritten(mgr.GetClient(), meter, syncCareful), predicate.GenerationChangedPredicate{})
}

func syncCareful(ctx context.Context, c client.Client, app *testapi.App) error {
	labels := workload.Labels(app)
	configMap := &corev1.ConfigMap{ObjectMeta: workload.Meta(app)}
	if err := createOrUpdate(ctx, c, app, configMap, func() { setKeys(&configMap.Data, app.Spec.Config) }); err != nil {
		return err
	}

	deployment := &appsv1.Deployment{ObjectMeta: workload.Meta(app)}
	err := createOrUpdate(ctx, c, app, deployment, func() {
		spec, pod := &deployment.Spec, &deployment.Spec.Template.Spec
		if spec.Selector == nil {
			spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
			pod.Containers = []corev1.Container{{Name: "app"}}
		}
		spec.Replicas = app.Spec.Replicas
		setKeys(&spec.Template.Labels, labels)
		pod.Containers[0].Image = app.Spec.Image
		if workload.Realistic(app) {
			workload.SetDetails(app, pod)
		}
	})
	if err != nil {
		return err
	}

	service := &corev1.Service{ObjectMeta: workload.Meta(app)}
	err = createOrUpdate(ctx, c, app, service, func() {
		if len(service.Spec.Ports) == 0 {
			service.Spec.Ports = make([]corev1.ServicePort, 1)
		}
		port := &service.Spec.Ports[0]
		port.Name, port.Port, port.TargetPort = "http", workload.Port, intstr.FromInt32(workload.Port)
		service.Spec.Selector = labels
	})
	if err != nil {
		return err
	}
	return saveReady(ctx, c, app)
}

func setKeys(into *map[string]string, from map[string]string) {
	if *into == nil {
		*into = map[string]string{}
	}
	maps.Copy(*into, from)
}
