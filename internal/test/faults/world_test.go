package faults

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

var (
	shared = testcluster.Shared{Options: testcluster.Options{CRDs: testapi.CRDs()}}
	scheme = testapi.NewScheme()
)

func TestMain(m *testing.M) { shared.Run(m) }

// patience bounds every wait. After an outage client-go may take a minute to watch again.
const patience = 3 * time.Minute

// world is what outlives an operator: a namespace, and a registry outside the cluster.
type world struct {
	t         *testing.T
	cluster   *testcluster.Cluster
	config    *rest.Config
	gate      gate
	client    client.Client
	namespace string
	registry  registry
	// images has the image of each App that should exist.
	images map[string]string
}

// newWorld also fails the test if it leaves a goroutine behind.
func newWorld(t *testing.T) *world {
	w := &world{t: t, cluster: shared.Get(t), images: map[string]string{}}
	before := goleak.IgnoreCurrent()
	server := goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait") // For an API server that was restarted.
	// An open connection has a goroutine, so all must be closed: ours, and those that the cluster's start left.
	dialer := connrotation.NewDialer((&net.Dialer{}).DialContext)
	w.config = rest.CopyConfig(w.cluster.Config)
	w.config.Dial = dialer.DialContext
	probes, err := rest.TransportFor(w.cluster.Config)
	require.NoError(t, err)
	utilnet.CloseIdleConnectionsFor(probes)
	t.Cleanup(func() {
		w.eventually("the goroutines to end", func(t assert.TestingT) {
			dialer.CloseAll()
			utilnet.CloseIdleConnectionsFor(probes)
			assert.NoError(t, goleak.Find(before, server))
		})
	})
	c, err := client.New(w.config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	w.namespace = testcluster.Namespace(t, c)
	w.client = client.NewNamespacedClient(c, w.namespace)
	return w
}

type complaints []string

func (c *complaints) Errorf(format string, args ...any) {
	*c = append(*c, fmt.Sprintf(format, args...))
}

// eventually is require.EventuallyWithT without the goroutine, which would count as a leak.
func (w *world) eventually(what string, check func(assert.TestingT)) {
	w.t.Helper()
	for start := time.Now(); ; time.Sleep(min(10*time.Millisecond+time.Since(start)/4, time.Second/2)) {
		var c complaints
		if check(&c); len(c) == 0 {
			return
		}
		if time.Since(start) > patience {
			w.t.Fatalf("Gave up waiting for %s:%s", what, strings.Join(c, ""))
		}
	}
}

func (w *world) await(what string, done <-chan struct{}) {
	w.t.Helper()
	select {
	case <-done:
	case <-time.After(patience):
		w.t.Fatalf("Gave up waiting for %s", what)
	}
}

func named(name string) *testapi.App { return &testapi.App{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func (w *world) create(name string) {
	app := named(name)
	app.Spec.Image, w.images[name] = "v1", "v1"
	require.NoError(w.t, w.client.Create(w.t.Context(), app))
}

func (w *world) patch(name, patch string) {
	require.NoError(w.t, w.client.Patch(w.t.Context(), named(name), client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (w *world) setImage(name, image string) {
	w.images[name] = image
	w.patch(name, fmt.Sprintf(`{"spec":{"image":%q}}`, image))
}

// poke causes a pass without a new generation.
func (w *world) poke(name string) {
	w.patch(name, fmt.Sprintf(`{"metadata":{"annotations":{"poked":%q}}}`, time.Now().Format(time.RFC3339Nano)))
}

func (w *world) delete(name string) {
	delete(w.images, name)
	require.NoError(w.t, w.client.Delete(w.t.Context(), named(name)))
}

// awaitConvergence waits until the Apps, their children and the registry are all as they should be.
func (w *world) awaitConvergence() {
	w.t.Helper()
	w.eventually("convergence", w.converged)
}

func (w *world) converged(t assert.TestingT) {
	var (
		apps       testapi.AppList
		configMaps corev1.ConfigMapList
		secrets    corev1.SecretList
	)
	for _, list := range []client.ObjectList{&apps, &configMaps, &secrets} {
		if !assert.NoError(t, w.client.List(w.t.Context(), list)) {
			return
		}
	}
	// With no garbage collector, the children of a deleted App stay and do not count.
	children := map[types.UID][]string{}
	note := func(child client.Object, image string) {
		if owner := metav1.GetControllerOf(child); assert.NotNil(t, owner, child.GetName()) {
			children[owner.UID] = append(children[owner.UID], child.GetName()+"="+image)
		}
	}
	for _, configMap := range configMaps.Items {
		note(&configMap, configMap.Data["image"])
	}
	for _, secret := range secrets.Items {
		note(&secret, string(secret.Data["image"]))
	}
	var names []string
	for _, app := range apps.Items {
		names = append(names, app.Name)
		image := w.images[app.Name]
		assert.Equal(t, []string{app.Name + "-config=" + image, app.Name + "-" + image + "=" + image}, children[app.UID], app.Name)
		assert.Equal(t, []string{finalizerName}, app.Finalizers, app.Name)
		assert.Equal(t, fmt.Sprintf("%s@%d Ready=True@%[2]d", image, app.Generation), summary(&app), app.Name)
	}
	want := slices.Collect(maps.Keys(w.images))
	assert.ElementsMatch(t, want, names, "Apps")
	assert.ElementsMatch(t, want, w.registry.list(), "the registry")
}

// summary gives a status as in "v1@1 Ready=False@1 Stalled=True@1", each part with its observed generation.
func summary(app *testapi.App) string {
	s := fmt.Sprintf("%s@%d", app.Status.Details["image"], app.Status.ObservedGeneration)
	for _, c := range app.Status.Conditions {
		s += fmt.Sprintf(" %s=%s@%d", c.Type, c.Status, c.ObservedGeneration)
	}
	return s
}

// registry stands for a service outside the cluster, where only a finalizer can prevent a leak.
type registry struct {
	mu       sync.Mutex
	names    []string
	refusals map[string]error
}

func (r *registry) add(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.refusals[name]; err != nil {
		return err
	}
	if !slices.Contains(r.names, name) {
		r.names = append(r.names, name)
	}
	return nil
}

func (r *registry) remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names = slices.DeleteFunc(r.names, func(n string) bool { return n == name }); len(r.names) == 0 {
		r.names = nil
	}
}

// refuse makes add return err for this name; nil ends that.
func (r *registry) refuse(name string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusals == nil {
		r.refusals = map[string]error{}
	}
	r.refusals[name] = err
}

func (r *registry) list() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.names)
}
