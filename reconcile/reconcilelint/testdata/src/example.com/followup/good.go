package followup

import (
	"context"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	cu "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"example.com/api"
)

const verbose = false

func (r *reconciler) onlyTells(ctx context.Context, config *corev1.ConfigMap) error {
	if op, _ := cu.CreateOrUpdate(ctx, r.Client, config, nil); op != cu.OperationResultNone {
		log.Print(op)
		return r.Create(ctx, &corev1.Event{})
	}
	if verbose {
		return r.Delete(ctx, config)
	}
	return r.restart(ctx)
}

func (r *reconciler) alsoOnDrift(ctx context.Context, config *corev1.ConfigMap, d *appsv1.Deployment, hash string) error {
	if changed, _ := r.configure(ctx, config); changed || d.Annotations["hash"] != hash {
		return r.Update(ctx, d)
	}
	return nil
}

func (r *reconciler) alsoByAnotherBranch(ctx context.Context, config *corev1.ConfigMap, d *appsv1.Deployment, hash string) error {
	if changed, _ := r.configure(ctx, config); changed {
		return r.restart(ctx)
	}
	if d.Annotations["hash"] != hash {
		return r.restart(ctx)
	}
	return nil
}

func (r *reconciler) flagWithAnotherCause(ctx context.Context, config *corev1.ConfigMap, app *api.App) error {
	restart, _ := r.configure(ctx, config)
	if app.Status.Phase == "RestartPending" {
		restart = true
	}
	if restart {
		return r.restart(ctx)
	}
	return nil
}

func (r *reconciler) statusSavedByTheCaller(ctx context.Context, app *api.App) error {
	r.progress(ctx, app)
	return r.Status().Patch(ctx, app, nil)
}

func (r *reconciler) progress(ctx context.Context, app *api.App) {
	if changed, _ := r.configure(ctx, &corev1.ConfigMap{}); changed {
		r.Status().Update(ctx, app)
	}
}

func (r *reconciler) rollsBack(ctx context.Context, config *corev1.ConfigMap) error {
	if op, _ := cu.CreateOrUpdate(ctx, r.Client, config, nil); op == cu.OperationResultCreated {
		if err := r.restart(ctx); err != nil {
			return r.Delete(ctx, config)
		}
	}
	return nil
}
