package reconciletest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/finalizer"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

const managerName = "app.example.com"

// staged is a controller that syncs stages, and tears them down in its finalizer.
type staged struct {
	options ownership.Options
	// stages is given the Secret that the App names, if there is one.
	stages func(children *ownership.Children, app *App, secrets []*corev1.Secret, missing error) []ownership.Stage
	// followsSecrets adds References, whose informer takes a tenth of a second to start.
	followsSecrets bool
}

func (s staged) setUp(mgr ctrl.Manager) error {
	s.options.Recorder = mgr.GetEventRecorder("app")
	children, err := ownership.New(mgr.GetClient(), managerName, s.options)
	if err != nil {
		return err
	}
	secrets := ownership.NewReferences(mgr, &App{}, &corev1.Secret{}, func(app *App) []client.ObjectKey {
		return []client.ObjectKey{{Name: app.Spec.SecretName}}
	})
	loop, err := reconcile.New(mgr.GetClient(), &App{}, func(ctx context.Context, app *App) (ctrl.Result, error) {
		found, missing := secrets.Get(ctx, app)
		return ctrl.Result{}, children.SyncStages(ctx, app, s.stages(children, app, found, missing)...)
	}, reconcile.Options[*App]{Finalizer: finalizer.Finalizer[*App]{Name: cleanup, Cleanup: func(ctx context.Context, app *App) error {
		return children.Teardown(ctx, app, s.stages(children, app, nil, nil)...)
	}}})
	if err != nil {
		return err
	}
	b := loop.Builder(mgr).WatchesRawSource(children.Source(mgr, &App{}))
	if s.followsSecrets {
		b.WatchesRawSource(secrets.Source())
	}
	return b.Complete(loop)
}

func stage(condition string, children ...client.Object) ownership.Stage {
	return ownership.Stage{Condition: condition, Children: children}
}

func configOf(app *App, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(app.Namespace, app.Name), Data: map[string]string{"value": value}}
}

func all(steps ...Step) Step {
	return func(ctx context.Context, c client.Client, namespace string) error {
		for _, step := range steps {
			if err := step(ctx, c, namespace); err != nil {
				return err
			}
		}
		return nil
	}
}

// expect reads the object called web into a copy of empty, and compares what field returns.
func expect[T client.Object](empty T, want string, field func(T) any) Step {
	return func(ctx context.Context, c client.Client, namespace string) error {
		obj := empty.DeepCopyObject().(T)
		if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "web"}, obj); err != nil {
			return err
		}
		if got := fmt.Sprint(field(obj)); got != want {
			return fmt.Errorf("the %T has %q, want %q", obj, got, want)
		}
		return nil
	}
}

func expectConfig(value string) Step {
	return expect(&corev1.ConfigMap{}, value, func(cm *corev1.ConfigMap) any { return cm.Data["value"] })
}

func expectReason(condition, reason string) Step {
	return expect(&App{}, reason, func(app *App) any {
		return ptr.Deref(meta.FindStatusCondition(app.Status.Conditions, condition), metav1.Condition{}).Reason
	})
}

// editAs patches the object called web as another field manager.
func editAs(manager string, empty client.Object, patch string) Step {
	return func(ctx context.Context, c client.Client, namespace string) error {
		obj := empty.DeepCopyObject().(client.Object)
		obj.SetNamespace(namespace)
		obj.SetName("web")
		return c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner(manager))
	}
}

// referencesASecret holds its only stage until a Secret exists, which its cache of Secrets leaves out.
func referencesASecret() Scenario {
	controller := staged{
		options: ownership.Options{Kinds: []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}}}, followsSecrets: true,
		stages: func(_ *ownership.Children, app *App, secrets []*corev1.Secret, missing error) []ownership.Stage {
			user := ""
			if len(secrets) > 0 {
				user = string(secrets[0].Data["user"])
			}
			return []ownership.Stage{{Condition: "Configured", Children: []client.Object{configOf(app, user)}, Hold: missing}}
		},
	}
	createSecret := func(ctx context.Context, c client.Client, namespace string) error {
		return c.Create(ctx, &corev1.Secret{ObjectMeta: named(namespace, "web"), StringData: map[string]string{"user": "ada"}})
	}
	deleteSecret := func(ctx context.Context, c client.Client, namespace string) error {
		return c.Delete(ctx, &corev1.Secret{ObjectMeta: named(namespace, "web")})
	}
	return Scenario{
		Setup: controller.setUp, RealDelay: -1,
		Options: ctrl.Options{Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: ownership.ChildCache(managerName), &corev1.ConfigMap{}: ownership.ChildCache(managerName),
		}}},
		Steps: []Step{
			all(createApp, patchApp(`{"spec":{"secretName":"web"}}`)),
			all(expectReason("Configured", "ReferenceMissing"), createSecret),
			all(expectConfig("ada"), editAs("person", &corev1.Secret{}, `{"stringData":{"user":"bob"}}`)),
			all(expectConfig("bob"), expectReady, deleteSecret),
			expectReason("Configured", "ReferenceMissing"),
		},
	}
}

