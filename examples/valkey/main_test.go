package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

func TestSaysThatThereIsNoCluster(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, nil, 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("KUBERNETES_SERVICE_HOST", "") // The test itself may run in a Pod.
	assert.ErrorContains(t, run(t.Context(), "0"), "no cluster is configured")
}

func TestSlowNamesAMissingCRD(t *testing.T) {
	testcluster.Slow(t)
	t.Setenv("KUBECONFIG", testcluster.New(t, testcluster.Options{}).Kubeconfig)
	assert.ErrorContains(t, run(t.Context(), "0"), "the cluster has no Valkey CRD")
}
