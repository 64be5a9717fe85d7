package alreadyexists

import (
	"context"
	"errors"
	"log"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cu "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"example.com/api"
	"example.com/util"
)

func (r *reconciler) notOwned(ctx context.Context, app *api.App) {
	client.IgnoreAlreadyExists(r.Create(ctx, &corev1.Secret{}))
	shared := &corev1.Secret{}
	cu.SetOwnerReference(app, shared, nil)
	client.IgnoreAlreadyExists(r.Create(ctx, shared))
}

func (r *reconciler) namedByUID(ctx context.Context, app *api.App) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "app-" + string(app.UID)}}
	cu.SetControllerReference(app, secret, nil)
	return client.IgnoreAlreadyExists(r.Create(ctx, secret))
}

func (r *reconciler) checksTheOwner(ctx context.Context, app *api.App) error {
	s := service(app)
	if err := r.Create(ctx, s); !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := r.Get(ctx, client.ObjectKey{}, s); err != nil || !metav1.IsControlledBy(s, app) {
		return errors.New("not ours")
	}
	return nil
}

func (r *reconciler) checksInTheNextPass(ctx context.Context, app *api.App) error {
	var found corev1.Service
	if err := r.Get(ctx, client.ObjectKey{}, &found); apierrors.IsNotFound(err) {
		return r.createMissing(ctx, app)
	}
	return cu.SetControllerReference(app, &found, nil)
}

func (r *reconciler) createMissing(ctx context.Context, app *api.App) error {
	return client.IgnoreAlreadyExists(r.Create(ctx, service(app)))
}

func (r *reconciler) checksByLabel(ctx context.Context, app *api.App) bool {
	client.IgnoreAlreadyExists(r.Create(ctx, service(app)))
	found := &corev1.Service{}
	r.Get(ctx, client.ObjectKey{}, found)
	return found.Labels["owner"] == app.Name
}

func (r *reconciler) checksElsewhere(ctx context.Context, app *api.App) bool {
	client.IgnoreAlreadyExists(r.Create(ctx, service(app)))
	found := &corev1.Service{}
	r.Get(ctx, client.ObjectKey{}, found)
	return util.IsOurs(found)
}

func (r *reconciler) looksAgain(ctx context.Context, app *api.App) (ctrl.Result, error) {
	if err := r.Create(ctx, service(app)); apierrors.IsAlreadyExists(err) {
		return ctrl.Result{RequeueAfter: 1}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, nil
}

func (r *reconciler) refuses(ctx context.Context, app *api.App) error {
	err := r.Create(ctx, service(app))
	if apierrors.IsAlreadyExists(err) {
		log.Print("the name is taken")
	}
	return err
}
