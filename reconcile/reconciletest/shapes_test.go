package reconciletest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// AppReconciler is a reconciler in the style that Kubebuilder teaches.
type AppReconciler struct {
	client.Client
	recorder events.EventRecorder
}

func (r *AppReconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.recorder = mgr.GetEventRecorder("app")
	return ctrl.NewControllerManagedBy(mgr).For(&App{}).Owns(&appsv1.Deployment{}).Named("app").Complete(r)
}

func (r *AppReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	app := &App{}
	if err := r.Get(ctx, req.NamespacedName, app); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if len(app.Status.Conditions) == 0 {
		meta.SetStatusCondition(&app.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionUnknown, Reason: "Reconciling"})
		if err := r.Status().Update(ctx, app); err != nil {
			return ctrl.Result{}, err
		}
	}
	found := &appsv1.Deployment{}
	if err := r.Get(ctx, req.NamespacedName, found); apierrors.IsNotFound(err) {
		d := deploymentFor(app)
		if err := ctrl.SetControllerReference(app, d, r.Scheme()); err != nil {
			return ctrl.Result{}, err
		}
		r.recorder.Eventf(app, d, corev1.EventTypeNormal, "Creating", "Create", "Creating %s", d.Name)
		return ctrl.Result{RequeueAfter: time.Minute}, r.Create(ctx, d)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if container := &found.Spec.Template.Spec.Containers[0]; container.Image != app.Spec.Image {
		container.Image = app.Spec.Image
		return ctrl.Result{RequeueAfter: time.Second}, r.Update(ctx, found)
	}
	condition := ready()
	condition.ObservedGeneration = app.Generation
	if meta.SetStatusCondition(&app.Status.Conditions, condition) {
		return ctrl.Result{}, r.Status().Update(ctx, app)
	}
	return ctrl.Result{}, nil
}

func TestAReferenceWakesThroughItsOwnWatchAndIndex(t *testing.T) {
	long(t)
	s := Scenario{Setup: func(mgr ctrl.Manager) error {
		c := mgr.GetClient()
		err := mgr.GetFieldIndexer().IndexField(context.Background(), &App{}, "image", func(obj client.Object) []string {
			return []string{strings.ReplaceAll(obj.(*App).Spec.Image, ":", "-")}
		})
		users := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
			apps := &testapi.AppList{}
			assert.NoError(t, c.List(ctx, apps, client.MatchingFields{"image": secret.GetName()}))
			for _, app := range apps.Items {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&app)})
			}
			return requests
		})
		pass := body(func(ctx context.Context, c client.Client, app *App) error {
			secrets := &metav1.PartialObjectMetadataList{}
			secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
			if err := c.List(ctx, secrets, client.InNamespace(app.Namespace)); err != nil {
				return err
			}
			return setPhase(ctx, c, app, fmt.Sprint(len(secrets.Items)))
		})
		return errors.Join(err, ctrl.NewControllerManagedBy(mgr).For(&App{}).
			Watches(&corev1.Secret{}, users, builder.OnlyMetadata).Complete(pass.reconciler(c)))
	}}
	createSecret := func(name string) Step {
		return func(ctx context.Context, c client.Client, namespace string) error {
			return c.Create(ctx, &corev1.Secret{ObjectMeta: named(namespace, name)})
		}
	}
	s.Steps = []Step{createApp, expectPhase("0"), createSecret("web-1"), expectPhase("1")}
	require.NoError(t, converges(t, s))

	s.Steps = []Step{createApp, createSecret("unrelated")}
	assert.ErrorContains(t, converges(t, s), `status.phase changed from "0" to "1"`, "the index does not map this one")
}

func TestAllocatedAndRandomValuesAreNoDifference(t *testing.T) {
	long(t)
	assert.NoError(t, converges(t, plain(func(ctx context.Context, c client.Client, app *App) error {
		service := &corev1.Service{ObjectMeta: named(app.Namespace, app.Name), Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}},
		}}
		if err := ensure(ctx, c, app, service, func() {}); err != nil || app.Status.Details["uid"] == string(service.UID) {
			return err
		}
		app.Status.Details = map[string]string{
			"uid": string(service.UID), "address": service.Spec.ClusterIP, "token": rand.Text(),
			"since": "up since " + time.Now().Format(time.RFC3339), "epoch": fmt.Sprint(time.Now().Unix()),
		}
		return c.Status().Update(ctx, app)
	})))
}

func TestANamespaceAndAClaimAreFinalized(t *testing.T) {
	long(t)
	assert.NoError(t, converges(t, only("delete", plain(func(ctx context.Context, c client.Client, app *App) error {
		ns := &corev1.Namespace{ObjectMeta: named("", app.Namespace+"-tenant")}
		if app.DeletionTimestamp != nil {
			return finalize(ctx, c, app, func() error { return client.IgnoreNotFound(c.Delete(ctx, ns)) })
		}
		if err := addFinalizer(ctx, c, app); err != nil {
			return err
		}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(ns.Name, "data"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
		}}
		for _, obj := range []client.Object{ns, claim} {
			if _, err := ctrl.CreateOrUpdate(ctx, c, obj, func() error { return nil }); err != nil {
				return err
			}
		}
		return nil
	}))))
}

