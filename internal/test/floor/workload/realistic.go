package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

const realisticLabel = "realistic"

// Realistic reports whether app asks for what production adds: labels on its children, and a full Pod.
func Realistic(app *testapi.App) bool { return app.Labels[realisticLabel] == "true" }

var cpu, memory = resource.MustParse("250m"), resource.MustParse("256Mi")

// SetDetails sets, field by field, what a realistic Pod has besides its container's name and image. It
// spells out the server's defaults within those fields, so that it changes nothing in a stored Pod template.
func SetDetails(app *testapi.App, pod *corev1.PodSpec) {
	config := corev1.LocalObjectReference{Name: app.Name}
	pod.ServiceAccountName = app.Name
	pod.NodeSelector = map[string]string{"kubernetes.io/os": "linux"}
	pod.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot:   ptr.To(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	pod.Tolerations = []corev1.Toleration{
		{Key: "dedicated", Operator: corev1.TolerationOpEqual, Value: "apps", Effect: corev1.TaintEffectNoSchedule},
	}
	pod.Volumes = []corev1.Volume{
		{Name: "config", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: config, DefaultMode: ptr.To[int32](0o644)},
		}},
		{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}

	c := &pod.Containers[0]
	c.Args = []string{"serve", "--config=/etc/app/config.yaml", "--listen=:8080", "--metrics=:9090"}
	c.Ports = []corev1.ContainerPort{
		{Name: "http", ContainerPort: Port, Protocol: corev1.ProtocolTCP},
		{Name: "metrics", ContainerPort: 9090, Protocol: corev1.ProtocolTCP},
	}
	c.Env = []corev1.EnvVar{
		{Name: "APP_NAME", Value: app.Name},
		{Name: "LOG_LEVEL", Value: "info"},
		{Name: "LOG_FORMAT", Value: "json"},
		{Name: "GOMEMLIMIT", Value: "230MiB"},
		{Name: "POD_NAME", ValueFrom: podField("metadata.name")},
		{Name: "POD_IP", ValueFrom: podField("status.podIP")},
		{Name: "DATABASE_PASSWORD", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: app.Spec.SecretName}, Key: "password",
		}}},
	}
	c.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: memory},
	}
	c.VolumeMounts = []corev1.VolumeMount{{Name: "config", MountPath: "/etc/app", ReadOnly: true}, {Name: "scratch", MountPath: "/tmp"}}
	c.LivenessProbe, c.ReadinessProbe = probe("/healthz"), probe("/readyz")
	c.SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: ptr.To(false),
		ReadOnlyRootFilesystem:   ptr.To(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

func podField(path string) *corev1.EnvVarSource {
	return &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: path}}
}

func probe(path string) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:   corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http"), Scheme: corev1.URISchemeHTTP}},
		TimeoutSeconds: 1, PeriodSeconds: 10, SuccessThreshold: 1, FailureThreshold: 3,
	}
}
