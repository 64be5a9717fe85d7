package readiness

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
)

// inEachForm returns an unstructured object, and the typed one too if Kubernetes has a Go type for its kind.
func inEachForm(t *testing.T, kind, content string) []client.Object {
	u := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{"+content+"}"), &u.Object))
	u.SetGroupVersionKind(schema.ParseGroupKind(kind).WithVersion("v1"))
	typed, err := scheme.Scheme.New(u.GroupVersionKind())
	if err != nil {
		return []client.Object{u}
	}
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed))
	typed.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	return []client.Object{u, typed.(client.Object)}
}

func TestEachKindIsJudgedAlikeInEitherForm(t *testing.T) {
	const (
		ready, waits, fails = "", ReasonNotReady, ReasonFailed
		available           = `conditions: [{type: Available, status: "True"}]`
		one                 = `replicas: 1, readyReplicas: 1, updatedReplicas: 1, availableReplicas: 1, currentReplicas: 1, `
		unschedulable       = `status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`
		daemons             = `metadata: {generation: 1}, status: {observedGeneration: 1, desiredNumberScheduled: 1, currentNumberScheduled: 1, numberAvailable: 1, numberReady: 1`
	)
	type verdict struct{ content, reason, says string }
	for kind, verdicts := range map[string][]verdict{
		"Widget.example.com": {
			{``, ready, ""},
			{`status: {conditions: [1, {type: 2}], observedGeneration: a}`, ready, ""},
			{`metadata: {deletionTimestamp: "2020-01-01T00:00:00Z"}`, waits, "being deleted"},
			{`metadata: {generation: 2}, status: {observedGeneration: 1}`, waits, "generation 2"},
			{`status: {conditions: [{type: Ready, status: Unknown, reason: A, message: "100%s"}]}`, waits, "Ready=Unknown: A: 100%s"},
			{`status: {conditions: [{type: Ready, status: "True"}, {type: Reconciling, status: "True"}]}`, waits, "Reconciling"},
			{`status: {conditions: [{type: Stalled, status: "True"}]}`, fails, "Stalled"},
		},
		"Deployment.apps": {
			{`status: {` + one + available + `}`, ready, ""},
			{`spec: {replicas: 0}, status: {` + available + `}`, ready, ""},
			{`spec: {replicas: 0}, status: {` + one + available + `}`, waits, "replicas is 1, above 0"},
			{`spec: {replicas: 2}, status: {` + one + available + `}`, waits, "readyReplicas is 1 of 2"},
			{`spec: {progressDeadlineSeconds: 600}, status: {` + one + available + `}`, waits, "rollout"},
			{`status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, fails, "Deadline"},
		},
		"StatefulSet.apps": {
			{`status: {` + one + `}`, ready, ""},
			{`spec: {updateStrategy: {type: OnDelete}}`, ready, ""},
			{`status: {` + one + `currentRevision: a, updateRevision: b}`, waits, "rollout"},
			{`spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {replicas: 1, readyReplicas: 1, updateRevision: b}`, ready, ""},
			{`spec: {updateStrategy: {rollingUpdate: {partition: 0}}}, status: {replicas: 1, readyReplicas: 1}`, waits, "updatedReplicas"},
		},
		"ReplicaSet.apps": {
			{`status: {` + one + `fullyLabeledReplicas: 1}`, ready, ""},
			{`status: {conditions: [{type: ReplicaFailure, status: "True"}]}`, waits, "ReplicaFailure"},
		},
		"DaemonSet.apps": {
			{`metadata: {generation: 1}`, waits, "has not seen it"},
			{daemons + `}`, waits, "updatedNumberScheduled"},
			{daemons + `, updatedNumberScheduled: 1}`, ready, ""},
		},
		"Job.batch": {
			{`status: {active: 1}`, waits, "not complete"},
			{`status: {conditions: [{type: Complete, status: "True"}]}`, ready, ""},
			{`status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`, fails, "Backoff"},
		},
		"Pod": {
			{``, waits, "no phase"},
			{`status: {phase: Failed}`, ready, ""},
			{`status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, ready, ""},
			{`status: {phase: Running, containerStatuses: [{name: a}, {name: b, state: {waiting: {reason: CrashLoopBackOff}}}]}`, fails, "in b"},
			{`metadata: {creationTimestamp: "2020-01-01T00:00:00Z"}, ` + unschedulable, fails, "Unschedulable"},
			{`metadata: {creationTimestamp: "2200-01-01T00:00:00Z"}, ` + unschedulable, waits, "Pending"},
		},
		"Service":               {{`spec: {type: LoadBalancer}`, waits, "cluster IP"}, {`spec: {type: LoadBalancer, clusterIP: 10.0.0.1}`, ready, ""}},
		"PersistentVolumeClaim": {{`status: {phase: Pending}`, waits, "not bound"}, {`status: {phase: Bound}`, ready, ""}},
		"CustomResourceDefinition.apiextensions.k8s.io": {
			{`status: {conditions: [{type: Established, status: "False", reason: Installing}]}`, waits, "not established"},
			{`status: {conditions: [{type: NamesAccepted, status: "False"}]}`, fails, "NamesAccepted"},
			{`status: {conditions: [{type: Established, status: "True"}]}`, ready, ""},
		},
	} {
		for _, want := range verdicts {
			for _, obj := range inEachForm(t, kind, want.content) {
				err := Check(obj)
				if want.reason == ready {
					assert.NoError(t, err, "%s as %T: %s", kind, obj, want.content)
				} else if assert.ErrorContains(t, err, want.says, "%s as %T: %s", kind, obj, want.content) {
					assert.Equal(t, want.reason, outcome.Classify(err).Reason, "%v", err)
				}
			}
		}
	}
}

func TestReadyConditionOfAnEarlierGenerationIsNotCurrent(t *testing.T) {
	for condition, current := range map[string]bool{
		`type: Ready, observedGeneration: 1`: false,
		`type: Ready, observedGeneration: 2`: true,
		`type: Ready`:                        true,
		`type: Other, observedGeneration: 1`: true,
	} {
		obj := inEachForm(t, "Widget.example.com", `metadata: {generation: 2}, status: {conditions: [{`+condition+`}]}`)[0]
		assert.Equal(t, current, CheckCurrent(obj) == nil, condition)
	}
}
