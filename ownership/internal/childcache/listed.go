package childcache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
)

// Listed is a kind that is watched and pruned.
type Listed struct {
	*kinds.Kind
	// prototype and list give the Go form in which it is cached.
	prototype client.Object
	list      client.ObjectList
	optional  bool

	answered atomic.Bool // the client has answered a read, so its cache, if any, is filled
	stalled  atomic.Bool // the client's cache did not fill in time
}

// Add lists obj's kind. One that is listed already may be added again as optional.
func (r *Reader) Add(obj client.Object, optional bool) error {
	if kinds.IsNil(obj) {
		return errors.New("the object is nil")
	}
	kind, err := r.Kinds.Of(obj)
	if err != nil {
		return err
	}
	if earlier := r.Listed(kinds.Key{Kind: kind.ID}); earlier != nil {
		if !optional || earlier.optional || earlier.Kind != kind {
			return fmt.Errorf("%s is listed twice", kind.ID)
		}
		earlier.optional = true
		return nil
	}
	list, err := kind.EmptyList(r.client.Scheme(), obj)
	if err != nil {
		return err
	}
	r.listed = append(r.listed, &Listed{Kind: kind, prototype: kind.Empty(obj), list: list, optional: optional})
	return nil
}

// AllListed returns the kinds that were added.
func (r *Reader) AllListed() []*Listed { return r.listed }

// Listed returns the listed version of key's kind, or nil.
func (r *Reader) Listed(key kinds.Key) *Listed {
	for _, l := range r.listed {
		if l.ID == key.Kind {
			return l
		}
	}
	return nil
}

// Ref says where and how a child is read.
type Ref struct {
	Kind *kinds.Kind
	Key  kinds.Key
	// Form is an object of the Go type in which it is read.
	Form   client.Object
	listed *Listed
}

// Ref returns the Ref of a child whose content is to be read. Outside a cache it is read in obj's Go type.
func (r *Reader) Ref(kind *kinds.Kind, key kinds.Key, obj client.Object) Ref {
	ref := Ref{Kind: kind, Key: key, Form: obj}
	if l := r.Listed(key); l != nil && l.Kind == kind {
		ref.listed = l
		if !kinds.IsMetadata(l.prototype) {
			ref.Form = l.prototype
		}
	}
	return ref
}

// Ref returns the Ref of a child as it is cached, which may be only its metadata.
func (l *Listed) Ref(key kinds.Key) Ref {
	return Ref{Kind: l.Kind, Key: key, Form: l.prototype, listed: l}
}

// Watched reports whether the child is of a listed kind, in the listed version.
func (r Ref) Watched() bool { return r.listed != nil }

func (r Ref) cached() bool { return r.listed != nil && kinds.SameForm(r.Form, r.listed.prototype) }

// Namespaced reports whether a kind's objects have a namespace. namespace is that of one of them.
func (r *Reader) Namespaced(kind *kinds.Kind, namespace string) (bool, error) {
	if served, known := r.servedBySource(kind); known && !served {
		return false, NoSuchKind(kind)
	}
	if known, ok := r.scopes.Load(kind); ok {
		return known.(bool), nil
	}
	namespaced, err := apiutil.IsGVKNamespaced(kind.GVK, r.client.RESTMapper())
	switch {
	case err == nil:
		r.scopes.Store(kind, namespaced)
	case r.IsFake(kind):
		return guessNamespaced(kind, namespace), nil
	case meta.IsNoMatchError(err):
		return false, NoSuchKind(kind)
	}
	return namespaced, err
}

// Labelled returns the objects of one kind that carry owner's label, in its namespace or everywhere. With
// preferLive it asks the API server if it may.
func (r *Reader) Labelled(ctx context.Context, l *Listed, owner marks.Owner, everywhere, preferLive bool) ([]View, error) {
	namespaced, err := r.Namespaced(l.Kind, owner.GetNamespace())
	switch {
	case meta.IsNoMatchError(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !namespaced && owner.GetNamespace() != "" && !everywhere:
		return nil, nil
	}
	opts := []client.ListOption{client.MatchingLabels{r.names.OwnerLabel: owner.ID}, unwaited}
	if !everywhere {
		opts = append(opts, client.InNamespace(owner.GetNamespace()))
	}
	if preferLive {
		// A controller that is confined to some namespaces may not list them all, but its cache can.
		if views, err := r.listLive(ctx, l, opts); !apierrors.IsForbidden(err) {
			return views, err
		}
		if r.Indexes(owner) {
			return nil, nil
		}
	}
	list := l.list.DeepCopyObject().(client.ObjectList)
	err = l.throughClient(ctx, func(ctx context.Context) error {
		return r.client.List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...)
	})
	if errors.Is(err, errNoCache) {
		return r.listLive(ctx, l, opts)
	}
	return viewsOf(list, false, err)
}

func (r *Reader) listLive(ctx context.Context, l *Listed, opts []client.ListOption) ([]View, error) {
	if reader := r.apiReader(); reader != nil {
		list := l.list.DeepCopyObject().(client.ObjectList)
		return viewsOf(list, true, reader.List(ctx, list, opts...))
	}
	list, err := r.ListLive(ctx, l.Kind, opts...)
	return viewsOf(list, true, err)
}

// ListLive lists any kind from the API server.
func (r *Reader) ListLive(ctx context.Context, kind *kinds.Kind, opts ...client.ListOption) (*unstructured.UnstructuredList, error) {
	reader := r.apiReader()
	if reader == nil {
		reader = r.client
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GVK.GroupVersion().WithKind(kind.GVK.Kind + "List"))
	return list, reader.List(ctx, list, append(opts, unwaited)...)
}

// viewsOf takes a 404 for an empty list: the kind's CRD has gone, and its objects with it.
func viewsOf(list client.ObjectList, isLive bool, err error) (views []View, _ error) {
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		views = append(views, View{Object: item.(client.Object), Live: isLive})
		return nil
	})
	return views, err
}
