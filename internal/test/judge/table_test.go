package judge

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

const (
	deployment  = "apps/v1 Deployment"
	statefulSet = "apps/v1 StatefulSet"
	daemonSet   = "apps/v1 DaemonSet"
	replicaSet  = "apps/v1 ReplicaSet"
	job         = "batch/v1 Job"
	cronJob     = "batch/v1 CronJob"
	pod         = "v1 Pod"
	service     = "v1 Service"
	claim       = "v1 PersistentVolumeClaim"
	secret      = "v1 Secret"
	configMap   = "v1 ConfigMap"
	budget      = "policy/v1 PodDisruptionBudget"
	definition  = "apiextensions.k8s.io/v1 CustomResourceDefinition"
	typedCustom = "test.example.com/v1 App"
	custom      = "example.com/v1 Widget"
)

// object makes one of a kind, as in "apps/v1 Deployment", from the inside of a YAML flow mapping.
func object(t *testing.T, kind, fields string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	require.NoError(t, utilyaml.Unmarshal([]byte("{"+fields+"}"), &u.Object))
	u.Object["apiVersion"], u.Object["kind"], _ = strings.Cut(kind, " ")
	return u
}

func TestCheckReadyAgreesWithKstatusOnKnownStates(t *testing.T) {
	const (
		two       = "metadata: {generation: 2}, spec: {replicas: 2, progressDeadlineSeconds: 600}, "
		allTwo    = "replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2"
		rolledOut = `conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]`
		onNodes   = "metadata: {generation: 1}, status: {observedGeneration: 1, desiredNumberScheduled: 2, currentNumberScheduled: 2, "
		noNode    = `status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`
	)
	// In the future, so that a slow run cannot age it.
	young := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	for _, row := range []struct {
		kind, name string
		want       kstatus.Status
		fields     string
	}{
		{deployment, "new", inProgress, two},
		{deployment, "rolled out", current, two + "status: {observedGeneration: 2, " + allTwo + ", " + rolledOut + "}"},
		{deployment, "edited since", inProgress, two + "status: {observedGeneration: 1, " + allTwo + ", " + rolledOut + "}"},
		{deployment, "an old pod is left", inProgress, two + "status: {replicas: 3, updatedReplicas: 2, readyReplicas: 3, availableReplicas: 3, " + rolledOut + "}"},
		{deployment, "within minReadySeconds", inProgress, two + "status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 1, " + rolledOut + "}"},
		{deployment, "counts ahead of conditions", inProgress, two + "status: {" + allTwo + "}"},
		{deployment, "past its deadline", failed, two + `status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`},
		{deployment, "edited after its deadline", inProgress, two + `status: {observedGeneration: 1, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`},
		{deployment, "no deadline", current, "spec: {replicas: 2, progressDeadlineSeconds: 2147483647}, status: {" + allTwo + `, conditions: [{type: Available, status: "True"}]}`},
		{deployment, "scaled to zero", current, "spec: {replicas: 0}, status: {" + rolledOut + "}"},
		{deployment, "replicas unset", inProgress, "status: {" + rolledOut + "}"},
		{deployment, "being deleted", terminating, `metadata: {deletionTimestamp: "2020-01-01T00:00:00Z"}, spec: {replicas: 0}, status: {` + rolledOut + "}"},

		{statefulSet, "new", inProgress, "spec: {replicas: 2}"},
		{statefulSet, "rolled out", current, "spec: {replicas: 2}, status: {" + allTwo + ", currentReplicas: 2, currentRevision: a, updateRevision: a}"},
		{statefulSet, "between revisions", inProgress, "spec: {replicas: 2}, status: {" + allTwo + ", currentReplicas: 2, currentRevision: a, updateRevision: b}"},
		{statefulSet, "partition reached", current, "spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}}, status: {replicas: 2, readyReplicas: 2, updatedReplicas: 1}"},
		{statefulSet, "partition zero", inProgress, "spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 0}}}, status: {replicas: 2, readyReplicas: 2, currentReplicas: 2, updatedReplicas: 1}"},
		{statefulSet, "OnDelete with no pods", current, "spec: {replicas: 2, updateStrategy: {type: OnDelete}}"},

		{daemonSet, "new", inProgress, "metadata: {generation: 1}, status: {desiredNumberScheduled: 0}"},
		{daemonSet, "no node matches", current, "metadata: {generation: 1}, status: {observedGeneration: 1, desiredNumberScheduled: 0}"},
		{daemonSet, "rolling", inProgress, onNodes + "updatedNumberScheduled: 1, numberAvailable: 2, numberReady: 2}"},
		{daemonSet, "rolled out", current, onNodes + "updatedNumberScheduled: 2, numberAvailable: 2, numberReady: 2}"},

		{replicaSet, "full", current, "spec: {replicas: 2}, status: {" + allTwo + ", fullyLabeledReplicas: 2}"},
		{replicaSet, "over quota", inProgress, `spec: {replicas: 0}, status: {conditions: [{type: ReplicaFailure, status: "True"}]}`},

		{job, "new", inProgress, ""},
		{job, "suspended", inProgress, `spec: {suspend: true}, status: {conditions: [{type: Suspended, status: "True"}]}`},
		{job, "complete", current, `status: {conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`},
		{job, "failed", failed, `status: {conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}`},

		{pod, "no phase", inProgress, ""},
		{pod, "ready", current, `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`},
		{pod, "starting", inProgress, `status: {phase: Running, conditions: [{type: Ready, status: "False"}]}`},
		{pod, "crashing", failed, "status: {phase: Running, containerStatuses: [{name: a, state: {waiting: {reason: CrashLoopBackOff}}}]}"},
		{pod, "no image", inProgress, "status: {phase: Pending, containerStatuses: [{name: a, state: {waiting: {reason: ImagePullBackOff}}}]}"},
		{pod, "no node yet", inProgress, `metadata: {creationTimestamp: "` + young + `"}, ` + noNode},
		{pod, "no node for long", failed, `metadata: {creationTimestamp: "2020-01-01T00:00:00Z"}, ` + noNode},
		{pod, "succeeded", current, "status: {phase: Succeeded}"},
		{pod, "ended in failure", current, "status: {phase: Failed}"},
		{pod, "node lost", unknown, "status: {phase: Unknown}"},

		{service, "plain", current, "spec: {clusterIP: 10.0.0.1}"},
		{service, "no external address", current, "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}"},
		{service, "no cluster IP", inProgress, "spec: {type: LoadBalancer}"},
		{claim, "pending", inProgress, "status: {phase: Pending}"},
		{claim, "bound", current, "status: {phase: Bound}"},
		{claim, "lost", inProgress, "status: {phase: Lost}"},
		{budget, "computed", current, "metadata: {generation: 1}, status: {observedGeneration: 1}"},
		{budget, "edited since", inProgress, "metadata: {generation: 2}, status: {observedGeneration: 1}"},
		{cronJob, "any", current, "metadata: {generation: 1}"},
		{secret, "any", current, ""},
		{configMap, "any", current, ""},
		{"networking.k8s.io/v1 Ingress", "no address", current, "metadata: {generation: 1}"},
		{"autoscaling/v2 HorizontalPodAutoscaler", "no metrics", current, `status: {conditions: [{type: ScalingActive, status: "False"}]}`},
		{"v1 Node", "not ready", inProgress, `status: {conditions: [{type: Ready, status: "False"}]}`},

		{definition, "installing", inProgress, `status: {conditions: [{type: Established, status: "False", reason: Installing}]}`},
		{definition, "established", current, `status: {conditions: [{type: NamesAccepted, status: "True"}, {type: Established, status: "True"}]}`},
		{definition, "name taken", failed, `status: {conditions: [{type: NamesAccepted, status: "False"}]}`},

		{custom, "no status", current, "metadata: {generation: 1}"},
		{custom, "unknown", inProgress, "status: {conditions: [{type: Ready, status: Unknown}]}"},
		{custom, "only the condition is outdated", current, `metadata: {generation: 2}, status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`},
		{typedCustom, "new", inProgress, "metadata: {generation: 1}, status: {observedGeneration: -1}"},
		{typedCustom, "ready but stalled", failed, `status: {conditions: [{type: Ready, status: "True"}, {type: Stalled, status: "True"}]}`},
		{typedCustom, "ready but reconciling", inProgress, `status: {conditions: [{type: Ready, status: "True"}, {type: Reconciling, status: "True"}]}`},
		{"example.com/v1 Deployment", "only the name is built in", current, "spec: {replicas: 2}"},
	} {
		t.Run(row.kind+" "+row.name, func(t *testing.T) {
			u := object(t, row.kind, row.fields)
			require.Equal(t, row.want, verdict(u), "kstatus")
			requireAgreement(t, u)
		})
	}
}

func TestARunningJobIsReadyOnlyForKstatus(t *testing.T) {
	running := object(t, job, `status: {startTime: "2020-01-01T00:00:00Z", active: 1}`)
	assert.Equal(t, current, verdict(running))
	assert.Equal(t, reconcile.ClassWait, reconcile.Classify(ownership.CheckReady(running)).Class)
}

// Some operators keep a hash or a quoted number there. kstatus gives up on such an object for good.
func TestAnObservedGenerationThatIsNoNumberStopsOnlyKstatus(t *testing.T) {
	u := object(t, custom, `metadata: {generation: 2}, status: {observedGeneration: 5d8f, conditions: [{type: Ready, status: "True"}]}`)
	assert.Equal(t, unknown, verdict(u))
	assert.NoError(t, ownership.CheckReady(u))
}
