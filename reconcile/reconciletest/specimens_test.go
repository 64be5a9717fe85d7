package reconciletest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/predicates"
)

func listFromMap(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		args := slices.Collect(maps.Keys(app.Spec.Config))
		if fixed {
			slices.Sort(args)
		}
		return ensureConfig(ctx, c, app, strings.Join(args, " "))
	})
}

func podTemplate(app *App) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app.Name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: app.Spec.Image}}},
	}
}

func deploymentFor(app *App) *appsv1.Deployment {
	template := podTemplate(app)
	return &appsv1.Deployment{
		ObjectMeta: named(app.Namespace, app.Name),
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
}

func wholeSpec(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		d := deploymentFor(app)
		return ensure(ctx, c, app, d, func() {
			if fixed {
				d.Spec.Template.Spec.Containers[0].Image = app.Spec.Image
			} else {
				d.Spec = deploymentFor(app).Spec
			}
		})
	})
}

func ready() metav1.Condition {
	return metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Done"}
}

func freshTransitionTime(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		old := meta.FindStatusCondition(slices.Clone(app.Status.Conditions), "Ready")
		if !fixed {
			meta.RemoveStatusCondition(&app.Status.Conditions, "Ready")
		}
		meta.SetStatusCondition(&app.Status.Conditions, ready())
		if now := meta.FindStatusCondition(app.Status.Conditions, "Ready"); old != nil && old.LastTransitionTime.Unix() == now.LastTransitionTime.Unix() {
			return nil
		}
		return c.Status().Update(ctx, app)
	})
}

func requestID(fixed bool) Scenario {
	requests := 0
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		requests++
		err := fmt.Errorf("refused, request %d", requests)
		phase := err.Error()
		if fixed {
			phase = "refused"
		}
		return errors.Join(err, setPhase(ctx, c, app, phase))
	})
	s.Known = map[string]string{"failing": "every request is refused"}
	return s
}

// rollOut stands in for the Deployment controller.
func rollOut(ctx context.Context, c client.Client, namespace string) error {
	var list appsv1.DeploymentList
	if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return err
	}
	for _, d := range list.Items {
		if d.Status.ObservedGeneration == d.Generation {
			continue
		}
		n := *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
			},
		}
		if err := c.Status().Update(ctx, &d); err != nil {
			return err
		}
	}
	return nil
}

func unwatchedChild(fixed bool) Scenario {
	s := watching(func(b *builder.Builder) {
		if b.For(&App{}); fixed {
			b.Owns(&appsv1.Deployment{})
		}
	}, func(ctx context.Context, c client.Client, app *App) error {
		d := deploymentFor(app)
		if err := ensure(ctx, c, app, d, func() {}); err != nil {
			return err
		}
		if d.Status.AvailableReplicas == 0 {
			return setPhase(ctx, c, app, "Waiting")
		}
		return setPhase(ctx, c, app, "Ready")
	})
	s.StandIn = rollOut
	return s
}

func typedPredicate(fixed bool) Scenario {
	hasImage := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.(*App).Spec.Image != "" })
	return watching(func(b *builder.Builder) {
		if b.Owns(&corev1.ConfigMap{}); fixed {
			b.For(&App{}, builder.WithPredicates(hasImage))
		} else {
			b.For(&App{}).WithEventFilter(hasImage)
		}
	}, func(ctx context.Context, c client.Client, app *App) error { return ensureConfig(ctx, c, app, "x") })
}

func crossNamespaceChild(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		cm := &corev1.ConfigMap{ObjectMeta: named("default", app.Namespace)}
		if app.DeletionTimestamp != nil {
			return finalize(ctx, c, app, func() error { return client.IgnoreNotFound(c.Delete(ctx, cm)) })
		}
		if fixed {
			if err := addFinalizer(ctx, c, app); err != nil {
				return err
			}
		}
		_, err := controllerutil.CreateOrUpdate(ctx, c, cm, func() error { return nil })
		return err
	})
}

