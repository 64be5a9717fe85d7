package ownership

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/specpool"
)

// Source watches Options.Kinds and OptionalKinds in cl's cache for the controller of owner's kind; pass it to the builder's
// WatchesRawSource in place of Owns. It starts one list and watch for each kind, shared with the rest of the manager.
//
// It wakes an owner when one of its children changes in any way or goes, and when an object that blocks
// one with ErrNotOwned does. The echo of this Children's own write wakes nobody, since the pass that wrote
// has seen the result. While it runs, Kinds are read from its cache, unstructured ones too, and Prune
// uses an index. A bad argument is reported when the controller starts.
func (c *Children) Source(cl cluster.Cluster, owner client.Object) source.SyncingSource {
	if !c.made() {
		return &childcache.SyncingSource{Name: "ownership.Source", Err: errNotMade}
	}
	return c.cache.Source(cl, owner)
}

// Serves reports whether the cluster has this kind now, in this version. Use it to leave out a child of
// one of Options.OptionalKinds.
//
// With Source it costs no request for such a kind, and every owner is woken when the answer changes, which is up
// to ten seconds after the CRD has come or gone. Otherwise it lists one object. On the fake client it asks the scheme.
func (c *Children) Serves(kind client.Object) (bool, error) {
	if !c.made() {
		return false, outcome.Blocked("", errNotMade)
	}
	if kinds.IsNil(kind) {
		return false, invalidChild(errors.New("the kind is nil"))
	}
	k, err := c.cache.Kinds.Of(kind)
	if err != nil {
		return false, invalidChild(err)
	}
	served, err := c.cache.Serves(k)
	if err != nil {
		return false, fmt.Errorf("asking whether %s is served: %w", k.ID, err)
	}
	return served, nil
}

// ChildCache is a manager's cache option for a kind of child. It saves memory in two ways: the cache holds only the
// objects that the Children called name has made, and those with the same fields share their managedFields and the
// equal parts of their specs. A restart still costs no request.
//
//	Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
//		&corev1.Secret{}: ownership.ChildCache("app.example.com"),
//	}}
//
// The manager's client then finds no other object of that kind, in any Go form. Read those with [References] or the
// manager's API reader. An object that is yet to be adopted costs one more write, which is refused, and a GET.
//
// For this kind it replaces the cache's DefaultLabelSelector and DefaultTransform. Do not use it for a kind that two
// Children share, or for one of OptionalKinds: a manager does not start if a kind in ByObject is absent.
//
// The cached managedFields have no times, and cannot be written back: an Update or a patch that carries them leaves
// the stored ones as they are.
func ChildCache(name string) cache.ByObject {
	// New refuses a bad name. Here it gives a selector that the API server refuses.
	isOurs, _ := labels.NewRequirement(marks.NewNames(name).OwnerLabel, selection.Exists, nil)
	compactor, specs := fieldset.NewCompactor(name), specpool.New()
	return cache.ByObject{
		Label: labels.NewSelector().Add(*isOurs),
		Transform: func(item any) (any, error) {
			if obj, ok := item.(client.Object); ok {
				// There is no shape for an object that has been here before, and that others may be reading by now.
				if shape := compactor.Compact(obj); shape != "" {
					specs.Share(obj, shape)
				}
			}
			return item, nil
		},
	}
}
