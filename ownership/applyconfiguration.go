package ownership

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// FromApplyConfiguration converts an apply configuration, such as client-go's appsv1.Deployment(name,
// namespace), into a child for Apply or Sync. Exactly the fields that were set are kept, zero values too.
func FromApplyConfiguration(configuration runtime.ApplyConfiguration) (*unstructured.Unstructured, error) {
	if kinds.IsNil(configuration) {
		return nil, errors.New("ownership: the apply configuration is nil")
	}
	u := &unstructured.Unstructured{}
	encoded, err := json.Marshal(configuration)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &u.Object)
	}
	if err != nil {
		return nil, fmt.Errorf("ownership: converting %T: %w", configuration, err)
	}
	if u.GetAPIVersion() == "" || u.GetKind() == "" {
		return nil, fmt.Errorf("ownership: %T has no apiVersion or kind; make it with its constructor", configuration)
	}
	return u, nil
}
