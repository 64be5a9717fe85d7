package docs

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// AppReconciler is the controller of the README and of "A first operator".
type AppReconciler struct {
	client.Client
	Scheme   *runtime.Scheme
	children *ownership.Children
}

func (r *AppReconciler) SetupWithManager(mgr ctrl.Manager) (err error) {
	r.children, err = ownership.New(r.Client, "app.example.com", ownership.Options{
		Kinds: []client.Object{&corev1.ConfigMap{}, &appsv1.Deployment{}},
	})
	if err != nil {
		return err
	}
	loop, err := reconcile.New(r.Client, &v1.App{}, r.sync, reconcile.Options[*v1.App]{
		Recorder: mgr.GetEventRecorder("app"),
	})
	if err != nil {
		return err
	}
	return loop.Builder(mgr).WatchesRawSource(r.children.Source(mgr, &v1.App{})).Complete(loop)
}

func (r *AppReconciler) sync(ctx context.Context, app *v1.App) (ctrl.Result, error) {
	if app.Spec.Image == "" {
		return ctrl.Result{}, reconcile.Terminal("InvalidSpec", errors.New("spec.image is empty"))
	}
	report, err := r.children.Sync(ctx, app, configMap(app), deployment(app))
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, report.Err()
}

func configMap(app *v1.App) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: app.Name}, Data: app.Spec.Config}
}

func deployment(app *v1.App) *appsv1.Deployment {
	labels := map[string]string{"app.kubernetes.io/instance": ownership.ChildName(app.Name, "")}
	config := &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: app.Name}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: app.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{
					Labels:      labels,
					Annotations: map[string]string{"app.example.com/config": ownership.Checksum(configMap(app))},
				},
				Spec: corev1.PodSpec{Containers: []corev1.Container{{
					Name: "app", Image: app.Spec.Image, EnvFrom: []corev1.EnvFromSource{{ConfigMapRef: config}},
				}}},
			},
		},
	}
}
