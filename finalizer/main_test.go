package finalizer_test

import (
	"testing"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

var cluster = testcluster.Shared{Options: testcluster.Options{CRDs: testapi.CRDs()}}

func TestMain(m *testing.M) { cluster.Run(m) }
