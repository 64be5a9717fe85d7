package run

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/locust"
)

func TestOnlyAJobThatIsAboutToFinishIsSpared(t *testing.T) {
	var (
		test           *v2.LocustTest
		master, worker *corev1.Pod
	)
	after := func(d time.Duration) { test.Status.Verdict.Time = metav1.NewTime(time.Now().Add(-d)) }
	connected := func() { conditions.MarkTrue(test, v2.WorkersConnected, "AllWorkersConnected", "") }
	workerJustFailed := func() {
		test.Status.Verdict.Reason = v2.ReasonScriptError
		exit(worker, 1, "")
		worker.Status.Phase = corev1.PodRunning
	}
	for _, c := range []struct {
		name    string
		arrange func()
		want    []string
	}{
		{"workers are still stopping", func() { after(briefGrace) }, []string{"master"}},
		{"workers have just stopped", func() { exit(worker, 0, "") }, []string{"master"}},
		{"connected workers have stopped", func() { after(briefGrace); connected(); exit(worker, 0, "") }, []string{"master"}},
		{"workers that never connected have stopped", func() { after(briefGrace); exit(worker, 143, "") }, nil},
		{"master has told its workers to quit", func() { exit(master, 0, summaryOf(locust.Deadline)) }, []string{"master", "worker"}},
		{"worker's container has ended before its Pod", workerJustFailed, []string{"worker"}},
		{"a sidecar keeps that Pod running", func() { workerJustFailed(); after(exitGrace) }, nil},
	} {
		test = &v2.LocustTest{Status: v2.LocustTestStatus{Phase: v2.PhaseRunning, ExpectedWorkers: 1, Verdict: verdict(v2.ReasonAborted, "")}}
		master, worker = running(&corev1.Pod{}), running(&corev1.Pod{})
		c.arrange()
		seen := Observed{
			Master: Role{&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "master"}}, []*corev1.Pod{master}},
			Worker: Role{&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}, []*corev1.Pod{worker}},
		}
		var got []string
		for _, job := range seen.Ending(test) {
			got = append(got, job.Name)
		}
		assert.Equal(t, c.want, got, c.name)
	}
}
