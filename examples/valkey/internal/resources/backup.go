package resources

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
)

const generationAnnotation = Manager + "/generation"

// backupScript gives a snapshot its final name only once it has been checked. It never replaces an earlier backup.
const backupScript = `set -e
partial=/backups/$HOSTNAME.partial
trap 'rm -f "$partial"' EXIT
valkey-cli -h "$SERVER" --rdb "$partial"
valkey-check-rdb "$partial"
mv "$partial" "/backups/$(date -u +%Y%m%dT%H%M%SZ)-$HOSTNAME.rdb"`

// BackupClaim holds the backups.
func BackupClaim(db *v1.Valkey) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: db.Name + "-backups", Labels: labels(db, "backup")}, Spec: claimSpec(db)}
}

// BackupJob copies a snapshot from the running server to the BackupClaim. It is scheduled as server is.
//
// Its template has db's generation, so each edit replaces it, and a backup for an earlier spec never counts for this
// one. It runs the new image, which shows that this can be pulled and can read the data, while the old server is still up.
func BackupJob(db *v1.Valkey, server corev1.PodTemplateSpec) *batchv1.Job {
	const volume = "backups"
	pod := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{
			Name:            "backup",
			Image:           db.Spec.Image,
			Command:         []string{"sh", "-c", backupScript},
			Env:             []corev1.EnvVar{passwordIn(passwordVariable, db), {Name: "SERVER", Value: db.Name + "." + db.Namespace + ".svc"}},
			VolumeMounts:    []corev1.VolumeMount{{Name: volume, MountPath: "/backups"}},
			SecurityContext: unprivileged(),
		}},
		Volumes: []corev1.Volume{{Name: volume, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: BackupClaim(db).Name},
		}}},
		AutomountServiceAccountToken: ptr.To(false),
		ServiceAccountName:           server.Spec.ServiceAccountName,
		ImagePullSecrets:             server.Spec.ImagePullSecrets,
		NodeSelector:                 server.Spec.NodeSelector,
		Tolerations:                  server.Spec.Tolerations,
		SecurityContext:              server.Spec.SecurityContext,
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: db.Name + "-backup"},
		Spec: batchv1.JobSpec{
			// A failure shows at once, and costs nothing but the wait: the old server goes on.
			BackoffLimit: ptr.To[int32](0),
			// Without it, an image that cannot be pulled would never count as a failure.
			ActiveDeadlineSeconds: ptr.To[int64](3600),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels(db, "backup"), Annotations: map[string]string{generationAnnotation: fmt.Sprint(db.Generation)}},
				Spec:       pod,
			},
		},
	}
}

// IsCurrent reports whether a BackupJob was built for db's present spec.
func IsCurrent(job *batchv1.Job, db *v1.Valkey) bool {
	return job.Spec.Template.Annotations[generationAnnotation] == fmt.Sprint(db.Generation)
}
