package reconciletest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAStepOrStandInThatWaitsForTheReconcilerIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(ctx context.Context, _ client.Client, _ string) error {
			select {
			case <-ctx.Done():
			case <-time.After(time.Hour):
			}
			return ctx.Err()
		}
		r := (&check{Scenario: Scenario{Steps: []Step{wait}, StandIn: wait}, server: &server{}}).newRun(trial{})
		assert.ErrorContains(t, r.doStep(t.Context()), "step 1 ran for 1m0s; no pass runs meanwhile")
		assert.ErrorContains(t, r.othersAct(t.Context()), "the stand-in ran for 1m0s")
	})
}
