package reconciletest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// viewCache is a manager's cache on top of a view. It holds the run's objects. Others, which never
// change, are read live when asked for by name, by namespace or by a cluster-scoped kind: a list of
// all namespaces would bring in those of parallel tests.
type viewCache struct {
	*server
	view    *view
	options cache.Options
	byKind  map[schema.GroupKind]cache.ByObject
	onRead  func(key) // the key of a list has no name

	mu        sync.Mutex
	informers map[form]*informer
	listeners []*listener
	broken    chan error // why an informer could not be had
}

// form is a kind in one Go representation: typed, unstructured or metadata. Each has its own informer.
type form struct {
	gvk    schema.GroupVersionKind
	goType reflect.Type
}

func newViewCache(srv *server, w *world, options cache.Options) (*viewCache, error) {
	c := &viewCache{
		server: srv, options: options, onRead: func(key) {}, broken: make(chan error, 1),
		byKind: map[schema.GroupKind]cache.ByObject{}, informers: map[form]*informer{},
	}
	for obj, settings := range options.ByObject {
		gvk, err := apiutil.GVKForObject(obj, srv.scheme)
		if err != nil {
			return nil, fmt.Errorf("in Options.Cache.ByObject: %w", err)
		}
		c.byKind[gvk.GroupKind()] = settings
	}
	c.view = &view{world: w, selects: c.selects, objects: map[key]*unstructured.Unstructured{}}
	return c, nil
}

func (c *viewCache) settings(kind schema.GroupKind) cache.ByObject {
	s := c.byKind[kind]
	if s.Label == nil {
		s.Label = c.options.DefaultLabelSelector
	}
	if s.Field == nil {
		s.Field = c.options.DefaultFieldSelector
	}
	if s.Transform == nil {
		s.Transform = c.options.DefaultTransform
	}
	return s
}

func (c *viewCache) selects(obj *unstructured.Unstructured) bool {
	s := c.settings(keyOf(obj).kind)
	return isSelected(obj, s.Label, s.Field)
}

// isSelected applies the selectors of a watch, which may be nil.
func isSelected(obj *unstructured.Unstructured, byLabel labels.Selector, byField fields.Selector) bool {
	if byLabel != nil && !byLabel.Matches(labels.Set(obj.GetLabels())) {
		return false
	}
	if byField == nil {
		return true
	}
	values := fields.Set{}
	for _, req := range byField.Requirements() {
		if value, found, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(req.Field, ".")...); found {
			values[req.Field] = fmt.Sprint(value)
		}
	}
	return byField.Matches(values)
}

func (c *viewCache) Get(ctx context.Context, name client.ObjectKey, out client.Object, _ ...client.GetOption) error {
	inf, err := c.informerFor(out)
	if err != nil {
		return err
	}
	k := key{inf.gvk.GroupKind(), name.Namespace, name.Name}
	if !inf.namespaced {
		k.namespace = ""
	}
	c.onRead(k)
	var stored *unstructured.Unstructured
	switch _, known := c.view.world.get(k); {
	case k.name == "", inf.namespaced && k.namespace == "":
	case known, k.namespace == c.namespace && !isEvent(k.kind):
		if found := c.view.read(k); len(found) > 0 {
			stored = found[0]
		}
	default:
		if stored, err = c.fetch(ctx, inf.gvk, k); err != nil {
			return err
		}
	}
	if stored == nil || !c.selects(stored) {
		return apierrors.NewNotFound(schema.GroupResource{Group: inf.gvk.Group, Resource: inf.gvk.Kind}, name.Name)
	}
	obj, err := inf.decode(ctx, stored)
	if err != nil {
		return err
	}
	reflect.ValueOf(out).Elem().Set(reflect.ValueOf(obj).Elem())
	return nil
}

func (c *viewCache) List(ctx context.Context, out client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	if options.Continue != "" {
		return errors.New("continue list option is not supported by the cache")
	}
	inf, err := c.informerForList(out)
	if err != nil {
		return err
	}
	matchesFields, err := inf.matcher(options.FieldSelector)
	if err != nil {
		return err
	}
	c.onRead(key{kind: inf.gvk.GroupKind(), namespace: options.Namespace})
	candidates, err := c.candidates(ctx, inf, options.Namespace)
	if err != nil {
		return err
	}
	var items []runtime.Object
	for _, stored := range candidates {
		if options.LabelSelector != nil && !options.LabelSelector.Matches(labels.Set(stored.GetLabels())) {
			continue
		}
		obj, err := inf.decode(ctx, stored)
		if err != nil {
			return err
		}
		if matchesFields(obj) && (options.Limit <= 0 || int64(len(items)) < options.Limit) {
			items = append(items, obj)
		}
	}
	out.SetContinue("continue-not-supported")
	return meta.SetList(out, items)
}

