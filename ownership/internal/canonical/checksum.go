package canonical

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/fields"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Checksum returns a hash of obj's name and content. It ends up in pod templates, so a change to it restarts Pods.
func Checksum(obj client.Object) string {
	e := newEncoder(true, false)
	defer e.release()
	e.string(obj.GetName())
	switch kind := kinds.Guess(obj); {
	case kinds.IsMetadata(obj):
		// Its content is unknown, so every new version counts as a change.
		e.string(string(obj.GetUID()))
		e.string(obj.GetResourceVersion())
	case kind == schema.GroupKind{Kind: "Secret"}:
		e.string(obj.GetNamespace())
		e.data(FoldStringData(obj))
	case kind == schema.GroupKind{Kind: "ConfigMap"}:
		e.data(obj)
	default:
		e.content(obj, false)
	}
	return ShortHash(e.buf)
}

// data writes the keys and values of a ConfigMap or Secret.
func (e *encoder) data(obj client.Object) {
	for _, name := range [...]string{"data", "binaryData"} {
		path, _ := fields.Find(reflect.TypeOf(obj), name)
		data := path.Get(reflect.ValueOf(obj))
		if u, ok := obj.(runtime.Unstructured); ok {
			data = reflect.ValueOf(u.UnstructuredContent()[name])
		}
		empty := data.Kind() == reflect.Map && data.Len() == 0
		if data.IsValid() && !empty {
			e.key(name)
			e.dynamic(data.Interface())
		}
	}
}
