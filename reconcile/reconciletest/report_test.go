package reconciletest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

// restartsOnChange has two common faults. It gives the Deployment a new image only in the pass that changed the
// ConfigMap, and it writes status whether or not that has changed.
func restartsOnChange() Scenario {
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		config := &corev1.ConfigMap{ObjectMeta: named(app.Namespace, "config")}
		result, err := controllerutil.CreateOrUpdate(ctx, c, config, func() error {
			config.Data = map[string]string{"image": app.Spec.Image}
			return ctrl.SetControllerReference(app, config, scheme)
		})
		if err != nil {
			return err
		}
		d := deploymentFor(app)
		if err := ensure(ctx, c, app, d, func() {
			if result == controllerutil.OperationResultUpdated {
				d.Spec.Template.Spec.Containers[0].Image = app.Spec.Image
			}
		}); err != nil {
			return err
		}
		app.Status.Phase = "Done"
		return c.Status().Update(ctx, app)
	})
	s.Steps = []Step{createApp, editApp}
	return s
}

func TestTheManualShowsARealReport(t *testing.T) {
	long(t)
	report := check(t, restartsOnChange())
	t.Log(report.Err())
	require.Len(t, report.Findings, 2)
	for page, want := range map[string]string{
		"../../README.md":       report.String(),
		"../../docs/testing.md": "1. differs: " + report.Findings[0].Text,
	} {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		assert.True(t, strings.Contains(string(text), want+"\n```"), "%s should show:\n%s", page, want)
	}
}

func rulesOf(report reconciletest.Report) (rules []string) {
	for _, f := range report.Findings {
		rules = append(rules, f.Rule)
	}
	return rules
}

func TestTwoCausesAreTwoFindingsWhicheverStepsShowThem(t *testing.T) {
	long(t)
	s := plain(func(ctx context.Context, c client.Client, app *App) error {
		if app.Status.Phase == app.Spec.Image {
			return nil
		}
		for _, name := range []string{"first", "second"} {
			cm := &corev1.ConfigMap{ObjectMeta: named(app.Namespace, name)}
			_ = ensure(ctx, c, app, cm, func() { cm.Data = map[string]string{"image": app.Spec.Image} })
		}
		return setPhase(ctx, c, app, app.Spec.Image)
	})
	s.Steps, s.Only = []Step{createApp, editApp}, "500"
	report := check(t, s)
	require.Equal(t, []string{"differs", "differs"}, rulesOf(report))
	for i, name := range []string{"first", "second"} {
		assert.Equal(t, "500/create configmaps "+name, report.Findings[i].Case)
		assert.Equal(t, reconciletest.Request{Verb: "create", Resource: "configmaps", Name: name}, report.Findings[i].Write)
		assert.Contains(t, report.Findings[i].Text, "also in: 500/update configmaps "+name)
	}
}

func TestWhatEveryRunGetsWrongIsOneFindingAndHidesNoOther(t *testing.T) {
	long(t)
	s := only("429", plain(func(ctx context.Context, c client.Client, app *App) error {
		_, err := controllerutil.CreateOrUpdate(ctx, c, &corev1.Secret{ObjectMeta: named(app.Namespace, "unowned")}, func() error { return nil })
		_ = markDone(ctx, c, app)
		return err
	}))
	report := check(t, s)
	require.Equal(t, []string{"differs", "left-behind"}, rulesOf(report))
	assert.Equal(t, "undisturbed", report.Findings[1].Case)
	assert.NotContains(t, report.Findings[1].Text, "also in:")
}

func TestNoFaultStrikesAWriteThatChangesNothing(t *testing.T) {
	long(t)
	report := check(t, only("500", wholeSpec(false)))
	assert.Equal(t, "update deployments web", onlyFinding(t, report).Write.String())
	assert.Equal(t, "[create deployments web update deployments web]", fmt.Sprint(report.Writes))
	assert.Equal(t, 1, report.Cases)
}

