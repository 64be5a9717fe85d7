// Package resources builds a Valkey's children. It sends no request.
package resources

import (
	"crypto/rand"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/ownership"
)

const (
	// Manager is the operator's field manager, and the prefix of its labels.
	Manager = "valkey.example.com"
	// PasswordKey is the password's key in its Secret.
	PasswordKey = "password"
	// ImageKey is the image's key in the Record.
	ImageKey = "image"

	serverPort, metricsPort = 6379, 9121
	metricsPortName         = "metrics"
	dataVolume              = "data"
	imageAnnotation         = Manager + "/image"
)

// Kinds are those of the children that every cluster has.
func Kinds() []client.Object {
	return []client.Object{
		&corev1.Secret{}, &corev1.ConfigMap{}, &corev1.Service{}, &corev1.PersistentVolumeClaim{}, &batchv1.Job{}, &appsv1.StatefulSet{},
	}
}

// Policy says how each kind of child is changed, and whether it outlives its Valkey.
func Policy(owner, child client.Object) ownership.Policy {
	switch child.(type) {
	case *appsv1.StatefulSet:
		return ownership.Policy{OnChange: ownership.RecreateKeepingPods}
	case *batchv1.Job:
		return ownership.Policy{OnChange: ownership.Recreate}
	case *corev1.Secret, *corev1.ConfigMap: // The password and the record belong with the data.
		return ownership.Policy{Retain: owner.(*v1.Valkey).Spec.DeletionPolicy != v1.Delete}
	case *corev1.PersistentVolumeClaim: // The backups.
		return ownership.Policy{Retain: true}
	}
	return ownership.Policy{}
}

func labels(db *v1.Valkey, component string) map[string]string {
	return map[string]string{Manager + "/name": db.Name, Manager + "/component": component}
}

// ServerLabels select the server's Service, Record, Pod and data claim. The StatefulSet controller puts them on the last two.
func ServerLabels(db *v1.Valkey) client.MatchingLabels { return labels(db, "server") }

// SecretRefs lists the Secret that db refers to. Its name is empty if there is none.
func SecretRefs(db *v1.Valkey) []client.ObjectKey {
	return []client.ObjectKey{{Name: db.Spec.PasswordSecretName}}
}

// Password returns the Secret for a generated password, with no content.
func Password(db *v1.Valkey) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: db.Namespace, Name: db.Name + "-password"}}
}

// GeneratePassword gives secret a password if it has none.
func GeneratePassword(secret *corev1.Secret) error {
	if len(secret.Data[PasswordKey]) > 0 {
		return nil
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[PasswordKey] = []byte(rand.Text())
	return nil
}

// Service gives the server its name. It is headless, as a StatefulSet needs.
func Service(db *v1.Valkey) *corev1.Service {
	ports := []corev1.ServicePort{{Name: "valkey", Port: serverPort}}
	if db.Spec.ExporterImage != "" {
		ports = append(ports, corev1.ServicePort{Name: metricsPortName, Port: metricsPort})
	}
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: db.Name, Labels: ServerLabels(db)},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: ServerLabels(db), Ports: ports},
	}
}

// Server runs pod on a claim for the data.
//
// It has no persistentVolumeClaimRetentionPolicy, so the claim always outlives it. That field could not follow
// spec.deletionPolicy while a failed backup holds the StatefulSet back.
func Server(db *v1.Valkey, pod corev1.PodTemplateSpec) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: db.Name, Annotations: map[string]string{imageAnnotation: db.Spec.Image}},
		Spec: appsv1.StatefulSetSpec{
			Replicas:    ptr.To[int32](1),
			ServiceName: db.Name,
			Selector:    &metav1.LabelSelector{MatchLabels: ServerLabels(db)},
			// With OrderedReady, a Pod that never becomes ready is not replaced when the template is corrected.
			PodManagementPolicy:  appsv1.ParallelPodManagement,
			Template:             pod,
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: dataVolume}, Spec: claimSpec(db)}},
		},
	}
}

// Image returns the spec.image that server was built for. Its container may name another, if a webhook rewrites images.
func Image(server *appsv1.StatefulSet) string { return server.Annotations[imageAnnotation] }

func claimSpec(db *v1.Valkey) corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		StorageClassName: db.Spec.StorageClassName,
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: db.Spec.Storage}},
	}
}

// Record says which image last served the data. It is a child and not a field of the status, so that it is retained
// with the data and comes back with a restore.
func Record(db *v1.Valkey) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: db.Name + "-served", Labels: ServerLabels(db)},
		Data:       map[string]string{ImageKey: db.Spec.Image},
	}
}

// MonitorKind is the Prometheus operator's ServiceMonitor. It is unstructured, to need none of that project's code.
func MonitorKind() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "monitoring.coreos.com/v1", "kind": "ServiceMonitor"}}
}

// Monitors returns the ServiceMonitor, or nothing if db has no exporter or the cluster does not serve the kind.
func Monitors(db *v1.Valkey, served bool) []client.Object {
	if db.Spec.ExporterImage == "" || !served {
		return nil
	}
	selector := map[string]any{}
	for key, value := range ServerLabels(db) {
		selector[key] = value
	}
	monitor := MonitorKind()
	monitor.SetName(db.Name)
	monitor.Object["spec"] = map[string]any{
		"selector":  map[string]any{"matchLabels": selector},
		"endpoints": []any{map[string]any{"port": metricsPortName}},
	}
	return []client.Object{monitor}
}
