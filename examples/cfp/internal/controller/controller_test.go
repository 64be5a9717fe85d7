package controller

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/cfp/internal/cfpapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile"
	"github.com/reconcilekit/reconcilekit/reconcile/reconciletest"
)

func TestRecordsFollowTheirObjects(t *testing.T) {
	f := newFixture(t)
	f.startOperator(f.config, 0)
	speaker, proposal := newSpeaker("ada"), newProposal("tunnels", "ada")
	f.create(speaker, proposal)
	f.awaitReady(speaker, proposal)

	require.NoError(t, f.edit(speaker, `{"bio":"Flies."}`))
	require.NoError(t, f.edit(proposal, `{"type":"lightning","final":true}`))
	f.awaitReady(speaker, proposal)
	assert.Equal(t, map[string]cfpapi.Speaker{speaker.Status.ID: {Name: "ada", Bio: "Flies.", Email: "ada@example.com"}}, f.speakers())
	assert.Equal(t, map[string]cfpapi.Proposal{proposal.Status.ID: {
		Title: "tunnels", Abstract: "Deep.", Type: "lightning", Final: true, SpeakerID: speaker.Status.ID,
	}}, f.proposals())

	f.delete(speaker, proposal)
	f.awaitGone(speaker, proposal)
	assert.Empty(t, f.speakers())
	assert.Empty(t, f.proposals())
}

func TestProposalWaitsForItsSpeaker(t *testing.T) {
	f := newFixture(t)
	f.startOperator(f.config, 0)
	speaker, proposal := newSpeaker("ada"), newProposal("tunnels", "ada")
	f.create(proposal)
	assert.Equal(t, "SpeakerMissing", f.await(proposal, conditions.Reconciling, "ada does not exist").Reason)

	speaker.Spec.Email = "ada"
	f.create(speaker)
	assert.Equal(t, "RecordInvalid", f.await(speaker, conditions.Stalled, "email is not an address").Reason)
	assert.Equal(t, "SpeakerNotStored", f.await(proposal, conditions.Reconciling, "ada has no record").Reason)
	assert.Empty(t, f.proposals())
	f.eventually(func(c *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(c, f.client.List(t.Context(), &events))
		var reasons []string
		for _, event := range events.Items {
			reasons = append(reasons, event.Reason)
		}
		assert.Contains(c, reasons, "RecordInvalid")
	})

	require.NoError(t, f.edit(speaker, `{"email":"ada@example.com"}`))
	f.awaitReady(speaker, proposal)
}

// A Wait has a timer too. A Proposal that is Ready has none here, so only the watch can bring it another pass.
func TestProposalWakesWhenItsSpeakerChanges(t *testing.T) {
	f := newFixture(t)
	f.startOperator(f.config, 0)
	speaker, proposal := newSpeaker("ada"), newProposal("tunnels", "ada")
	f.create(speaker)
	f.awaitReady(speaker)
	f.create(proposal)
	f.awaitReady(proposal)

	for _, bio := range []string{"Flies.", "Swims."} {
		require.NoError(t, f.organiser.Proposals.Delete(t.Context(), proposal.Status.ID))
		require.NoError(t, f.edit(speaker, `{"bio":"`+bio+`"}`))
		f.eventually(func(c *assert.CollectT) { assert.Len(c, f.proposals(), 1) })
	}
}

