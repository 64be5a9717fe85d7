package references

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

const reasonMissing = "ReferenceMissing"

// Targets keeps the content of the objects that are referred to, for as long as they are.
type Targets struct {
	index    *Index
	form     client.Object
	mapping  atomic.Pointer[meta.RESTMapping]
	versions atomic.Pointer[versions] // nil unless Start has succeeded and its context lasts

	mu      sync.Mutex
	content map[client.ObjectKey]*content
}

// content is one target. Its lock is held during a GET, so that passes which need the same target share one.
type content struct {
	mu  sync.Mutex
	obj client.Object // nil if it is missing
	// readAt is the version that the watch showed before the GET, which may have returned a later one.
	readAt string
}

// NewTargets returns Targets that reads objects in form's Go type.
func NewTargets(index *Index, form client.Object) *Targets {
	return &Targets{index: index, form: form, content: map[client.ObjectKey]*content{}}
}

// Start watches the targets and their referrers until ctx ends. It returns once both have synced.
func (t *Targets) Start(ctx context.Context, q childcache.Queue, waitingFor func(kind string)) error {
	if err := t.index.Start(ctx, waitingFor); err != nil {
		return err
	}
	cl := t.index.cluster
	mapping, namespaced, err := t.scope()
	if err != nil {
		return err
	}
	api, err := metadata.NewForConfigAndClient(cl.GetConfig(), cl.GetHTTPClient())
	if err != nil {
		return err
	}
	referrers := source.Kind(cl.GetCache(), t.index.referrer, t.releaseHandler(namespaced))
	if err := referrers.Start(ctx, q); err != nil {
		return err
	}
	if err := referrers.WaitForSync(ctx); err != nil {
		return err
	}
	v := &versions{ctx: ctx, client: api, resource: mapping.Resource, informers: map[string]toolscache.SharedIndexInformer{}}
	v.changed = func(target client.Object, deleted bool) {
		if deleted {
			t.drop(client.ObjectKeyFromObject(target))
		}
		for _, request := range t.index.Referrers(ctx, target) {
			q.Add(request)
		}
	}
	if err := v.start(namespaced); err != nil {
		return err
	}
	t.versions.Store(v)
	context.AfterFunc(ctx, func() { t.versions.Store(nil) })
	return nil
}

// releaseHandler drops the content that the last referrer has stopped referring to.
func (t *Targets) releaseHandler(namespaced bool) handler.EventHandler {
	release := func(ctx context.Context, referrer client.Object, kept []client.ObjectKey) {
		for _, key := range t.index.targetsOf(referrer, namespaced) {
			if !slices.Contains(kept, key) && !t.index.isReferredTo(ctx, key) {
				t.drop(key)
			}
		}
	}
	return handler.Funcs{
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, _ childcache.Queue) {
			release(ctx, e.ObjectOld, t.index.targetsOf(e.ObjectNew, namespaced))
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ childcache.Queue) { release(ctx, e.Object, nil) },
	}
}

func (t *Targets) scope() (mapping *meta.RESTMapping, namespaced bool, err error) {
	if mapping = t.mapping.Load(); mapping == nil {
		kind := t.index.targetKind
		if mapping, err = t.index.cluster.GetRESTMapper().RESTMapping(*kind.ID, kind.GVK.Version); err != nil {
			return nil, false, err
		}
		t.mapping.Store(mapping)
	}
	return mapping, mapping.Scope.Name() == meta.RESTScopeNameNamespace, nil
}

// Get returns copies of referrer's targets, or a Wait that names the missing ones.
func (t *Targets) Get(ctx context.Context, referrer client.Object) ([]client.Object, error) {
	_, namespaced, err := t.scope()
	if err != nil {
		return nil, err
	}
	var found []client.Object
	var missing []string
	for _, key := range t.index.targetsOf(referrer, namespaced) {
		name := kinds.Key{Kind: t.index.targetKind.ID, Namespace: key.Namespace, Name: key.Name}
		if namespaced && key.Namespace == "" {
			return nil, outcome.Blocked("", fmt.Errorf("the reference to %s has no namespace, and its object has none to give it", name))
		}
		switch obj, err := t.get(ctx, key); {
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", name, err)
		case obj != nil:
			found = append(found, obj.DeepCopyObject().(client.Object))
		case !slices.Contains(missing, name.String()):
			missing = append(missing, name.String())
		}
	}
	if len(missing) > 0 {
		return nil, outcome.Wait(reasonMissing, "waiting for %s to be created", strings.Join(missing, ", "))
	}
	return found, nil
}

func (t *Targets) get(ctx context.Context, key client.ObjectKey) (client.Object, error) {
	v := t.versions.Load()
	if v == nil {
		return t.fetch(ctx, key)
	}
	version, known := v.of(key)
	switch {
	case !known:
		return t.fetch(ctx, key)
	case version == "":
		return nil, nil
	}
	c := t.entry(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCurrent(version) {
		return c.obj, nil
	}
	obj, err := t.fetch(ctx, key)
	if err == nil {
		c.obj, c.readAt = obj, version
	}
	// The referrer may be a stale copy of one that has gone, and then no event would free this.
	if !t.index.isReferredTo(ctx, key) {
		t.drop(key)
	}
	return obj, err
}

func (c *content) isCurrent(watched string) bool {
	if watched == c.readAt {
		return true
	}
	if c.obj == nil {
		return false
	}
	return watched == c.obj.GetResourceVersion() || live.Older(watched, c.obj.GetResourceVersion())
}

// fetch returns nil if there is no such object.
func (t *Targets) fetch(ctx context.Context, key client.ObjectKey) (client.Object, error) {
	obj := t.index.targetKind.Empty(t.form)
	if err := t.index.cluster.GetAPIReader().Get(ctx, key, obj, live.Unwaited(true)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

func (t *Targets) entry(key client.ObjectKey) *content {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.content[key] == nil {
		t.content[key] = &content{}
	}
	return t.content[key]
}

func (t *Targets) drop(key client.ObjectKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.content, key)
}

// Len returns how many targets' content is held.
func (t *Targets) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.content)
}
