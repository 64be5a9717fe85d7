package conditions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// with returns an App with conditions such as "A=True". A trailing "!" makes one outdated.
func with(specs ...string) *testapi.App {
	app := &testapi.App{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
	for i, spec := range specs {
		spec, outdated := strings.CutSuffix(spec, "!")
		typ, status, _ := strings.Cut(spec, "=")
		conditions.Set(app, metav1.Condition{Type: typ, Status: metav1.ConditionStatus(status), Reason: "Why" + typ, Message: "about " + typ})
		if outdated {
			app.Status.Conditions[i].ObservedGeneration = 1
		}
	}
	return app
}

func brief(c metav1.Condition) string { return fmt.Sprint(c.Type, "=", c.Status, " ", c.Reason) }

func TestSummaryPutsFalseBeforeUnknownBeforeTrue(t *testing.T) {
	summary := conditions.Summary{Type: "Ready", True: []string{"A", "B"}, False: []string{"Bad"}}
	for sources, want := range map[string]string{
		"A=True B=True":            "Ready=True Succeeded",
		"A=True B=True Bad=False":  "Ready=True Succeeded",
		"A=True B=True Bad=True":   "Ready=False WhyBad",
		"A=True B=True Bad=False!": "Ready=Unknown Outdated",
		"A=Unknown B=False":        "Ready=False WhyB",
		"B=False A=False":          "Ready=False WhyA",
		"A=True":                   "Ready=Unknown Missing",
		"A=True B=False!":          "Ready=Unknown Outdated",
	} {
		assert.Equal(t, want, brief(summary.Of(with(strings.Fields(sources)...))), sources)
	}
	assert.Equal(t, "B: about B; A: about A", summary.Of(with("A=Unknown", "B=False")).Message)
}

func TestMirrorCopiesOnlyACurrentCondition(t *testing.T) {
	assert.Equal(t, metav1.Condition{Type: "B", Status: "False", Reason: "WhyA", Message: "about A"}, conditions.Mirror(with("A=False"), "A", "B"))
	assert.Equal(t, "B=Unknown Outdated", brief(conditions.Mirror(with("A=True!"), "A", "B")))
	assert.Equal(t, "B=Unknown Missing", brief(conditions.Mirror(nil, "A", "B")))
}

func TestAggregateIsBoundedAndIgnoresListOrder(t *testing.T) {
	list := &testapi.AppList{}
	assert.Equal(t, "All=True Succeeded", brief(conditions.Aggregate(list, "A", "All")))
	for i := range 24 {
		app := with([]string{"A=True", "A=False"}[i%2])
		app.Name = fmt.Sprintf("app-%02d", i)
		list.Items = append(list.Items, *app)
	}
	got := conditions.Aggregate(list, "A", "All")
	assert.Equal(t, "All=False WhyA", brief(got))
	assert.Regexp(t, `^app-01: about A; app-03: .*app-19: about A; and 2 more$`, got.Message)
	slices.Reverse(list.Items)
	assert.Equal(t, got, conditions.Aggregate(list, "A", "All"))
}