// startPods stands in for the Job controller.
func startPods(ctx context.Context, c client.Client, namespace string) error {
	var jobs batchv1.JobList
	if err := c.List(ctx, &jobs, client.InNamespace(namespace)); err != nil {
		return err
	}
	for _, job := range jobs.Items {
		pod := &corev1.Pod{ObjectMeta: named(namespace, job.Name), Spec: job.Spec.Template.Spec}
		pod.Spec.NodeName = "node" // so that its deletion waits for a kubelet
		if _, err := controllerutil.CreateOrUpdate(ctx, c, pod, func() error { return ctrl.SetControllerReference(&job, pod, scheme) }); err != nil {
			return err
		}
	}
	return nil
}

func orphanedPods(fixed bool) Scenario {
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		job := &batchv1.Job{ObjectMeta: named(app.Namespace, app.Name), Spec: batchv1.JobSpec{Template: podTemplate(app)}}
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		if app.Spec.Image == "web:1" {
			return ensure(ctx, c, app, job, func() {})
		}
		if err := c.Get(ctx, client.ObjectKeyFromObject(job), job); err != nil || job.DeletionTimestamp != nil {
			return client.IgnoreNotFound(err)
		}
		if fixed {
			return c.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationForeground))
		}
		return c.Delete(ctx, job)
	})
	s.Steps, s.StandIn = []Step{createApp, editApp}, startPods
	return s
}

func passwordPerProcess(fixed bool) Scenario {
	return remembering(func() body {
		password := []byte(rand.Text())
		return func(ctx context.Context, c client.Client, app *App) error {
			secret := &corev1.Secret{ObjectMeta: named(app.Namespace, app.Name)}
			return ensure(ctx, c, app, secret, func() {
				if !fixed || secret.Data == nil {
					secret.Data = map[string][]byte{"password": password}
				}
			})
		}
	})
}

func cleanupWithoutFinalizer(fixed bool) Scenario {
	outside := &registry{}
	register := body(func(_ context.Context, _ client.Client, app *App) error {
		outside.ensure(app.Name)
		return nil
	})
	if fixed {
		return outside.attach(plain(outside.keeping(register)))
	}
	return outside.attach(watching(filtered(predicate.Funcs{DeleteFunc: func(e event.DeleteEvent) bool {
		return outside.remove(e.Object.GetName()) != nil
	}}), register))
}

func generationFirst(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		if app.Status.ObservedGeneration != app.Generation {
			app.Status.ObservedGeneration = app.Generation
			if err := c.Status().Update(ctx, app); err != nil {
				return err
			}
		} else if !fixed {
			return nil
		}
		return ensureConfig(ctx, c, app, app.Spec.Image)
	})
}

func cleanupRejects404(fixed bool) Scenario {
	outside := &registry{}
	return outside.attach(plain(func(ctx context.Context, c client.Client, app *App) error {
		if app.DeletionTimestamp != nil {
			return finalize(ctx, c, app, func() error {
				if outside.find(app.Name) == "" && !fixed {
					return errors.New("deleting the record: 404 Not Found")
				}
				return outside.remove(app.Name)
			})
		}
		if err := addFinalizer(ctx, c, app); err != nil {
			return err
		}
		outside.ensure(app.Name)
		return nil
	}))
}

func clientErrorsAreTerminal(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		err := markDone(ctx, c, app)
		if status := (*apierrors.StatusError)(nil); errors.As(err, &status) && status.Status().Code/100 == 4 {
			if !fixed || !apierrors.IsTooManyRequests(err) && !apierrors.IsConflict(err) {
				return reconcile.TerminalError(err)
			}
		}
		return err
	})
}

// droppedConflict counts on the other writer's event, which comes only if no predicate drops it.
func droppedConflict(fixed bool) Scenario {
	filter := predicates.SpecChanged()
	if fixed {
		filter = predicate.ResourceVersionChangedPredicate{}
	}
	return watching(filtered(filter), func(ctx context.Context, c client.Client, app *App) error {
		if err := markDone(ctx, c, app); !apierrors.IsConflict(err) {
			return err
		}
		return nil
	})
}

func startedTooEarly(fixed bool) Scenario {
	outside := &registry{}
	return outside.attach(plain(outside.keeping(func(ctx context.Context, c client.Client, app *App) error {
		if app.Status.Phase == "Started" && !fixed {
			return nil
		}
		if err := setPhase(ctx, c, app, "Started"); err != nil {
			return err
		}
		outside.ensure(app.Name)
		return nil
	})))
}

