// Package testapi holds the custom resources that tests, examples and benchmarks reconcile. They are
// plain Kubebuilder types: nothing in them is there for the library's sake.
//
// +kubebuilder:object:generate=true
// +groupName=test.example.com
// +versionName=v1
package testapi

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// App is the usual shape of a custom resource.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AppSpec `json:"spec,omitempty"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status AppStatus `json:"status,omitempty"`
}

// AppSpec is what an App asks for.
type AppSpec struct {
	Image      string            `json:"image,omitempty"`
	Replicas   *int32            `json:"replicas,omitempty"`
	Config     map[string]string `json:"config,omitempty"`
	SecretName string            `json:"secretName,omitempty"`
}

// AppStatus is what was observed of an App.
type AppStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Phase              string             `json:"phase,omitempty"`
	ReadyReplicas      int32              `json:"readyReplicas,omitempty"`
	Details            map[string]string  `json:"details,omitempty"`
}

// AppList is a list of Apps.
//
// +kubebuilder:object:root=true
type AppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []App `json:"items"`
}
