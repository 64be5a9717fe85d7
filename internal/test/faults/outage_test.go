package faults

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func TestShutdownInMidPassLosesNothing(t *testing.T) {
	w := newWorld(t)
	first := w.startOperator(operatorOptions{doomed: true})
	m := first.holdEveryStep()

	failures := w.failuresCounted()
	require.NoError(t, first.exit(), "no pass may outlast the grace period")
	assert.Equal(t, failures, w.failuresCounted(), "a shutdown is not the objects' failure")

	m.editAgain()
	m.requireRecovery(w.startOperator(operatorOptions{}))
}

// The successor reads Reconciling, the predecessor's Stalled arrives, and the successor's pass succeeds.
// Merging the two writes by condition type would leave Ready and Stalled both true.
func TestStatusesOfTwoProcessesDoNotMix(t *testing.T) {
	const name = "app-00"
	w := newWorld(t)
	first := w.startOperator(operatorOptions{doomed: true})
	w.registry.refuse(name, reconcile.Wait("Starting", "the registry is starting"))
	w.create(name)
	w.eventually("the Wait", func(c assert.TestingT) {
		app := named(name)
		assert.NoError(c, w.client.Get(t.Context(), client.ObjectKeyFromObject(app), app))
		assert.Equal(c, "@1 Ready=False@1 Reconciling=True@1", summary(app))
	})
	stalled := w.gate.hold(name, saveStatus, late)
	w.registry.refuse(name, errFull)
	w.await("the predecessor's write", stalled.reached)
	require.NoError(t, first.exit())

	w.registry.refuse(name, nil)
	pass := w.gate.hold(name, register, delayed)
	second := w.startOperator(operatorOptions{})
	w.await("the successor's pass", pass.reached)
	require.NoError(t, stalled.deliver(t.Context()))
	close(pass.cut)
	w.awaitConvergence()
	second.awaitRest()
}

func TestLeaderChangeInMidPassLosesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for a lease to run out")
	}
	w := newWorld(t)
	candidate := func(renewDeadline time.Duration) manager.Options {
		return manager.Options{
			LeaderElection: true, LeaderElectionID: "operator", LeaderElectionNamespace: w.namespace,
			RetryPeriod: ptr.To(250 * time.Millisecond), RenewDeadline: &renewDeadline, LeaseDuration: ptr.To(renewDeadline + time.Second),
		}
	}
	var isolated atomic.Bool
	cfg := testcluster.Intercept(w.config, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isolated.Load() && strings.Contains(req.URL.Path, "/leases") {
			return nil, errors.New("no route to the API server")
		}
		return next.RoundTrip(req)
	})
	// The test waits this deadline out, but a shorter one lets a stall end the leader before its passes are held.
	leader := w.startOperator(operatorOptions{doomed: true, config: cfg, manager: candidate(15 * time.Second)})
	w.await("the first election", leader.mgr.Elected())
	standby := w.startOperator(operatorOptions{manager: candidate(patience)})
	m := leader.holdEveryStep()
	require.Empty(t, standby.writes(), "the standby wrote before its turn")

	isolated.Store(true)
	m.editAgain()
	w.await("the second election", standby.mgr.Elected())
	require.ErrorContains(t, leader.exit(), "leader election lost")
	m.requireRecovery(standby)
}

func TestAPIServerRestartInMidPassLosesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for client-go to watch again")
	}
	w := newWorld(t)
	o := w.startOperator(operatorOptions{losesWatches: true})
	m := o.holdEveryStep()

	failures := w.failuresCounted()
	wire, err := net.Dial("tcp", strings.TrimPrefix(w.config.Host, "https://"))
	require.NoError(t, err)
	restarted := make(chan error, 1)
	go func() { restarted <- w.cluster.RestartAPIServer(t.Context()) }()
	_, _ = wire.Read(make([]byte, 1)) // Returns when the server dies.
	require.NoError(t, wire.Close())
	m.cut()
	require.NoError(t, <-restarted)

	m.editAgain() // The operator's watches are still down.
	m.requireRecovery(o)
	assert.Greater(t, w.failuresCounted(), failures, "an outage shows in the metrics")
}

// failuresCounted sums reconcile_outcomes_total over the classes that count as errors.
func (w *world) failuresCounted() (sum float64) {
	families, err := metrics.Registry.Gather()
	require.NoError(w.t, err)
	for _, family := range families {
		if family.GetName() != "reconcile_outcomes_total" {
			continue
		}
		for _, m := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range m.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if labels["controller"] == w.namespace && labels["class"] != "Done" && labels["class"] != "Wait" {
				sum += m.GetCounter().GetValue()
			}
		}
	}
	return sum
}
