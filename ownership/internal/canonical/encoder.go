package canonical

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// encoder writes Go values as canonical JSON, under the package's zero-value rule. It runs on every
// pass for every child, so for the usual types it allocates nothing. Stored hashes are of its output:
// a change to it costs every user one apply for each child.
type encoder struct {
	buf []byte
	err error
	// sparse also leaves out the zero values of required fields, so that a field which a later version
	// of a Go type gains does not change a hash.
	sparse bool
	// keepNull keeps the nulls in unstructured maps, which only a custom resource can store.
	keepNull bool

	keys     []string // a stack of sorted map keys
	quantity resource.Quantity
	digits   [32]byte
}

var numberType = reflect.TypeFor[json.Number]()

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func newEncoder(sparse, keepNull bool) *encoder {
	e := encoders.Get().(*encoder)
	e.buf, e.err, e.sparse, e.keepNull = e.buf[:0], nil, sparse, keepNull
	return e
}

func (e *encoder) release() { encoders.Put(e) }

func (e *encoder) raw(s string) { e.buf = append(e.buf, s...) }

func (e *encoder) key(name string) {
	e.string(name)
	e.raw(":")
}

// end closes an object or array, each of whose members was followed by a comma.
func (e *encoder) end(bracket byte) {
	if last := len(e.buf) - 1; e.buf[last] == ',' {
		e.buf[last] = bracket
	} else {
		e.buf = append(e.buf, bracket)
	}
}

func (e *encoder) string(s string) {
	const hex = "0123456789abcdef"
	buf, start := append(e.buf, '"'), 0
	for i := range len(s) {
		switch b := s[i]; {
		case b > '"' && b != '\\':
		case b == '"' || b == '\\':
			buf, start = append(append(buf, s[start:i]...), '\\', b), i+1
		case b < ' ':
			buf, start = append(append(buf, s[start:i]...), '\\', 'u', '0', '0', hex[b>>4], hex[b&15]), i+1
		}
	}
	e.buf = append(append(buf, s[start:]...), '"')
}

func (e *encoder) bytes(b []byte) {
	e.buf = append(base64.StdEncoding.AppendEncode(append(e.buf, '"'), b), '"')
}

// dynamic writes a value of unstructured content.
func (e *encoder) dynamic(v any) {
	switch v := v.(type) {
	case nil:
		e.raw("null")
	case string:
		e.string(v)
	case map[string]any:
		e.raw("{")
		e.entries(v, nil)
		e.end('}')
	case []any:
		e.raw("[")
		for _, item := range v {
			e.dynamic(item)
			e.raw(",")
		}
		e.end(']')
	default:
		e.value(reflect.ValueOf(v), infoOf(reflect.TypeOf(v)))
	}
}

func (e *encoder) entries(m map[string]any, except []string) {
	keys := pushKeys(e, m)
	for _, key := range keys {
		v := m[key]
		// A typed object that was converted has "creationTimestamp: null" in every template.
		storesNull := e.keepNull && key != "creationTimestamp"
		unstoredNull := v == nil && !storesNull
		if unstoredNull || slices.Contains(except, key) {
			continue
		}
		e.key(key)
		e.dynamic(v)
		e.raw(",")
	}
	e.popKeys(keys)
}

func (e *encoder) value(v reflect.Value, info *typeInfo) {
	if info.marshals {
		e.marshaler(v)
		return
	}
	switch v.Kind() {
	case reflect.String:
		if v.Type() == numberType {
			e.marshaler(v)
		} else {
			e.string(v.String())
		}
	case reflect.Bool:
		e.buf = strconv.AppendBool(e.buf, v.Bool())
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		e.buf = strconv.AppendInt(e.buf, v.Int(), 10)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		e.buf = strconv.AppendUint(e.buf, v.Uint(), 10)
	case reflect.Float32, reflect.Float64:
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			e.err = fmt.Errorf("JSON has no number %v", v.Float())
		}
		e.buf = strconv.AppendFloat(e.buf, v.Float(), 'f', -1, v.Type().Bits())
	case reflect.Interface:
		e.dynamic(v.Interface())
	case reflect.Pointer:
		if v.IsNil() {
			e.raw("null")
		} else {
			e.value(v.Elem(), info.elem)
		}
	case reflect.Struct:
		e.raw("{")
		for i := range info.fields {
			e.field(v, &info.fields[i], false)
		}
		e.end('}')
	case reflect.Map:
		e.mapValue(v, info)
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
			e.bytes(v.Bytes())
			return
		}
		e.raw("[")
		for i := range v.Len() {
			e.value(v.Index(i), info.elem)
			e.raw(",")
		}
		e.end(']')
	default:
		e.err = fmt.Errorf("JSON has no value of type %s", v.Type())
	}
}

