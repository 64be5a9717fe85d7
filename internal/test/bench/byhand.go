package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// setUpByHand is written for speed. It compares the fields that it sets one by one, and writes the children of a
// stage concurrently. It replaces a ConfigMap's data whole, so other writers' keys go.
func setUpByHand(mgr manager.Manager, meter *workload.Meter) error {
	r := handWritten(mgr.GetClient(), meter, syncByHand)
	return watch(mgr, &testapi.App{}, &corev1.Secret{}, r, predicate.GenerationChangedPredicate{})
}

func syncByHand(ctx context.Context, c client.Client, app *testapi.App) error {
	for _, stage := range workload.Stages(app) {
		var writers sync.WaitGroup
		errs := make([]error, len(stage))
		for i, want := range stage {
			var write func() error
			if write, errs[i] = compareByHand(ctx, c, app, want); write != nil {
				writers.Go(func() { errs[i] = write() })
			}
		}
		writers.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	return saveReady(ctx, c, app)
}

// compareByHand returns the write that the child needs, or nil.
func compareByHand(ctx context.Context, c client.Client, app *testapi.App, want client.Object) (write func() error, err error) {
	var live client.Object
	var correct func() (changed bool)
	switch want := want.(type) {
	case *corev1.ConfigMap:
		configMap := &corev1.ConfigMap{}
		live, correct = configMap, func() bool { return correctConfigMap(configMap, want) }
	case *corev1.Service:
		service := &corev1.Service{}
		live, correct = service, func() bool { return correctService(service, want) }
	case *appsv1.Deployment:
		deployment := &appsv1.Deployment{}
		live, correct = deployment, func() bool { return correctDeployment(deployment, want) }
	}
	switch err := c.Get(ctx, client.ObjectKeyFromObject(want), live); {
	case apierrors.IsNotFound(err):
		if err := controllerutil.SetControllerReference(app, want, c.Scheme()); err != nil {
			return nil, err
		}
		return func() error { return c.Create(ctx, want) }, nil
	case err != nil:
		return nil, err
	case !metav1.IsControlledBy(live, app):
		return nil, errors.New(want.GetName() + " is not this App's")
	}
	if relabelled := correctLabels(live, want); !correct() && !relabelled {
		return nil, nil
	}
	return func() error { return c.Update(ctx, live) }, nil
}

func correctLabels(live, want client.Object) (changed bool) {
	labels := live.GetLabels()
	for key, value := range want.GetLabels() {
		changed = changed || labels[key] != value
	}
	if changed {
		setKeys(&labels, want.GetLabels())
		live.SetLabels(labels)
	}
	return changed
}

func correctConfigMap(live, want *corev1.ConfigMap) (changed bool) {
	changed = !maps.Equal(live.Data, want.Data)
	live.Data = want.Data
	return changed
}

func correctService(live, want *corev1.Service) (changed bool) {
	samePort := func(a, b corev1.ServicePort) bool {
		return a.Name == b.Name && a.Port == b.Port && a.TargetPort == b.TargetPort
	}
	changed = !maps.Equal(live.Spec.Selector, want.Spec.Selector) || !slices.EqualFunc(live.Spec.Ports, want.Spec.Ports, samePort)
	live.Spec.Selector, live.Spec.Ports = want.Spec.Selector, want.Spec.Ports
	return changed
}

func correctDeployment(live, want *appsv1.Deployment) (changed bool) {
	a, b := &live.Spec.Template, &want.Spec.Template
	changed = !ptr.Equal(live.Spec.Replicas, want.Spec.Replicas) || !maps.Equal(a.Labels, b.Labels) || !samePod(&a.Spec, &b.Spec)
	live.Spec.Replicas, live.Spec.Template = want.Spec.Replicas, want.Spec.Template
	return changed
}

func samePod(live, want *corev1.PodSpec) bool {
	defaulted := want.SecurityContext == nil
	return (defaulted || sameNested(live.SecurityContext, want.SecurityContext)) &&
		live.ServiceAccountName == want.ServiceAccountName &&
		maps.Equal(live.NodeSelector, want.NodeSelector) &&
		slices.Equal(live.Tolerations, want.Tolerations) &&
		slices.EqualFunc(live.Volumes, want.Volumes, sameVolume) &&
		slices.EqualFunc(live.Containers, want.Containers, sameContainer)
}

func sameVolume(a, b corev1.Volume) bool {
	return a.Name == b.Name && sameNested(a.ConfigMap, b.ConfigMap) && ptr.Equal(a.EmptyDir, b.EmptyDir)
}

func sameContainer(a, b corev1.Container) bool {
	sameVariable := func(a, b corev1.EnvVar) bool {
		return a.Name == b.Name && a.Value == b.Value && sameNested(a.ValueFrom, b.ValueFrom)
	}
	sameMount := func(a, b corev1.VolumeMount) bool {
		return a.Name == b.Name && a.MountPath == b.MountPath && a.ReadOnly == b.ReadOnly
	}
	return a.Name == b.Name && a.Image == b.Image &&
		slices.Equal(a.Args, b.Args) && slices.Equal(a.Ports, b.Ports) && slices.EqualFunc(a.VolumeMounts, b.VolumeMounts, sameMount) &&
		slices.EqualFunc(a.Env, b.Env, sameVariable) &&
		maps.EqualFunc(a.Resources.Requests, b.Resources.Requests, resource.Quantity.Equal) &&
		maps.EqualFunc(a.Resources.Limits, b.Resources.Limits, resource.Quantity.Equal) &&
		sameNested(a.LivenessProbe, b.LivenessProbe) && sameNested(a.ReadinessProbe, b.ReadinessProbe) &&
		sameNested(a.SecurityContext, b.SecurityContext)
}

// sameNested is for the few structs that hold pointers.
func sameNested[T any](a, b *T) bool { return a == b || equality.Semantic.DeepEqual(a, b) }
