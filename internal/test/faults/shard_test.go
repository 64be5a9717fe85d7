package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

func shardOptions(name string, selector labels.Selector) manager.Options {
	return manager.Options{
		LeaderElection:   true,
		LeaderElectionID: "app-" + name,
		Cache:            cache.Options{ByObject: map[client.Object]cache.ByObject{&v1.App{}: {Label: selector}}},
	}
}

// To the shard that it leaves, an object looks deleted.
func TestRelabelledObjectMovesToAnotherShard(t *testing.T) {
	const name = "app-00"
	w := newWorld(t)
	startShard := func(shard, selector string, cfg *rest.Config) *operator {
		parsed, err := labels.Parse(selector)
		require.NoError(t, err)
		opts := shardOptions(shard, parsed)
		opts.LeaderElectionNamespace = w.namespace
		return w.startOperator(operatorOptions{manager: opts, config: cfg})
	}
	lag := testcluster.Lag{Resource: "apps"}
	from, to := startShard("rest", "!shard", w.config), startShard("b", "shard=b", lag.Wrap(w.config))
	w.create(name)
	w.awaitConvergence()
	from.awaitRest()
	assert.Empty(t, to.writes())

	cleanup := w.gate.hold(name, deregister, lost)
	w.images[name] = "v2"
	// The old shard hears first. Until it does, it would take the new one's writes for drift and undo them.
	release := lag.Hold()
	defer release()
	w.patch(name, `{"metadata":{"labels":{"shard":"b"}},"spec":{"image":"v2"}}`)
	w.eventually("the App to leave the old shard's cache", func(c assert.TestingT) {
		var apps v1.AppList
		assert.NoError(c, from.mgr.GetCache().List(t.Context(), &apps))
		assert.Empty(c, apps.Items)
	})
	release()
	w.awaitConvergence()
	to.awaitRest()
	assert.Empty(t, from.writes())
	select {
	case <-cleanup.reached:
		t.Error("The move ran the cleanup")
	default:
	}
}
