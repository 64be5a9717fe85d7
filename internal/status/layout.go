// Package status reads, edits and saves the status of objects of any Go type.
package status

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/fields"
)

// layout says where a Go type keeps its status. Paths start at the object, and are nil for what it lacks.
type layout struct {
	status, conditions, observedGeneration fields.Path
	// unwritable is why conditions is not a []metav1.Condition, and unreadable why it is no list of
	// conditions at all.
	unwritable, unreadable error
	// item has the paths within one condition of another struct type, by JSON name.
	item map[string]fields.Path
}

var (
	layouts       sync.Map // reflect.Type to *layout
	conditionType = reflect.TypeFor[metav1.Condition]()
)

func layoutOf(obj client.Object) *layout {
	t := reflect.TypeOf(obj)
	l, ok := layouts.Load(t)
	if !ok {
		l, _ = layouts.LoadOrStore(t, newLayout(t))
	}
	return l.(*layout)
}

func newLayout(t reflect.Type) *layout {
	l := &layout{}
	status, statusType := fields.Find(t, "status")
	l.status = status
	within := func(path fields.Path) fields.Path { return append(status[:len(status):len(status)], path...) }
	if path, typ := fields.Find(statusType, "observedGeneration"); path != nil && reflect.Zero(fields.Elem(typ)).CanInt() {
		l.observedGeneration = within(path)
	}
	path, list := fields.Find(statusType, "conditions")
	if list = fields.Elem(list); path == nil || list.Kind() != reflect.Slice {
		l.unreadable = fmt.Errorf("%v has no status.conditions: add a []metav1.Condition with the JSON name \"conditions\" to its status", t)
		l.unwritable = l.unreadable
		return l
	}
	l.conditions = within(path)
	if list.Elem() != conditionType {
		l.unwritable = fmt.Errorf("status.conditions of %v is a %v, which can be read but not written: it must be a []metav1.Condition", t, list)
		l.item = map[string]fields.Path{}
		for _, name := range []string{"type", "status", "reason", "message", "observedGeneration", "lastTransitionTime"} {
			l.item[name], _ = fields.Find(list.Elem(), name)
		}
	}
	return l
}

// Has reports whether obj's type has room for a status.
func Has(obj client.Object) bool {
	_, ok := obj.(runtime.Unstructured)
	return ok || layoutOf(obj).status != nil
}

// Readable returns why obj's type holds no conditions of any struct type, or nil.
func Readable(obj client.Object) error {
	if _, ok := obj.(runtime.Unstructured); ok {
		return nil
	}
	return layoutOf(obj).unreadable
}

// Writable returns why conditions cannot be set on obj, or nil.
func Writable(obj client.Object) error {
	if IsNil(obj) {
		return errors.New("the object is nil")
	}
	u, ok := obj.(runtime.Unstructured)
	if !ok {
		return layoutOf(obj).unwritable
	}
	raw := u.UnstructuredContent()["status"]
	status, ok := raw.(map[string]any)
	if !ok && raw != nil {
		return fmt.Errorf("status of %q is a %T, not an object", obj.GetName(), raw)
	}
	if _, ok := status["conditions"].([]any); !ok && status["conditions"] != nil {
		return fmt.Errorf("status.conditions of %q is a %T, not a list", obj.GetName(), status["conditions"])
	}
	return nil
}

// IsNil reports whether obj is nil or a nil pointer.
func IsNil(obj runtime.Object) bool {
	v := reflect.ValueOf(obj)
	if v.Kind() == reflect.Pointer {
		return v.IsNil()
	}
	return !v.IsValid()
}
