package retryconflict

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/api"
)

type reconciler struct {
	client.Client
	pods typed.PodInterface
}

func (r *reconciler) neverReads(ctx context.Context, app *api.App, pod *corev1.Pod, key client.ObjectKey) {
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		app.Status.Phase = "Ready"
		return r.Status().Update(ctx, app) // want `RetryOnConflict never reads the object again, so after one conflict every attempt sends the same old resourceVersion and fails`
	})
	retry.OnError(retry.DefaultRetry, apierrors.IsConflict, func() error {
		return r.save(ctx, app) // want `OnError never reads`
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		edited := app.DeepCopy()
		edited.Spec.Image = "new"
		return r.Patch(ctx, edited, client.MergeFromWithOptions(app, client.MergeFromWithOptimisticLock{})) // want `never reads`
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var latest api.App
		if err := r.Get(ctx, key, &latest); err != nil {
			return err
		}
		return r.Update(ctx, app) // want `never reads`
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		_, err := r.pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}) // want `never reads`
		return err
	})
}

func (r *reconciler) readsOnce(ctx context.Context, key client.ObjectKey) error {
	app := &api.App{}
	r.Get(ctx, key, app)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.Update(ctx, app) }) // want `never reads`
}

func (r *reconciler) save(ctx context.Context, obj client.Object) error { return r.Update(ctx, obj) }

func (r *reconciler) overwrites(ctx context.Context, app *api.App, pod *corev1.Pod, key client.ObjectKey) {
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest := &api.App{}
		if err := r.Get(ctx, key, latest); err != nil {
			return err
		}
		if reflect.DeepEqual(latest.Status, app.Status) {
			return nil
		}
		latest.Status = app.Status // want `the object is read again and then its whole status is overwritten, which undoes the write that caused the conflict`
		return r.Status().Update(ctx, latest)
	})
	wanted := app.Status.DeepCopy()
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		r.Get(ctx, key, app)
		app.Status = *wanted.DeepCopy() // want `whole status is overwritten`
		return r.Status().Patch(ctx, app, nil)
	})
	retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.attempt(ctx, key, *wanted) })
	retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest, err := r.pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		latest.Status = pod.Status // want `whole status is overwritten`
		_, err = r.pods.UpdateStatus(ctx, latest, metav1.UpdateOptions{})
		return err
	})
}

func (r *reconciler) attempt(ctx context.Context, key client.ObjectKey, status api.Status) error {
	var latest api.App
	r.Get(ctx, key, &latest)
	latest.Status = status // want `whole status is overwritten`
	return r.Status().Update(ctx, &latest)
}
