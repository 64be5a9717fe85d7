package canonical

import (
	"encoding"
	"encoding/json"
	"reflect"
	"sync"

	"github.com/reconcilekit/reconcilekit/internal/fields"
)

// typeInfo is what the encoder needs to know of a Go type. It links to that of the types inside, so that
// encoding an object takes one look-up.
type typeInfo struct {
	marshals bool        // it writes its own JSON
	elem     *typeInfo   // of a pointer, slice, array or map
	fields   []fieldInfo // of a struct, sorted by name
}

type fieldInfo struct {
	fields.Field
	info *typeInfo
}

var typeInfos sync.Map // reflect.Type to *typeInfo

func infoOf(t reflect.Type) *typeInfo {
	info, ok := typeInfos.Load(t)
	if !ok {
		info, _ = typeInfos.LoadOrStore(t, describe(t, map[reflect.Type]*typeInfo{}))
	}
	return info.(*typeInfo)
}

func describe(t reflect.Type, seen map[reflect.Type]*typeInfo) *typeInfo {
	if info := seen[t]; info != nil {
		return info
	}
	pointer := reflect.PointerTo(t)
	info := &typeInfo{marshals: pointer.Implements(reflect.TypeFor[json.Marshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())}
	seen[t] = info
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		info.elem = describe(t.Elem(), seen)
	case reflect.Struct:
		for _, f := range fields.Of(t) {
			info.fields = append(info.fields, fieldInfo{f, describe(f.Type, seen)})
		}
	}
	return info
}

// in returns the field's value in the struct v, or the invalid Value if encoding/json would leave it
// out or write null.
func (f *fieldInfo) in(v reflect.Value) reflect.Value {
	if len(f.Index) == 1 {
		v = v.Field(f.Index[0])
	} else if v, _ = v.FieldByIndexErr(f.Index); !v.IsValid() {
		return v
	}
	var absent bool
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		absent = v.IsNil()
	case reflect.Map, reflect.Slice:
		emptyAndOptional := f.OmitEmpty && v.Len() == 0
		absent = v.IsNil() || emptyAndOptional
	case reflect.Struct:
		absent = f.OmitZero && v.IsZero()
	default:
		optional := f.OmitEmpty || f.OmitZero
		absent = optional && v.IsZero()
	}
	if absent {
		return reflect.Value{}
	}
	return v
}
