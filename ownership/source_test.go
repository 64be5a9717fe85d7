package ownership_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// wakes waits until the queue has had all of names, and returns the others that it had.
func (e *env) wakes(names ...string) (others []string) {
	e.Helper()
	missing := slices.Clone(names)
	e.eventually(func() bool {
		for _, name := range e.drain() {
			if missing = slices.DeleteFunc(missing, func(m string) bool { return m == name }); !slices.Contains(names, name) {
				others = append(others, name)
			}
		}
		return len(missing) == 0
	}, fmt.Sprint("nothing woke ", names))
	return others
}

var markers atomic.Int64

// woken returns who was woken by the ConfigMap events so far. They are handled in order, so all have
// been once a later one has woken another owner.
func (e *env) woken() []string {
	e.Helper()
	name := fmt.Sprint("marker-", markers.Add(1))
	marker := in(configMap(name), e.ns)
	require.NoError(e, controllerutil.SetControllerReference(e.newOwner(name), marker, scheme))
	require.NoError(e, e.admin.Create(e.ctx, marker))
	return slices.Compact(e.wakes(name))
}

func TestAnyChangeToAChildWakesItsOwner(t *testing.T) {
	s := kinds(&corev1.Secret{}, &corev1.Service{}, &batchv1.Job{}, &rbacv1.ClusterRole{}).with(crossNamespace)
	each(t, []mode{withSource}, s, func(e *env) {
		e.owner = e.newOwner("awake")
		e.sync(secret("web", "a", "1"), service(), job("app:1"), clusterRole(e.ns))
		for _, change := range []func(){
			func() { e.edit(secret("web"), `{"data":{"a":"Mg=="}}`) },
			func() { e.edit(service(), `{"spec":{"sessionAffinity":"ClientIP"}}`) },
			func() { e.editStatus(job(""), `{"active":1}`) },
			func() { e.edit(clusterRole(e.ns), `{"metadata":{"annotations":null}}`) },
			func() { e.edit(service(), `{"metadata":{"ownerReferences":null}}`) },
			func() { e.remove(secret("web")) },
		} {
			change()
			e.wakes("awake")
		}
	})
}

func TestOwnWritesWakeNobody(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		for _, eventFirst := range []bool{false, true} {
			release := func() {}
			if eventFirst {
				e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
					resp, err := next.RoundTrip(req)
					if req.Method != http.MethodGet {
						assert.Empty(e, e.woken(), "before the reply")
					}
					return resp, err
				})
			}
			child := configMap("made")
			for i, write := range []func(){
				func() { e.apply(configMap("web", "a", "1")) },
				func() { e.apply(configMap("web", "a", "2")) },
				func() { e.mutate(child, func() {}) },
				func() { e.mutate(child, func() { child.Data = map[string]string{"a": "1"} }) },
				func() { e.prune() },
			} {
				if !eventFirst {
					release = e.watches.Hold()
				}
				write()
				release()
				assert.Empty(e, e.woken(), "write %d, event first: %v", i, eventFirst)
			}
		}
	})
}

func TestNoEventIsLostAroundOurOwnWrite(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		n := 0
		foreignEdit := func() { n++; e.edit(configMap("web"), fmt.Sprintf(`{"data":{"theirs":"%d"}}`, n)) }
		around := func(before, after func(), lose bool) {
			e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
				e.hook.Store(nil)
				before()
				resp, err := next.RoundTrip(req)
				after()
				e.seen(configMap("web"))
				if lose {
					assert.NoError(e, resp.Body.Close())
					return respond(apierrors.NewTimeoutError("the reply was lost", 0)), nil
				}
				return resp, err
			})
			n++
			assert.Equal(e, lose, e.applyErr(configMap("web", "ours", fmt.Sprint(n))) != nil)
		}
		nothing := func() {}
		for name, write := range map[string]func(){
			"an edit just before": func() { around(foreignEdit, nothing, false) },
			"an edit just after":  func() { around(nothing, foreignEdit, false) },
			"a deletion after":    func() { around(nothing, func() { e.remove(configMap("web")) }, false) },
			"a lost reply":        func() { around(nothing, nothing, true) },
		} {
			e.apply(configMap("web"))
			e.woken()
			write()
			assert.Equal(e, []string{"web"}, e.woken(), name)
		}
	})
}

func TestLingeringChildWakesItsOwnerWhenItGoes(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		held := configMap("web")
		held.Finalizers = []string{"example.com/hold"}
		e.apply(held)
		require.Error(e, e.prune().Err())
		e.woken()
		e.edit(held, `{"metadata":{"finalizers":null}}`)
		assert.Equal(e, []string{"web"}, e.woken())
	})
}

func TestDeletingABlockingObjectWakesTheBlockedOwner(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		e.create(configMap("web"))
		assert.Empty(e, e.woken())
		require.ErrorIs(e, e.applyErr(configMap("web")), ownership.ErrNotOwned)
		assert.Empty(e, e.woken())
		e.remove(configMap("web"))
		assert.Equal(e, []string{"web"}, e.woken())
		assert.True(e, e.apply(configMap("web")))

		_, err := e.children.Apply(e.ctx, e.newOwner("rival"), configMap("web"))
		require.ErrorIs(e, err, ownership.ErrNotOwned)
		e.prune()
		e.wakes("rival")
	})
}

