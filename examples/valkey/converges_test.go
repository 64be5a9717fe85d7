package main

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/examples/valkey/internal/controller"
	"github.com/reconcilekit/reconcilekit/examples/valkey/internal/resources"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

func TestSurvivesACrashAfterAnyWrite(t *testing.T) { check(t, "crash-after") }

func TestSlowSurvivesEveryFault(t *testing.T) {
	testcluster.Slow(t)
	check(t, "")
}

func TestSlowConverges(t *testing.T) {
	testcluster.Slow(t)
	cfg, scenario := newScenario(t)
	require.NoError(t, reconciletest.Converges(t.Context(), cfg, scenario))
}

func check(t *testing.T, only string) {
	cfg, scenario := newScenario(t)
	scenario.Only = only
	report, err := reconciletest.Check(t.Context(), cfg, scenario)
	t.Log(report)
	require.NoError(t, errors.Join(err, report.Err()))
}

// newScenario creates a server, upgrades it and grows its volume, on a cluster with no controllers.
func newScenario(t *testing.T) (*rest.Config, reconciletest.Scenario) {
	t.Parallel()
	cfg := testcluster.New(t, testcluster.Options{CRDs: []string{crds}}).Config
	newAdmin(t, cfg)
	options, err := managerOptions()
	require.NoError(t, err)
	create := func(ctx context.Context, c client.Client, namespace string) error {
		c = client.NewNamespacedClient(c, namespace)
		// The fault "recreate" starts the steps over, and backups outlive their Valkey.
		backups := resources.BackupClaim(newValkey())
		return errors.Join(client.IgnoreNotFound(c.Delete(ctx, backups)), c.Create(ctx, newDisposableValkey()))
	}
	return cfg, reconciletest.Scenario{
		Options: options,
		Setup:   controller.Setup,
		Steps:   []reconciletest.Step{create, editWhenReady(`{"image":"` + newImage + `"}`), editWhenReady(`{"storage":"2Gi"}`), editWhenReady(`{}`)},
		StandIn: func(ctx context.Context, c client.Client, namespace string) error {
			return runWorkloads(ctx, client.NewNamespacedClient(c, namespace))
		},
		RealDelay: -1, // The controller never reads the clock.
		Invariant: noUpgradeWithoutABackup,
	}
}

// editWhenReady keeps the runs from agreeing on a state that is stuck.
func editWhenReady(spec string) reconciletest.Step {
	return func(ctx context.Context, c client.Client, namespace string) error {
		var db v1.Valkey
		if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: dbName}, &db); err != nil {
			return err
		}
		if !conditions.IsTrue(&db, conditions.Ready) {
			return fmt.Errorf("it is not ready: %v", db.Status.Conditions)
		}
		return c.Patch(ctx, &db, specPatch(spec))
	}
}

// backedUp is the label that runWorkloads leaves on the data claim, in the place of a backup's file.
const backedUp = "backed-up"

func noUpgradeWithoutABackup(ctx context.Context, c client.Client, namespace string) error {
	var server appsv1.StatefulSet
	var data corev1.PersistentVolumeClaim
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: dbName}, &server); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: dataName}, &data); err != nil {
		return client.IgnoreNotFound(err)
	}
	if resources.Image(&server) == newImage && data.Labels[backedUp] == "" {
		return errors.New("the server has the new image, but no backup has succeeded")
	}
	return nil
}

// runWorkloads stands in for the StatefulSet and Job controllers, and for a storage driver.
func runWorkloads(ctx context.Context, c client.Client) error {
	var servers appsv1.StatefulSetList
	var jobs batchv1.JobList
	var claims corev1.PersistentVolumeClaimList
	errs := []error{c.List(ctx, &servers), c.List(ctx, &jobs), c.List(ctx, &claims)}
	for _, claim := range claims.Items {
		if claim.Status.Phase != corev1.ClaimBound {
			claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: claim.Spec.Resources.Requests}
			errs = append(errs, c.Status().Update(ctx, &claim))
		}
	}
	for _, server := range servers.Items {
		if server.Status.ObservedGeneration != server.Generation && server.DeletionTimestamp == nil {
			data := &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Name: dataName, Labels: server.Spec.Selector.MatchLabels}, Spec: server.Spec.VolumeClaimTemplates[0].Spec,
			}
			server.Status = appsv1.StatefulSetStatus{ObservedGeneration: server.Generation, Replicas: 1, ReadyReplicas: 1, CurrentReplicas: 1, UpdatedReplicas: 1}
			errs = append(errs, client.IgnoreAlreadyExists(c.Create(ctx, data)), c.Status().Update(ctx, &server))
		}
	}
	for _, job := range jobs.Items {
		if job.Status.CompletionTime == nil {
			errs = append(errs, completeBackup(ctx, c, &job))
		}
	}
	return errors.Join(errs...)
}

func completeBackup(ctx context.Context, c client.Client, job *batchv1.Job) error {
	var data corev1.PersistentVolumeClaim
	if err := c.Get(ctx, client.ObjectKey{Name: dataName}, &data); err != nil {
		return client.IgnoreNotFound(err)
	}
	data.Labels[backedUp] = "true"
	job.Status = batchv1.JobStatus{Succeeded: 1, StartTime: &job.CreationTimestamp, CompletionTime: ptr.To(metav1.Now()), Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	err := c.Status().Update(ctx, job)
	if apierrors.IsInvalid(err) { // Kubernetes 1.30 refuses SuccessCriteriaMet, which later versions require.
		job.Status.Conditions = job.Status.Conditions[1:]
		err = c.Status().Update(ctx, job)
	}
	return errors.Join(err, c.Update(ctx, &data))
}
