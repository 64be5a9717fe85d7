package references

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// versions watches the resourceVersion of every object of one kind. It does not use the manager's cache, whose
// selector for a kind applies to its metadata informer too.
type versions struct {
	ctx      context.Context // ends the informers
	client   metadata.Interface
	resource schema.GroupVersionResource
	// changed is called for each event, except those of the first list of the whole cluster.
	changed func(obj client.Object, deleted bool)
	// byNamespace is true if we may not list the whole cluster.
	byNamespace bool

	mu        sync.Mutex
	informers map[string]toolscache.SharedIndexInformer
}

// start returns once the whole cluster's versions are known, or at once if it has to go by namespace.
func (v *versions) start(namespaced bool) error {
	_, err := v.client.Resource(v.resource).List(v.ctx, metav1.ListOptions{Limit: 1})
	if v.byNamespace = namespaced && apierrors.IsForbidden(err); v.byNamespace {
		return nil
	}
	toolscache.WaitForCacheSync(v.ctx.Done(), v.informer(metav1.NamespaceAll).HasSynced)
	return v.ctx.Err()
}

// of returns an object's version, or "" if there is no such object. known is false until its informer has synced.
func (v *versions) of(key client.ObjectKey) (version string, known bool) {
	namespace := metav1.NamespaceAll
	if v.byNamespace {
		namespace = key.Namespace
	}
	informer := v.informer(namespace)
	if !informer.HasSynced() {
		return "", false
	}
	item, exists, _ := informer.GetStore().GetByKey(toolscache.NewObjectName(key.Namespace, key.Name).String()) // It never fails.
	if !exists {
		return "", true
	}
	return item.(client.Object).GetResourceVersion(), true
}

func (v *versions) informer(namespace string) toolscache.SharedIndexInformer {
	v.mu.Lock()
	defer v.mu.Unlock()
	if informer := v.informers[namespace]; informer != nil {
		return informer
	}
	informer := metadatainformer.NewFilteredMetadataInformer(v.client, v.resource, namespace, 0, toolscache.Indexers{}, nil).Informer()
	// These two fail only on an informer that has been started.
	_ = informer.SetTransform(keepVersion)
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, inFirstList bool) {
			// A namespace's informer starts after passes have begun, so they may have missed what it lists.
			if !inFirstList || v.byNamespace {
				v.changed(obj.(client.Object), false)
			}
		},
		UpdateFunc: func(before, after any) {
			if before.(client.Object).GetResourceVersion() != after.(client.Object).GetResourceVersion() {
				v.changed(after.(client.Object), false)
			}
		},
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			v.changed(obj.(client.Object), true)
		},
	})
	v.informers[namespace] = informer
	go informer.RunWithContext(v.ctx)
	return informer
}

// keepVersion drops the rest of the metadata. That can be large, and kubectl's annotation holds a Secret's content.
func keepVersion(item any) (any, error) {
	if obj, ok := item.(*metav1.PartialObjectMetadata); ok {
		obj.ObjectMeta = metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name, ResourceVersion: obj.ResourceVersion}
	}
	return item, nil
}
