package followup

import (
	"context"

	"github.com/reconcilekit/reconcilekit/ownership"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cu "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"example.com/api"
)

type reconciler struct {
	client.Client
	children *ownership.Children
}

func (r *reconciler) direct(ctx context.Context, config *corev1.ConfigMap, d *appsv1.Deployment) error {
	op, err := cu.CreateOrUpdate(ctx, r.Client, config, nil)
	if err != nil {
		return err
	}
	if op == cu.OperationResultUpdated {
		d.Annotations["restarted"] = "now"
		return r.Update(ctx, d) // want `r.Update writes only if an earlier write of this pass changed something: after a failure or a restart in between, the next pass finds no change and skips it for good`
	}
	return nil
}

func (r *reconciler) returnsEarly(ctx context.Context, config *corev1.ConfigMap) error {
	if op, err := ctrl.CreateOrUpdate(ctx, r.Client, config, nil); err != nil || op == cu.OperationResultNone {
		return err
	}
	return r.restart(ctx) // want `r.restart writes only if`
}

func (r *reconciler) restart(ctx context.Context) error { return r.DeleteAllOf(ctx, &corev1.Pod{}) }

func (r *reconciler) switches(ctx context.Context, config *corev1.ConfigMap, app *api.App) error {
	op, _ := cu.CreateOrPatch(ctx, r.Client, config, nil)
	switch op {
	case cu.OperationResultCreated:
		return r.Status().Update(ctx, app) // want `writes only if`
	case cu.OperationResultNone:
		return r.Create(ctx, &corev1.Service{})
	default:
		return r.restart(ctx) // want `writes only if`
	}
}

func (r *reconciler) configure(ctx context.Context, config *corev1.ConfigMap) (bool, error) {
	op, err := cu.CreateOrUpdate(ctx, r.Client, config, nil)
	if err != nil {
		return false, err
	}
	return op != cu.OperationResultNone, nil
}

func (r *reconciler) throughFlags(ctx context.Context, app *api.App, configs []*corev1.ConfigMap) {
	var anyChanged bool
	restart := false
	for _, config := range configs {
		changed, _ := r.configure(ctx, config)
		anyChanged = anyChanged || changed
		if applied, _ := r.children.Apply(ctx, app, config); applied {
			restart = true
		}
	}
	if anyChanged && app.Spec.Image != "" {
		r.restart(ctx) // want `writes only if`
	}
	r.deploy(ctx, &appsv1.Deployment{}, restart)
}

func (r *reconciler) deploy(ctx context.Context, d *appsv1.Deployment, restart bool) {
	cu.CreateOrUpdate(ctx, r.Client, d, func() error {
		if restart {
			if d.Spec.Template.Annotations == nil {
				d.Spec.Template.Annotations = map[string]string{}
			}
			d.Spec.Template.Annotations["restarted"] = "now" // want `d.Spec.Template.Annotations\["restarted"\] is set only if`
		}
		return nil
	})
}

func (r *reconciler) savedLater(ctx context.Context, config *corev1.ConfigMap, d *appsv1.Deployment) error {
	if changed, _ := r.configure(ctx, config); changed {
		d.Annotations["restarted"] = "now" // want `is set only if`
	}
	return r.Update(ctx, d)
}
