package testapi

import (
	"path/filepath"
	goruntime "runtime"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// GroupVersion is the API group and version of these kinds.
var GroupVersion = schema.GroupVersion{Group: "test.example.com", Version: "v1"}

// NewScheme returns a scheme of the built-in kinds and these.
func NewScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(s))
	s.AddKnownTypes(GroupVersion, &App{}, &AppList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return s
}

// CRDs returns the paths to install for these kinds.
func CRDs() []string {
	_, file, _, _ := goruntime.Caller(0)
	return []string{filepath.Join(filepath.Dir(file), "crd")}
}
