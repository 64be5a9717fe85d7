package references

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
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

// Targets reads the objects that are referred to, and keeps their content for as long as they are.
type Targets struct {
	index   *Index
	form    client.Object
	mapping atomic.Pointer[meta.RESTMapping]
	store   atomic.Pointer[store] // nil unless Start has succeeded and its context lasts
}

// NewTargets returns Targets that reads objects in form's Go type.
func NewTargets(index *Index, form client.Object) *Targets { return &Targets{index: index, form: form} }

// Start watches the targets and their referrers until ctx ends. It returns once both have synced.
func (t *Targets) Start(ctx context.Context, q childcache.Queue, waitingFor func(kind string)) error {
	if err := t.index.Start(ctx, waitingFor); err != nil {
		return err
	}
	mapping, namespaced, err := t.scope()
	if err != nil {
		return err
	}
	s, err := t.newStore(ctx, q, mapping.Resource)
	if err != nil {
		return err
	}
	waitingFor(t.index.referrerKind.ID.String())
	referrers := source.Kind(t.index.cluster.GetCache(), t.index.referrer, t.releaseHandler(s, namespaced))
	if err := referrers.Start(ctx, q); err != nil {
		return err
	}
	if err := referrers.WaitForSync(ctx); err != nil {
		return err
	}

	waitingFor(t.index.targetKind.ID.String())
	everywhere := s.watch(metav1.NamespaceAll)
	goByNamespace := func(err error) bool { return namespaced && apierrors.IsForbidden(err) }
	switch err := everywhere.await(ctx, goByNamespace); {
	case err == nil:
		s.everywhere = everywhere
	case goByNamespace(err):
		everywhere.stop()
	default:
		return err
	}
	t.store.Store(s)
	context.AfterFunc(ctx, func() { t.store.Store(nil) })
	return nil
}

// newStore returns a store whose watches wake the referrers of what changes.
func (t *Targets) newStore(ctx context.Context, q childcache.Queue, resource schema.GroupVersionResource) (*store, error) {
	api, err := metadata.NewForConfigAndClient(t.index.cluster.GetConfig(), t.index.cluster.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	s := &store{fetch: t.fetch, namespaces: map[string]*namespace{}}
	s.isReferredTo = func(key client.ObjectKey) bool { return t.index.isReferredTo(ctx, key) }
	changed := func(key client.ObjectKey, deleted bool) {
		if deleted {
			s.deleted(key)
		}
		for _, request := range t.index.referrersOf(ctx, key) {
			q.Add(request)
		}
	}
	s.watch = func(namespace string) *versions {
		return watchVersions(ctx, api.Resource(resource).Namespace(namespace), changed)
	}
	return s, nil
}

// releaseHandler releases the targets that a referrer has stopped referring to.
func (t *Targets) releaseHandler(s *store, namespaced bool) handler.EventHandler {
	release := func(referrer client.Object, kept []client.ObjectKey) {
		for _, key := range t.index.targetsOf(referrer, namespaced) {
			if !slices.Contains(kept, key) {
				s.release(key)
			}
		}
	}
	return handler.Funcs{
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ childcache.Queue) {
			release(e.ObjectOld, t.index.targetsOf(e.ObjectNew, namespaced))
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ childcache.Queue) { release(e.Object, nil) },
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
	if s := t.store.Load(); s != nil {
		return s.get(ctx, key)
	}
	return t.fetch(ctx, key)
}

// fetch returns nil if there is no such object.
func (t *Targets) fetch(ctx context.Context, key client.ObjectKey) (client.Object, error) {
	obj := t.index.targetKind.Empty(t.form)
	if err := t.index.cluster.GetAPIReader().Get(ctx, key, obj, live.Unwaited(true)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// Len returns how many targets' content is held.
func (t *Targets) Len() int {
	if s := t.store.Load(); s != nil {
		return s.len()
	}
	return 0
}
