package reconciletest_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// withFaults skips every other fault. Unlike Only, it lets cases share runs.
func withFaults(s Scenario, faults ...string) Scenario {
	for _, name := range []string{"restart", "offline", "500", "429", "conflict", "lost-reply", "crash-before", "crash-after",
		"stale", "stale-all", "second-controller", "delete", "crash-delete", "recreate", "relist"} {
		if !slices.Contains(faults, name) {
			s.Skip = append(s.Skip, name)
		}
	}
	return s
}

func TestCasesThatPassShareRuns(t *testing.T) {
	long(t)
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		if err := ensureConfig(ctx, c, app, app.Spec.Image); err != nil {
			return err
		}
		return setPhase(ctx, c, app, app.Spec.Image)
	})
	runs := 0
	s.Steps = []Step{func(ctx context.Context, c client.Client, namespace string) error {
		runs++
		return createApp(ctx, c, namespace)
	}, editApp}
	report := passes(t, withFaults(s, "500", "429", "conflict", "lost-reply", "crash-before", "crash-after", "second-controller"))
	assert.Equal(t, 28, report.Cases)
	assert.Equal(t, 2+2+2+1, runs, "undisturbed, refusals, crashes, and the second controller")
}

func TestAFaultWhoseDamageShowsAStepLaterIsFoundAndBlamedAlone(t *testing.T) {
	long(t)
	s := remembering(func() body {
		gaveUp := false
		return func(ctx context.Context, c client.Client, app *App) error {
			if gaveUp && app.Generation > 1 {
				return nil
			}
			err := setPhase(ctx, c, app, app.Spec.Image)
			if err != nil && app.Generation == 1 {
				gaveUp = true
			}
			return err
		}
	})
	s.Steps = []Step{createApp, editApp}
	finding := onlyFinding(t, check(t, withFaults(s, "500")))
	assert.Equal(t, "500/update apps/status web", finding.Case)
	assert.Contains(t, finding.Text, "when:    step 2 of 2")
	assert.NotContains(t, finding.Text, "also in:")
}

func TestWhatTakesTwoFaultsIsNoFinding(t *testing.T) {
	long(t)
	s := remembering(func() body {
		failures := 0
		return func(ctx context.Context, c client.Client, app *App) error {
			if failures > 1 {
				return nil
			}
			err := setPhase(ctx, c, app, app.Spec.Image)
			if err != nil {
				failures++
			}
			return err
		}
	})
	s.Steps = []Step{createApp, editApp}
	assert.Equal(t, 4, passes(t, withFaults(s, "500", "429")).Cases)
}

func TestAStatusThatReportsTheErrorIsNotTakenForTheRetry(t *testing.T) {
	long(t)
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		if app.Status.Phase == "Done" {
			return nil
		}
		err := markDone(ctx, c, app)
		if apierrors.IsInternalError(err) {
			return errors.Join(err, setPhase(ctx, c, app, "Failed"))
		}
		return nil // drops a 429
	})
	assert.Equal(t, "429/update apps/status web", onlyFinding(t, check(t, withFaults(s, "500", "429"))).Case)
}

func TestASecondControllerIsNoticedInEachStepOfASharedRun(t *testing.T) {
	long(t)
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		condition := ready()
		condition.ObservedGeneration = app.Generation
		if patch := patchFrom(app, app.Generation == 1); meta.SetStatusCondition(&app.Status.Conditions, condition) {
			return c.Status().Patch(ctx, app, patch)
		}
		return nil
	})
	s.Steps = []Step{createApp, editApp}
	assert.Equal(t, "second-controller/patch apps/status web #2", onlyFinding(t, check(t, withFaults(s, "second-controller"))).Case)
}

func TestADeletionIsTriedAgainAfterThePassHasLookedAtItsObject(t *testing.T) {
	long(t)
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		if err := ensureConfig(ctx, c, app, "x"); err != nil {
			return err
		}
		if err := c.Get(ctx, client.ObjectKeyFromObject(app), &App{}); err != nil {
			return client.IgnoreNotFound(err)
		}
		// It is made without an owner, and adopted only if the App is still there.
		secret := &corev1.Secret{ObjectMeta: named(app.Namespace, app.Name)}
		if _, err := ctrl.CreateOrUpdate(ctx, c, secret, func() error { return nil }); err != nil {
			return err
		}
		if err := c.Get(ctx, client.ObjectKeyFromObject(app), &App{}); err != nil {
			return client.IgnoreNotFound(err)
		}
		return ensure(ctx, c, app, secret, func() {})
	})
	assert.Equal(t, "delete/create secrets web", onlyFinding(t, check(t, withFaults(s, "delete"))).Case)
}
