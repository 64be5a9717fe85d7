package ownership

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/references"
)

// References reads the objects that each T refers to, such as the Secrets that its spec names, and wakes it when
// one of them changes. Make it with [NewReferences]. It is safe for concurrent use.
type References[T, R client.Object] struct {
	source  *childcache.SyncingSource
	targets *references.Targets
}

// NewReferences follows what each T refers to, without caching every object of target's kind. Pass its
// [References.Source] to the builder's WatchesRawSource.
//
// refs lists what one T refers to, and must not change it. A key with no namespace means T's own, or none for a
// cluster-scoped target. A key with no name is ignored.
//
// It keeps the name and version of every object of target's kind, and the content of those that are referred to. It
// has a watch of its own, so the selectors of cl's cache hide nothing from it. That needs get, list and watch on the
// kind. If RBAC grants those only in some namespaces, it watches each namespace while a reference names it.
//
// It sends no request. A bad argument is reported by Get, and when the controller starts.
func NewReferences[T, R client.Object](cl cluster.Cluster, obj T, target R, refs func(T) []client.ObjectKey) *References[T, R] {
	r := &References[T, R]{source: &childcache.SyncingSource{Name: fmt.Sprintf("ownership.References from %T to %T", obj, target)}}
	index, err := references.NewIndex(cl, obj, target, refs)
	r.source.Err = err
	if err == nil {
		r.targets = references.NewTargets(index, target)
		r.source.SetUp = r.targets.Start
	}
	return r
}

// Source wakes each T when an object that it refers to is created, changed or deleted. It is for one controller.
func (r *References[T, R]) Source() source.SyncingSource { return r.checkedSource() }

// checkedSource has an Err if r cannot be used.
func (r *References[T, R]) checkedSource() *childcache.SyncingSource {
	if r == nil || r.source == nil {
		return &childcache.SyncingSource{Name: "ownership.References", Err: errors.New("it was not made by NewReferences")}
	}
	return r.source
}

// Get returns copies of the objects that obj refers to, in the order of refs. If some are missing it returns none,
// and a Wait that names them, with the reason ReferenceMissing.
//
// It sends one GET for each new version of an object. Until Source runs, it sends one for each object.
// Like a cache, it may be a moment behind the API server.
func (r *References[T, R]) Get(ctx context.Context, obj T) ([]R, error) {
	if src := r.checkedSource(); src.Err != nil {
		return nil, outcome.Blocked("", fmt.Errorf("%s: %w", src, src.Err))
	}
	if kinds.IsNil(obj) {
		return nil, outcome.Blocked(reasonInvalidOwner, errors.New("the object is nil"))
	}
	found, err := r.targets.Get(ctx, obj)
	var targets []R
	for _, target := range found {
		targets = append(targets, target.(R))
	}
	return targets, err
}

// ReferenceSource wakes each T that refers to an object of target's kind when that object is created,
// changed or deleted. Pass it to the builder's WatchesRawSource.
//
// refs lists what one T refers to, and must not change it. A key with no namespace means T's own, or
// none for a cluster-scoped target; a key with no name is ignored. The look-up uses a field index.
//
// It starts a list and watch of target's kind in cl's cache. With a *metav1.PartialObjectMetadata
// as target only metadata is cached, which suits Secrets. A bad argument is reported when the
// controller starts. If that cache holds only some of the kind, as with [ChildCache], use [NewReferences].
func ReferenceSource[T client.Object](cl cluster.Cluster, obj T, target client.Object, refs func(T) []client.ObjectKey) source.SyncingSource {
	index, err := references.NewIndex(cl, obj, target, refs)
	return &childcache.SyncingSource{
		Name: fmt.Sprintf("ownership.ReferenceSource from %T to %T", obj, target),
		Err:  err,
		SetUp: func(ctx context.Context, q childcache.Queue, waitingFor func(string)) error {
			if err := index.Start(ctx, waitingFor); err != nil {
				return err
			}
			targets := source.Kind(cl.GetCache(), target, handler.EnqueueRequestsFromMapFunc(index.Referrers))
			if err := targets.Start(ctx, q); err != nil {
				return err
			}
			return targets.WaitForSync(ctx)
		},
	}
}
