package kubelet

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
)

// ClaimDir is the folder that holds a claim's data.
func (k *Kubelet) ClaimDir(claim *corev1.PersistentVolumeClaim) string {
	return filepath.Join(k.opts.Dir, "claims", string(claim.UID))
}

// claimDirs returns the folder of each of pod's volumes that is a claim, or why the Pod cannot be scheduled.
func (k *Kubelet) claimDirs(ctx context.Context, pod *corev1.Pod) (map[string]string, error) {
	dirs := map[string]string{}
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := k.api.PersistentVolumeClaims(pod.Namespace).Get(ctx, v.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err != nil {
			return nil, unlessOptional(err, "persistentvolumeclaim", v.PersistentVolumeClaim.ClaimName, nil)
		}
		if claim.DeletionTimestamp != nil {
			return nil, fmt.Errorf("persistentvolumeclaim %q is being deleted", claim.Name)
		}
		dirs[v.Name] = k.ClaimDir(claim)
	}
	return dirs, nil
}

// provision does the work of a storage driver: each claim is bound, and has the capacity that it asks for.
func (k *Kubelet) provision(ctx context.Context, namespace string) {
	bind := func(obj any) {
		claim := obj.(*corev1.PersistentVolumeClaim).DeepCopy()
		if claim.Status.Phase == corev1.ClaimBound && equality.Semantic.DeepEqual(claim.Status.Capacity, claim.Spec.Resources.Requests) {
			return
		}
		claim.Status.Phase, claim.Status.AccessModes, claim.Status.Capacity = corev1.ClaimBound, claim.Spec.AccessModes, claim.Spec.Resources.Requests
		_, err := k.api.PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
		k.logRetry(ctx, err, claim)
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(k.api.RESTClient(), "persistentvolumeclaims", namespace, fields.Everything()),
		ObjectType:    &corev1.PersistentVolumeClaim{},
		ResyncPeriod:  time.Second, // retries a failed write
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: bind, UpdateFunc: func(_, obj any) { bind(obj) }},
	})
	informer.RunWithContext(ctx)
}