func TestSecondControllerOfTheSameOwnersHearsEverything(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		first := e.queue
		e.queue, _ = e.start(e.children.Source(e.mgr, &testapi.App{}))
		e.apply(configMap("web"))
		e.wakes("web")
		e.queue = first
		e.wakes("web")
	})
}

func TestControllerRepairsAndNeverRevivesUnderForegroundDeletion(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Source", "Owns"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, withOwns, configMaps)
			b := builder.ControllerManagedBy(e.mgr).For(&testapi.App{})
			if name == "Source" {
				b = b.WatchesRawSource(e.children.Source(e.mgr, &testapi.App{}))
			} else {
				b = b.Owns(&corev1.ConfigMap{})
			}
			var refusals atomic.Int64
			require.NoError(t, b.Complete(crreconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				// The owner is read live: one that is older than its child's deletion is a documented limit.
				var app testapi.App
				if err := e.admin.Get(ctx, req.NamespacedName, &app); err != nil {
					return reconcile.Result{}, client.IgnoreNotFound(err)
				}
				_, err := e.children.Sync(ctx, &app, configMap("web", "a", "1"))
				if reconcile.Classify(err).Reason == "OwnerDeleting" {
					refusals.Add(1)
				}
				return reconcile.Classify(err).Result()
			})))
			right := func() bool { return e.exists(configMap("web")) && stored(e, configMap("web")).Data["a"] == "1" }
			e.eventually(right, "it was not created")
			e.edit(configMap("web"), `{"data":{"a":"2"}}`)
			e.eventually(right, "it was not repaired")
			e.remove(configMap("web"))
			e.eventually(right, "it was not created again")

			e.edit(e.owner, `{"metadata":{"finalizers":["example.com/hold"]}}`)
			require.NoError(t, e.admin.Delete(e.ctx, e.owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
			e.eventually(func() bool {
				// The garbage collector looks only once while the owner is held. It misses a child that it has yet
				// to see, and one made by a pass that read the owner before the deletion.
				refused := refusals.Load() > 0
				if !refused {
					require.NoError(t, client.IgnoreNotFound(e.admin.Delete(e.ctx, in(configMap("web"), e.ns))))
				}
				return refused
			}, "no pass met the missing child")
			assert.False(t, e.exists(configMap("web")))
		})
	}
}

func TestReferenceSourceWakesOnlyThoseThatRefer(t *testing.T) {
	metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	bySecretName := func(app *testapi.App) []client.ObjectKey { return []client.ObjectKey{{Name: app.Spec.SecretName}} }
	each(t, []mode{withOwns}, kinds(&testapi.App{}).with(func(s *setup) { s.namespaces = true }), func(e *env) {
		refer := func(app, target string) { e.edit(e.newOwner(app), `{"spec":{"secretName":"`+target+`"}}`) }
		refer("a", "shared")
		refer("b", "shared")
		refer("c", e.ns)
		for _, target := range []client.Object{&corev1.Secret{}, metadata} {
			e.queue, _ = e.start(ownership.ReferenceSource(e.mgr, &testapi.App{}, target, bySecretName))
			e.create(secret("shared"))
			assert.Empty(e, e.wakes("a", "b"))
			e.edit(secret("shared"), `{"data":{"a":"MQ=="}}`)
			assert.Empty(e, e.wakes("a", "b"))
			e.remove(secret("shared"))
			assert.Empty(e, e.wakes("a", "b"))
		}

		e.queue, _ = e.start(ownership.ReferenceSource(e.mgr, &testapi.App{}, &rbacv1.ClusterRole{}, bySecretName))
		e.create(clusterRole(e.ns))
		assert.Empty(e, e.wakes("c"))

		e.queue, _ = e.start(ownership.ReferenceSource(e.mgr, &testapi.App{}, &corev1.ConfigMap{}, func(app *testapi.App) []client.ObjectKey {
			return []client.ObjectKey{{Namespace: "kube-public", Name: app.Spec.SecretName}}
		}))
		e.create(in(configMap(e.ns), "kube-public"))
		assert.Empty(e, e.wakes("c"))
	})
}

func TestSourcesReportBadArgumentsAtStart(t *testing.T) {
	each(t, []mode{withOwns}, setup{}, func(e *env) {
		type unregistered struct{ corev1.Secret }
		none := func(*testapi.App) []client.ObjectKey { return nil }
		assert.ErrorContains(e, e.children.Source(nil, e.owner).Start(e.ctx, nil), "nil")
		assert.ErrorContains(e, e.children.Source(e.mgr, &unregistered{}).Start(e.ctx, nil), "no kind is registered")
		assert.ErrorContains(e, ownership.ReferenceSource(e.mgr, e.owner, &corev1.Secret{}, nil).Start(e.ctx, nil), "nil")
		assert.ErrorContains(e, ownership.ReferenceSource(e.mgr, e.owner, &unregistered{}, none).Start(e.ctx, nil), "no kind is registered")

		src := e.children.Source(e.mgr, e.owner)
		assert.ErrorContains(e, src.WaitForSync(e.ctx), "not started")
		e.start(src)
		assert.ErrorContains(e, src.Start(e.ctx, nil), "already started")
	})
}
