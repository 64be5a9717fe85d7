package references

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const syncPoll = 10 * time.Millisecond

var errStopped = errors.New("the watch has been stopped")

// versions watches the resourceVersion of each object of one kind, in one namespace or in all. It does not use the
// manager's cache, whose selector for a kind applies to its metadata informer too.
type versions struct {
	informer toolscache.SharedInformer
	ctx      context.Context
	stop     context.CancelFunc
	failure  atomic.Pointer[error] // the latest from before the informer synced
}

// watchVersions runs until ctx ends or it is stopped. It calls changed for each event after the first list.
func watchVersions(ctx context.Context, api metadata.ResourceInterface, changed func(key client.ObjectKey, deleted bool)) *versions {
	v := &versions{informer: toolscache.NewSharedInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return api.List(ctx, opts)
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			return api.Watch(ctx, opts)
		},
	}, &metav1.PartialObjectMetadata{}, 0)}
	v.ctx, v.stop = context.WithCancel(ctx)

	// These three fail only on an informer that has been started.
	_ = v.informer.SetTransform(keepVersion)
	_ = v.informer.SetWatchErrorHandlerWithContext(v.failed)
	_, _ = v.informer.AddEventHandler(changeHandler(changed))
	go v.informer.RunWithContext(v.ctx)
	return v
}

func changeHandler(changed func(key client.ObjectKey, deleted bool)) toolscache.ResourceEventHandler {
	report := func(obj any, deleted bool) {
		if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
			changed(name.AsNamespacedName(), deleted)
		}
	}
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, inFirstList bool) {
			if !inFirstList { // Nothing is read before that list, so nobody has missed it.
				report(obj, false)
			}
		},
		UpdateFunc: func(before, after any) {
			if before.(client.Object).GetResourceVersion() != after.(client.Object).GetResourceVersion() {
				report(after, false)
			}
		},
		DeleteFunc: func(obj any) { report(obj, true) },
	}
}

// failed leaves an error of the first list to await, and logs later ones. The informer retries either way.
func (v *versions) failed(ctx context.Context, r *toolscache.Reflector, err error) {
	if ctx.Err() != nil {
		return
	}
	if v.informer.HasSynced() {
		toolscache.DefaultWatchErrorHandler(ctx, r, err)
	} else {
		v.failure.Store(&err)
	}
}

// await waits for the first list. It returns the error of an attempt that has failed, if giveUp accepts that.
func (v *versions) await(ctx context.Context, giveUp func(error) bool) error {
	ready := func(context.Context) (bool, error) {
		switch failure := v.failure.Load(); {
		case v.ctx.Err() != nil:
			return false, errStopped
		case v.informer.HasSynced():
			return true, nil
		case failure != nil && giveUp(*failure):
			return false, *failure
		}
		return false, nil
	}
	if ok, err := ready(ctx); ok || err != nil { // The usual case needs no timer.
		return err
	}
	return wait.PollUntilContextCancel(ctx, syncPoll, false, ready)
}

// of returns an object's version, or "" if there is no such object.
func (v *versions) of(ctx context.Context, key client.ObjectKey) (string, error) {
	if err := v.await(ctx, func(error) bool { return true }); err != nil {
		return "", err
	}
	item, exists, err := v.informer.GetStore().GetByKey(toolscache.NamespacedNameAsObjectName(key).String())
	if !exists {
		return "", err
	}
	return item.(client.Object).GetResourceVersion(), nil
}

// keepVersion drops the rest of the metadata. That can be large, and kubectl's annotation holds a Secret's content.
func keepVersion(item any) (any, error) {
	if obj, ok := item.(*metav1.PartialObjectMetadata); ok {
		*obj = metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name, ResourceVersion: obj.ResourceVersion},
		}
	}
	return item, nil
}
