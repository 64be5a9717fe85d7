package v2

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LocustTest is one distributed Locust load test, which runs once.
//
// +kubebuilder:object:root=true
// +kubebuilder:storageversion
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=lotest
// +kubebuilder:metadata:annotations="locust.io/operator=reconcilekit"
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Workers",type=integer,JSONPath=`.status.expectedWorkers`
// +kubebuilder:printcolumn:name="Connected",type=integer,JSONPath=`.status.connectedWorkers`
// +kubebuilder:printcolumn:name="Requests",type=integer,JSONPath=`.status.results.requests`
// +kubebuilder:printcolumn:name="Failures",type=integer,JSONPath=`.status.results.failures`
// +kubebuilder:printcolumn:name="P95",type=integer,JSONPath=`.status.results.p95Ms`,description="95th percentile of the response time, in milliseconds"
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type LocustTest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec LocustTestSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status LocustTestStatus `json:"status,omitempty"`

	// Undecodable names the stored values that this copy lacks, since they do not
	// fit their Go types. An Update with such a copy would erase them.
	Undecodable string `json:"-"`
}

// Hub marks v2 as the version that the others convert through.
func (*LocustTest) Hub() {}

// LocustTestList is a list of LocustTests.
//
// +kubebuilder:object:root=true
type LocustTestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LocustTest `json:"items"`
}

// LocustTestSpec describes a load test. Once the workers have been started,
// only abort, runToken and ttlSecondsAfterFinished take effect.
type LocustTestSpec struct {
	// Image is a container image whose entrypoint is locust.
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	// +kubebuilder:default=IfNotPresent
	ImagePullPolicy  corev1.PullPolicy             `json:"imagePullPolicy,omitempty"`
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	Master MasterSpec `json:"master"`
	Worker WorkerSpec `json:"worker"`

	TestFiles  TestFiles  `json:"testFiles,omitempty,omitzero"`
	Scheduling Scheduling `json:"scheduling,omitempty,omitzero"`
	Env        Env        `json:"env,omitempty,omitzero"`
	// Volumes are available to volumeMounts.
	Volumes       []corev1.Volume `json:"volumes,omitempty"`
	VolumeMounts  []VolumeMount   `json:"volumeMounts,omitempty"`
	Security      Security        `json:"security,omitempty,omitzero"`
	Observability Observability   `json:"observability,omitempty,omitzero"`

	Thresholds Thresholds `json:"thresholds,omitempty,omitzero"`
	Deadlines  Deadlines  `json:"deadlines,omitempty,omitzero"`
	WebUI      WebUI      `json:"webUI,omitempty,omitzero"`

	// Abort stops the run and fails it. Clearing it does not start the run again.
	Abort bool `json:"abort,omitempty"`
	// RunToken starts a new run whenever it changes, and stops the one under way.
	// +kubebuilder:validation:MaxLength=253
	RunToken string `json:"runToken,omitempty"`
	// TTLSecondsAfterFinished is how long the Jobs, Pods and Services outlive the run.
	// The LocustTest stays, with its results. Unset, they stay as long as it does.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`
}

// NodeSpec is what the master and the workers have in common.
type NodeSpec struct {
	// Command holds Locust's arguments. Quotes, line breaks and # comments are
	// understood, but no shell runs it.
	// +kubebuilder:validation:MinLength=1
	Command string `json:"command"`
	// ExtraArgs follow the operator's own arguments, one argument an item.
	ExtraArgs []string                    `json:"extraArgs,omitempty"`
	Resources corev1.ResourceRequirements `json:"resources,omitempty,omitzero"`
	// Labels are added to the Pods.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are added to the Pods.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// MasterSpec configures the Locust master.
type MasterSpec struct {
	NodeSpec `json:",inline"`
	// Autostart starts the load once every worker has connected. Without it, a
	// person starts the load in the web UI.
	// +kubebuilder:default=true
	Autostart *bool    `json:"autostart,omitempty"`
	Autoquit  Autoquit `json:"autoquit,omitempty,omitzero"`
}

// Autoquit ends the master after the load has ended. It needs autostart.
type Autoquit struct {
	// +kubebuilder:default=true
	Enabled *bool `json:"enabled,omitempty"`
	// Timeout is how many seconds the master stays after the load has ended.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +kubebuilder:default=60
	Timeout *int32 `json:"timeout,omitempty"`
}

// WorkerSpec configures the Locust workers.
type WorkerSpec struct {
	NodeSpec `json:",inline"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=500
	Replicas int32 `json:"replicas"`
}

// TestFiles says where the locustfile and its libraries come from.
//
// +kubebuilder:validation:XValidation:rule="!has(self.locustfile) || !has(self.configMapRef) || size(self.configMapRef) == 0",message="set locustfile or configMapRef, not both",fieldPath=".locustfile"
type TestFiles struct {
	// ConfigMapRef names a ConfigMap to mount at srcMountPath.
	ConfigMapRef string `json:"configMapRef,omitempty"`
	// Locustfile is Python source, mounted as locustfile.py in srcMountPath.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Locustfile string `json:"locustfile,omitempty"`
	// LibConfigMapRef names a ConfigMap to mount at libMountPath.
	LibConfigMapRef string `json:"libConfigMapRef,omitempty"`
	// +kubebuilder:default="/lotest/src"
	SrcMountPath string `json:"srcMountPath,omitempty"`
	// +kubebuilder:default="/opt/locust/lib"
	LibMountPath string `json:"libMountPath,omitempty"`
}

// Scheduling places the master and the workers.
type Scheduling struct {
	Affinity     *corev1.Affinity    `json:"affinity,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	// RuntimeClassName names a RuntimeClass. Empty means none.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	RuntimeClassName *string `json:"runtimeClassName,omitempty"`
}

// Env gives configuration and credentials to the master and the workers.
type Env struct {
	ConfigMapRefs []EnvSource     `json:"configMapRefs,omitempty"`
	SecretRefs    []EnvSource     `json:"secretRefs,omitempty"`
	Variables     []corev1.EnvVar `json:"variables,omitempty"`
	SecretMounts  []SecretMount   `json:"secretMounts,omitempty"`
}

// EnvSource turns every key of a ConfigMap or Secret into a variable.
type EnvSource struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Prefix is put before each key.
	Prefix string `json:"prefix,omitempty"`
}

