package reason

import (
	"strings"

	"github.com/reconcilekit/reconcilekit/conditions"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/api"
)

type Condition struct{ Reason string }

func good(app *api.App, err error) {
	_ = Condition{Reason: "not a metav1.Condition"}
	set(app, "a")
	set(app, "Some_Reason,Other:Reason_")
	set(app, x1024)
	set(app, why(err.Error()))
	set(app, why(mend("two words")))
	orDefault(app, "")

	later := metav1.Condition{Type: "Ready", Reason: ""}
	later.Reason = "Done"
	meta.SetStatusCondition(&app.Status.Conditions, later)

	conditions.MarkTrue(app, "Ready", "all good", "")
	conditions.Set(app, metav1.Condition{Type: "Ready", Reason: "all good"})
	repaired := build()
	repaired.Reason = "all good"
	conditions.Set(app, repaired)
}

func build() metav1.Condition { return metav1.Condition{Reason: "all good"} }

func mend(reason string) string {
	if !strings.Contains(reason, " ") {
		return reason
	}
	return strings.ReplaceAll(reason, " ", "")
}

func orDefault(app *api.App, reason why) {
	if reason == "" {
		reason = "Unknown"
	}
	set(app, reason)
}

func degraded(app *api.App, on bool, reason why) {
	if on {
		set(app, reason)
	}
}

func recovered(app *api.App) { degraded(app, false, "") }

func finishedLater(app *api.App, parts []string) {
	condition := metav1.Condition{Type: "Ready", Reason: "Missing:"}
	condition.Reason += parts[0]
	meta.SetStatusCondition(&app.Status.Conditions, condition)

	reason := "Missing:"
	for _, part := range parts {
		reason += part
	}
	meta.SetStatusCondition(&app.Status.Conditions, metav1.Condition{Type: "Ready", Reason: reason})
}
