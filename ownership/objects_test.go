package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

type labelSet = labels.Set

// Widget is the Go type of testdata/widgets.yaml. It lacks the fields "class" and "remark".
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Enabled  bool                  `json:"enabled"`
		Size     *int                  `json:"size,omitempty"`
		Values   *runtime.RawExtension `json:"values,omitempty"`
		Selector map[string]string     `json:"selector,omitempty"`
		Tags     []string              `json:"tags,omitempty"`
		Steps    []string              `json:"steps,omitempty"`
		Ports    []struct {
			Port     int    `json:"port"`
			Protocol string `json:"protocol,omitempty"`
			Note     string `json:"note,omitempty"`
		} `json:"ports,omitempty"`
	} `json:"spec,omitempty"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (w *Widget) DeepCopyObject() runtime.Object     { return copyByConversion(w) }
func (w *WidgetList) DeepCopyObject() runtime.Object { return copyByConversion(w) }

func copyByConversion[T any](in *T) *T {
	out := new(T)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(in)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, out)
	}
	if err != nil {
		panic(err)
	}
	return out
}

var widgetKind = schema.GroupVersionKind{Group: "parts.example.com", Version: "v1", Kind: "Widget"}

func newScheme() *runtime.Scheme {
	s := testapi.NewScheme()
	s.AddKnownTypes(widgetKind.GroupVersion(), &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(s, widgetKind.GroupVersion())
	return s
}

func parse(t testing.TB, manifest string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &u.Object))
	return u
}

func widget(t testing.TB, spec string) *unstructured.Unstructured {
	return parse(t, `{apiVersion: parts.example.com/v1, kind: Widget, metadata: {name: web}, spec: `+spec+`}`)
}

func widgets() setup {
	kind := &unstructured.Unstructured{}
	kind.SetGroupVersionKind(widgetKind)
	return kinds(kind)
}

func pairs(keysAndValues []string) map[string]string {
	m := map[string]string{}
	for i := 0; i < len(keysAndValues); i += 2 {
		m[keysAndValues[i]] = keysAndValues[i+1]
	}
	return m
}

func configMap(name string, data ...string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: pairs(data)}
}

func secret(name string, data ...string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: pairs(data)}
}

func deployment(changes ...func(*appsv1.Deployment)) *appsv1.Deployment {
	selector := map[string]string{"app": "web"}
	d := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: selector},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
			},
		},
	}
	for _, change := range changes {
		change(d)
	}
	return d
}

func container(d *appsv1.Deployment) *corev1.Container { return &d.Spec.Template.Spec.Containers[0] }

func newImage(d *appsv1.Deployment) { container(d).Image = "app:2" }

func newSelector(d *appsv1.Deployment) { d.Spec.Selector.MatchLabels["app"] = "other" }

func service() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

func job(image string) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: batchv1.JobSpec{
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers:    []corev1.Container{{Name: "app", Image: image}},
			}},
		},
	}
}
