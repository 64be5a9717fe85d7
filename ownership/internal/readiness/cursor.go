package readiness

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/fields"
)

// cursor reads a typed or unstructured object by its JSON field names, with no conversion. What JSON
// would leave out is absent, and so is everything inside an absent value.
type cursor struct{ v reflect.Value }

func cursorOf(obj client.Object) cursor {
	if u, ok := obj.(runtime.Unstructured); ok {
		return at(reflect.ValueOf(u.UnstructuredContent()))
	}
	return at(reflect.ValueOf(obj))
}

func at(v reflect.Value) cursor {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return cursor{v}
}

func (c cursor) get(name string) cursor {
	switch c.v.Kind() {
	case reflect.Map:
		if m, ok := c.v.Interface().(map[string]any); ok {
			return at(reflect.ValueOf(m[name]))
		}
	case reflect.Struct:
		all := fields.Of(c.v.Type())
		for i := range all {
			if all[i].Name == name {
				return c.field(&all[i])
			}
		}
	}
	return cursor{}
}

func (c cursor) field(f *fields.Field) cursor {
	v, err := c.v.FieldByIndexErr(f.Index)
	if err != nil {
		return cursor{}
	}
	optional := f.OmitEmpty || f.OmitZero
	if optional && v.Kind() != reflect.Struct && v.IsZero() {
		return cursor{}
	}
	return at(v)
}

// items yields the items of a list.
func (c cursor) items(yield func(cursor) bool) {
	if c.v.Kind() != reflect.Slice {
		return
	}
	for i := range c.v.Len() {
		if !yield(at(c.v.Index(i))) {
			return
		}
	}
}

func (c cursor) present() bool { return c.v.IsValid() }

func (c cursor) string() string {
	if c.v.Kind() != reflect.String {
		return ""
	}
	return c.v.String()
}

func (c cursor) int(absent int64) int64 {
	switch {
	case c.v.CanInt():
		return c.v.Int()
	case c.v.CanFloat():
		return int64(c.v.Float())
	}
	return absent
}
