package controller

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/examples/cfp/internal/cfpapi"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

func TestOperatorConvergesWhateverGoesWrong(t *testing.T) {
	t.Parallel()
	conference := newConference(t)
	// expect keeps the runs from agreeing on a wrong state.
	expect := func(ctx context.Context, final bool) error {
		got, err := conference.records(ctx)
		if err != nil {
			return err
		}
		for _, proposal := range got.Proposals {
			if len(got.Speakers) == 1 && len(got.Proposals) == 1 && proposal.Final == final {
				return nil
			}
		}
		return fmt.Errorf("want one speaker and one proposal with final=%t, got %+v", final, got)
	}

	report, err := reconciletest.Check(t.Context(), cluster.Get(t).Config, reconciletest.Scenario{
		Scheme: newScheme(),
		Setup: func(mgr ctrl.Manager) error {
			return errors.Join(
				(&SpeakerReconciler{mgr.GetClient(), conference.operator, time.Minute}).SetupWithManager(mgr),
				(&ProposalReconciler{mgr.GetClient(), conference.operator, time.Minute}).SetupWithManager(mgr),
			)
		},
		Steps: []reconciletest.Step{
			func(ctx context.Context, c client.Client, namespace string) error {
				c = client.NewNamespacedClient(c, namespace)
				return errors.Join(c.Create(ctx, newProposal("tunnels", "ada")), c.Create(ctx, newSpeaker("ada")))
			},
			func(ctx context.Context, c client.Client, namespace string) error {
				c = client.NewNamespacedClient(c, namespace)
				submit := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"final":true}}`))
				return errors.Join(expect(ctx, false), c.Patch(ctx, newProposal("tunnels", "ada"), submit))
			},
			// The Proposal holds the Speaker until the checker deletes it too.
			func(ctx context.Context, c client.Client, namespace string) error {
				return errors.Join(expect(ctx, true), client.NewNamespacedClient(c, namespace).Delete(ctx, newSpeaker("ada")))
			},
		},
		Snapshot: func(ctx context.Context) (any, error) { return conference.records(ctx) },
	})
	t.Log(report)
	require.NoError(t, errors.Join(err, report.Err()))
}

type records struct {
	Speakers  map[string]cfpapi.Speaker
	Proposals map[string]cfpapi.Proposal
}

func (c *conference) records(ctx context.Context) (records, error) {
	speakers, speakersErr := c.organiser.Speakers.List(ctx)
	proposals, proposalsErr := c.organiser.Proposals.List(ctx)
	return records{speakers, proposals}, errors.Join(speakersErr, proposalsErr)
}
