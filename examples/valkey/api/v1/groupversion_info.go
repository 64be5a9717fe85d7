// Package v1 is version 1 of the valkey.example.com API.
//
// +kubebuilder:object:generate=true
// +groupName=valkey.example.com
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "valkey.example.com", Version: "v1"}

// AddToScheme registers this version's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Valkey{}, &ValkeyList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
