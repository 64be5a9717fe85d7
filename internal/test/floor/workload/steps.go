package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// Step is something that happens to every App.
type Step struct {
	Name string

	restart      bool
	whileStopped func(context.Context, *Driver) error
	// oneByOne makes each App wait for the result of the one before.
	oneByOne bool
	act      func(context.Context, *Driver, client.ObjectKey) error
	done     func(context.Context, *Driver, client.ObjectKey) (bool, error)
}

const firstImage, secondImage, editedImage = "app:1", "app:2", "app:edited"

// The steps of an App's life.
var (
	Create      = Step{Name: "create to Ready", act: create, done: readyWith(func(*testapi.App) bool { return true })}
	Restart     = Step{Name: "operator restart", restart: true}
	ChangeSpec  = Step{Name: "spec change", act: patchApp(`{"spec":{"image":"` + secondImage + `"}}`), done: readyWith(hasSecondImage)}
	EditByHand  = Step{Name: "hand edit repaired", act: editByHand, done: repaired}
	RollOut     = Step{Name: "child's status changes", act: rollOut}
	TouchSecret = Step{Name: "referenced Secret appears", act: createSecret}
	DropKey     = Step{Name: "key dropped from the spec", act: patchApp(`{"spec":{"config":{"debug":null}}}`), done: readyWith(lacksKey)}
	Delete      = Step{Name: "delete", act: deleteApp, done: gone}
)

// CreateOneByOne is Create with no App waiting behind another, so that its time is the sum of their latencies.
var CreateOneByOne = Step{Name: Create.Name, oneByOne: true, act: Create.act, done: Create.done}

func objectMeta(key client.ObjectKey) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
}

func create(ctx context.Context, d *Driver, key client.ObjectKey) error {
	app := &testapi.App{ObjectMeta: objectMeta(key), Spec: testapi.AppSpec{
		Image: firstImage, Replicas: ptr.To[int32](1), SecretName: key.Name,
		Config: map[string]string{"greeting": "hello", "debug": "true"},
	}}
	app.Labels = map[string]string{realisticLabel: strconv.FormatBool(d.Realistic)}
	if d.Parts > 0 {
		app.Labels[partsLabel] = strconv.Itoa(d.Parts)
	}
	return d.Client.Create(ctx, app)
}

func patchApp(patch string) func(context.Context, *Driver, client.ObjectKey) error {
	return func(ctx context.Context, d *Driver, key client.ObjectKey) error {
		return d.Client.Patch(ctx, &testapi.App{ObjectMeta: objectMeta(key)}, client.RawPatch(types.MergePatchType, []byte(patch)))
	}
}

func editByHand(ctx context.Context, d *Driver, key client.ObjectKey) error {
	const patch = `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"` + editedImage + `"}]`
	return d.Client.Patch(ctx, &appsv1.Deployment{ObjectMeta: objectMeta(key)}, client.RawPatch(types.JSONPatchType, []byte(patch)))
}

// rollOut writes the status with which the Deployment controller ends a rollout.
func rollOut(ctx context.Context, d *Driver, key client.ObjectKey) error {
	deployment := &appsv1.Deployment{}
	if err := d.Client.Get(ctx, key, deployment); err != nil {
		return err
	}
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: deployment.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
	return d.Client.Status().Update(ctx, deployment)
}

func createSecret(ctx context.Context, d *Driver, key client.ObjectKey) error {
	return d.Client.Create(ctx, &corev1.Secret{ObjectMeta: objectMeta(key), StringData: map[string]string{"password": key.Name}})
}

func deleteApp(ctx context.Context, d *Driver, key client.ObjectKey) error {
	return d.Client.Delete(ctx, &testapi.App{ObjectMeta: objectMeta(key)})
}

func hasSecondImage(app *testapi.App) bool { return app.Spec.Image == secondImage }

func lacksKey(app *testapi.App) bool { return app.Spec.Config["debug"] == "" }

// readyWith waits for Ready on a version of the App that has the step's change.
func readyWith(changed func(*testapi.App) bool) func(context.Context, *Driver, client.ObjectKey) (bool, error) {
	return func(ctx context.Context, d *Driver, key client.ObjectKey) (bool, error) {
		app := &testapi.App{}
		if err := d.apps.Get(ctx, key, app); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		ready := meta.FindStatusCondition(app.Status.Conditions, "Ready")
		return changed(app) && slices.Contains(app.Finalizers, Finalizer) && app.Status.ObservedGeneration == app.Generation &&
			ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == app.Generation, nil
	}
}

func repaired(ctx context.Context, d *Driver, key client.ObjectKey) (bool, error) {
	deployment := &appsv1.Deployment{}
	if err := d.Client.Get(ctx, key, deployment); err != nil {
		return false, err
	}
	return deployment.Spec.Template.Spec.Containers[0].Image != editedImage, nil
}

func gone(ctx context.Context, d *Driver, key client.ObjectKey) (bool, error) {
	err := d.apps.Get(ctx, key, &testapi.App{})
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

// Wrong returns the kinds of the i-th App's children that are not stored as it asks, or not controlled by it.
func (d *Driver) Wrong(ctx context.Context, i int) (kinds []string, err error) {
	app := &testapi.App{}
	if err := d.Client.Get(ctx, d.Key(i), app); err != nil {
		return nil, err
	}
	for _, part := range Parts(app) {
		wrong, err := d.wrongIn(ctx, part)
		if err != nil {
			return nil, fmt.Errorf("checking the children of %s: %w", d.Key(i), err)
		}
		kinds = append(kinds, wrong...)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds), nil
}

// wrongIn is Wrong for one of an App's Parts.
func (d *Driver) wrongIn(ctx context.Context, app *testapi.App) (kinds []string, err error) {
	configMap, deployment, service := &corev1.ConfigMap{}, &appsv1.Deployment{}, &corev1.Service{}
	for _, obj := range []client.Object{configMap, deployment, service} {
		if err := d.Client.Get(ctx, client.ObjectKeyFromObject(app), obj); err != nil {
			return nil, err
		}
	}
	check := func(kind string, child client.Object, right bool) {
		if !right || !metav1.IsControlledBy(child, app) || !equality.Semantic.DeepDerivative(ChildLabels(app), child.GetLabels()) {
			kinds = append(kinds, kind)
		}
	}
	check("ConfigMap", configMap, maps.Equal(ConfigMap(app).Data, configMap.Data))
	check("Deployment", deployment, equality.Semantic.DeepDerivative(Deployment(app).Spec, deployment.Spec))
	check("Service", service, equality.Semantic.DeepDerivative(Service(app).Spec, service.Spec))
	return kinds, nil
}