func TestAKindMayBeWrittenAndWatchedInDifferentVersions(t *testing.T) {
	long(t)
	s := Scenario{For: &autoscalingv2.HorizontalPodAutoscaler{}, New: func(c client.Client) (reconcile.Reconciler, error) {
		return reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			hpa := &autoscalingv2.HorizontalPodAutoscaler{}
			if err := c.Get(ctx, req.NamespacedName, hpa); err != nil || hpa.Labels != nil {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
			hpa.Labels = map[string]string{"metric": string(hpa.Spec.Metrics[0].Resource.Name)}
			return ctrl.Result{}, c.Update(ctx, hpa)
		}), nil
	}}
	hpa := func(namespace string) *autoscalingv1.HorizontalPodAutoscaler {
		return &autoscalingv1.HorizontalPodAutoscaler{ObjectMeta: named(namespace, "web"), Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			MaxReplicas: 2, ScaleTargetRef: autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
		}}
	}
	s.Steps = []Step{
		func(ctx context.Context, c client.Client, namespace string) error {
			return c.Create(ctx, hpa(namespace))
		},
		func(ctx context.Context, c client.Client, namespace string) error {
			got := hpa(namespace)
			err := c.Get(ctx, client.ObjectKeyFromObject(got), got)
			if got.Labels["metric"] != "cpu" || got.Spec.TargetCPUUtilizationPercentage == nil {
				err = errors.Join(err, fmt.Errorf("not converted: %v", got))
			}
			return err
		},
	}
	assert.NoError(t, converges(t, s))
}

func TestWritesThroughAClientsetAreSeen(t *testing.T) {
	long(t)
	err := converges(t, Scenario{Steps: []Step{createApp}, Setup: func(mgr ctrl.Manager) error {
		clientset := kubernetes.NewForConfigOrDie(mgr.GetConfig())
		return ctrl.NewControllerManagedBy(mgr).For(&App{}).Complete(body(func(ctx context.Context, _ client.Client, app *App) error {
			_, err := clientset.CoreV1().ConfigMaps(app.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: named("", "web")}, metav1.CreateOptions{})
			return client.IgnoreAlreadyExists(err)
		}).reconciler(mgr.GetClient()))
	}})
	assert.ErrorContains(t, err, "create configmaps web is sent although it changes nothing")
}

func TestTheManagersOptionsDecideWhatIsCached(t *testing.T) {
	long(t)
	s := only("stale", generateName(false))
	s.Options.Client.Cache = &client.CacheOptions{DisableFor: []client.Object{&corev1.ConfigMap{}}}
	require.NoError(t, converges(t, s), "a live list is never stale")

	s = plain(func(ctx context.Context, c client.Client, app *App) error {
		return client.IgnoreAlreadyExists(ensureConfig(ctx, c, app, "x"))
	})
	s.Options.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: labels.SelectorFromSet(labels.Set{"ours": "true"})}}
	require.ErrorContains(t, converges(t, s), "create configmaps web is sent", "the child lacks the label, so the cache hides it")

	s = plain(func(ctx context.Context, c client.Client, app *App) error {
		return setPhase(ctx, c, app, fmt.Sprint(len(app.ManagedFields)))
	})
	s.Only, s.Steps = "undisturbed", []Step{createApp, expectPhase("0")}
	s.Options.Cache.DefaultTransform = cache.TransformStripManagedFields()
	assert.NoError(t, converges(t, s))
}

func TestAPassThatWaitsForItsCacheIsNotKeptWaiting(t *testing.T) {
	long(t)
	misses := 0
	require.NoError(t, converges(t, only("stale", plain(func(ctx context.Context, c client.Client, app *App) error {
		if err := ensureConfig(ctx, c, app, "x"); err != nil {
			return err
		}
		return wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(ctx context.Context) (bool, error) {
			err := c.Get(ctx, client.ObjectKeyFromObject(app), &corev1.ConfigMap{})
			if err != nil {
				misses++
			}
			return err == nil, client.IgnoreNotFound(err)
		})
	}))))
	assert.Positive(t, misses)
}

func TestARefusedWriteMayBeRetriedForEver(t *testing.T) {
	long(t)
	assert.NoError(t, converges(t, only("undisturbed", plain(func(ctx context.Context, c client.Client, app *App) error {
		err := c.Create(ctx, &corev1.ConfigMap{ObjectMeta: named(app.Namespace, "Not Valid")})
		return errors.Join(err, setPhase(ctx, c, app, string(apierrors.ReasonForError(err))))
	}))))
}

func TestACreateThatKeepsFailingOnItsOwnChildIsNoRest(t *testing.T) {
	long(t)
	creating := func(owner string) Scenario {
		return only("undisturbed", plain(func(ctx context.Context, c client.Client, app *App) error {
			cm := &corev1.ConfigMap{ObjectMeta: named(app.Namespace, "shared")}
			if app.Name == owner && c.Get(ctx, client.ObjectKeyFromObject(cm), cm) == nil {
				return nil
			}
			return errors.Join(ctrl.SetControllerReference(app, cm, scheme), c.Create(ctx, cm))
		}))
	}
	require.ErrorContains(t, converges(t, creating("")), "create configmaps shared is sent although it changes nothing")

	s := creating("web")
	s.Steps = append(s.Steps, func(ctx context.Context, c client.Client, namespace string) error {
		return c.Create(ctx, &App{ObjectMeta: named(namespace, "other")})
	})
	assert.NoError(t, converges(t, s), "a name that another App took may be retried")
}
