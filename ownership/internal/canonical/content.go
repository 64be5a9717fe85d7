package canonical

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// encode writes, as one JSON object, the part of obj that an author decides: its content, labels,
// annotations, finalizers and owner references. If like is not nil, only the labels and annotations
// that like has are written. The caller releases the encoder.
func (c Codec) encode(obj, like client.Object, sparse bool) *encoder {
	e := newEncoder(sparse, !c.Kind.Builtin)
	e.raw("{")
	e.section("metadata", '{', '}', func() {
		for _, field := range [...]string{"annotations", "labels"} {
			e.section(field, '{', '}', func() { c.encodeTags(e, field, obj, like) })
		}
		e.section("finalizers", '[', ']', func() {
			for _, name := range finalizersOf(obj) {
				e.string(name)
				e.raw(",")
			}
		})
		e.section("ownerReferences", '[', ']', func() {
			refs := obj.GetOwnerReferences()
			for i := range refs {
				if c.Marks == nil || !c.Marks.RefersToOwner(&refs[i]) {
					e.dynamic(&refs[i])
					e.raw(",")
				}
			}
		})
	})
	e.content(c.Stored(obj), !c.Kind.Builtin)
	e.end('}')
	return e
}

func (c Codec) encodeTags(e *encoder, field string, obj, like client.Object) {
	tags, err := tagsOf(obj, field)
	e.err = cmp.Or(e.err, err)
	wanted := tags
	if like != nil {
		wanted, _ = tagsOf(like, field)
	}
	keys := pushKeys(e, wanted)
	for _, key := range keys {
		isMark := c.Marks != nil && c.Marks.IsMark(key)
		if value, ok := tags[key]; ok && !isMark {
			e.key(key)
			e.string(value)
			e.raw(",")
		}
	}
	e.popKeys(keys)
}

// notContent are the top-level fields that do not say what an object should be.
var notContent = []string{"apiVersion", "kind", "metadata", "status"}

// content writes the members of obj other than notContent.
func (e *encoder) content(obj client.Object, custom bool) {
	if u, ok := obj.(runtime.Unstructured); ok {
		e.entries(u.UnstructuredContent(), notContent)
		return
	}
	v := reflect.ValueOf(obj).Elem()
	info := infoOf(v.Type())
	if info.marshals {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		e.err = cmp.Or(e.err, err)
		e.entries(fields, notContent)
		return
	}
	for i := range info.fields {
		if f := &info.fields[i]; !slices.Contains(notContent, f.Name) {
			// A custom resource gets the defaults inside its spec only if it has one.
			e.field(v, f, custom && f.Name == "spec")
		}
	}
}

// section writes a member that holds an object or an array, unless body leaves that empty.
func (e *encoder) section(name string, opening, closing byte, body func()) {
	before := len(e.buf)
	e.key(name)
	e.buf = append(e.buf, opening)
	start := len(e.buf)
	body()
	if len(e.buf) == start {
		e.buf = e.buf[:before]
		return
	}
	e.end(closing)
	e.raw(",")
}

// tagsOf returns obj's "labels" or "annotations". Unstructured's own getters silently return none if
// one value is not a string.
func tagsOf(obj client.Object, field string) (map[string]string, error) {
	u, ok := obj.(runtime.Unstructured)
	switch {
	case !ok && field == "labels":
		return obj.GetLabels(), nil
	case !ok:
		return obj.GetAnnotations(), nil
	}
	found, _, _ := unstructured.NestedFieldNoCopy(u.UnstructuredContent(), "metadata", field)
	tags, ok := stringMap(found)
	if !ok {
		return nil, fmt.Errorf("metadata.%s must map strings to strings", field)
	}
	return tags, nil
}

// finalizersOf also reads a []string in unstructured content, which Unstructured's own getter does not.
func finalizersOf(obj client.Object) []string {
	if u, ok := obj.(runtime.Unstructured); ok {
		found, _, _ := unstructured.NestedFieldNoCopy(u.UnstructuredContent(), "metadata", "finalizers")
		if names, ok := found.([]string); ok {
			return names
		}
	}
	return obj.GetFinalizers()
}

// stringMap reads a map of strings from unstructured content.
func stringMap(v any) (map[string]string, bool) {
	switch m := v.(type) {
	case nil:
		return nil, true
	case map[string]string:
		return m, true
	case map[string]any:
		out := make(map[string]string, len(m))
		for key, value := range m {
			text, ok := value.(string)
			if !ok && value != nil {
				return nil, false
			}
			out[key] = text
		}
		return out, true
	}
	return nil, false
}