func TestAKnownFindingIsReportedButFailsNothing(t *testing.T) {
	long(t)
	s := droppedConflict(false)
	s.Known = map[string]string{"conflict/update apps/status web": "to be fixed", "destroys": "fixed long ago"}
	var progress []string
	s.Logf = func(format string, args ...any) { progress = append(progress, fmt.Sprintf(format, args...)) }
	report := passes(t, s)
	assert.True(t, onlyFinding(t, report).Known)
	assert.Contains(t, report.String(), "1. differs (known)")
	assert.Contains(t, report.String(), `Scenario.Known lists "destroys", which matches no finding`)
	assert.Equal(t, 1, strings.Count(report.String(), "matches no finding"))
	assert.Contains(t, strings.Join(progress, "\n"), fmt.Sprintf("case 5 of %d, conflict/update apps/status web: differs", report.Cases))

	s.Only = "conflict"
	assert.NoError(t, converges(t, s))
}

func TestACaseKeepsItsNameWhenAWriteIsAddedAndNamesAreGenerated(t *testing.T) {
	long(t)
	const name = "500/patch configmaps *"
	for _, addedWrite := range []bool{false, true} {
		s := only(name, plain(func(ctx context.Context, c client.Client, app *App) error {
			if app.Status.Phase != "" {
				return nil
			}
			if addedWrite {
				if err := ensure(ctx, c, app, &corev1.Secret{ObjectMeta: named(app.Namespace, app.Name)}, func() {}); err != nil {
					return err
				}
			}
			child, err := generatedChild(ctx, c, app, false)
			_ = c.Patch(ctx, &corev1.ConfigMap{ObjectMeta: named(app.Namespace, child)}, client.RawPatch("application/merge-patch+json", []byte(`{"data":{"a":"1"}}`)))
			return errors.Join(err, markDone(ctx, c, app))
		}))
		assert.Equal(t, name, onlyFinding(t, check(t, s)).Case)
	}
}

func TestIgnoreCanNameOneEntryButNoUnknownKind(t *testing.T) {
	long(t)
	s := only("500/update apps/status web", remembering(func() body {
		attempts := 0
		return func(ctx context.Context, c client.Client, app *App) error {
			if attempts++; len(app.Status.Conditions) > 0 {
				return nil
			}
			for _, name := range []string{"Ready", "Degraded"}[:attempts] {
				condition := ready()
				condition.Type, condition.LastTransitionTime = name, app.CreationTimestamp
				app.Status.Conditions = append(app.Status.Conditions, condition)
			}
			return c.Status().Update(ctx, app)
		}
	}))
	s.Ignore = []string{"App.status.conditions[Degraded]", "APIService"}
	passes(t, s)
	s.Ignore = []string{"App.status.conditions[Ready]"}
	assert.Contains(t, onlyFinding(t, check(t, s)).Text, "status.conditions[Degraded] is {")
	s.Ignore = []string{"Ap.status"}
	_, err := tryCheck(t, s)
	assert.ErrorContains(t, err, `unknown kind "Ap" in Ignore`)
}

func TestAStepThatFailsUndisturbedIsAnErrorBesideWhatWasFound(t *testing.T) {
	long(t)
	s := refusedForEver(false)
	s.Steps = append(s.Steps, expectPhase("Done"))
	report, err := tryCheck(t, s)
	require.ErrorContains(t, err, "step 2 failed")
	assert.Equal(t, "failing", onlyFinding(t, report).Rule)
	assert.Contains(t, report.String(), "The check ended early")
}

func TestASummaryFitsAScreenAndTheErrorHasEverything(t *testing.T) {
	t.Parallel()
	var report reconciletest.Report
	for i := range 50 {
		report.Writes = append(report.Writes, reconciletest.Request{Verb: "create", Resource: "pods", Name: fmt.Sprint(i)})
		report.Findings = append(report.Findings, reconciletest.Finding{Rule: "differs", Case: "restart", Known: i == 49,
			Text: fmt.Sprintf("headline\n  found:   %s\n  history: end of %d.", strings.Repeat("x", 500), i)})
	}
	lines := strings.Split(report.String(), "\n")
	assert.LessOrEqual(t, len(lines), 30)
	for _, line := range lines {
		assert.Less(t, len(line), 150)
	}
	assert.ErrorContains(t, report.Err(), "end of 48.")
	assert.NotContains(t, report.Err().Error(), "end of 49.")
}
