package resources

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

const (
	serverContainer    = "valkey"
	checksumAnnotation = Manager + "/password-checksum"
	// passwordVariable is where valkey-cli looks for the password.
	passwordVariable = "REDISCLI_AUTH"
	// valkeyUser is the user "valkey" of the official images.
	valkeyUser = 999
)

// serverScript gives the server only a hash of the password, on standard input. So no command line or error shows
// the password, and it needs no quoting. The container's args follow as further options.
const serverScript = `set -e
sum=$(printf %s "$REDISCLI_AUTH" | sha256sum)
exec valkey-server - --dir /data --appendonly yes --repl-diskless-sync-delay 0 "$@" <<END
user default on #${sum%% *} ~* &* +@all
END`

// readinessScript fails while the server loads its data, when the port is already open.
const readinessScript = `valkey-cli -h "$POD_IP" ping | grep -qx PONG`

// Pod returns the server's Pod template, with db's overrides. With an error it is not fit to be applied.
func Pod(db *v1.Valkey, secret *corev1.Secret) (corev1.PodTemplateSpec, error) {
	pod := defaultPod(db, secret)
	if password := secret.Data[PasswordKey]; len(password) == 0 || bytes.ContainsRune(password, 0) {
		return pod, reconcile.Blocked("InvalidPassword", fmt.Errorf("the Secret %s needs the key %q, with text that is not empty", secret.Name, PasswordKey))
	}
	if db.Spec.PodTemplate == nil {
		return pod, nil
	}
	overridden, err := override(pod, db.Spec.PodTemplate.Raw)
	if err != nil {
		return pod, reconcile.Terminal("InvalidPodTemplate", fmt.Errorf("spec.podTemplate: %w", err))
	}
	return overridden, nil
}

func defaultPod(db *v1.Valkey, secret *corev1.Secret) corev1.PodTemplateSpec {
	containers := []corev1.Container{{
		Name:    serverContainer,
		Image:   db.Spec.Image,
		Command: []string{"sh", "-c", serverScript, "sh"},
		Env: []corev1.EnvVar{
			passwordIn(passwordVariable, db),
			{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "status.podIP"}}},
		},
		Ports:        []corev1.ContainerPort{{Name: "valkey", ContainerPort: serverPort}},
		VolumeMounts: []corev1.VolumeMount{dataMount()},
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:   corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", readinessScript}}},
			TimeoutSeconds: 5,
		},
		SecurityContext: unprivileged(),
	}}
	if db.Spec.ExporterImage != "" {
		containers = append(containers, corev1.Container{
			Name:            "exporter",
			Image:           db.Spec.ExporterImage,
			Env:             []corev1.EnvVar{passwordIn("REDIS_PASSWORD", db)},
			Ports:           []corev1.ContainerPort{{Name: metricsPortName, ContainerPort: metricsPort}},
			SecurityContext: unprivileged(),
		})
	}
	// The Secret's other keys are no reason to restart the server.
	onlyPassword := &corev1.Secret{ObjectMeta: secret.ObjectMeta, Data: map[string][]byte{PasswordKey: secret.Data[PasswordKey]}}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: ServerLabels(db), Annotations: map[string]string{checksumAnnotation: ownership.Checksum(onlyPassword)}},
		Spec: corev1.PodSpec{
			Containers:                   containers,
			AutomountServiceAccountToken: ptr.To(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: ptr.To(true), RunAsUser: ptr.To[int64](valkeyUser), FSGroup: ptr.To[int64](valkeyUser),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
}

func dataMount() corev1.VolumeMount { return corev1.VolumeMount{Name: dataVolume, MountPath: "/data"} }

func passwordIn(variable string, db *v1.Valkey) corev1.EnvVar {
	secret := corev1.LocalObjectReference{Name: cmp.Or(db.Spec.PasswordSecretName, Password(db).Name)}
	return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: secret, Key: PasswordKey},
	}}
}

func unprivileged() *corev1.SecurityContext {
	return &corev1.SecurityContext{AllowPrivilegeEscalation: ptr.To(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
}

// serverIn returns the server's container, or an empty one.
func serverIn(pod corev1.PodTemplateSpec) corev1.Container {
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == serverContainer })
	if i < 0 {
		return corev1.Container{}
	}
	return pod.Spec.Containers[i]
}
