package judge

import (
	"context"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// kubectlWait starts `kubectl wait` for the App, and returns a function that waits for its output.
func (s *stage) kubectlWait(timeout string) func() (string, error) {
	cmd := exec.CommandContext(s.t.Context(), testcluster.Need(s.t, "kubectl"), "--kubeconfig", s.cluster.Kubeconfig, "--cache-dir", s.t.TempDir(),
		"wait", "--for=condition=Ready", "--timeout", timeout, "--namespace", s.meta.Namespace, "apps.test.example.com/"+s.meta.Name)
	var (
		out  []byte
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		out, err = cmd.CombinedOutput()
	}()
	s.t.Cleanup(func() { <-done })
	return func() (string, error) {
		<-done
		return string(out), err
	}
}

// requireKubectlBlocks uses a timeout of zero, with which kubectl checks once, so that a slow start cannot
// pass for waiting. The App must show Ready=True for an earlier generation, or there would be nothing to test.
func (s *stage) requireKubectlBlocks(observed, generation int64) {
	s.t.Helper()
	out, err := s.kubectlWait("0")()
	require.Error(s.t, err, out)
	require.Contains(s.t, out, "condition not met")

	app := s.app()
	require.NoError(s.t, s.client.Get(s.t.Context(), client.ObjectKeyFromObject(app), app))
	require.True(s.t, conditions.IsTrue(app, conditions.Ready))
	assert.False(s.t, conditions.IsCurrent(app, conditions.Ready))
	assert.Equal(s.t, []int64{observed, generation}, []int64{app.Status.ObservedGeneration, app.Generation})
}

func TestKubectlWaitBlocksAfterAnEditWhileTheOperatorIsDown(t *testing.T) {
	s := newStage(t)
	stop := s.startOperator()
	s.create("v1")
	s.finishRollout("v1", 1)
	stop()
	out, err := s.kubectlWait("0")()
	require.NoError(t, err, out)

	s.edit(`{"image":"v2"}`)
	waiting := s.kubectlWait(patience.String())
	s.requireKubectlBlocks(1, 2)

	s.startOperator()
	s.finishRollout("v2", 2)
	out, err = waiting()
	require.NoError(t, err, out)
}

func TestKubectlWaitBlocksAfterAnEditInMidPass(t *testing.T) {
	s := newStage(t)
	// Generation 2 changes no child, so its pass succeeds at once. Generation 3 is stored while that pass runs.
	entered, goOn := make(chan struct{}, 1), map[int64]chan struct{}{2: make(chan struct{}), 3: make(chan struct{})}
	s.before = func(ctx context.Context, app *testapi.App) error {
		if gate := goOn[app.Generation]; gate != nil {
			select {
			case entered <- struct{}{}:
			default:
			}
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
		return nil
	}
	s.startOperator()
	s.create("v1")
	s.finishRollout("v1", 1)
	s.edit(`{"secretName":"unused"}`)
	require.Eventually(t, func() bool { return len(entered) > 0 }, patience, poll)
	s.edit(`{"image":"v2"}`)
	waiting := s.kubectlWait(patience.String())
	close(goOn[2])
	s.await(conditions.Ready, 2, "")
	s.requireKubectlBlocks(2, 3)

	close(goOn[3])
	s.finishRollout("v2", 3)
	out, err := waiting()
	require.NoError(t, err, out)
}