// field writes one field of the struct parent, unless the zero-value rule leaves it out.
func (e *encoder) field(parent reflect.Value, f *fieldInfo, required bool) {
	v := f.in(parent)
	if !v.IsValid() {
		return
	}
	taggedOptional := f.OmitEmpty && !required
	optional := e.sparse || taggedOptional
	plainStruct := v.Kind() == reflect.Struct && !f.info.marshals
	if optional && !plainStruct && v.IsZero() {
		return
	}
	before := len(e.buf)
	e.key(f.Name)
	start := len(e.buf)
	e.value(v, f.info)
	switch written := e.buf[start:]; {
	case string(written) == "null", optional && plainStruct && len(written) == len("{}"):
		e.buf = e.buf[:before]
		return
	case f.Quoted:
		text := string(written)
		e.buf = e.buf[:start]
		e.string(text)
	}
	e.raw(",")
}

func (e *encoder) mapValue(v reflect.Value, info *typeInfo) {
	e.raw("{")
	switch m := v.Interface().(type) {
	case map[string]string:
		writeMap(e, m, (*encoder).string)
	case map[string][]byte:
		writeMap(e, m, (*encoder).bytes)
	case corev1.ResourceList:
		writeMap(e, m, (*encoder).amount)
	case map[string]any:
		e.entries(m, nil)
	default:
		values := make(map[string]reflect.Value, v.Len())
		for entry := v.MapRange(); entry.Next(); {
			if key := entry.Key(); key.Kind() == reflect.String {
				values[key.String()] = entry.Value()
			} else {
				values[fmt.Sprint(key.Interface())] = entry.Value()
			}
		}
		writeMap(e, values, func(e *encoder, v reflect.Value) { e.value(v, info.elem) })
	}
	e.end('}')
}

func writeMap[K ~string, V any](e *encoder, m map[K]V, write func(*encoder, V)) {
	keys := pushKeys(e, m)
	for _, key := range keys {
		e.key(key)
		write(e, m[K(key)])
		e.raw(",")
	}
	e.popKeys(keys)
}

func pushKeys[K ~string, V any](e *encoder, m map[K]V) []string {
	start := len(e.keys)
	for key := range m {
		e.keys = append(e.keys, string(key))
	}
	slices.Sort(e.keys[start:])
	return e.keys[start:]
}

func (e *encoder) popKeys(keys []string) { e.keys = e.keys[:len(e.keys)-len(keys)] }

func (e *encoder) amount(q resource.Quantity) {
	e.quantity = q
	number, suffix := e.quantity.CanonicalizeBytes(e.digits[:0])
	e.buf = append(append(append(append(e.buf, '"'), number...), suffix...), '"')
}

func (e *encoder) marshaler(v reflect.Value) {
	if !v.CanAddr() {
		addressable := reflect.New(v.Type()).Elem()
		addressable.Set(v)
		v = addressable
	}
	switch m := v.Addr().Interface().(type) {
	case *resource.Quantity:
		e.amount(*m)
	case *intstr.IntOrString:
		if m.Type == intstr.String {
			e.string(m.StrVal)
		} else {
			e.buf = strconv.AppendInt(e.buf, int64(m.IntVal), 10)
		}
	default:
		written, err := json.Marshal(m)
		if err != nil {
			e.err = err
		}
		e.buf = append(e.buf, written...)
	}
}
