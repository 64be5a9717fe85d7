package ownership_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
)

func (e *env) forgets() {
	e.Helper()
	e.eventually(func() bool {
		ownership.Sweep(e.children, 15*time.Second)
		return ownership.Remembered(e.children) == 0
	}, "memory was not freed")
}

func TestMemoryIsFreedWhenChildrenGo(t *testing.T) {
	each(t, realModes, kinds(&corev1.ConfigMap{}, &corev1.Secret{}), func(e *env) {
		for range 2 {
			e.password()
			e.sync(configMap("web"), service())
		}
		e.sync(configMap("web"), configMap("pruned"))
		e.sync(configMap("web"))
		require.NotZero(e, ownership.Remembered(e.children))
		// As when the garbage collector acts: no call tells the Children.
		e.remove(configMap("web"))
		e.remove(secret("password"))
		e.forgets()
	})
}

func TestSourceFreesMemoryAtOnce(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		for i := range 70 {
			e.apply(configMap(fmt.Sprint(i)))
		}
		require.NoError(e, e.admin.DeleteAllOf(e.ctx, &corev1.ConfigMap{}, client.InNamespace(e.ns)))
		e.woken()
		assert.Equal(e, 1, ownership.Remembered(e.children), "only the marker is left")
	})
}

func TestMemoryIsFreedWhenTheSourceStops(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		e.apply(configMap("web"))
		e.stopSource()
		e.eventually(func() bool { ownership.Sweep(e.children, 2*time.Minute); return ownership.Remembered(e.children) == 0 }, "memory was not freed")
	})
}

func TestMemoryOfABlockedOwnerExpires(t *testing.T) {
	each(t, []mode{withSource}, configMaps.with(filtered), func(e *env) {
		e.create(configMap("web"))
		require.ErrorIs(e, e.applyErr(configMap("web")), ownership.ErrNotOwned)
		ownership.Sweep(e.children, 2*time.Minute)
		e.sends(func() { require.Error(e, e.applyErr(configMap("web"))) }, "get")
		ownership.Sweep(e.children, time.Hour)
		assert.Zero(e, ownership.Remembered(e.children))
	})
}

func TestMemoryOfALivingChildDoesNotExpire(t *testing.T) {
	// With this cache, forgetting would cost a GET.
	s := configMaps.with(func(s *setup) { s.cache.DefaultTransform = cache.TransformStripManagedFields() })
	each(t, cachedModes, s, func(e *env) {
		e.apply(configMap("web"))
		e.restart()
		e.sends(func() { e.apply(configMap("web")) }, "get")
		ownership.Sweep(e.children, time.Hour)
		e.sends(func() { e.apply(configMap("web")) })
	})
}
