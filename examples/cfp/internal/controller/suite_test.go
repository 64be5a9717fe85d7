package controller

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/conditions"
	cfpv1 "github.com/reconcilekit/reconcilekit/examples/cfp/api/v1"
	"github.com/reconcilekit/reconcilekit/examples/cfp/internal/cfpapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

var cluster = testcluster.Shared{Options: testcluster.Options{CRDs: []string{"../../config/crd/bases"}}}

func TestMain(m *testing.M) { cluster.Run(m) }

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(cfpv1.AddToScheme(scheme))
	return scheme
}

// conference is a CFP API on disk, which counts the operator's requests and can refuse them.
type conference struct {
	operator      *cfpapi.Client
	organiser     *cfpapi.Client // neither counted nor refused
	reads, writes atomic.Int64

	mu     sync.Mutex
	refuse http.HandlerFunc
}

func newConference(t *testing.T) *conference {
	api, err := cfpapi.NewServer(t.TempDir())
	require.NoError(t, err)
	connect := func(handler http.Handler) *cfpapi.Client {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		c, err := cfpapi.NewClient(server.URL)
		require.NoError(t, err)
		return c
	}
	c := &conference{organiser: connect(api)}
	c.operator = connect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			c.reads.Add(1)
		} else {
			c.writes.Add(1)
		}
		c.mu.Lock()
		refuse := c.refuse
		c.mu.Unlock()
		if refuse != nil {
			refuse(w, r)
			return
		}
		api.ServeHTTP(w, r)
	}))
	return c
}

// refuseWith answers the operator with handler, or as usual again if that is nil.
func (c *conference) refuseWith(handler http.HandlerFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refuse = handler
}

// fixture is a namespace and a conference.
type fixture struct {
	*conference
	t         *testing.T
	namespace string
	client    client.Client
	// config is the operator's, with exactly the generated role.
	config *rest.Config
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	admin, err := client.New(cluster.Get(t).Config, client.Options{Scheme: newScheme()})
	require.NoError(t, err)
	namespace := testcluster.Namespace(t, admin)
	config := cluster.Get(t).AsRole(t, namespace+"-operator", "../../config/rbac/role.yaml", namespace)
	return &fixture{newConference(t), t, namespace, client.NewNamespacedClient(admin, namespace), config}
}

func (f *fixture) startOperator(cfg *rest.Config, resync time.Duration) (stop func()) {
	mgr := testcluster.NewManager(f.t, cfg, manager.Options{
		Scheme: newScheme(),
		Cache:  cache.Options{DefaultNamespaces: map[string]cache.Config{f.namespace: {}}},
	})
	require.NoError(f.t, (&SpeakerReconciler{mgr.GetClient(), f.operator, resync}).SetupWithManager(mgr))
	require.NoError(f.t, (&ProposalReconciler{mgr.GetClient(), f.operator, resync}).SetupWithManager(mgr))
	return testcluster.StartManager(f.t, mgr)
}

func newSpeaker(name string) *cfpv1.Speaker {
	return &cfpv1.Speaker{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       cfpv1.SpeakerSpec{Name: name, Bio: "Digs.", Email: name + "@example.com"},
	}
}

func newProposal(name, speaker string) *cfpv1.Proposal {
	return &cfpv1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       cfpv1.ProposalSpec{Title: name, Abstract: "Deep.", SpeakerRef: cfpv1.SpeakerReference{Name: speaker}},
	}
}

func (f *fixture) create(objs ...client.Object) {
	f.t.Helper()
	for _, obj := range objs {
		require.NoError(f.t, f.client.Create(f.t.Context(), obj))
	}
}

func (f *fixture) delete(objs ...client.Object) {
	f.t.Helper()
	for _, obj := range objs {
		require.NoError(f.t, f.client.Delete(f.t.Context(), obj))
	}
}

func (f *fixture) edit(obj client.Object, spec string) error {
	return f.client.Patch(f.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)))
}

func (f *fixture) eventually(check func(*assert.CollectT)) {
	f.t.Helper()
	require.EventuallyWithT(f.t, check, time.Minute, 25*time.Millisecond)
}

// await refreshes obj until this generation has the condition, with a message that contains text.
func (f *fixture) await(obj client.Object, conditionType, text string) metav1.Condition {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		require.NoError(c, f.client.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj))
		got, _ := conditions.Get(obj, conditionType)
		assert.True(c, conditions.IsTrue(obj, conditionType) && conditions.IsCurrent(obj, conditionType), "%+v", obj)
		assert.Contains(c, got.Message, text)
	})
	got, _ := conditions.Get(obj, conditionType)
	return got
}

func (f *fixture) awaitReady(objs ...client.Object) {
	f.t.Helper()
	for _, obj := range objs {
		f.await(obj, conditions.Ready, "")
	}
}

func (f *fixture) awaitGone(objs ...client.Object) {
	f.t.Helper()
	for _, obj := range objs {
		f.eventually(func(c *assert.CollectT) {
			assert.True(c, apierrors.IsNotFound(f.client.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj)), "%+v", obj)
		})
	}
}

func (f *fixture) speakers() map[string]cfpapi.Speaker {
	records, err := f.organiser.Speakers.List(f.t.Context())
	assert.NoError(f.t, err)
	return records
}

func (f *fixture) proposals() map[string]cfpapi.Proposal {
	records, err := f.organiser.Proposals.List(f.t.Context())
	assert.NoError(f.t, err)
	return records
}
