package main

import (
	"context"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// setUpCareful sets single fields in place, so that the server's defaults and other writers' keys stay and
// a settled child is not written. It cannot tell a key that it once set from another writer's, and keeps both.
func setUpCareful(mgr manager.Manager, meter *workload.Meter) error {
	r := handWritten(mgr.GetClient(), meter, carefulSync{}.sync)
	return watch(mgr, &testapi.App{}, &corev1.Secret{}, r, predicate.GenerationChangedPredicate{})
}

var managedBy = map[string]string{"app.kubernetes.io/managed-by": "careful"}

// setUpLeanCareful is careful for leanCarefulCache. It labels its children, and watches only the metadata of Secrets.
func setUpLeanCareful(mgr manager.Manager, meter *workload.Meter) error {
	r := handWritten(mgr.GetClient(), meter, carefulSync{labels: managedBy}.sync)
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	return watch(mgr, &testapi.App{}, secret, r, predicate.GenerationChangedPredicate{})
}

// leanCarefulCache selects the children by label, and holds no managedFields.
func leanCarefulCache() cache.Options {
	ours := cache.ByObject{Label: labels.SelectorFromSet(managedBy)}
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject:         map[client.Object]cache.ByObject{&corev1.ConfigMap{}: ours, &appsv1.Deployment{}: ours, &corev1.Service{}: ours},
	}
}

// carefulSync adds its labels to each child.
type carefulSync struct{ labels map[string]string }

func (s carefulSync) sync(ctx context.Context, c client.Client, app *testapi.App) error {
	if err := inStages(ctx, c, app, s.configMap, s.service, s.deployment); err != nil {
		return err
	}
	return saveReady(ctx, c, app)
}

func (s carefulSync) configMap(ctx context.Context, c client.Client, app, part *testapi.App) error {
	configMap := &corev1.ConfigMap{ObjectMeta: workload.Meta(part)}
	return createOrUpdate(ctx, c, app, part, configMap, func() {
		setKeys(&configMap.Labels, s.labels)
		setKeys(&configMap.Data, part.Spec.Config)
	})
}

func (s carefulSync) service(ctx context.Context, c client.Client, app, part *testapi.App) error {
	service := &corev1.Service{ObjectMeta: workload.Meta(part)}
	return createOrUpdate(ctx, c, app, part, service, func() {
		setKeys(&service.Labels, s.labels)
		if len(service.Spec.Ports) == 0 {
			service.Spec.Ports = make([]corev1.ServicePort, 1)
		}
		port := &service.Spec.Ports[0]
		port.Name, port.Port, port.TargetPort = "http", workload.Port, intstr.FromInt32(workload.Port)
		service.Spec.Selector = workload.Labels(part)
	})
}

func (s carefulSync) deployment(ctx context.Context, c client.Client, app, part *testapi.App) error {
	deployment := &appsv1.Deployment{ObjectMeta: workload.Meta(part)}
	return createOrUpdate(ctx, c, app, part, deployment, func() {
		setKeys(&deployment.Labels, s.labels)
		spec, pod, podLabels := &deployment.Spec, &deployment.Spec.Template.Spec, workload.Labels(part)
		if spec.Selector == nil {
			spec.Selector = &metav1.LabelSelector{MatchLabels: podLabels}
			pod.Containers = []corev1.Container{{Name: "app"}}
		}
		spec.Replicas = part.Spec.Replicas
		setKeys(&spec.Template.Labels, podLabels)
		pod.Containers[0].Image = part.Spec.Image
		if workload.Realistic(part) {
			workload.SetDetails(part, pod)
		}
	})
}

func setKeys(into *map[string]string, from map[string]string) {
	if *into == nil && len(from) > 0 {
		*into = map[string]string{}
	}
	maps.Copy(*into, from)
}
