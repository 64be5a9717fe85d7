package reconciletest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// warmsUp is done once the wall clock is some time past its first write. Until then it asks for a pass after poll.
func warmsUp(duration, poll time.Duration) Scenario {
	return Scenario{For: &App{}, Steps: []Step{createApp, expectPhase("Done")}, New: func(c client.Client) (reconcile.Reconciler, error) {
		return reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			app := &App{}
			if err := c.Get(ctx, req.NamespacedName, app); err != nil {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
			since, err := time.Parse(time.RFC3339Nano, app.Status.Details["since"])
			if err != nil {
				app.Status.Details = map[string]string{"since": time.Now().Format(time.RFC3339Nano)}
				return ctrl.Result{}, c.Status().Update(ctx, app)
			}
			if time.Since(since) < duration {
				return ctrl.Result{RequeueAfter: poll}, nil
			}
			return ctrl.Result{}, markDone(ctx, c, app)
		}), nil
	}}
}

func TestAWaitByTheWallClockIsNoFinding(t *testing.T) {
	long(t)
	t.Run("of two seconds, unasked", func(t *testing.T) {
		t.Parallel()
		passes(t, only("crash-after/update apps/status web", warmsUp(2*time.Second, 2*time.Second)))
	})
	t.Run("over several polls, with RealDelay", func(t *testing.T) {
		t.Parallel()
		s := only("500/1", warmsUp(200*time.Millisecond, 20*time.Millisecond))
		s.RealDelay = 400 * time.Millisecond
		assert.NoError(t, converges(t, s))
	})
	t.Run("but only up to RealDelay", func(t *testing.T) {
		t.Parallel()
		s := warmsUp(time.Hour, time.Hour)
		s.RealDelay = time.Minute
		_, err := tryCheck(t, s)
		assert.ErrorContains(t, err, `the phase is "", want "Done"`)
	})
}

func TestAnEventWithAFixedNameIsNoFinding(t *testing.T) {
	long(t)
	passes(t, only("crash-before", plain(func(ctx context.Context, c client.Client, app *App) error {
		event := &corev1.Event{ObjectMeta: named(app.Namespace, "web.started"), InvolvedObject: corev1.ObjectReference{Namespace: app.Namespace}}
		if err := c.Get(ctx, client.ObjectKeyFromObject(event), event); apierrors.IsNotFound(err) {
			event.InvolvedObject.UID = app.UID
			if err := c.Create(ctx, event); err != nil {
				return err
			}
		}
		if event.InvolvedObject.UID != app.UID {
			return errors.New("the event is an earlier run's")
		}
		return markDone(ctx, c, app)
	})))
}

// widgetCRD defines the kind Widget in a group of the namespace's own, so that tests can run in parallel.
func widgetCRD(namespace string) *unstructured.Unstructured {
	group := namespace + ".example.com"
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": map[string]any{"name": "widgets." + group},
		"spec": map[string]any{
			"group": group, "scope": "Namespaced", "names": map[string]any{"kind": "Widget", "plural": "widgets"},
			"versions": []any{map[string]any{
				"name": "v1", "served": true, "storage": true,
				"schema": map[string]any{"openAPIV3Schema": map[string]any{"type": "object"}},
			}},
		},
	}}
}

func TestACRDAsAChildIsNoFinding(t *testing.T) {
	long(t)
	s := Scenario{Steps: []Step{createApp, expectPhase("Established")}, Setup: func(mgr ctrl.Manager) error {
		pass := body(func(ctx context.Context, c client.Client, app *App) error {
			crd := widgetCRD(app.Namespace)
			if app.DeletionTimestamp != nil {
				return finalize(ctx, c, app, func() error { return client.IgnoreNotFound(c.Delete(ctx, crd)) })
			}
			if err := addFinalizer(ctx, c, app); err != nil {
				return err
			}
			if _, err := ctrl.CreateOrUpdate(ctx, c, crd, func() error { return nil }); err != nil {
				return err
			}
			if kind, _, _ := unstructured.NestedString(crd.Object, "status", "acceptedNames", "kind"); kind == "" {
				return errors.New("not established yet")
			}
			return setPhase(ctx, c, app, "Established")
		})
		return ctrl.NewControllerManagedBy(mgr).For(&App{}).Complete(pass.reconciler(mgr.GetClient()))
	}}
	passes(t, only("lost-reply/create customresourcedefinitions widgets.<namespace>.example.com", s))
}

func TestAPassThatPollsForAnOrphaningDeleteIsServed(t *testing.T) {
	long(t)
	for name, isGone := range map[string]func(context.Context, ctrl.Manager, *corev1.ConfigMap) bool{
		"by the cache": func(ctx context.Context, mgr ctrl.Manager, cm *corev1.ConfigMap) bool {
			return apierrors.IsNotFound(mgr.GetClient().Get(ctx, client.ObjectKeyFromObject(cm), &corev1.ConfigMap{}))
		},
		"by a live list": func(ctx context.Context, mgr ctrl.Manager, cm *corev1.ConfigMap) bool {
			var list corev1.ConfigMapList
			return mgr.GetAPIReader().List(ctx, &list, client.InNamespace(cm.Namespace)) == nil && len(list.Items) == 0
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			passes(t, Scenario{Only: "stale/delete configmaps web", Steps: []Step{createApp, editApp}, Setup: func(mgr ctrl.Manager) error {
				pass := body(func(ctx context.Context, c client.Client, app *App) error {
					cm := &corev1.ConfigMap{ObjectMeta: named(app.Namespace, app.Name)}
					if c.Get(ctx, client.ObjectKeyFromObject(cm), cm) == nil && cm.Data["value"] != app.Spec.Image {
						err := c.Delete(ctx, cm, client.PropagationPolicy(metav1.DeletePropagationOrphan), client.Preconditions{UID: &cm.UID})
						if err != nil {
							return err
						}
						gone := func(ctx context.Context) (bool, error) { return isGone(ctx, mgr, cm), nil }
						return wait.PollUntilContextCancel(ctx, time.Millisecond, true, gone)
					}
					return ensureConfig(ctx, c, app, app.Spec.Image)
				})
				return ctrl.NewControllerManagedBy(mgr).For(&App{}).Owns(&corev1.ConfigMap{}).Complete(pass.reconciler(mgr.GetClient()))
			}})
		})
	}
}