func TestSpeakerStaysWhileProposalsReferToItAndNamesThem(t *testing.T) {
	f := newFixture(t)
	f.startOperator(f.config, 0)
	ada, bob := newSpeaker("ada"), newSpeaker("bob")
	one, two, other := newProposal("one", "ada"), newProposal("two", "ada"), newProposal("other", "bob")
	f.create(ada, bob, one, two, other)
	f.awaitReady(ada, bob, one, two, other)

	f.delete(ada)
	held := f.await(ada, conditions.Reconciling, "held by")
	assert.Equal(t, "InUse", held.Reason)
	assert.True(t, strings.HasSuffix(held.Message, "Proposals: one, two"), held.Message)

	f.delete(one)
	f.await(ada, conditions.Reconciling, "Proposals: two")
	assert.Contains(t, f.speakers(), ada.Status.ID)

	require.NoError(t, f.edit(two, `{"speakerRef":{"name":"bob"}}`))
	f.awaitGone(ada)
	assert.NotContains(t, f.speakers(), ada.Status.ID)
	assert.Equal(t, bob.Status.ID, f.proposals()[two.Status.ID].SpeakerID)
}

func TestFinalProposalCannotReturnToDraft(t *testing.T) {
	f := newFixture(t)
	proposal := newProposal("tunnels", "ada")
	f.create(proposal)
	require.NoError(t, f.edit(proposal, `{"final":true}`))

	for _, spec := range []string{`{"final":false}`, `{"final":null}`} {
		assert.ErrorContains(t, f.edit(proposal, spec), "a final proposal cannot return to draft", spec)
	}
	assert.NoError(t, f.edit(proposal, `{"title":"Longer tunnels"}`))
}

func TestRepliesMapToErrorClasses(t *testing.T) {
	t.Parallel()
	c := newConference(t)
	for _, tc := range []struct {
		code       int
		retryAfter string
		class      reconcile.Class
		after      time.Duration
	}{
		{400, "", reconcile.ClassTerminal, 0},
		{422, "", reconcile.ClassTerminal, 0},
		{401, "", reconcile.ClassBlocked, 0},
		{403, "", reconcile.ClassBlocked, 0},
		{404, "", reconcile.ClassBlocked, 0},
		{409, "", reconcile.ClassBlocked, 0},
		{408, "", reconcile.ClassRetry, 0},
		{429, "", reconcile.ClassRetry, 0},
		{429, "7", reconcile.ClassRetry, 7 * time.Second},
		{500, "", reconcile.ClassRetry, 0},
		{503, "7", reconcile.ClassRetry, 7 * time.Second},
	} {
		c.refuseWith(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", tc.retryAfter)
			http.Error(w, "100% refused", tc.code)
		})
		outcome := reconcile.Classify(saveRecord(t.Context(), c.operator.Speakers, newSpeaker("ada"), cfpapi.Speaker{}))
		assert.Equal(t, tc.class, outcome.Class, tc)
		assert.Equal(t, tc.after, outcome.After, tc)
		assert.Contains(t, outcome.Message, "100% refused", tc)
	}
}

func TestOutageHoldsTheFinalizerAndIsOutlasted(t *testing.T) {
	f := newFixture(t)
	f.startOperator(f.config, 0)
	speaker := newSpeaker("ada")
	f.create(speaker)
	f.awaitReady(speaker)

	f.refuseWith(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "maintenance", http.StatusServiceUnavailable)
	})
	f.delete(speaker)
	f.await(speaker, conditions.Reconciling, "maintenance")

	f.refuseWith(nil)
	f.awaitGone(speaker)
	assert.Empty(t, f.speakers())
}

func TestCrashBeforeTheStatusWriteNeitherDuplicatesNorLeaks(t *testing.T) {
	f := newFixture(t)
	stop := f.startOperator(testcluster.Intercept(f.config, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/status") {
			return nil, errors.New("crashed")
		}
		return next.RoundTrip(r)
	}), 0)
	kept, deleted := newSpeaker("kept"), newSpeaker("deleted")
	f.create(kept, deleted)
	f.eventually(func(c *assert.CollectT) { assert.Len(c, f.speakers(), 2) })
	stop()
	f.delete(deleted)

	f.startOperator(f.config, 0)
	f.awaitReady(kept)
	f.awaitGone(deleted)
	assert.Len(t, f.speakers(), 1)
	assert.Equal(t, "kept", f.speakers()[kept.Status.ID].Name)
}

