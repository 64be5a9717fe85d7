package reconciletest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// patience bounds, in real time, what should take moments: a pass, a start, a cleanup.
const patience = time.Minute

// server is the connection to the API server that all runs share, and their namespace.
type server struct {
	host, userAgent string
	transport       http.RoundTripper
	scheme          *runtime.Scheme
	currentMapper   atomic.Pointer[meta.RESTMapper]
	live            client.Client // its writes are not tracked
	namespace       string
	kinds           sync.Map // GroupVersionResource to GroupVersionKind; the mapper's search is slow
	versions        sync.Map // GroupKind to the GroupVersionKind in which the world holds it
}

func connect(ctx context.Context, cfg *rest.Config, s Scenario) (*server, error) {
	if cfg == nil {
		return nil, errors.New("the rest.Config is nil")
	}
	host, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	srv := &server{
		host:      host.String(),
		userAgent: cmp.Or(cfg.UserAgent, rest.DefaultKubernetesUserAgent()),
		scheme:    cmp.Or(s.Scheme, s.Options.Scheme, clientgoscheme.Scheme),
	}
	if srv.transport, err = rest.TransportFor(cfg); err != nil {
		return nil, err
	}
	if err := srv.resetMapper(); err != nil {
		return nil, err
	}
	if srv.live, err = srv.client(srv.transport, nil); err != nil {
		return nil, err
	}
	ns := blank(namespaceKind(), key{})
	ns.SetGenerateName("converges-")
	if err := srv.live.Create(ctx, ns); err != nil {
		return nil, fmt.Errorf("creating a namespace: %w", err)
	}
	srv.namespace = ns.GetName()
	return srv, nil
}

func (s *server) close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err := s.destroy(ctx, blank(namespaceKind(), key{name: s.namespace})); err != nil {
		return fmt.Errorf("reconciletest: deleting namespace %s: %w", s.namespace, err)
	}
	return nil
}

func (s *server) mapper() meta.RESTMapper { return *s.currentMapper.Load() }

func (s *server) resetMapper() error {
	mapper, err := apiutil.NewDynamicRESTMapper(s.config(s.transport), &http.Client{Transport: s.transport})
	if err == nil {
		s.currentMapper.Store(&mapper)
	}
	return err
}

func (s *server) servedKinds() ([]string, error) {
	c, err := discovery.NewDiscoveryClientForConfig(s.config(s.transport))
	if err != nil {
		return nil, err
	}
	lists, err := c.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var kinds []string
	for _, list := range lists {
		for _, resource := range list.APIResources {
			kinds = append(kinds, resource.Kind)
		}
	}
	return kinds, nil
}

// config sends JSON through rt, with no rate limit.
func (s *server) config(rt http.RoundTripper) *rest.Config {
	return &rest.Config{
		Host:           s.host,
		Transport:      rt,
		QPS:            -1,
		UserAgent:      "reconciletest",
		ContentConfig:  rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
		WarningHandler: rest.NoWarnings{},
	}
}

func (s *server) client(rt http.RoundTripper, cache *client.CacheOptions) (client.Client, error) {
	return client.New(s.config(rt), client.Options{Scheme: s.scheme, Mapper: s.mapper(), Cache: cache})
}

func (s *server) kindFor(gvr schema.GroupVersionResource) (schema.GroupVersionKind, error) {
	if gvk, ok := s.kinds.Load(gvr); ok {
		return gvk.(schema.GroupVersionKind), nil
	}
	all, err := s.mapper().KindsFor(gvr)
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	for _, gvk := range all {
		// To the mapper the core group's empty name means any group.
		if gvk.Group == gvr.Group {
			s.kinds.Store(gvr, gvk)
			return gvk, nil
		}
	}
	return schema.GroupVersionKind{}, &meta.NoResourceMatchError{PartialResource: gvr}
}

// storedAs returns the version in which a kind was first met, so that who wrote last makes no difference.
func (s *server) storedAs(gvk schema.GroupVersionKind) schema.GroupVersionKind {
	first, _ := s.versions.LoadOrStore(gvk.GroupKind(), gvk)
	return first.(schema.GroupVersionKind)
}

// fetch reads an object live. It returns nil if there is none.
func (s *server) fetch(ctx context.Context, gvk schema.GroupVersionKind, k key) (*unstructured.Unstructured, error) {
	obj := blank(gvk, k)
	if err := s.live.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// destroy removes an object whatever holds it.
func (s *server) destroy(ctx context.Context, obj *unstructured.Unstructured) error {
	obj = obj.DeepCopy()
	var err error
	if len(obj.GetFinalizers()) > 0 {
		err = patchMetadata(ctx, s.live, obj, "finalizers", nil)
	}
	if err == nil {
		err = s.live.Delete(ctx, obj, client.GracePeriodSeconds(0), client.PropagationPolicy("Background"))
	}
	// Deleting a namespace that is already terminating may be refused as a conflict.
	if obj.GroupVersionKind() == namespaceKind() && (err == nil || apierrors.IsConflict(err)) {
		err = finalizeNamespace(ctx, s.live, obj.GetName())
	}
	return client.IgnoreNotFound(err)
}

func finalizeNamespace(ctx context.Context, c client.Client, name string) error {
	ns := blank(namespaceKind(), key{name: name})
	if err := c.Get(ctx, client.ObjectKey{Name: name}, ns); err != nil {
		return err
	}
	unstructured.RemoveNestedField(ns.Object, "spec", "finalizers")
	return c.SubResource("finalize").Update(ctx, ns)
}

func namespaceKind() schema.GroupVersionKind { return corev1.SchemeGroupVersion.WithKind("Namespace") }

// blank returns an object that has only a kind and a name.
func blank(gvk schema.GroupVersionKind, k key) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	obj.SetNamespace(k.namespace)
	obj.SetName(k.name)
	return obj
}
