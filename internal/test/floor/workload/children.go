package workload

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// Port is the container's and the Service's.
const Port = 8080

// Meta gives the name and namespace of each of app's children.
func Meta(app *testapi.App) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name}
}

// ChildLabels returns the labels of app's children themselves, which have none unless it is Realistic.
func ChildLabels(app *testapi.App) map[string]string {
	if !Realistic(app) {
		return nil
	}
	return map[string]string{"app.kubernetes.io/name": "app", "app.kubernetes.io/instance": app.Name}
}

func labelled(app *testapi.App) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name, Labels: ChildLabels(app)}
}

// Labels select app's Pods.
func Labels(app *testapi.App) map[string]string { return map[string]string{"app": app.Name} }

// ConfigMap returns app's desired ConfigMap.
func ConfigMap(app *testapi.App) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: labelled(app), Data: maps.Clone(app.Spec.Config)}
}

// Service returns app's desired Service.
func Service(app *testapi.App) *corev1.Service {
	return &corev1.Service{ObjectMeta: labelled(app), Spec: corev1.ServiceSpec{
		Selector: Labels(app),
		Ports:    []corev1.ServicePort{{Name: "http", Port: Port, TargetPort: intstr.FromInt32(Port)}},
	}}
}

// Deployment returns app's desired Deployment, which is about 2 KB of JSON if app is Realistic.
func Deployment(app *testapi.App) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: labelled(app), Spec: appsv1.DeploymentSpec{
		Replicas: app.Spec.Replicas,
		Selector: &metav1.LabelSelector{MatchLabels: Labels(app)},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: Labels(app)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: app.Spec.Image}}},
		},
	}}
	if Realistic(app) {
		SetDetails(app, &d.Spec.Template.Spec)
	}
	return d
}
