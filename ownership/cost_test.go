package ownership_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func TestSyncStopsAtAServerThatIsOverloadedOrUnreachable(t *testing.T) {
	each(t, []mode{withSource, direct}, configMaps, func(e *env) {
		e.sync(configMap("first"))
		e.seen(configMap("first"))
		syncAgainst := func(answer func() (*http.Response, error)) reconcile.Outcome {
			var requests atomic.Int64
			e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
				if req.URL.Query().Has("watch") {
					return next.RoundTrip(req)
				}
				requests.Add(1)
				return answer()
			})
			var children []client.Object
			for i := range 200 {
				children = append(children, configMap(fmt.Sprint("child-", i)))
			}
			_, err := e.children.Sync(e.ctx, e.owner, children...)
			assert.EqualValues(e, 1, requests.Load())
			return reconcile.Classify(err)
		}

		// With a Retry-After header as well, client-go would itself wait and repeat the request ten times.
		overloaded := syncAgainst(func() (*http.Response, error) { return respond(apierrors.NewTooManyRequests("slow down", 7)), nil })
		assert.Equal(e, reconcile.ClassRetry, overloaded.Class)
		assert.Equal(e, 7*time.Second, overloaded.After)

		unreachable := syncAgainst(func() (*http.Response, error) {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
		})
		assert.Equal(e, reconcile.ClassRetry, unreachable.Class)
		assert.True(e, e.exists(configMap("first")), "an unfinished Sync prunes nothing")
	})
}

// Each key is stored twice, in the data and in managedFields. Few long keys cost the server less than many short ones.
func TestChildTooLargeToStoreIsBlocked(t *testing.T) {
	eachCase(t, setup{}, map[string]int{"for etcd": 3500, "for etcd's client": 4500}, func(e *env, keys int) {
		child := configMap("web")
		for i := range keys {
			child.Data[fmt.Sprintf("%s%05d", strings.Repeat("k", 245), i)] = "v"
		}
		err := e.applyErr(child)
		assert.ErrorContains(e, err, "managedFields")
		assert.Equal(e, reconcile.ClassBlocked, reconcile.Classify(err).Class, "%v", err)
	})
}

// BenchmarkFirstLookAtALongList judges a settled child after a restart. Its ns/item should not grow with the list.
func BenchmarkFirstLookAtALongList(b *testing.B) {
	server, err := client.NewWithWatch(cluster.Get(b).Config, client.Options{Scheme: scheme})
	require.NoError(b, err)
	owner := &testapi.App{ObjectMeta: metav1.ObjectMeta{Namespace: testcluster.Namespace(b, server), Name: "web"}}
	require.NoError(b, server.Create(b.Context(), owner))
	firstLook := func(b *testing.B, c client.Client, child client.Object) (changed bool) {
		children, err := ownership.New(c, managerName, widgets().Options)
		require.NoError(b, err)
		changed, err = children.Apply(b.Context(), owner, child)
		require.NoError(b, err)
		return changed
	}
	for _, list := range []struct{ name, field, item string }{{"keyed", "ports", "{port: %d}"}, {"set", "tags", "tag-%d"}} {
		for _, length := range []int{500, 5000} {
			b.Run(fmt.Sprint(list.name, "/", length), func(b *testing.B) {
				items := make([]string, length)
				for i := range items {
					items[i] = fmt.Sprintf(list.item, i)
				}
				desired := renamed(widget(b, "{"+list.field+": ["+strings.Join(items, ",")+"]}"), fmt.Sprint(list.name, length))
				live := desired.DeepCopy()
				firstLook(b, server, live)
				cached := interceptor.NewClient(server, interceptor.Funcs{
					Get: func(_ context.Context, _ client.WithWatch, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
						live.DeepCopyInto(obj.(*unstructured.Unstructured))
						return nil
					},
					Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
						return apierrors.NewBadRequest("the child should be settled")
					},
				})
				for b.Loop() {
					firstLook(b, cached, desired.DeepCopy())
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*length), "ns/item")
			})
		}
	}
}