// retainsAClaim has two stages, and a claim that outlives the App. So does what the claim controls.
func retainsAClaim() Scenario {
	controller := staged{
		options: ownership.Options{
			Kinds: []client.Object{&corev1.PersistentVolumeClaim{}, &corev1.ConfigMap{}, &appsv1.Deployment{}},
			Policy: func(_, child client.Object) ownership.Policy {
				_, isClaim := child.(*corev1.PersistentVolumeClaim)
				return ownership.Policy{Retain: isClaim}
			},
		},
		stages: func(_ *ownership.Children, app *App, _ []*corev1.Secret, _ error) []ownership.Stage {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(app.Namespace, app.Name), Spec: claimSpec()}
			return []ownership.Stage{stage("Configured", claim, configOf(app, app.Spec.Image)), stage("Serving", deploymentFor(app))}
		},
	}
	bindClaim := func(ctx context.Context, c client.Client, namespace string) error {
		claim := &corev1.PersistentVolumeClaim{}
		if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "web"}, claim); err != nil || claim.Status.Phase == corev1.ClaimBound {
			return client.IgnoreNotFound(err)
		}
		claim.Status.Phase = corev1.ClaimBound
		dependent := &corev1.Secret{ObjectMeta: named(namespace, "of-the-claim")}
		return errors.Join(ctrl.SetControllerReference(claim, dependent, scheme), c.Create(ctx, dependent), c.Status().Update(ctx, claim))
	}
	return Scenario{Setup: controller.setUp, StandIn: all(bindClaim, rollOut), CompareFresh: true, Steps: []Step{createApp, editApp, expectReady}}
}

// replacesAStatefulSet changes an immutable field, after an autoscaler has taken the replica count.
func replacesAStatefulSet() Scenario {
	controller := staged{
		options: ownership.Options{
			Kinds: []client.Object{&appsv1.StatefulSet{}},
			Ready: func(client.Object) error { return nil },
			Policy: func(_, _ client.Object) ownership.Policy {
				return ownership.Policy{OnChange: ownership.RecreateKeepingPods, Yield: []string{"spec.replicas"}}
			},
		},
		stages: func(_ *ownership.Children, app *App, _ []*corev1.Secret, _ error) []ownership.Stage {
			d := deploymentFor(app).Spec
			return []ownership.Stage{stage("Serving", &appsv1.StatefulSet{ObjectMeta: named(app.Namespace, app.Name), Spec: appsv1.StatefulSetSpec{
				Replicas: ptr.To[int32](1), Selector: d.Selector, Template: d.Template, ServiceName: strings.ReplaceAll(app.Spec.Image, ":", "-"),
			}})}
		},
	}
	known := map[string]string{"delete/delete statefulsets web": "nothing adopts the Pods if the App goes during the replacement"}
	return Scenario{Setup: controller.setUp, StandIn: runOnePod, Known: known, Steps: []Step{
		createApp,
		all(editAs("autoscaler", &appsv1.StatefulSet{}, `{"spec":{"replicas":5}}`), editApp),
		all(expectReady,
			expect(&appsv1.StatefulSet{}, "web-2 5", func(s *appsv1.StatefulSet) any { return fmt.Sprint(s.Spec.ServiceName, " ", *s.Spec.Replicas) }),
			expect(&corev1.Pod{}, "web:1", func(pod *corev1.Pod) any { return pod.Spec.Containers[0].Image }),
			expect(&App{}, "map[]", func(app *App) any { return app.Annotations })),
	}}
}

