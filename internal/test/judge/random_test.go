package judge

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// A field lists the values that it can take, the one of a ready object first; nil leaves it out.
type field struct {
	path   string
	values []any
}

// A condition has the status and reason of a ready object, or none if a ready object lacks it.
type condition struct{ typ, status, reason string }

type shape struct {
	fields     []field
	conditions []condition
}

func counters(paths ...string) (fields []field) {
	for _, path := range paths {
		fields = append(fields, field{path, []any{int64(2), nil, int64(0), int64(1), int64(3)}})
	}
	return fields
}

func container(reason string) any {
	return map[string]any{"name": "main", "state": map[string]any{"waiting": map[string]any{"reason": reason}}}
}

const longAgo = "2020-01-01T00:00:00Z"

var (
	everyKind = shape{
		[]field{
			{"metadata.generation", []any{int64(2), nil, int64(1)}},
			{"status.observedGeneration", []any{int64(2), nil, nil, int64(-1), int64(0), int64(1), int64(3)}},
			{"metadata.deletionTimestamp", []any{nil, nil, nil, longAgo}},
		},
		[]condition{{"Ready", "True", ""}, {typ: "Reconciling"}, {typ: "Stalled"}},
	}
	deploymentShape = shape{
		append(counters("spec.replicas", "status.replicas", "status.updatedReplicas", "status.readyReplicas", "status.availableReplicas"),
			field{"spec.progressDeadlineSeconds", []any{int64(600), nil, int64(math.MaxInt32)}}),
		[]condition{{"Available", "True", ""}, {"Progressing", "True", "NewReplicaSetAvailable"}, {typ: "ReplicaFailure"}},
	}
	replicaSetShape = shape{
		counters("spec.replicas", "status.replicas", "status.readyReplicas", "status.availableReplicas", "status.fullyLabeledReplicas"),
		[]condition{{typ: "ReplicaFailure"}},
	}
	daemonSetShape = shape{fields: counters("status.desiredNumberScheduled", "status.currentNumberScheduled",
		"status.updatedNumberScheduled", "status.numberAvailable", "status.numberReady")}
	reasons = []string{"", "Other", "NewReplicaSetAvailable", "ProgressDeadlineExceeded", "Unschedulable", "Installing"}
)

// shapes has every kind that kstatus has a rule for, but for the extensions group, which no supported
// Kubernetes serves.
var shapes = map[string]shape{
	deployment: deploymentShape, replicaSet: replicaSetShape, daemonSet: daemonSetShape,
	statefulSet: {fields: append(counters("spec.replicas", "status.replicas", "status.updatedReplicas", "status.readyReplicas", "status.currentReplicas"),
		field{"spec.updateStrategy.type", []any{"RollingUpdate", nil, "OnDelete"}},
		field{"spec.updateStrategy.rollingUpdate.partition", []any{nil, int64(0), int64(1), int64(3)}},
		field{"status.currentRevision", []any{"a", nil, "b"}}, field{"status.updateRevision", []any{"a", nil, "b"}})},
	job: {
		append(counters("spec.completions", "status.succeeded", "status.active"), field{"status.startTime", []any{longAgo, nil}}),
		[]condition{{"Complete", "True", ""}, {typ: "Failed"}, {typ: "Suspended"}},
	},
	pod: {
		[]field{
			{"status.phase", []any{"Running", nil, "Pending", "Pending", "Pending", "Succeeded", "Failed", "Unknown"}},
			{"metadata.creationTimestamp", []any{longAgo, nil, time.Now().Add(time.Hour).UTC().Format(time.RFC3339)}},
			{"status.containerStatuses", []any{[]any{container("ErrImagePull"), container("CrashLoopBackOff")}, nil, []any{container("ContainerCreating")}}},
			{"status.initContainerStatuses", []any{nil, []any{container("CrashLoopBackOff")}}},
		},
		[]condition{{"PodScheduled", "False", "Unschedulable"}},
	},
	service: {fields: []field{{"spec.type", []any{"LoadBalancer", nil, "ClusterIP", "ExternalName"}}, {"spec.clusterIP", []any{"10.0.0.1", nil, "", "None"}}}},
	claim:   {fields: []field{{"status.phase", []any{"Bound", nil, "Pending", "Lost"}}}},
	budget:  {}, cronJob: {}, secret: {}, configMap: {},
	definition: {conditions: []condition{{"NamesAccepted", "True", ""}, {"Established", "True", ""}}},
}

// otherShapes has kinds that only the general rules apply to, whatever they look like.
var otherShapes = map[string]shape{
	typedCustom: {}, custom: {}, "v1 Node": {}, "autoscaling/v2 HorizontalPodAutoscaler": {},
	"v1 ReplicationController": replicaSetShape, "example.com/v1 Deployment": deploymentShape,
}

// random starts from a ready object and spoils a few things: with all at random, the first rule would
// nearly always decide and the later ones would go untested.
func random(t *testing.T, r *rand.Rand, kind string, s shape) *unstructured.Unstructured {
	u := object(t, kind, "")
	var list []any
	fill := func(s shape, spoil float64) {
		for _, f := range s.fields {
			value := f.values[0]
			if r.Float64() < spoil {
				value = f.values[r.IntN(len(f.values))]
			}
			if value != nil {
				require.NoError(t, unstructured.SetNestedField(u.Object, runtime.DeepCopyJSONValue(value), strings.Split(f.path, ".")...))
			}
		}
		for _, c := range s.conditions {
			if r.Float64() < spoil {
				c.status, c.reason = []string{"True", "False", "Unknown", ""}[r.IntN(4)], reasons[r.IntN(len(reasons))]
			}
			if c.status != "" {
				list = append(list, map[string]any{"type": c.typ, "status": c.status, "reason": c.reason})
			}
		}
	}
	fill(everyKind, r.Float64()/2)
	fill(s, r.Float64())
	r.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	require.NoError(t, unstructured.SetNestedSlice(u.Object, list, "status", "conditions"))
	return u
}

func TestCheckReadyAgreesWithKstatusOnRandomStates(t *testing.T) {
	for hasRule, shapes := range map[bool]map[string]shape{true: shapes, false: otherShapes} {
		for kind, s := range shapes {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				require.Equal(t, hasRule, kstatus.GetLegacyConditionsFn(object(t, kind, "")) != nil, "kstatus has a rule for this kind")
				r, seen := rand.New(rand.NewPCG(1, 2)), sets.New[kstatus.Status]()
				for range 200 + 100*(len(s.fields)+len(s.conditions)) {
					u := random(t, r, kind, s)
					seen.Insert(verdict(u))
					requireAgreement(t, u)
				}
				assert.Subset(t, sets.List(seen), []kstatus.Status{current, inProgress, failed, terminating})
			})
		}
	}
}
