// Package references follows the objects that others refer to by name, such as the Secret in a spec.
package references

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Index finds the referrers of a target, through a field index in a cluster's cache.
type Index struct {
	cluster  cluster.Cluster
	referrer client.Object
	list     client.ObjectList
	field    string
	refs     func(client.Object) []client.ObjectKey

	referrerKind, targetKind *kinds.Kind
}

// NewIndex returns an Index from objects of referrer's kind to those of target's.
func NewIndex[T client.Object](cl cluster.Cluster, referrer T, target client.Object, refs func(T) []client.ObjectKey) (*Index, error) {
	if kinds.IsNil(cl) || kinds.IsNil(referrer) || kinds.IsNil(target) || refs == nil {
		return nil, errors.New("an argument is nil")
	}
	referrerGVK, referrerErr := apiutil.GVKForObject(referrer, cl.GetScheme())
	targetGVK, targetErr := apiutil.GVKForObject(target, cl.GetScheme())
	if err := errors.Join(referrerErr, targetErr); err != nil {
		return nil, err
	}
	x := &Index{
		cluster: cl, referrer: referrer, referrerKind: kinds.New(referrerGVK), targetKind: kinds.New(targetGVK),
		// The name is unique, since a kind may refer to the same one through several fields.
		field: "ownership.references." + rand.Text(),
		refs:  func(obj client.Object) []client.ObjectKey { return refs(obj.(T)) },
	}
	var err error
	x.list, err = x.referrerKind.EmptyList(cl.GetScheme(), referrer)
	return x, err
}

// Start adds the field index, once both kinds are served.
func (x *Index) Start(ctx context.Context, waitingFor func(kind string)) error {
	waitingFor(x.targetKind.ID.String())
	namespaced, err := awaitScope(ctx, x.cluster.GetRESTMapper(), x.targetKind.GVK)
	if err != nil {
		return err
	}
	waitingFor(x.referrerKind.ID.String())
	if _, err := awaitScope(ctx, x.cluster.GetRESTMapper(), x.referrerKind.GVK); err != nil {
		return err
	}
	err = x.cluster.GetFieldIndexer().IndexField(ctx, x.referrer, x.field, func(obj client.Object) (values []string) {
		for _, key := range x.targetsOf(obj, namespaced) {
			values = append(values, key.String())
		}
		return values
	})
	waitingFor(x.targetKind.ID.String())
	return err
}

// targetsOf gives a key with no namespace the referrer's, and leaves out one with no name.
func (x *Index) targetsOf(referrer client.Object, namespaced bool) (keys []client.ObjectKey) {
	for _, key := range x.refs(referrer) {
		key.Namespace = cmp.Or(key.Namespace, referrer.GetNamespace())
		if !namespaced {
			key.Namespace = ""
		}
		if key.Name != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// Referrers returns a request for each object that refers to target.
func (x *Index) Referrers(ctx context.Context, target client.Object) []reconcile.Request {
	return x.referrersOf(ctx, client.ObjectKeyFromObject(target))
}

func (x *Index) referrersOf(ctx context.Context, key client.ObjectKey) (requests []reconcile.Request) {
	list, err := x.listReferrers(ctx, key)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot find the objects that refer to a changed one", "target", key)
	}
	return requests
}

func (x *Index) isReferredTo(ctx context.Context, target client.ObjectKey) bool {
	list, err := x.listReferrers(ctx, target, client.Limit(1))
	return err == nil && meta.LenList(list) > 0
}

func (x *Index) listReferrers(ctx context.Context, target client.ObjectKey, opts ...client.ListOption) (client.ObjectList, error) {
	list := x.list.DeepCopyObject().(client.ObjectList)
	opts = append(opts, client.MatchingFields{x.field: target.String()}, client.UnsafeDisableDeepCopy)
	return list, x.cluster.GetCache().List(ctx, list, opts...)
}

// awaitScope reports whether a kind is namespaced. Like controller-runtime's own sources, it waits for
// a CRD that is still being installed.
func awaitScope(ctx context.Context, mapper meta.RESTMapper, gvk schema.GroupVersionKind) (namespaced bool, err error) {
	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		var err error
		namespaced, err = apiutil.IsGVKNamespaced(gvk, mapper)
		return err == nil, nil
	})
	return namespaced, err
}
