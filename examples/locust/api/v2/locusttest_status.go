package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Phase is the stage that a run has reached.
//
// +kubebuilder:validation:Enum=Pending;Running;Succeeded;Failed
type Phase string

// The phases. A run is Succeeded or Failed only once its Pods have ended.
const (
	PhasePending   Phase = "Pending"
	PhaseRunning   Phase = "Running"
	PhaseSucceeded Phase = "Succeeded"
	PhaseFailed    Phase = "Failed"
)

// The condition types, besides Ready, Reconciling and Stalled.
const (
	TestCompleted    = "TestCompleted"
	WorkersConnected = "WorkersConnected"
	PodsHealthy      = "PodsHealthy"
	SpecDrifted      = "SpecDrifted"
)

// The reasons of a Verdict. All but the first fail the run.
const (
	ReasonPassed                = "Passed"
	ReasonThresholdMissed       = "ThresholdMissed"
	ReasonRequestsFailed        = "RequestsFailed"
	ReasonScriptError           = "ScriptError"
	ReasonUnsupportedVersion    = "UnsupportedVersion"
	ReasonMasterNeverStarted    = "MasterNeverStarted"
	ReasonWorkersNeverConnected = "WorkersNeverConnected"
	ReasonWorkersLost           = "WorkersLost"
	ReasonDeadlineExceeded      = "DeadlineExceeded"
	ReasonInterrupted           = "Interrupted"
	ReasonAborted               = "Aborted"
)

// LocustTestStatus describes the latest run.
type LocustTestStatus struct {
	Phase              Phase `json:"phase,omitempty"`
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	ExpectedWorkers    int32 `json:"expectedWorkers,omitempty"`
	// ConnectedWorkers is the master's own count, as last heard.
	ConnectedWorkers int32 `json:"connectedWorkers,omitempty"`
	// StartTime is when the workers were started.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// CompletionTime is when every Pod was seen to have ended.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`

	Live    *Live    `json:"live,omitempty"`
	Results *Results `json:"results,omitempty"`
	Verdict *Verdict `json:"verdict,omitempty"`
	Run     *Run     `json:"run,omitempty"`

	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Live is what the master says of itself during the run, at most every 10 seconds.
type Live struct {
	// State is Locust's (ready, spawning, running, stopped, ...), or "unreachable".
	State             string      `json:"state"`
	Users             int64       `json:"users"`
	RequestsPerSecond float64     `json:"requestsPerSecond"`
	ProbeTime         metav1.Time `json:"probeTime"`
}

// Results are the totals of all requests. Response times are in milliseconds.
type Results struct {
	// Complete is true for the figures of a run that reached its end, and false
	// during a run and after one that was cut short.
	Complete bool  `json:"complete"`
	Requests int64 `json:"requests"`
	Failures int64 `json:"failures"`
	P50Ms    int64 `json:"p50Ms"`
	P95Ms    int64 `json:"p95Ms"`
	P99Ms    int64 `json:"p99Ms"`
	MaxMs    int64 `json:"maxMs"`
}

// Verdict is how the run ended. It is stored before the Pods are stopped, and stays.
type Verdict struct {
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Time    metav1.Time `json:"time"`
}

// Run is the operator's record of the run, which keeps it from running twice
// and from following later edits.
type Run struct {
	// Generation is the metadata.generation that the run was made from.
	Generation int64 `json:"generation"`
	// Token is spec.runToken at that generation.
	Token string `json:"token,omitempty"`
	// SpecHash identifies the part of the spec that is fixed for a run.
	SpecHash   string     `json:"specHash"`
	Thresholds Thresholds `json:"thresholds,omitempty,omitzero"`
	// StartSeconds is the start deadline.
	StartSeconds int32 `json:"startSeconds"`
	// WorkerJobUID is the only Job that may send this run's load. Once it is
	// set, no Job is created for the run.
	WorkerJobUID types.UID `json:"workerJobUID,omitempty"`
}