// runOnePod stands in for the StatefulSet controller. It makes or adopts one Pod.
func runOnePod(ctx context.Context, c client.Client, namespace string) error {
	name, set, pod := client.ObjectKey{Namespace: namespace, Name: "web"}, &appsv1.StatefulSet{}, &corev1.Pod{ObjectMeta: named(namespace, "web")}
	if err := c.Get(ctx, name, set); err != nil || set.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	_, err := ctrl.CreateOrUpdate(ctx, c, pod, func() error {
		if pod.UID == "" {
			pod.Labels, pod.Spec = set.Spec.Template.Labels, set.Spec.Template.Spec
		}
		return ctrl.SetControllerReference(set, pod, scheme)
	})
	return err
}

// repairsOnce has an optional kind that is served and one that is not. One repair is all that it allows.
func repairsOnce() Scenario {
	absent := &unstructured.Unstructured{}
	absent.SetAPIVersion("absent.example.com/v1")
	absent.SetKind("Monitor")
	controller := staged{
		options: ownership.Options{OptionalKinds: []client.Object{&corev1.ConfigMap{}, absent}, MaxRepairs: 1},
		stages: func(children *ownership.Children, app *App, _ []*corev1.Secret, _ error) []ownership.Stage {
			hasConfigMaps, err := children.Serves(&corev1.ConfigMap{})
			hasMonitors, err2 := children.Serves(absent)
			config := configOf(app, fmt.Sprint(hasConfigMaps, hasMonitors))
			return []ownership.Stage{{Children: []client.Object{config}, Hold: errors.Join(err, err2)}}
		},
	}
	return Scenario{Setup: controller.setUp, Steps: []Step{
		createApp, editAs("person", &corev1.ConfigMap{}, `{"data":{"value":"edited"}}`), all(expectConfig("true false"), expectReady),
	}}
}

// feature is a scenario for a part of the library, and the case that tries it hardest.
type feature struct {
	name     string
	scenario func() Scenario
	hardest  string
}

func features() []feature {
	return []feature{
		{"References, ChildCache and a held stage", referencesASecret, "crash-after/patch configmaps web"},
		{"stages, Teardown and Retain", retainsAClaim, "recreate/patch deployments web"},
		{"RecreateKeepingPods and Yield", replacesAStatefulSet, "crash-after/delete statefulsets web"},
		{"OptionalKinds, MaxRepairs and events", repairsOnce, "lost-reply/patch configmaps web #2"},
	}
}

func TestEachFeatureOfOwnershipPassesItsHardestCase(t *testing.T) {
	long(t)
	for _, f := range features() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			report := passes(t, only(f.hardest, f.scenario()))
			assert.Equal(t, 1, report.Cases)
			assert.NotContains(t, report.String(), "no fault struck")
		})
	}
}

func TestSlowEachFeatureOfOwnershipPassesEveryCase(t *testing.T) {
	testcluster.Slow(t)
	t.Parallel()
	for _, f := range features() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			t.Log(passes(t, f.scenario()))
		})
	}
}

func TestSlowAFightOverAChildIsOneFinding(t *testing.T) {
	testcluster.Slow(t)
	t.Parallel()
	s := only("undisturbed", repairsOnce())
	s.Steps, s.RealDelay = []Step{createApp, expectReason(conditions.Ready, "Contested")}, -1
	s.StandIn = func(ctx context.Context, c client.Client, namespace string) error {
		return client.IgnoreNotFound(editAs("rival", &corev1.ConfigMap{}, `{"data":{"value":"theirs"}}`)(ctx, c, namespace))
	}
	finding := onlyFinding(t, check(t, s))
	assert.Equal(t, "failing", finding.Rule)
	assert.Contains(t, finding.Text, `contested, so repairs are slowed down`)
}

func TestADryRunIsNoWrite(t *testing.T) {
	long(t)
	report := passes(t, only("500", plain(func(ctx context.Context, c client.Client, app *App) error {
		return errors.Join(c.Create(ctx, configOf(app, "x"), client.DryRunAll), markDone(ctx, c, app))
	})))
	assert.Equal(t, "[update apps/status web]", fmt.Sprint(report.Writes))
}