// SecretMount mounts a Secret as files.
type SecretMount struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// +kubebuilder:validation:MinLength=1
	MountPath string `json:"mountPath"`
	// +kubebuilder:default=true
	ReadOnly *bool `json:"readOnly,omitempty"`
}

// VolumeMount mounts one of spec.volumes.
type VolumeMount struct {
	corev1.VolumeMount `json:",inline"`
	// Target says which Pods get the mount.
	// +kubebuilder:validation:Enum=master;worker;both
	// +kubebuilder:default=both
	Target string `json:"target,omitempty"`
}

// Security replaces the defaults, which meet the restricted Pod Security Standard.
type Security struct {
	PodSecurityContext       *corev1.PodSecurityContext `json:"podSecurityContext,omitempty"`
	ContainerSecurityContext *corev1.SecurityContext    `json:"containerSecurityContext,omitempty"`
}

// Observability configures what Locust exports.
type Observability struct {
	OpenTelemetry OpenTelemetry `json:"openTelemetry,omitempty,omitzero"`
}

// OpenTelemetry has Locust send traces and metrics to a collector.
//
// +kubebuilder:validation:XValidation:rule="!self.enabled || (has(self.endpoint) && size(self.endpoint) > 0)",message="endpoint is required when enabled is true",fieldPath=".endpoint"
type OpenTelemetry struct {
	// +kubebuilder:default=false
	Enabled  bool   `json:"enabled,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	// +kubebuilder:validation:Enum=grpc;http/protobuf
	// +kubebuilder:default=grpc
	Protocol string `json:"protocol,omitempty"`
	// +kubebuilder:default=false
	Insecure     bool              `json:"insecure,omitempty"`
	ExtraEnvVars map[string]string `json:"extraEnvVars,omitempty"`
}

// Thresholds are what a complete run must meet to succeed. Limits are inclusive.
type Thresholds struct {
	// MaxFailureRatio is the share of requests that may fail: 0.01 is one percent.
	// Unset, Locust's exit code decides, and by default one failed request fails the run.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1
	MaxFailureRatio *float64 `json:"maxFailureRatio,omitempty"`
	// MaxP95Ms limits the 95th percentile of the response time, in milliseconds.
	// +kubebuilder:validation:Minimum=0
	MaxP95Ms *int64 `json:"maxP95Ms,omitempty"`
	// MaxP99Ms limits the 99th percentile of the response time, in milliseconds.
	// +kubebuilder:validation:Minimum=0
	MaxP99Ms *int64 `json:"maxP99Ms,omitempty"`
	// MinRequests is the fewest requests that make a valid run. The default is 1.
	// +kubebuilder:validation:Minimum=0
	MinRequests *int64 `json:"minRequests,omitempty"`
}

// Deadlines bound a run. One that passes stops the load and fails the run.
type Deadlines struct {
	// StartSeconds runs from the creation of the Jobs until every worker has
	// connected. The default is 900.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	StartSeconds *int32 `json:"startSeconds,omitempty"`
	// RunSeconds runs from then until the load has ended. The default is 24 hours,
	// or --run-time and an hour if that is longer.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	RunSeconds *int32 `json:"runSeconds,omitempty"`
}

// WebUI exposes Locust's web interface.
type WebUI struct {
	// Enabled creates the Service <name>-webui on port 8089. Whoever can reach it
	// can start and stop load, without logging in.
	Enabled bool `json:"enabled,omitempty"`
}
