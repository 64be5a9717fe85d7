package ownership_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// gadget returns an object of a kind that only this test knows, and gadgetCRD that kind's definition.
func (e *env) gadget() *unstructured.Unstructured {
	return parse(e, `{apiVersion: `+e.ns+`.example.com/v1, kind: Gadget, metadata: {name: web}}`)
}

func (e *env) gadgetCRD() *unstructured.Unstructured { return e.gadgetCRDServing("v1") }

func (e *env) gadgetCRDServing(version string) *unstructured.Unstructured {
	group := e.ns + ".example.com"
	return parse(e, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.`+group+`}, spec: {group: `+group+`,
		names: {kind: Gadget, plural: gadgets}, scope: Namespaced, versions: [{name: `+version+`, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
}

func (e *env) servesGadgets() bool {
	served, err := e.children.Serves(e.gadget())
	require.NoError(e, err)
	return served
}

// reads counts the gets and lists of one resource that f sends.
func (e *env) reads(resource string, f func()) (n int) {
	e.requests(f)
	for _, r := range e.recorder.Requests() {
		if r.Resource == resource && (r.Verb == "get" || r.Verb == "list") {
			n++
		}
	}
	return n
}

func TestOptionalKindMayComeAndGo(t *testing.T) {
	each(t, realModes, configMaps, func(e *env) {
		var gadgetRequests, discoveries, crdReads atomic.Int32
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			for part, count := range map[string]*atomic.Int32{"/gadgets": &gadgetRequests, e.ns + ".example.com/v1": &discoveries, "/customresourcedefinitions": &crdReads} {
				if strings.HasSuffix(req.URL.Path, part) {
					count.Add(1)
				}
			}
			return next.RoundTrip(req)
		})
		e.OptionalKinds = []client.Object{e.gadget()}
		e.restart()
		wakesOwner := func() {
			if e.mode == withSource {
				e.wakes("web")
			}
		}
		assertAbsent := func() {
			_, err := e.children.Sync(e.ctx, e.owner, configMap("web"), e.gadget())
			assertClass(e, err, reconcile.ClassBlocked, "UnknownKind")
			assert.ErrorContains(e, err, "install the CRD")
			assert.ErrorContains(e, err, "gadgets."+e.ns+".example.com")
			assert.True(e, e.exists(configMap("web")))
			e.sync(configMap("web"))
			assert.NoError(e, e.children.Teardown(e.ctx, e.owner, stage("", e.gadget())))
		}
		assert.False(e, e.servesGadgets())
		assertAbsent()

		for range 2 {
			e.create(e.gadgetCRD())
			e.eventually(e.servesGadgets, "the kind's arrival was not noticed")
			wakesOwner()
			e.sync(e.gadget())
			if e.mode == withSource {
				e.edit(e.gadget(), `{"metadata":{"labels":{"a":"b"}}}`)
				wakesOwner()
				e.eventually(func() bool { return e.reads("gadgets", func() { e.sync(e.gadget()) }) == 0 }, "the kind is not cached")
			}
			e.sync()
			assert.False(e, e.exists(e.gadget()), "it was not pruned")
			e.sync(e.gadget())

			e.remove(e.gadgetCRD())
			e.eventually(func() bool { return !e.servesGadgets() }, "the kind's departure was not noticed")
			wakesOwner()
			assertAbsent()
		}

		if e.mode == withSource {
			// An informer that was still running would list again within this many rounds of discovery.
			before, until := gadgetRequests.Load(), discoveries.Load()+20
			e.eventually(func() bool { return discoveries.Load() > until }, "discovery has stopped")
			assert.Equal(e, before, gadgetRequests.Load(), "the kind is still watched")
			e.forgets()
		}
		assert.Zero(e, crdReads.Load())
	})
}

func TestOptionalKindThatIsServedAtTheStartIsCachedAtOnce(t *testing.T) {
	optional := setup{Options: ownership.Options{OptionalKinds: widgets().Kinds}}
	each(t, []mode{withSource}, optional, func(e *env) {
		key := client.ObjectKeyFromObject(e.applied(widget(e, `{size: 1}`)))
		e.eventually(func() bool { return e.mgr.GetCache().Get(e.ctx, key, widget(e, `{}`)) == nil }, "it is not cached")
		e.restart()
		assert.Zero(e, e.reads("widgets", func() {
			served, err := e.children.Serves(widget(e, `{}`))
			require.NoError(e, err)
			assert.True(e, served)
			e.sync()
		}))
		assert.False(e, e.exists(widget(e, `{}`)))
	})
}

func TestServesAnswersForAnyKind(t *testing.T) {
	each(t, allModes, setup{}.with(limitedUser), func(e *env) {
		served, err := e.children.Serves(&corev1.Secret{})
		require.NoError(e, err)
		assert.True(e, served)
		assert.False(e, e.servesGadgets())
		_, err = e.children.Serves(nil)
		assertClass(e, err, reconcile.ClassBlocked, "InvalidChild")
	})
}

// Another Source in the manager removes the shared informer when it sees the CRD go, and starts one when it is back.
func TestOptionalKindRecoversFromTheRemovalOfItsInformer(t *testing.T) {
	optional := setup{Options: ownership.Options{OptionalKinds: []client.Object{&Widget{}}}}
	each(t, []mode{withSource}, optional, func(e *env) {
		e.apply(widget(e, `{size: 1}`))
		key, informers := client.ObjectKey{Namespace: e.ns, Name: "web"}, e.mgr.GetCache()
		e.eventually(func() bool { return informers.Get(e.ctx, key, &Widget{}) == nil }, "it is not cached")
		get := func() *Widget {
			child := &Widget{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
			_, err := e.children.Get(e.ctx, e.owner, child)
			require.NoError(e, err)
			return child
		}

		var discoveries atomic.Int32
		resume := make(chan struct{})
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if strings.HasSuffix(req.URL.Path, widgetKind.GroupVersion().String()) {
				discoveries.Add(1)
				select {
				case <-resume:
				case <-req.Context().Done():
				}
			}
			return next.RoundTrip(req)
		})
		e.eventually(func() bool { return discoveries.Load() > 0 }, "discovery has stopped")
		removed, err := informers.GetInformer(e.ctx, &Widget{})
		require.NoError(e, err)
		require.NoError(e, informers.RemoveInformer(e.ctx, &Widget{}))
		e.eventually(removed.IsStopped, "the informer still runs")
		others, err := informers.GetInformer(e.ctx, &Widget{})
		require.NoError(e, err)
		e.edit(widget(e, `{}`), `{"spec":{"size":2}}`)
		assert.Equal(e, 2, *get().Spec.Size, "it was read from the stopped informer")

		close(resume)
		e.wakes("web")
		e.eventually(func() bool { return e.reads("widgets", func() { get() }) == 0 }, "the kind is not cached again")
		current, err := informers.GetInformer(e.ctx, &Widget{})
		require.NoError(e, err)
		assert.True(e, others == current, "the other Source's informer was removed in turn")
	})
}
