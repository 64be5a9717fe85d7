package reconciletest_test

import (
	"context"
	"errors"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func claimSpec() corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
	}
}

// replacesOnAnyError takes every failed update of its claim for a change to an immutable field.
func replacesOnAnyError(fixed bool) Scenario {
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(app.Namespace, "data"), Spec: claimSpec()}
		err := ensure(ctx, c, app, claim, func() { claim.Annotations = map[string]string{"image": app.Spec.Image} })
		if err != nil && claim.UID != "" && !fixed {
			return errors.Join(err, c.Delete(ctx, claim))
		}
		return err
	})
	s.Steps = []Step{createApp, editApp}
	return s
}

func refusedForEver(fixed bool) Scenario {
	return plain(func(ctx context.Context, c client.Client, app *App) error {
		name := "Not Valid"
		if fixed {
			name = "valid"
		}
		return ensure(ctx, c, app, &corev1.ConfigMap{ObjectMeta: named(app.Namespace, name)}, func() {})
	})
}

func patchApp(patch string) Step {
	return func(ctx context.Context, c client.Client, namespace string) error {
		return c.Patch(ctx, &App{ObjectMeta: named(namespace, "web")}, client.RawPatch(types.MergePatchType, []byte(patch)))
	}
}

func keepsDroppedKeys(fixed bool) Scenario {
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		cm := &corev1.ConfigMap{ObjectMeta: named(app.Namespace, app.Name)}
		return ensure(ctx, c, app, cm, func() {
			if cm.Data == nil || fixed {
				cm.Data = map[string]string{}
			}
			maps.Copy(cm.Data, app.Spec.Config)
		})
	})
	s.Steps, s.CompareFresh = []Step{createApp, patchApp(`{"spec":{"config":{"d":null}}}`)}, true
	return s
}

// doneDespiteAnError reports success before the retry of a failed write.
func doneDespiteAnError(fixed bool) Scenario {
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		err := ensureConfig(ctx, c, app, "x")
		if err != nil && fixed {
			return err
		}
		return errors.Join(err, markDone(ctx, c, app))
	})
	s.Invariant = doneOnlyWithConfig
	return s
}

func doneOnlyWithConfig(ctx context.Context, c client.Client, namespace string) error {
	name, app := client.ObjectKey{Namespace: namespace, Name: "web"}, &App{}
	if err := c.Get(ctx, name, app); err != nil || app.Status.Phase != "Done" {
		return client.IgnoreNotFound(err)
	}
	return c.Get(ctx, name, &corev1.ConfigMap{})
}

func TestEachBugOfTheFurtherRulesIsFoundAndItsTwinPasses(t *testing.T) {
	long(t)
	for _, b := range []struct {
		name          string
		scenario      func(fixed bool) Scenario
		rule, foundBy string
		says          []string
	}{
		{name: "any failed update replaces the claim", scenario: replacesOnAnyError, rule: "destroys",
			foundBy: "500/update persistentvolumeclaims data", says: []string{"PersistentVolumeClaim data was deleted by the reconciler"}},
		{name: "the only write is always refused", scenario: refusedForEver, rule: "failing",
			foundBy: "undisturbed", says: []string{`pass of app web fails: .*is invalid`, `\(\d+ times\)\n +create configmaps Not Valid: 422`}},
		{name: "a dropped key stays in the child", scenario: keepsDroppedKeys, rule: "fresh",
			foundBy: "fresh", says: []string{`ConfigMap web: data.d is "4", want absent`}},
		{name: "status says done despite an error", scenario: doneDespiteAnError, rule: "invariant",
			foundBy: "500/create configmaps web", says: []string{`"web" not found`, "after update apps/status web"}},
	} {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			finding := onlyFinding(t, check(t, b.scenario(false)))
			assert.Equal(t, b.rule, finding.Rule)
			assert.Equal(t, b.foundBy, finding.Case)
			for _, pattern := range b.says {
				assert.Regexp(t, pattern, finding.Text)
			}
			passes(t, b.scenario(true))
		})
	}
}

func TestConvergesDoesNotApplyTheRulesFailingAndDestroys(t *testing.T) {
	long(t)
	assert.NoError(t, converges(t, only("500/2", replacesOnAnyError(false))))
	assert.NoError(t, converges(t, only("500", refusedForEver(false))))
	assert.ErrorContains(t, converges(t, only("500/1", doneDespiteAnError(false))), "the invariant does not hold")
}

func TestAReplacementThatTheUndisturbedRunMakesIsNoDestruction(t *testing.T) {
	long(t)
	s := only("crash-after", plain(func(ctx context.Context, c client.Client, app *App) error {
		cm := &corev1.ConfigMap{ObjectMeta: named(app.Namespace, app.Name)}
		if c.Get(ctx, client.ObjectKeyFromObject(cm), cm) == nil && cm.Data["value"] != app.Spec.Image {
			return c.Delete(ctx, cm)
		}
		return ensureConfig(ctx, c, app, app.Spec.Image)
	}))
	s.Steps = []Step{createApp, editApp}
	passes(t, s)
}

func TestDeletingWhatShouldOutliveItsOwnerIsDestruction(t *testing.T) {
	long(t)
	s := only("500", plain(func(ctx context.Context, c client.Client, app *App) error {
		kept := &corev1.ConfigMap{ObjectMeta: named(app.Namespace, "kept")}
		if app.DeletionTimestamp != nil {
			err := finalize(ctx, c, app, func() error { return nil })
			if err != nil {
				return errors.Join(err, c.Delete(ctx, kept))
			}
			return nil
		}
		if err := addFinalizer(ctx, c, app); err != nil {
			return err
		}
		if err := c.Get(ctx, client.ObjectKeyFromObject(kept), kept); !apierrors.IsNotFound(err) {
			return err
		}
		return c.Create(ctx, kept)
	}))
	s.Ignore = []string{"ConfigMap"}
	finding := onlyFinding(t, check(t, s))
	assert.Equal(t, "destroys", finding.Rule)
	assert.Equal(t, "500/update apps web #2", finding.Case)
}

func TestAFreshObjectDoesNotInheritTheReconcilersNotes(t *testing.T) {
	long(t)
	s := only("fresh", plain(func(ctx context.Context, c client.Client, app *App) error {
		done := app.Spec.Image + app.Labels["tier"]
		if app.Annotations["done"] == done {
			return nil
		}
		if err := ensureConfig(ctx, c, app, done); err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&app.ObjectMeta, "done", done)
		return c.Update(ctx, app)
	}))
	s.Steps, s.CompareFresh = []Step{createApp, patchApp(`{"metadata":{"labels":{"tier":"gold"}}}`)}, true
	assert.Equal(t, 1, passes(t, s).Cases)
}

func TestAnInvariantMayNotWrite(t *testing.T) {
	long(t)
	s := plain(markDone)
	s.Invariant = editApp
	_, err := tryCheck(t, s)
	require.ErrorContains(t, err, "the invariant sent patch apps web, but may only read")
}
