package reconciletest

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	claimProtection  = "kubernetes.io/pvc-protection"
	volumeProtection = "kubernetes.io/pv-protection"

	// patientLooks is how often a pass may find an object still being deleted, before it counts as waiting for that.
	patientLooks = 2
)

// isPolling counts a look at k, or at a kind if k has no name, and reports whether the pass is waiting for the collector.
func (r *run) isPolling(p *pass, k key) bool {
	if !r.anyAwaitsCollector(k) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.looks[k]++
	return p.looks[k] > patientLooks
}

func (r *run) anyAwaitsCollector(k key) bool {
	if k.name != "" {
		obj, _ := r.world.get(k)
		return obj != nil && awaitsCollector(obj)
	}
	return slices.ContainsFunc(r.world.all(), func(obj *unstructured.Unstructured) bool {
		return keyOf(obj).kind == k.kind && awaitsCollector(obj)
	})
}

// awaitsCollector is true of an object whose deletion has a step that finishDeletion takes.
func awaitsCollector(obj *unstructured.Unstructured) bool {
	ours := []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, claimProtection, volumeProtection}
	finalizers := obj.GetFinalizers()
	// Without a finalizer it is a Pod in its grace period, or a namespace.
	held := len(finalizers) == 0 || slices.ContainsFunc(finalizers, func(f string) bool { return slices.Contains(ours, f) })
	return isTerminating(obj) && held
}

func (r *run) collectDuringPass() {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.pass.Load() != nil {
		r.abort(r.collect(r.ctx))
	}
}

// collect does what kube-controller-manager and the kubelet do to finish deletions, until none is left.
func (r *run) collect(ctx context.Context) error {
	for version := -1; version != r.world.version(); {
		version = r.world.version()
		for _, listed := range r.world.all() {
			obj, _ := r.world.get(keyOf(listed))
			if obj == nil {
				continue
			}
			tend := r.collectIfOwnerless
			if obj.GetDeletionTimestamp() != nil {
				tend = r.finishDeletion
			}
			if isCRD(keyOf(obj)) {
				if err := r.followCRD(ctx, obj); err != nil {
					return err
				}
			}
			if err := client.IgnoreNotFound(tend(ctx, obj)); err != nil {
				return fmt.Errorf("collecting %s: %w", r.label(keyOf(obj)), err)
			}
		}
	}
	return nil
}

func (r *run) collectIfOwnerless(ctx context.Context, obj *unstructured.Unstructured) error {
	c := r.clients[byCollector]
	owners := obj.GetOwnerReferences()
	remaining := slices.DeleteFunc(slices.Clone(owners), func(ref metav1.OwnerReference) bool { return r.ownerIsGone(obj, ref) })
	ns, _ := r.world.get(key{kind: namespaceKind().GroupKind(), name: obj.GetNamespace()})
	switch {
	case len(owners) > 0 && len(remaining) == 0, ns != nil && ns.GetDeletionTimestamp() != nil:
		return c.Delete(ctx, obj.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationBackground))
	case len(remaining) < len(owners):
		return patchMetadata(ctx, c, obj, "ownerReferences", remaining)
	}
	return nil
}

func (r *run) ownerIsGone(dependent *unstructured.Unstructured, ref metav1.OwnerReference) bool {
	born, ours := r.world.birth(ref.UID)
	switch {
	case !ours:
		return false
	case born.namespace != "" && born.namespace != dependent.GetNamespace():
		// Kubernetes looks for the owner in the dependent's namespace, and gives up if it has none.
		return dependent.GetNamespace() != ""
	case !r.world.alive(ref.UID):
		return true
	}
	owner, _ := r.world.get(born.key)
	return owner.GetDeletionTimestamp() != nil && slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

func (r *run) finishDeletion(ctx context.Context, obj *unstructured.Unstructured) error {
	c := r.clients[byCollector]
	isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == obj.GetUID() }
	for _, finalizer := range obj.GetFinalizers() {
		switch finalizer {
		case metav1.FinalizerOrphanDependents:
			for _, dependent := range r.world.all() {
				if owners := dependent.GetOwnerReferences(); slices.ContainsFunc(owners, isOwner) {
					if err := patchMetadata(ctx, c, dependent, "ownerReferences", slices.DeleteFunc(owners, isOwner)); err != nil {
						return err
					}
				}
			}
		case metav1.FinalizerDeleteDependents:
			if r.isBlocked(obj) {
				continue
			}
		case claimProtection, volumeProtection:
		default:
			continue
		}
		return dropFinalizer(ctx, c, obj, finalizer)
	}
	switch obj.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Kind: "Pod"}:
		if ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0) > 0 {
			return c.Delete(ctx, obj.DeepCopy(), client.GracePeriodSeconds(0))
		}
	case namespaceKind().GroupKind():
		if !slices.ContainsFunc(r.world.all(), func(o *unstructured.Unstructured) bool { return o.GetNamespace() == obj.GetName() }) {
			return finalizeNamespace(ctx, c, obj.GetName())
		}
	}
	return nil
}

// isBlocked reports whether a dependent holds up the foreground deletion of owner.
func (r *run) isBlocked(owner *unstructured.Unstructured) bool {
	return slices.ContainsFunc(r.world.all(), func(dependent *unstructured.Unstructured) bool {
		return slices.ContainsFunc(dependent.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return ref.UID == owner.GetUID() && ptr.Deref(ref.BlockOwnerDeletion, false)
		})
	})
}
