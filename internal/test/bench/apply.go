package main

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// setUpApply sends every child as a server-side apply on every pass, and leaves the comparison to the server.
func setUpApply(mgr manager.Manager, meter *workload.Meter) error {
	r := handWritten(mgr.GetClient(), meter, syncApply)
	return watch(mgr, &testapi.App{}, &corev1.Secret{}, r, predicate.GenerationChangedPredicate{})
}

func syncApply(ctx context.Context, c client.Client, app *testapi.App) error {
	stages, err := manifests(c, app, app)
	if err != nil {
		return err
	}
	for _, child := range slices.Concat(stages...) {
		//nolint:staticcheck // Of the ways to apply, this one converts least: the reply comes as protobuf.
		if err := c.Patch(ctx, child, client.Apply, client.FieldOwner(workload.FieldManager), client.ForceOwnership); err != nil {
			return err
		}
	}
	return saveReady(ctx, c, app)
}

// manifests returns app's stages of children, with the kind and the owner reference that an apply needs.
func manifests(c client.Client, owner client.Object, app *testapi.App) ([][]client.Object, error) {
	stages := workload.Stages(app)
	for _, child := range slices.Concat(stages...) {
		gvk, err := c.GroupVersionKindFor(child)
		if err != nil {
			return nil, err
		}
		child.GetObjectKind().SetGroupVersionKind(gvk)
		if err := controllerutil.SetControllerReference(owner, child, c.Scheme()); err != nil {
			return nil, err
		}
	}
	return stages, nil
}
