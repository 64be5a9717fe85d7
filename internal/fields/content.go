package fields

import (
	"bytes"
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
)

// SameContent reports whether a and b agree on all but their type, metadata and status.
func SameContent(a, b runtime.Object) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	if u, ok := a.(runtime.Unstructured); ok {
		x, y := u.UnstructuredContent(), b.(runtime.Unstructured).UnstructuredContent()
		return contentWithin(x, y) && contentWithin(y, x)
	}
	return sameFields(reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem())
}

func isContent(name string) bool {
	return name != "apiVersion" && name != "kind" && name != "metadata" && name != "status"
}

func contentWithin(x, y map[string]any) bool {
	for name, value := range x {
		if isContent(name) && !reflect.DeepEqual(value, y[name]) {
			return false
		}
	}
	return true
}

func sameFields(a, b reflect.Value) bool {
	for _, f := range Of(a.Type()) {
		if isContent(f.Name) && !sameValue(address(a, f), address(b, f)) {
			return false
		}
	}
	return true
}

// address returns a pointer to v's field, which spares a copy, or nil if an inline pointer on the way is nil.
func address(v reflect.Value, f Field) any {
	field, err := v.FieldByIndexErr(f.Index)
	if err != nil {
		return nil
	}
	return field.Addr().Interface()
}

// sameValue lets JSON have the last word: equal values can differ in memory, as a Quantity does
// once it has been printed.
func sameValue(a, b any) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}
