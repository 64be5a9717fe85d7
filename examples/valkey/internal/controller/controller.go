package controller

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/examples/valkey/internal/resources"
	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

type reconciler struct {
	client   client.Client
	children *ownership.Children
	secrets  *ownership.References[*v1.Valkey, *corev1.Secret]
}

// Setup adds the controller and its watches to mgr.
func Setup(mgr ctrl.Manager) (err error) {
	r := &reconciler{client: mgr.GetClient(), secrets: ownership.NewReferences(mgr, &v1.Valkey{}, &corev1.Secret{}, resources.SecretRefs)}
	events := mgr.GetEventRecorder("valkey-operator")
	r.children, err = ownership.New(r.client, resources.Manager, ownership.Options{
		Kinds:         resources.Kinds(),
		OptionalKinds: []client.Object{resources.MonitorKind()},
		Policy:        resources.Policy,
		Adopt:         ownership.MadeBy(resources.Manager),
		Recorder:      events,
	})
	if err != nil {
		return err
	}
	loop, err := reconcile.New(r.client, &v1.Valkey{}, r.sync, reconcile.Options[*v1.Valkey]{
		Finalizer: finalizer.Finalizer[*v1.Valkey]{Name: resources.Manager + "/cleanup", Cleanup: r.cleanup},
		Recorder:  events,
	})
	if err != nil {
		return err
	}
	return loop.Builder(mgr).WatchesRawSource(r.children.Source(mgr, &v1.Valkey{})).WatchesRawSource(r.secrets.Source()).Complete(loop)
}

func (r *reconciler) sync(ctx context.Context, db *v1.Valkey) (ctrl.Result, error) {
	password, noPassword := r.password(ctx, db)
	pod, invalid := resources.Pod(db, password)
	backup, noBackup := r.backup(ctx, db, pod)
	served, noAnswer := r.children.Serves(resources.MonitorKind())
	return ctrl.Result{}, r.children.SyncStages(ctx, db,
		ownership.Stage{Condition: v1.Configured, Children: []client.Object{resources.Service(db)}, Hold: cmp.Or(noPassword, invalid)},
		ownership.Stage{Condition: v1.UpgradeAllowed, Children: backup, Hold: noBackup},
		ownership.Stage{Condition: v1.RolledOut, Children: []client.Object{resources.Server(db, pod)}},
		ownership.Stage{Condition: v1.Recorded, Children: []client.Object{resources.Record(db)}},
		ownership.Stage{Condition: v1.Monitored, Children: resources.Monitors(db, served), Hold: noAnswer})
}

// password returns the user's Secret, or else the generated one. With an error, its content is not to be used.
func (r *reconciler) password(ctx context.Context, db *v1.Valkey) (*corev1.Secret, error) {
	secret := resources.Password(db)
	given, err := r.secrets.Get(ctx, db)
	if len(given) > 0 {
		return given[0], nil
	} else if err == nil {
		_, err = r.children.CreateOrUpdate(ctx, db, secret, func() error { return resources.GeneratePassword(secret) })
	}
	return secret, err
}

// backup returns the children that must be ready before db's image may touch the data: none, unless another has served it.
func (r *reconciler) backup(ctx context.Context, db *v1.Valkey, pod corev1.PodTemplateSpec) ([]client.Object, error) {
	server, record, job := resources.Server(db, pod), resources.Record(db), resources.BackupJob(db, pod)
	hasServer, serverErr := r.children.Get(ctx, db, server)
	_, recordErr := r.children.Get(ctx, db, record) // Without one the data is new, and record keeps db's image.
	hasJob, jobErr := r.children.Get(ctx, db, job)
	if err := errors.Join(serverErr, recordErr, jobErr); err != nil {
		return nil, err
	}
	served := record.Data[resources.ImageKey]
	ready, started := hasServer && ownership.CheckReady(server) == nil, hasJob && resources.IsCurrent(job, db)
	if ready { // The record is written after the rollout, so it may be behind.
		served = resources.Image(server)
	}
	switch {
	case served == db.Spec.Image:
		return nil, nil
	case !ready && !started:
		return nil, reconcile.Wait("NoServerToBackUp", "an upgrade needs a ready server to back up; if none comes, set spec.image back to %s first", served)
	}
	return []client.Object{resources.BackupClaim(db), resources.BackupJob(db, pod)}, nil
}

// cleanup is the only place that deletes data, so the last deletionPolicy is the one that counts.
func (r *reconciler) cleanup(ctx context.Context, db *v1.Valkey) error {
	server := resources.Server(db, corev1.PodTemplateSpec{})
	if err := r.children.Teardown(ctx, db,
		ownership.Stage{Children: []client.Object{resources.Password(db), resources.Record(db)}},
		ownership.Stage{Children: []client.Object{server}},
	); err != nil {
		return err
	}
	if orphaned, err := r.children.Get(ctx, db, server); orphaned || errors.Is(err, ownership.ErrNotOwned) {
		return nil // A server that stays, as with --cascade=orphan, keeps its Pod and its data.
	} else if err != nil {
		return err
	}
	// While the volume grows there is no StatefulSet to take the Pod with it.
	ofServer := []client.DeleteAllOfOption{client.InNamespace(db.Namespace), resources.ServerLabels(db)}
	if err := r.client.DeleteAllOf(ctx, &corev1.Pod{}, ofServer...); err != nil || db.Spec.DeletionPolicy != v1.Delete {
		return err
	}
	// The record goes with the data, even if it was retained until just now.
	return errors.Join(r.client.DeleteAllOf(ctx, &corev1.PersistentVolumeClaim{}, ofServer...), r.client.DeleteAllOf(ctx, &corev1.ConfigMap{}, ofServer...))
}
