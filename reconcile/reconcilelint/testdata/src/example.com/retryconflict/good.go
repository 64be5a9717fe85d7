package retryconflict

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/api"
	"example.com/util"
)

func (r *reconciler) reads(ctx context.Context, app *api.App, pod *corev1.Pod, key client.ObjectKey, prepare func()) {
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		r.Get(ctx, key, app)
		app.Status.Phase = "Ready"
		return r.Status().Update(ctx, app)
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := r.Update(ctx, app)
		if apierrors.IsConflict(err) {
			r.Get(ctx, key, app)
		}
		return err
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var latest api.App
		r.Get(ctx, key, &latest)
		app.ResourceVersion = latest.ResourceVersion
		return r.Update(ctx, app)
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, _ = r.pods.Get(ctx, pod.Name, metav1.GetOptions{})
		_, err := r.pods.Update(ctx, pod, metav1.UpdateOptions{})
		return err
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		util.Refresh(ctx, app)
		return r.Update(ctx, app)
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		prepare()
		return r.Update(ctx, app)
	})
}

func (r *reconciler) needsNoRead(ctx context.Context, app *api.App) {
	retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.Patch(ctx, app, client.MergeFrom(app.DeepCopy())) })
	retry.OnError(retry.DefaultRetry, apierrors.IsNotFound, func() error { return r.Update(ctx, app) })
	built := &corev1.ConfigMap{}
	retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.Update(ctx, built) })
}

func (r *reconciler) merges(ctx context.Context, app *api.App, key client.ObjectKey) {
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest := &api.App{}
		r.Get(ctx, key, latest)
		app.Status.Conditions = latest.Status.Conditions
		latest.Status = app.Status
		return r.Status().Update(ctx, latest)
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest := &api.App{}
		r.Get(ctx, key, latest)
		latest.Status = statusOf(latest)
		return r.Status().Update(ctx, latest)
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest := &api.App{}
		r.Get(ctx, key, latest)
		status := api.Status{Phase: latest.Spec.Image}
		latest.Status = status
		return r.Status().Update(ctx, latest)
	})
}

func statusOf(app *api.App) api.Status { return app.Status }
