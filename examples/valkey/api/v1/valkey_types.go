package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Valkey is one Valkey server, with its data on a volume.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=valkeys
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')",message="the name is also a Service's and a StatefulSet's, so it must start with a letter, and have at most 52 letters, digits and hyphens"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Valkey struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ValkeySpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	Status ValkeyStatus `json:"status,omitempty"`
}

// ValkeySpec describes the server.
//
// +kubebuilder:validation:XValidation:rule="has(self.storageClassName) == has(oldSelf.storageClassName)",message="storageClassName cannot be added or removed"
type ValkeySpec struct {
	// Image has valkey-server, valkey-cli, valkey-check-rdb and a shell. Any change of it waits for a backup.
	// +kubebuilder:validation:Pattern=`^[!-~]+$`
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image"`

	// Storage is the size of the data volume, and of the volume for backups. It can grow, but not shrink.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1Mi'))",message="must be at least 1Mi, written as in 512Mi or 10Gi"
	Storage resource.Quantity `json:"storage"`

	// StorageClassName is the class of both volumes. The default is the cluster's.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a volume cannot change its class"
	StorageClassName *string `json:"storageClassName,omitempty"`

	// DeletionPolicy says whether the data and the generated password outlive this object. Backups always do.
	// +kubebuilder:default=Retain
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// PasswordSecretName names a Secret in this namespace whose key "password" is used. The server restarts when
	// that changes. By default a password is generated, in the Secret NAME-password.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=253
	PasswordSecretName string `json:"passwordSecretName,omitempty"`

	// ExporterImage is an image of redis_exporter, to run beside the server. Where the cluster has the kind
	// ServiceMonitor, one is made for it.
	// +kubebuilder:validation:Pattern=`^[!-~]+$`
	// +kubebuilder:validation:MaxLength=512
	ExporterImage string `json:"exporterImage,omitempty"`

	// PodTemplate is a strategic merge patch for the server's Pod template, whose container is called "valkey".
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
}

// DeletionPolicy says what becomes of the data when its Valkey is deleted.
//
// +kubebuilder:validation:Enum=Retain;Delete
type DeletionPolicy string

const (
	// Retain keeps the data for a later Valkey of the same name.
	Retain DeletionPolicy = "Retain"
	// Delete deletes it.
	Delete DeletionPolicy = "Delete"
)

// The condition of each stage, in order.
const (
	// Configured is true when the password, the Pod template and the Service are in order.
	Configured = "Configured"
	// UpgradeAllowed is true when the backup for a new image has succeeded, or none is due.
	UpgradeAllowed = "UpgradeAllowed"
	// RolledOut is true when the server runs as the spec says, and is ready.
	RolledOut = "RolledOut"
	// Recorded is true when the spec's image is on record as the one that serves the data.
	Recorded = "Recorded"
	// Monitored is true when the ServiceMonitor exists, or none is due.
	Monitored = "Monitored"
)

// ValkeyStatus says how the server stands.
type ValkeyStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ValkeyList is a list of Valkeys.
//
// +kubebuilder:object:root=true
type ValkeyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Valkey `json:"items"`
}
