package resources

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/locust"
)

// LocustUser is the user of the official image, which names it in a way that runAsNonRoot cannot check.
const LocustUser = 1000

func pod(test *v2.LocustTest, role string, args []string, ownEnv []corev1.EnvVar) corev1.PodTemplateSpec {
	spec := test.Spec.DeepCopy()
	node := spec.Worker.NodeSpec
	var ports []corev1.ContainerPort
	if role == Master {
		node = spec.Master.NodeSpec
		ports = []corev1.ContainerPort{{ContainerPort: masterPort}, {ContainerPort: masterPort + 1}, {ContainerPort: locust.WebPort}}
	}
	if ptr.Deref(spec.Scheduling.RuntimeClassName, "") == "" {
		spec.Scheduling.RuntimeClassName = nil
	}
	var pullSecrets []corev1.LocalObjectReference
	for _, secret := range spec.ImagePullSecrets {
		if !slices.Contains(pullSecrets, secret) { // A Pod may repeat one, but server-side apply refuses that.
			pullSecrets = append(pullSecrets, secret)
		}
	}
	volumes, mounts := storage(test, role)
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      labels.Merge(labels.Merge(labels.Set{"app": NameOf(test)}, node.Labels), runLabels(test, role)),
			Annotations: labels.Merge(node.Annotations, labels.Set{TestAnnotation: test.Name}),
		},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			// A Service named locust-web would inject a variable that Locust reads as an option.
			EnableServiceLinks: ptr.To(false),
			// Then Locust is not PID 1, which would ignore SIGTERM until it has a handler. A worker has none while it connects.
			ShareProcessNamespace: ptr.To(true),
			ImagePullSecrets:      pullSecrets,
			Affinity:              spec.Scheduling.Affinity,
			Tolerations:           spec.Scheduling.Tolerations,
			NodeSelector:          spec.Scheduling.NodeSelector,
			RuntimeClassName:      spec.Scheduling.RuntimeClassName,
			Volumes:               volumes,
			SecurityContext: cmp.Or(spec.Security.PodSecurityContext, &corev1.PodSecurityContext{
				RunAsNonRoot:   ptr.To(true),
				RunAsUser:      ptr.To[int64](LocustUser),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}),
			Containers: []corev1.Container{{
				Name:                     Container,
				Image:                    spec.Image,
				ImagePullPolicy:          cmp.Or(spec.ImagePullPolicy, corev1.PullIfNotPresent),
				Args:                     args,
				Ports:                    ports,
				Env:                      env(spec, libDir(test), ownEnv),
				EnvFrom:                  envFrom(spec.Env),
				Resources:                node.Resources,
				VolumeMounts:             mounts,
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				SecurityContext: cmp.Or(spec.Security.ContainerSecurityContext, &corev1.SecurityContext{
					AllowPrivilegeEscalation: ptr.To(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				}),
			}},
		},
	}
}

func env(spec *v2.LocustTestSpec, libDir string, own []corev1.EnvVar) []corev1.EnvVar {
	defaults := map[string]string{}
	if spec.TestFiles.LibConfigMapRef != "" {
		defaults["PYTHONPATH"] = libDir
	}
	if otel := spec.Observability.OpenTelemetry; otel.Enabled {
		defaults["OTEL_TRACES_EXPORTER"], defaults["OTEL_METRICS_EXPORTER"] = "otlp", "otlp"
		defaults["OTEL_EXPORTER_OTLP_ENDPOINT"] = otel.Endpoint
		defaults["OTEL_EXPORTER_OTLP_PROTOCOL"] = cmp.Or(otel.Protocol, "grpc")
		defaults["OTEL_EXPORTER_OTLP_INSECURE"] = strconv.FormatBool(otel.Insecure)
		maps.Copy(defaults, otel.ExtraEnvVars)
	}
	var all []corev1.EnvVar
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		all = append(all, corev1.EnvVar{Name: name, Value: defaults[name]})
	}
	// The last of a name wins, as on the kubelet; server-side apply refuses a repeated one.
	for _, v := range slices.Concat(spec.Env.Variables, own) {
		all = append(slices.DeleteFunc(all, func(old corev1.EnvVar) bool { return old.Name == v.Name }), v)
	}
	// The kubelet expands only earlier variables, and an endpoint such as $(NODE_IP):4317 needs one.
	var sourced, literal []corev1.EnvVar
	for _, v := range all {
		if v.ValueFrom != nil {
			sourced = append(sourced, v)
		} else {
			literal = append(literal, v)
		}
	}
	return append(sourced, literal...)
}

func envFrom(env v2.Env) (from []corev1.EnvFromSource) {
	for _, ref := range env.ConfigMapRefs {
		from = append(from, corev1.EnvFromSource{Prefix: ref.Prefix, ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: local(ref.Name)}})
	}
	for _, ref := range env.SecretRefs {
		from = append(from, corev1.EnvFromSource{Prefix: ref.Prefix, SecretRef: &corev1.SecretEnvSource{LocalObjectReference: local(ref.Name)}})
	}
	return from
}

func storage(test *v2.LocustTest, role string) (volumes []corev1.Volume, mounts []corev1.VolumeMount) {
	spec := test.Spec.DeepCopy()
	mount := func(name, path string, readOnly bool, source corev1.VolumeSource) {
		volumes = append(volumes, corev1.Volume{Name: "lotest-" + name, VolumeSource: source})
		mounts = append(mounts, corev1.VolumeMount{Name: "lotest-" + name, MountPath: path, ReadOnly: readOnly})
	}
	mount("hook", hookDir, true, configMap(name(test, filesSuffix), item(hookFile), item(foldersFile)))
	if role == Master {
		for i, ref := range spec.Env.SecretRefs {
			mount(fmt.Sprint("secret-ref-", i), fmt.Sprint(secretsDir, "/", i), true,
				corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: ref.Name}})
		}
	}
	if spec.TestFiles.Locustfile != "" {
		mount("src", srcDir(test), true, configMap(name(test, filesSuffix), item(defaultFile)))
	} else if ref := spec.TestFiles.ConfigMapRef; ref != "" {
		mount("src", srcDir(test), true, configMap(ref))
	}
	if ref := spec.TestFiles.LibConfigMapRef; ref != "" {
		mount("lib", libDir(test), true, configMap(ref))
	}
	for i, secret := range spec.Env.SecretMounts {
		mount(fmt.Sprint("secret-", i), secret.MountPath, ptr.Deref(secret.ReadOnly, true),
			corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret.Name}})
	}
	for _, m := range spec.VolumeMounts {
		if m.Target == role || cmp.Or(m.Target, "both") == "both" {
			mounts = append(mounts, m.VolumeMount)
		}
	}
	// A Pod gets only the volumes that it mounts, or a claim for the master would tie the workers to its node.
	for _, v := range spec.Volumes {
		if slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name }) {
			volumes = append(volumes, v)
		}
	}
	return volumes, mounts
}

func configMap(name string, items ...corev1.KeyToPath) corev1.VolumeSource {
	return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: local(name), Items: items}}
}

func item(key string) corev1.KeyToPath { return corev1.KeyToPath{Key: key, Path: key} }

func local(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