func TestRecordThatIsAlreadyGoneDoesNotHoldItsObject(t *testing.T) {
	f := newFixture(t)
	stop := f.startOperator(f.config, 0)
	speaker, proposal := newSpeaker("ada"), newProposal("tunnels", "ada")
	f.create(speaker, proposal)
	f.awaitReady(speaker, proposal)
	stop()
	require.NoError(t, f.organiser.Proposals.Delete(t.Context(), proposal.Status.ID))
	require.NoError(t, f.organiser.Speakers.Delete(t.Context(), speaker.Status.ID))
	f.delete(speaker, proposal)

	f.startOperator(f.config, 0)
	f.awaitGone(speaker, proposal)
}

func TestResyncWritesNothingUntilARecordIsChangedRemotely(t *testing.T) {
	f := newFixture(t)
	var recorder reconciletest.Recorder
	f.startOperator(recorder.Wrap(f.config), 200*time.Millisecond)
	speaker, proposal := newSpeaker("ada"), newProposal("tunnels", "ada")
	f.create(speaker, proposal)
	f.awaitReady(speaker, proposal)
	speakers, proposals := f.speakers(), f.proposals()

	recorder.Reset()
	f.reads.Store(0)
	f.eventually(func(c *assert.CollectT) { assert.Greater(c, f.reads.Load(), int64(16)) })
	assert.EqualValues(t, 2, f.writes.Load(), "only the two creates")
	for _, write := range recorder.Writes() {
		assert.Equal(t, "events", write.Resource, "only the events of the first passes may come late: %s", write)
	}

	require.NoError(t, f.organiser.Speakers.Put(t.Context(), speaker.Status.ID, cfpapi.Speaker{Name: "eve", Email: "eve@example.com"}))
	require.NoError(t, f.organiser.Proposals.Delete(t.Context(), proposal.Status.ID))
	f.eventually(func(c *assert.CollectT) {
		assert.Equal(c, speakers, f.speakers())
		assert.Equal(c, proposals, f.proposals())
	})
	assert.EqualValues(t, 4, f.writes.Load(), "one write for each repair")
}

func TestDraftThatIsMadeFinalRemotelyIsBlockedUntilItIsFinalToo(t *testing.T) {
	f := newFixture(t)
	f.startOperator(f.config, 200*time.Millisecond)
	speaker, proposal := newSpeaker("ada"), newProposal("tunnels", "ada")
	f.create(speaker, proposal)
	f.awaitReady(speaker, proposal)

	record := f.proposals()[proposal.Status.ID]
	record.Final = true
	require.NoError(t, f.organiser.Proposals.Put(t.Context(), proposal.Status.ID, record))
	assert.Equal(t, "RequestRefused", f.await(proposal, conditions.Stalled, "cannot return to draft").Reason)

	require.NoError(t, f.edit(proposal, `{"final":true}`))
	f.awaitReady(proposal)
}

func TestOddNamesAndTextReachTheRecordsUnchanged(t *testing.T) {
	f := newFixture(t)
	f.startOperator(f.config, 0)
	const text = "../%2F%s ?a=b#c \"<&>\" \\n\n\x00\u2028🐹"
	name := strings.Repeat("a.", 126) + "a"
	speaker, proposal := newSpeaker(name), newProposal(name, name)
	speaker.Spec.Name, speaker.Spec.Email, proposal.Spec.Title = text, "ada@example.com", text
	f.create(speaker, proposal)
	f.awaitReady(speaker, proposal)
	assert.Equal(t, text, f.speakers()[speaker.Status.ID].Name)
	assert.Equal(t, text, f.proposals()[proposal.Status.ID].Title)

	f.delete(speaker)
	f.await(speaker, conditions.Reconciling, "held by Proposals: "+name)
	f.delete(proposal)
	f.awaitGone(speaker, proposal)
	assert.Empty(t, f.speakers())
	assert.Empty(t, f.proposals())
}
