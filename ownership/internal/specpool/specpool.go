// Package specpool lets cached objects share the equal parts of their specs. One function has built them all, so
// they differ in little but names. Sharing is safe because nobody may change a cache's objects.
package specpool

import (
	"reflect"

	"k8s.io/utils/lru"
)

// maxModels bounds what a Pool holds of objects that have gone.
const maxModels = 128

// Pool keeps the first spec of each shape as the model for later ones. It is safe for concurrent use.
type Pool struct{ models *lru.Cache }

type modelKey struct {
	spec  reflect.Type
	shape string
}

// New returns an empty Pool.
func New() *Pool { return &Pool{models: lru.New(maxModels)} }

// Share changes no value in obj, but makes parts of its field Spec point into the model for this shape. Nobody else may
// have obj yet. An object with no such field, such as a Secret or an unstructured one, is neither changed nor kept.
func (p *Pool) Share(obj any, shape string) {
	v := reflect.Indirect(reflect.ValueOf(obj))
	if v.Kind() != reflect.Struct {
		return
	}
	field, ok := v.Type().FieldByName("Spec")
	if !ok || len(field.Index) > 1 { // One that is promoted may be behind a nil pointer.
		return
	}
	spec, key := v.FieldByIndex(field.Index), modelKey{field.Type, shape}
	if model, ok := p.models.Get(key); ok {
		share(spec, model.(reflect.Value))
	} else {
		p.models.Add(key, spec)
	}
}

// share replaces each part of v that equals the same part of model, and reports whether all of it did.
func share(v, model reflect.Value) (equal bool) {
	if !v.CanSet() { // It is unexported, as are the insides of a Quantity.
		return false
	}
	switch v.Kind() {
	case reflect.Struct:
		equal = true
		for i := range v.NumField() {
			equal = share(v.Field(i), model.Field(i)) && equal
		}
		return equal // Its fields have been replaced.
	case reflect.Pointer:
		if v.IsNil() || model.IsNil() {
			return v.IsNil() == model.IsNil()
		}
		equal = share(v.Elem(), model.Elem())
	case reflect.Slice:
		equal = v.Len() == model.Len() && v.IsNil() == model.IsNil()
		for i := range min(v.Len(), model.Len()) {
			equal = share(v.Index(i), model.Index(i)) && equal
		}
	case reflect.Map, reflect.Interface, reflect.Array, reflect.Func:
		equal = reflect.DeepEqual(v.Interface(), model.Interface())
	default:
		equal = v.Equal(model)
	}
	if equal {
		v.Set(model)
	}
	return equal
}
