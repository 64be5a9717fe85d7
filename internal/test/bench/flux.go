package main

import (
	"context"
	"errors"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/fluxcd/pkg/runtime/patch"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// setUpFlux uses Flux's serial patcher, conditions and resource manager. To spare requests it writes no
// progress status, and goes on in the pass that adds the finalizer.
func setUpFlux(mgr manager.Manager, meter *workload.Meter) error {
	resources := ssa.NewResourceManager(mgr.GetClient(), nil, ssa.Owner{Field: workload.FieldManager, Group: testapi.GroupVersion.Group})
	resources.SetConcurrency(4) // One for each child of a stage.
	r := &fluxReconciler{mgr.GetClient(), resources, meter}
	return watch(mgr, &fluxApp{}, &corev1.Secret{}, meter.Wrap(reconcile.AsReconciler(r.client, r)), predicate.GenerationChangedPredicate{})
}

type fluxReconciler struct {
	client    client.Client
	resources *ssa.ResourceManager
	meter     *workload.Meter
}

func (r *fluxReconciler) Reconcile(ctx context.Context, app *fluxApp) (reconcile.Result, error) {
	patcher := patch.NewSerialPatcher(app, r.client)
	if app.DeletionTimestamp != nil {
		controllerutil.RemoveFinalizer(app, workload.Finalizer)
		return reconcile.Result{}, patcher.Patch(ctx, app)
	}
	if controllerutil.AddFinalizer(app, workload.Finalizer) {
		if err := patcher.Patch(ctx, app); err != nil {
			return reconcile.Result{}, err
		}
	}
	r.meter.Handled()
	err := r.apply(ctx, app)
	if err != nil {
		conditions.MarkFalse(app, fluxmeta.ReadyCondition, fluxmeta.FailedReason, "%s", err)
	} else {
		conditions.MarkTrue(app, fluxmeta.ReadyCondition, fluxmeta.SucceededReason, "Applied")
		app.Status.ObservedGeneration = app.Generation
	}
	owned := patch.WithOwnedConditions{Conditions: []string{fluxmeta.ReadyCondition}}
	return reconcile.Result{}, errors.Join(err, patcher.Patch(ctx, app, owned))
}

func (r *fluxReconciler) apply(ctx context.Context, app *fluxApp) error {
	stages, err := manifests(r.client, app, &app.App)
	if err != nil {
		return err
	}
	for _, children := range stages {
		objects := make([]*unstructured.Unstructured, len(children))
		for i, child := range children {
			if objects[i], err = normalize.ToUnstructured(child); err != nil {
				return err
			}
		}
		if _, err := r.resources.ApplyAll(ctx, objects, ssa.DefaultApplyOptions()); err != nil {
			return err
		}
	}
	return nil
}

// fluxApp is an App with the two methods that Flux's conditions need.
type fluxApp struct {
	testapi.App `json:",inline"`
}

func (a *fluxApp) GetConditions() []metav1.Condition  { return a.Status.Conditions }
func (a *fluxApp) SetConditions(c []metav1.Condition) { a.Status.Conditions = c }

func (a *fluxApp) DeepCopyObject() runtime.Object {
	out := &fluxApp{}
	a.DeepCopyInto(&out.App)
	return out
}

type fluxAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []fluxApp `json:"items"`
}

func (l *fluxAppList) DeepCopyObject() runtime.Object {
	out := &fluxAppList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: make([]fluxApp, len(l.Items))}
	for i := range l.Items {
		l.Items[i].DeepCopyInto(&out.Items[i].App)
	}
	return out
}

func fluxScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(s))
	s.AddKnownTypeWithName(testapi.GroupVersion.WithKind("App"), &fluxApp{})
	s.AddKnownTypeWithName(testapi.GroupVersion.WithKind("AppList"), &fluxAppList{})
	metav1.AddToGroupVersion(s, testapi.GroupVersion)
	return s
}
