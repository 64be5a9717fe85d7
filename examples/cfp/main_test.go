package main

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/reconcilekit/reconcilekit/conditions"
	cfpv1 "github.com/reconcilekit/reconcilekit/examples/cfp/api/v1"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	m.Run()
}

// setUp returns options that work, and a kubeconfig that names no cluster yet.
func setUp(t *testing.T) (o options, kubeconfig string) {
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, nil, 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("KUBERNETES_SERVICE_HOST", "") // The test itself may run in a Pod.
	o = options{apiAddress: "127.0.0.1:0", dataDir: t.TempDir(), metricsAddress: "0"}
	o.controllers.SkipNameValidation = ptr.To(true)
	return o, kubeconfig
}

func TestSaysThatThereIsNoCluster(t *testing.T) {
	o, _ := setUp(t)
	assert.ErrorContains(t, run(t.Context(), o), "no cluster is configured")
}

func TestAnAddressWithoutAHostIsRefused(t *testing.T) {
	o, _ := setUp(t)
	for _, o.apiAddress = range []string{"", ":8090", "8090"} {
		assert.ErrorContains(t, run(t.Context(), o), "--api-bind-address", "for %q", o.apiAddress)
	}
}

func TestNamesAMissingCRDAndThenStoresASpeaker(t *testing.T) {
	cfg := testcluster.New(t, testcluster.Options{}).Config // Of its own, since it must have no CRD.
	o, kubeconfig := setUp(t)
	require.NoError(t, testcluster.WriteKubeconfig(kubeconfig, cfg))
	require.ErrorContains(t, run(t.Context(), o), "the cluster has no Speaker CRD")

	_, err := envtest.InstallCRDs(cfg, envtest.CRDInstallOptions{Paths: []string{"config/crd/bases"}, MaxTime: time.Minute})
	require.NoError(t, err)
	user, err := newManager(o)
	require.NoError(t, err)
	speaker := &cfpv1.Speaker{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "gopher"},
		Spec:       cfpv1.SpeakerSpec{Name: "Gopher", Email: "gopher@example.com"},
	}
	require.NoError(t, user.GetClient().Create(t.Context(), speaker))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, o) }()
	assert.Eventually(t, func() bool {
		err := user.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(speaker), speaker)
		return err == nil && conditions.IsTrue(speaker, conditions.Ready) || len(ended) > 0
	}, time.Minute, 20*time.Millisecond, "the Speaker is not ready")
	assert.FileExists(t, filepath.Join(o.dataDir, "speakers", string(speaker.UID)+".json"))
	stop()
	assert.NoError(t, <-ended)
}
