// Package fields finds the fields of API types by their JSON names.
package fields

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Field is a field of a struct as encoding/json sees it.
type Field struct {
	// Name is the one in the JSON tag, or else the Go name.
	Name string
	// Index has more than one step for a field of an inline struct.
	Index Path
	Type  reflect.Type
	// The tag's options. Quoted is "string", on a type to which that applies.
	OmitEmpty, OmitZero, Quoted bool

	tagged bool
}

// Path leads from a struct to one of its fields, through inline structs and pointers.
type Path []int

// listed spares every pass the parsing of struct tags.
var listed sync.Map // reflect.Type to []Field

// Of returns the exported JSON fields of t, a struct or a pointer to one, sorted by name. The fields of an
// inline struct stand in its place. Any other type has none. The caller must not edit the result.
func Of(t reflect.Type) []Field {
	if t = Elem(t); t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	known, ok := listed.Load(t)
	if !ok {
		known, _ = listed.LoadOrStore(t, visible(declared(t, nil, nil)))
	}
	return known.([]Field)
}

// Find returns the path and type of the field that JSON calls name, or a nil path.
func Find(t reflect.Type, name string) (Path, reflect.Type) {
	all := Of(t)
	i, found := slices.BinarySearchFunc(all, name, func(f Field, name string) int { return strings.Compare(f.Name, name) })
	if !found {
		return nil, nil
	}
	return all[i].Index, all[i].Type
}

// declared lists the fields of t, which is inlined at prefix within the structs outer, hidden ones included.
func declared(t reflect.Type, prefix Path, outer []reflect.Type) []Field {
	if slices.Contains(outer, t) { // A struct may inline a pointer to itself.
		return nil
	}
	var all []Field
	for i := range t.NumField() {
		f := t.Field(i)
		tag := f.Tag.Get("json")
		parts := strings.Split(tag, ",")
		name, options := parts[0], parts[1:]
		index := slices.Concat(prefix, Path{i})
		inline := f.Anonymous && name == "" && Elem(f.Type).Kind() == reflect.Struct
		switch {
		case tag == "-":
		case inline:
			all = append(all, declared(Elem(f.Type), index, append(outer, t))...)
		case f.IsExported():
			all = append(all, Field{
				Name:      cmp.Or(name, f.Name),
				Index:     index,
				Type:      f.Type,
				OmitEmpty: slices.Contains(options, "omitempty"),
				OmitZero:  slices.Contains(options, "omitzero"),
				Quoted:    slices.Contains(options, "string") && isScalar(Elem(f.Type).Kind()),
				tagged:    name != "",
			})
		}
	}
	return all
}

func isScalar(kind reflect.Kind) bool { return kind <= reflect.Float64 || kind == reflect.String }

// visible keeps, of the fields with one name, the one that hides all others. If none does, JSON has none of them.
func visible(all []Field) []Field {
	var kept []Field
	for i, f := range all {
		wins := true
		for j, other := range all {
			if i != j && f.Name == other.Name && !f.hides(other) {
				wins = false
			}
		}
		if wins {
			kept = append(kept, f)
		}
	}
	slices.SortFunc(kept, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return kept
}

// hides is encoding/json's rule: the outer field wins, and at the same depth the tagged one.
func (f Field) hides(other Field) bool {
	if len(f.Index) != len(other.Index) {
		return len(f.Index) < len(other.Index)
	}
	return f.tagged && !other.tagged
}

// Elem returns what t points to, or t.
func Elem(t reflect.Type) reflect.Type {
	if t != nil && t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Get returns the field of v, or an invalid Value if the path or a pointer on the way is nil.
func (p Path) Get(v reflect.Value) reflect.Value {
	if p == nil {
		return reflect.Value{}
	}
	for _, i := range p {
		if v = reflect.Indirect(v); !v.IsValid() {
			return v
		}
		v = v.Field(i)
	}
	return reflect.Indirect(v)
}

// Make is Get, but allocates the nil pointers on the way.
func (p Path) Make(v reflect.Value) reflect.Value {
	for _, i := range p {
		v = allocate(v).Field(i)
	}
	return allocate(v)
}

func allocate(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return reflect.Indirect(v)
}