func (c *viewCache) candidates(ctx context.Context, inf *informer, namespace string) ([]*unstructured.Unstructured, error) {
	found := slices.DeleteFunc(c.view.read(key{kind: inf.gvk.GroupKind(), namespace: namespace}), func(obj *unstructured.Unstructured) bool {
		return namespace != "" && obj.GetNamespace() != namespace
	})
	if isEvent(inf.gvk.GroupKind()) {
		namespace = cmp.Or(namespace, c.namespace)
	} else if namespace == c.namespace || inf.namespaced == (namespace == "") {
		// An object without a namespace is in no namespace's list.
		return found, nil
	}
	others := &unstructured.UnstructuredList{}
	others.SetGroupVersionKind(inf.gvk.GroupVersion().WithKind(inf.gvk.Kind + "List"))
	if err := c.live.List(ctx, others, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	for i := range others.Items {
		obj := &others.Items[i]
		if _, known := c.view.world.get(keyOf(obj)); !known && c.selects(obj) {
			found = append(found, obj)
		}
	}
	return found, nil
}

// matcher evaluates a field selector as an informer cache does: exact matches on indexed fields only.
func (i *informer) matcher(selector fields.Selector) (func(client.Object) bool, error) {
	var tests []func(client.Object) bool
	if selector != nil {
		i.cache.mu.Lock()
		defer i.cache.mu.Unlock()
		for _, req := range selector.Requirements() {
			if req.Operator != selection.Equals && req.Operator != selection.DoubleEquals {
				return nil, errors.New("non-exact field matches are not supported by the cache")
			}
			index := i.indexes[req.Field]
			if index == nil {
				return nil, fmt.Errorf("index with name field:%s does not exist; register it in Scenario.Setup", req.Field)
			}
			tests = append(tests, func(obj client.Object) bool { return slices.Contains(index(obj), req.Value) })
		}
	}
	return func(obj client.Object) bool {
		return !slices.ContainsFunc(tests, func(test func(client.Object) bool) bool { return !test(obj) })
	}, nil
}

func (c *viewCache) IndexField(_ context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	inf, err := c.informerFor(obj)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if inf.indexes[field] != nil {
		return fmt.Errorf("indexer conflict: map[field:%s:{}]", field)
	}
	inf.indexes[field] = extract
	return nil
}

func (c *viewCache) GetInformer(_ context.Context, obj client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	inf, err := c.informerFor(obj)
	if err != nil {
		// A source retries this error for minutes, so the start of the process is told at once.
		select {
		case c.broken <- err:
		default:
		}
		return nil, err
	}
	return inf, nil
}

func (c *viewCache) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, _ ...cache.InformerGetOption) (cache.Informer, error) {
	obj, err := c.newObject(gvk)
	if err != nil {
		return nil, err
	}
	return c.GetInformer(ctx, obj)
}

func (c *viewCache) RemoveInformer(_ context.Context, obj client.Object) error {
	inf, err := c.informerFor(obj)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.informers, inf.form)
	c.listeners = slices.DeleteFunc(c.listeners, func(l *listener) bool { return l.informer == inf })
	return nil
}

func (c *viewCache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func (c *viewCache) WaitForCacheSync(context.Context) bool { return true }

func (c *viewCache) informerFor(obj runtime.Object) (*informer, error) {
	gvk, err := apiutil.GVKForObject(obj, c.scheme)
	if err != nil {
		return nil, err
	}
	f := form{gvk, reflect.TypeOf(obj)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.informers[f] == nil {
		namespaced, err := apiutil.IsGVKNamespaced(gvk, c.mapper())
		if err != nil {
			return nil, err
		}
		c.storedAs(gvk)
		c.informers[f] = &informer{form: f, cache: c, namespaced: namespaced, indexes: map[string]client.IndexerFunc{}}
	}
	return c.informers[f], nil
}

func (c *viewCache) informerForList(list client.ObjectList) (*informer, error) {
	gvk, err := apiutil.GVKForObject(list, c.scheme)
	if err != nil {
		return nil, err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	var item client.Object
	switch list.(type) {
	case runtime.Unstructured:
		item = &unstructured.Unstructured{}
	case *metav1.PartialObjectMetadataList:
		item = &metav1.PartialObjectMetadata{}
	default:
		if item, err = c.newObject(gvk); err != nil {
			return nil, err
		}
	}
	item.GetObjectKind().SetGroupVersionKind(gvk)
	return c.informerFor(item)
}

func (c *viewCache) newObject(gvk schema.GroupVersionKind) (client.Object, error) {
	made, err := c.scheme.New(gvk)
	if err != nil {
		return nil, err
	}
	obj, ok := made.(client.Object)
	if !ok {
		return nil, fmt.Errorf("%s has no object metadata", gvk)
	}
	return obj, nil
}

// freshReader serves the reads of steps and stand-ins from memory, except what only the server can select.
type freshReader struct{ *viewCache }

func (r freshReader) List(ctx context.Context, out client.ObjectList, opts ...client.ListOption) error {
	if options := (&client.ListOptions{}).ApplyOptions(opts); options.FieldSelector != nil || options.Limit > 0 || options.Raw != nil {
		return r.live.List(ctx, out, opts...)
	}
	defer out.SetContinue("")
	return r.viewCache.List(ctx, out, opts...)
}