func idInMemory(fixed bool) Scenario {
	outside := &registry{}
	return outside.attach(remembering(func() body {
		ids := map[string]string{}
		return outside.keeping(func(ctx context.Context, c client.Client, app *App) error {
			if app.Status.Phase != "" {
				return nil
			}
			if uid := string(app.UID); fixed {
				ids[uid] = outside.ensure(app.Name)
			} else if ids[uid] == "" {
				ids[uid] = outside.create(app.Name)
			}
			return setPhase(ctx, c, app, ids[string(app.UID)])
		})
	}))
}

// generatedChild returns the name of app's ConfigMap, which it makes if the cache shows none.
func generatedChild(ctx context.Context, c client.Client, app *App, fixed bool) (string, error) {
	var list corev1.ConfigMapList
	if err := c.List(ctx, &list, client.InNamespace(app.Namespace)); err != nil {
		return "", err
	}
	for _, cm := range list.Items {
		if metav1.IsControlledBy(&cm, app) {
			return cm.Name, nil
		}
	}
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, GenerateName: app.Name + "-"}}
	if fixed {
		cm.Name = cm.GenerateName + string(app.UID[:8])
	}
	if err := ctrl.SetControllerReference(app, cm, scheme); err != nil {
		return "", err
	}
	err := c.Create(ctx, cm)
	return cm.Name, err
}

func generateName(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		_, err := generatedChild(ctx, c, app, fixed)
		return err
	})
}

func generateNameWithStatus(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		if app.Status.Phase != "" {
			return nil
		}
		name, err := generatedChild(ctx, c, app, fixed)
		if err != nil {
			return err
		}
		return setPhase(ctx, c, app, name)
	})
}

func patchFrom(app *App, locked bool) client.Patch {
	if locked {
		return client.MergeFromWithOptions(app.DeepCopy(), client.MergeFromWithOptimisticLock{})
	}
	return client.MergeFrom(app.DeepCopy())
}

func unlockedFinalizer(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		if app.DeletionTimestamp != nil {
			return finalize(ctx, c, app, func() error { return nil })
		}
		if patch := patchFrom(app, fixed); controllerutil.AddFinalizer(app, cleanup) {
			return c.Patch(ctx, app, patch)
		}
		return nil
	})
}

func unlockedStatus(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		if patch := patchFrom(app, fixed); meta.SetStatusCondition(&app.Status.Conditions, ready()) {
			return c.Status().Patch(ctx, app, patch)
		}
		return nil
	})
}

func createBeforeFinalizer(fixed bool) Scenario {
	outside := &registry{}
	guarded := outside.keeping(func(_ context.Context, _ client.Client, app *App) error {
		outside.ensure(app.Name)
		return nil
	})
	return outside.attach(plain(func(ctx context.Context, c client.Client, app *App) error {
		if !fixed && app.DeletionTimestamp == nil {
			outside.ensure(app.Name)
		}
		return guarded(ctx, c, app)
	}))
}

func cleanupTrustsStatus(fixed bool) Scenario {
	outside := &registry{}
	guarded := outside.keeping(func(ctx context.Context, c client.Client, app *App) error {
		if patch := patchFrom(app, false); app.Status.Phase == "" {
			app.Status.Phase = outside.ensure(app.Name)
			return c.Status().Patch(ctx, app, patch)
		}
		return nil
	})
	return outside.attach(plain(func(ctx context.Context, c client.Client, app *App) error {
		if !fixed && app.DeletionTimestamp != nil && app.Status.Phase == "" {
			return finalize(ctx, c, app, func() error { return nil })
		}
		return guarded(ctx, c, app)
	}))
}

func rememberedByName(fixed bool) Scenario {
	return remembering(func() body {
		applied := map[string]int64{}
		return func(ctx context.Context, c client.Client, app *App) error {
			id := app.Name
			if fixed {
				id = string(app.UID)
			}
			if applied[id] == app.Generation {
				return nil
			}
			err := ensureConfig(ctx, c, app, app.Spec.Image)
			if err == nil {
				applied[id] = app.Generation
			}
			return err
		}
	})
}

func generationOnly(fixed bool) Scenario {
	if fixed {
		return watching(filtered(predicates.SpecChanged()), markDone)
	}
	return watching(filtered(predicate.GenerationChangedPredicate{}), markDone)
}
