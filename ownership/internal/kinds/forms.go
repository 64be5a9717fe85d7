package kinds

import (
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// IsNil is also true for a nil pointer inside an interface.
func IsNil(v any) bool {
	value := reflect.ValueOf(v)
	if value.Kind() == reflect.Pointer {
		return value.IsNil()
	}
	return !value.IsValid()
}

// IsUnstructured reports whether obj keeps its content in maps.
func IsUnstructured(obj client.Object) bool {
	_, ok := obj.(runtime.Unstructured)
	return ok
}

// IsMetadata reports whether obj has only metadata.
func IsMetadata(obj client.Object) bool {
	_, ok := obj.(*metav1.PartialObjectMetadata)
	return ok
}

// SameForm reports whether two objects have one Go type.
func SameForm(a, b client.Object) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }

// Empty returns a new object of this kind in like's Go form.
func (k *Kind) Empty(like client.Object) client.Object {
	var obj client.Object = &unstructured.Unstructured{}
	if !IsUnstructured(like) {
		obj = reflect.New(reflect.TypeOf(like).Elem()).Interface().(client.Object)
	}
	obj.GetObjectKind().SetGroupVersionKind(k.GVK)
	return obj
}

// EmptyList returns a list for objects of this kind in like's Go form.
func (k *Kind) EmptyList(scheme *runtime.Scheme, like client.Object) (client.ObjectList, error) {
	gvk := k.GVK
	gvk.Kind += "List"
	var list client.ObjectList
	switch {
	case IsUnstructured(like):
		list = &unstructured.UnstructuredList{}
	case IsMetadata(like):
		list = &metav1.PartialObjectMetadataList{}
	default:
		typed, err := scheme.New(gvk)
		if err != nil {
			return nil, err
		}
		if list, _ = typed.(client.ObjectList); list == nil {
			return nil, fmt.Errorf("%T is not a list", typed)
		}
	}
	list.GetObjectKind().SetGroupVersionKind(gvk)
	return list, nil
}

// Identify gives obj this kind and key's name.
func (k *Kind) Identify(obj client.Object, key Key) {
	obj.GetObjectKind().SetGroupVersionKind(k.GVK)
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
}

// Copy returns a deep copy of from in like's Go form.
func (k *Kind) Copy(from, like client.Object) (client.Object, error) {
	to := k.Empty(like)
	return to, k.CopyInto(to, from)
}

// CopyInto makes to a deep copy of from, whichever of them is typed.
func (k *Kind) CopyInto(to, from client.Object) error {
	conversionCopies := !SameForm(to, from) && !IsUnstructured(from)
	if !conversionCopies {
		from = from.DeepCopyObject().(client.Object)
	}
	return k.MoveInto(to, from)
}

// MoveInto is CopyInto for a from that nobody uses afterwards.
func (k *Kind) MoveInto(to, from client.Object) error {
	if SameForm(to, from) {
		reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem())
	} else if err := convert(to, from); err != nil {
		return err
	}
	if objectKind := to.GetObjectKind(); objectKind.GroupVersionKind() != k.GVK {
		objectKind.SetGroupVersionKind(k.GVK)
	}
	return nil
}

func convert(to, from client.Object) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(from)
	if err != nil {
		return err
	}
	if u, ok := to.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(content)
		return nil
	}
	reflect.ValueOf(to).Elem().SetZero()
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content, to)
}
