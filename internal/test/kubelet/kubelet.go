package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Options configure a Kubelet.
type Options struct {
	// Images are the images that the node has, by the name that a Pod gives.
	Images map[string]Image
	// Locust, if set, is the program for LocustImage, which stands for every other image.
	Locust string
	// Dir is the scratch folder for volumes and logs. The caller removes it. Required.
	Dir string
	// Namespaces limits the Pods that are run; empty means all. Kubelets on one cluster must not share a namespace.
	Namespaces []string
	// Pull says whether an image can be pulled, and is asked again until it can. Nil means that all can.
	Pull func(image string) error
	// SandboxStop is how long a Pod stays Running after its container has ended. Nil means a second for all.
	SandboxStop func(*corev1.Pod) time.Duration
	// Log receives failed requests, all of which are retried.
	Log logr.Logger
}

// Kubelet runs Pods as local processes.
type Kubelet struct {
	opts    Options
	api     corev1client.CoreV1Interface
	node    string
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	workers map[types.NamespacedName]*worker // the latest Pod of each name, kept after deletion for its log
}

// Start creates a Node and runs Pods on it until Stop. ctx bounds only the start.
func Start(ctx context.Context, cfg *rest.Config, opts Options) (*Kubelet, error) {
	if err := opts.complete(); err != nil {
		return nil, err
	}
	cfg = rest.CopyConfig(cfg)
	cfg.QPS, cfg.RateLimiter = -1, nil
	api, err := corev1client.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	node, err := api.Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "stand-in-",
		Labels:       map[string]string{corev1.LabelOSStable: "linux"},
	}}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("creating the Node: %w", err)
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	k := &Kubelet{opts: opts, api: api, node: node.Name, cancel: cancel, workers: map[types.NamespacedName]*worker{}}
	namespaces := slices.Compact(slices.Sorted(slices.Values(opts.Namespaces)))
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		k.running.Go(func() { k.watch(ctx, namespace) })
		k.running.Go(func() { k.provision(ctx, namespace) })
	}
	return k, nil
}

// complete checks the options and fills in defaults.
func (o *Options) complete() (err error) {
	if o.Dir == "" {
		return errors.New("the option Dir is required")
	}
	if o.Locust != "" {
		if _, err := exec.LookPath(o.Locust); err != nil {
			return err
		}
	}
	if o.SandboxStop == nil {
		o.SandboxStop = func(*corev1.Pod) time.Duration { return time.Second }
	}
	// Each process starts in a folder of its own.
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	if strings.ContainsAny(o.Dir, ",:") {
		return fmt.Errorf("the scratch folder %q has a comma or a colon, which would split lists of paths", o.Dir)
	}
	return nil
}

// pull returns the image of that name.
func (o *Options) pull(name string) (Image, error) {
	if o.Pull != nil {
		if err := o.Pull(name); err != nil {
			return Image{}, err
		}
	}
	if image, ok := o.Images[name]; ok {
		return image, nil
	}
	if o.Locust == "" {
		return Image{}, fmt.Errorf("%s: not found", name)
	}
	return LocustImage(o.Locust), nil
}

// Stop kills every process, waits for them, and deletes the Node. It leaves the Pods' status as it was.
func (k *Kubelet) Stop() {
	k.cancel()
	k.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	//reconcilelint:ignore writeerror the API server may have stopped first, and then there is nothing to tidy
	_ = k.api.Nodes().Delete(ctx, k.node, metav1.DeleteOptions{})
}

// NodeName is the name of the Node whose labels a Pod's nodeSelector must match.
func (k *Kubelet) NodeName() string { return k.node }

// Signal sends sig to the Pod's first process, which may ignore it as PID 1. It is an error if that is not running.
func (k *Kubelet) Signal(pod types.NamespacedName, sig syscall.Signal) error {
	p, err := k.processOf(pod)
	if err != nil {
		return err
	}
	return p.signal(sig)
}

// Evict stops a Pod as a kubelet does when its node runs short of memory: the Pod fails, and is not deleted.
func (k *Kubelet) Evict(pod types.NamespacedName) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	w := k.workers[pod]
	if w == nil {
		return fmt.Errorf("there is no Pod %s", pod)
	}
	w.evicted.Store(true)
	w.poke()
	return nil
}

// Log returns what the Pod's process has written so far, also after the Pod was deleted.
func (k *Kubelet) Log(pod types.NamespacedName) (string, error) {
	p, err := k.processOf(pod)
	if err != nil {
		return "", err
	}
	return p.log()
}

func (k *Kubelet) processOf(pod types.NamespacedName) (*process, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.workers[pod]; w != nil && w.process.Load() != nil {
		return w.process.Load(), nil
	}
	return nil, fmt.Errorf("no process was started for Pod %s", pod)
}

func (k *Kubelet) logRetry(ctx context.Context, err error, obj metav1.Object) {
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		k.opts.Log.Error(err, "A request will be retried", "namespace", obj.GetNamespace(), "name", obj.GetName())
	}
}

func (k *Kubelet) watch(ctx context.Context, namespace string) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(k.api.RESTClient(), "pods", namespace, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { k.observe(ctx, obj.(*corev1.Pod)) },
			UpdateFunc: func(_, obj any) { k.observe(ctx, obj.(*corev1.Pod)) },
			DeleteFunc: func(obj any) {
				if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
					k.forget(name.AsNamespacedName())
				}
			},
		},
	})
	informer.RunWithContext(ctx)
}

// observe hands a Pod to its worker, starting one if need be.
func (k *Kubelet) observe(ctx context.Context, pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
	if w := k.workers[name]; w != nil {
		if w.pod.Load().UID == pod.UID {
			w.update(pod)
			return
		}
		w.remove()
	}
	w := newWorker(k, pod)
	k.workers[name] = w
	k.running.Go(func() { w.run(ctx) })
}

func (k *Kubelet) forget(pod types.NamespacedName) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.workers[pod]; w != nil {
		w.remove()
	}
}
