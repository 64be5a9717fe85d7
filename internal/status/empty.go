package status

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/internal/fields"
)

var marshaler = reflect.TypeFor[json.Marshaler]()

// withEmpties returns v, the JSON form of a t, with an empty list or map for each nil one. Go writes those
// only for a field without omitempty, which a CRD usually requires, and a null there is refused as missing.
func withEmpties(v any, t reflect.Type) any {
	if t == nil || reflect.PointerTo(fields.Elem(t)).Implements(marshaler) {
		return v
	}
	switch v := v.(type) {
	case nil:
		switch {
		case t.Kind() == reflect.Map:
			return document{}
		case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8: // The server refuses empty bytes.
			return []any{}
		}
	case []any:
		for i, item := range v {
			v[i] = withEmpties(item, memberType(t, ""))
		}
	case document:
		for name, member := range v {
			v[name] = withEmpties(member, memberType(t, name))
		}
	}
	return v
}

// memberType returns the type of t's items or of its field name, or nil.
func memberType(t reflect.Type, name string) reflect.Type {
	if t = fields.Elem(t); t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		return t.Elem()
	}
	_, member := fields.Find(t, name)
	return member
}

// withoutRefusedEmpties returns patch with a null for each empty list or map that refusal names: one that is
// optional after all, and has a least size.
func withoutRefusedEmpties(patch document, refusal error) (_ document, changed bool) {
	causes := invalidFields(refusal)
	if len(causes) == 0 {
		return patch, false
	}
	patch = runtime.DeepCopyJSON(patch)
	for _, cause := range causes {
		// Older API servers, such as 1.30, give the path from the status and not from the object.
		if nullEmpty(patch, "status", cause.Field) || nullEmpty(patch, "status", "status."+cause.Field) {
			changed = true
		}
	}
	return patch, changed
}

// nullEmpty looks in v, which is at path, for field. Splitting field would not do, as a map key may hold a dot.
func nullEmpty(v any, path, field string) bool {
	if !strings.HasPrefix(field, path) {
		return false
	}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			if nullEmpty(item, fmt.Sprintf("%s[%d]", path, i), field) {
				return true
			}
		}
	case document:
		for name, member := range v {
			if path+"."+name == field && isEmpty(member) {
				v[name] = nil
				return true
			}
			if nullEmpty(member, path+"."+name, field) {
				return true
			}
		}
	}
	return false
}

func isEmpty(v any) bool { return reflect.DeepEqual(v, []any{}) || reflect.DeepEqual(v, document{}) }
