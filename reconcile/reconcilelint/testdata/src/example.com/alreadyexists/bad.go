package alreadyexists

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cu "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"example.com/api"
)

type reconciler struct {
	client.Client
	pods typed.PodInterface
}

func (r *reconciler) tested(ctx context.Context, app *api.App) error {
	secret := &corev1.Secret{}
	if err := ctrl.SetControllerReference(app, secret, nil); err != nil {
		return err
	}
	if err := r.Create(ctx, secret); err != nil && !apierrors.IsAlreadyExists(err) { // want `AlreadyExists from r.Create counts as success, but nothing checks who owns the existing object`
		return err
	}
	return nil
}

func service(app *api.App) *corev1.Service {
	var s corev1.Service
	cu.SetControllerReference(app, &s, nil)
	return &s
}

func (r *reconciler) filtered(ctx context.Context, app *api.App) error {
	return client.IgnoreAlreadyExists(r.Create(ctx, service(app))) // want `counts as success`
}

func (r *reconciler) create(ctx context.Context, app *api.App, child client.Object) error {
	cu.SetControllerReference(app, child, nil)
	if err := r.Create(ctx, child); err != nil {
		return fmt.Errorf("creating: %w", err)
	}
	return nil
}

func (r *reconciler) behindAHelper(ctx context.Context, app *api.App) (ctrl.Result, error) {
	switch err := r.create(ctx, app, &corev1.ConfigMap{}); { // want `AlreadyExists from r.create counts`
	case apierrors.IsAlreadyExists(err):
		return ctrl.Result{}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: 1}, nil
}

func (r *reconciler) clientset(ctx context.Context, yes *bool) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Controller: yes}}}}
	_, err := r.pods.Create(ctx, pod, metav1.CreateOptions{}) // want `counts as success`
	return client.IgnoreAlreadyExists(err)
}

func (r *reconciler) looksAtAnotherKind(ctx context.Context, app *api.App, d *appsv1.Deployment) error {
	if !metav1.IsControlledBy(d, app) {
		return nil
	}
	return client.IgnoreAlreadyExists(r.Create(ctx, service(app))) // want `counts as success`
}
