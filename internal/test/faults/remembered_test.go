package faults

import (
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

// collectGarbage does the garbage collector's work, for a namespace in which no App is left.
func (w *world) collectGarbage(kinds ...client.Object) {
	for _, kind := range kinds {
		require.NoError(w.t, w.client.DeleteAllOf(w.t.Context(), kind))
	}
}

// requireNothingRemembered ends o, whose Apps are all gone, and searches its Loop and its Children for them.
func (o *operator) requireNothingRemembered() {
	t := o.t
	o.collectGarbage(&corev1.ConfigMap{}, &corev1.Secret{})

	// Events and passes keep their order: once one more App has had its children repaired, the earlier
	// deletions have been dealt with. That App also shows that the search can find something.
	const witness = "app-999"
	o.create(witness)
	o.awaitConvergence()
	for _, child := range []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}} {
		o.collectGarbage(child)
		o.awaitConvergence()
	}
	o.awaitRest()
	var (
		apps       testapi.AppList
		configMaps corev1.ConfigMapList
		secrets    corev1.SecretList
	)
	for _, list := range []client.ObjectList{&apps, &configMaps, &secrets} {
		require.NoError(t, o.client.List(t.Context(), list))
	}
	allowed := sets.New(witness)
	for _, obj := range []metav1.Object{&apps.Items[0], &configMaps.Items[0], &secrets.Items[0]} {
		allowed.Insert(string(obj.GetUID()))
	}
	onlyTheWitness := func(t assert.TestingT, root any) {
		s := search{found: sets.New[string](), seen: sets.New[address]()}
		s.walk(reflect.ValueOf(root))
		assert.NotEmpty(t, s.found, "the search is blind to what %T remembers", root)
		assert.Empty(t, sets.List(s.found.Difference(allowed)), "%T remembers deleted objects", root)
	}
	if o.losesWatches {
		// No event comes for a child that was made and pruned while its watch was down. Its record lasts a minute.
		o.eventually("records to expire", func(t assert.TestingT) { onlyTheWitness(t, o.children) })
	}
	require.NoError(t, o.exit())
	onlyTheWitness(t, o.loop)
	onlyTheWitness(t, o.children)
}

var nameOrUID = regexp.MustCompile(`app-\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

type address struct {
	reflect.Type
	at uintptr
}

// search collects the names and UIDs that a value leads to, whatever its fields are called.
type search struct {
	found sets.Set[string]
	seen  sets.Set[address]
}

func (s search) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		s.found.Insert(nameOrUID.FindAllString(v.String(), -1)...)
	case reflect.Pointer:
		if a := (address{v.Type(), v.Pointer()}); !s.seen.Has(a) {
			s.seen.Insert(a)
			s.walk(v.Elem())
		}
	case reflect.Interface:
		s.walk(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			s.walk(v.Index(i))
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			s.walk(entry.Key())
			s.walk(entry.Value())
		}
	case reflect.Struct:
		s.walkStruct(v)
	}
}

func (s search) walkStruct(v reflect.Value) {
	if v.Type() == reflect.TypeFor[sync.Map]() && v.CanAddr() {
		for key, value := range (*sync.Map)(v.Addr().UnsafePointer()).Range {
			s.walk(reflect.ValueOf(key))
			s.walk(reflect.ValueOf(value))
		}
	}
	// The library's own types and the data that they hold, but not the client, the cache or the recorder.
	for _, prefix := range []string{
		"github.com/reconcilekit/reconcilekit/", "k8s.io/api/", "k8s.io/apimachinery/pkg/apis/", "k8s.io/apimachinery/pkg/types",
		"sigs.k8s.io/controller-runtime/pkg/reconcile",
	} {
		if path := v.Type().PkgPath(); path == "" || strings.HasPrefix(path, prefix) {
			s.walkFields(v)
			return
		}
	}
}

// walkFields takes the struct's mutexes, as a timer may still be at work.
func (s search) walkFields(v reflect.Value) {
	for i := range v.NumField() {
		if f := v.Field(i); f.Type() == reflect.TypeFor[sync.Mutex]() && f.CanAddr() {
			mu := (*sync.Mutex)(f.Addr().UnsafePointer())
			mu.Lock()
			defer mu.Unlock()
		}
	}
	for i := range v.NumField() {
		s.walk(v.Field(i))
	}
}
