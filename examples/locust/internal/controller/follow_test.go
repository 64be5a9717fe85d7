package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
)

func TestProbesAreAtLeastTenSecondsApart(t *testing.T) {
	test := &v2.LocustTest{Status: v2.LocustTestStatus{StartTime: ptr.To(metav1.NewTime(time.Now().Add(-time.Hour)))}}
	assert.Negative(t, untilProbe(test))

	before := time.Now()
	probe(t.Context(), test, "") // A Pod without an address: nothing is sent.
	assert.Equal(t, "unreachable", test.Status.Live.State)
	c, _ := conditions.Get(test, v2.WorkersConnected)
	assert.Equal(t, metav1.ConditionUnknown, c.Status)
	test.Status.Live.ProbeTime = test.Status.Live.ProbeTime.Rfc3339Copy() // As it is stored.
	assert.GreaterOrEqual(t, untilProbe(test)+time.Since(before), 10*time.Second)
}
