package status

import (
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Conditions returns obj's conditions, whatever their struct type. The caller must not edit them.
func Conditions(obj client.Object) []metav1.Condition {
	if IsNil(obj) {
		return nil
	}
	if u, ok := obj.(runtime.Unstructured); ok {
		items, _ := unstructuredStatus(u)["conditions"].([]any)
		all := make([]metav1.Condition, 0, len(items))
		for _, item := range items {
			if m, ok := item.(map[string]any); ok {
				all = append(all, fromMap(m))
			}
		}
		return all
	}
	l := layoutOf(obj)
	list := l.conditions.Get(reflect.ValueOf(obj))
	if !list.IsValid() {
		return nil
	}
	if l.unwritable == nil {
		return *slicePointer(list)
	}
	all := make([]metav1.Condition, list.Len())
	for i := range all {
		all[i] = l.fromStruct(list.Index(i))
	}
	return all
}

// ConditionIsAsRead reports whether obj's condition of type typ is the one that came from the API server, in
// asRead. If that is nil it can only go by the time, which loses its fraction when it is stored.
func ConditionIsAsRead(asRead, obj client.Object, typ string) bool {
	is := meta.FindStatusCondition(Conditions(obj), typ)
	if is == nil {
		return false
	}
	if asRead == nil {
		return is.LastTransitionTime.Nanosecond() == 0
	}
	was := meta.FindStatusCondition(Conditions(asRead), typ)
	return was != nil && was.Status == is.Status && was.Reason == is.Reason && was.ObservedGeneration == is.ObservedGeneration
}

// slicePointer returns the address of list, which may have a named type such as Conditions.
func slicePointer(list reflect.Value) *[]metav1.Condition {
	if p, ok := list.Addr().Interface().(*[]metav1.Condition); ok {
		return p
	}
	return (*[]metav1.Condition)(list.Addr().UnsafePointer())
}

func (l *layout) fromStruct(item reflect.Value) metav1.Condition {
	str := func(name string) string {
		if v := l.item[name].Get(item); v.Kind() == reflect.String {
			return v.String()
		}
		return ""
	}
	c := metav1.Condition{Type: str("type"), Status: metav1.ConditionStatus(str("status")), Reason: str("reason"), Message: str("message")}
	if v := l.item["observedGeneration"].Get(item); v.CanInt() {
		c.ObservedGeneration = v.Int()
	}
	if v := l.item["lastTransitionTime"].Get(item); v.IsValid() {
		c.LastTransitionTime, _ = v.Interface().(metav1.Time)
	}
	return c
}

func fromMap(m map[string]any) metav1.Condition {
	str := func(name string) string {
		s, _ := m[name].(string)
		return s
	}
	at, _ := time.Parse(time.RFC3339, str("lastTransitionTime")) // A bad time reads as none.
	return metav1.Condition{
		Type: str("type"), Status: metav1.ConditionStatus(str("status")), Reason: str("reason"), Message: str("message"),
		ObservedGeneration: integer(m["observedGeneration"]), LastTransitionTime: metav1.NewTime(at),
	}
}

// ObservedGeneration returns status.observedGeneration, or 0 if there is none.
func ObservedGeneration(obj client.Object) int64 {
	if u, ok := obj.(runtime.Unstructured); ok {
		return integer(unstructuredStatus(u)["observedGeneration"])
	}
	if v := layoutOf(obj).observedGeneration.Get(reflect.ValueOf(obj)); v.IsValid() {
		return v.Int()
	}
	return 0
}

func unstructuredStatus(u runtime.Unstructured) map[string]any {
	status, _ := u.UnstructuredContent()["status"].(map[string]any)
	return status
}

// integer also takes the float64 that encoding/json and YAML decoders give.
func integer(v any) int64 {
	switch n := v.(type) {
	case int64:
		return n
	case int:
		return int64(n)
	case float64:
		return int64(n)
	}
	return 0
}
