package reconcile_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/test/fixture"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

// These tests call a Loop by hand, on a real API server and through clients that are out of the ordinary.

// byHand returns a function that runs one pass of obj, and gives its error.
func byHand[T client.Object](t *testing.T, c client.Client, obj T, h func(context.Context, T) error, opts reconcile.Options[T]) func() error {
	loop, err := reconcile.New(c, obj, func(ctx context.Context, obj T) (reconcile.Result, error) { return reconcile.Result{}, h(ctx, obj) }, opts)
	require.NoError(t, err)
	return func() error {
		_, err := loop.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
		return err
	}
}

func intercepted(t *testing.T, cfg *rest.Config, funcs interceptor.Funcs) client.Client {
	c, err := client.NewWithWatch(cfg, client.Options{Scheme: testapi.NewScheme()})
	require.NoError(t, err)
	return interceptor.NewClient(c, funcs)
}

// cachedAt returns a client whose Gets give *cached, if that is set, as a cache that is behind does.
func cachedAt(t *testing.T, cfg *rest.Config, cached **app) client.Client {
	return intercepted(t, cfg, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			if *cached == nil {
				return c.Get(ctx, key, obj, opts...)
			}
			(*cached).DeepCopyInto(obj.(*app))
			return nil
		},
	})
}

func TestStrictValidationRefusesOnlyTheHandlersUnknownFields(t *testing.T) {
	const text = "{type: string}"
	for name, fields := range map[string]string{
		"no observedGeneration": `conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}`,
		"none in a condition": `observedGeneration: {type: integer}, conditions: {type: array, items: {type: object, properties:
  {type: ` + text + `, status: ` + text + `, reason: ` + text + `, message: ` + text + `, lastTransitionTime: ` + text + `}}}`,
		"no conditions": `observedGeneration: {type: integer}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, &cluster)
			thing := f.Custom(`{type: object, properties: {status: {type: object, properties: {phase: `+text+`, `+fields+`}}}}`, true)
			require.NoError(t, f.Other.Create(t.Context(), thing))
			field := "misspelt"
			pass := byHand(t, client.WithFieldValidation(f.Client, metav1.FieldValidationStrict), thing,
				func(_ context.Context, u *unstructured.Unstructured) error {
					return unstructured.SetNestedField(u.Object, "Up", "status", field)
				}, reconcile.Options[*unstructured.Unstructured]{})

			require.ErrorContains(t, pass(), `unknown field "status.misspelt"`)
			field = "phase"
			require.NoError(t, pass())
			require.NoError(t, f.Other.Get(t.Context(), client.ObjectKeyFromObject(thing), thing))
			phase, _, _ := unstructured.NestedString(thing.Object, "status", "phase")
			assert.Equal(t, "Up", phase)
			assert.Equal(t, name != "no conditions", conditions.IsTrue(thing, conditions.Ready))

			if name == "no observedGeneration" {
				sent := f.Sent()
				require.NoError(t, pass())
				assert.Equal(t, append(sent, "get"), f.Sent(), "at rest it only reads")
			}
		})
	}
}

// opaqueVersions shows every resourceVersion with a letter before it, as an aggregated API server may.
func opaqueVersions(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	version := regexp.MustCompile(`("resourceVersion":")v?`)
	rewrite := func(body io.ReadCloser, prefix string) (io.ReadCloser, int64, error) {
		defer func() { _ = body.Close() }()
		data, err := io.ReadAll(body)
		data = version.ReplaceAll(data, []byte("${1}"+prefix))
		return io.NopCloser(bytes.NewReader(data)), int64(len(data)), err
	}
	var err error
	if req = req.Clone(req.Context()); req.Body != nil {
		if req.Body, req.ContentLength, err = rewrite(req.Body, ""); err != nil {
			return nil, err
		}
	}
	resp, err := next.RoundTrip(req)
	if err == nil {
		resp.Body, resp.ContentLength, err = rewrite(resp.Body, "v")
	}
	return resp, err
}

func TestVersionsThatAreNoNumbersCostALiveReadAndNoStalePass(t *testing.T) {
	f := fixture.New(t, &cluster)
	a, opaque := f.App("a"), testcluster.Intercept(f.Config, opaqueVersions)
	refresh := func() *app {
		fresh := &app{}
		require.NoError(t, f.NewClient(opaque).Get(t.Context(), client.ObjectKeyFromObject(a), fresh))
		require.Regexp(t, `^v\d+$`, fresh.ResourceVersion)
		return fresh
	}
	cached := refresh()
	var seen []string
	pass := byHand(t, cachedAt(t, opaque, &cached), a, func(_ context.Context, a *app) error {
		seen = append(seen, a.Status.Phase)
		a.Status.Phase = "Up"
		return nil
	}, options{})

	require.NoError(t, pass())
	require.NoError(t, pass())
	assert.Equal(t, []string{"", "Up"}, seen)

	cached = refresh()
	sent := f.Sent()
	require.NoError(t, pass())
	assert.Equal(t, sent, f.Sent(), "a cache that has caught up is trusted")
}

func TestAStepAfterASaveFindsItStoredAndIsNeverDecidedTwice(t *testing.T) {
	f := fixture.New(t, &cluster)
	a := f.App("a")
	cached, refusals := f.Stored(a), 2 // The handler's save, and then the Loop's.
	c := cachedAt(t, testcluster.Intercept(f.Config, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isStatusWrite(req) && refusals > 0 {
			refusals--
			return nil, errPlain
		}
		return next.RoundTrip(req)
	}), &cached)
	var decisions int
	var storedAtStep []string
	pass := byHand(t, c, a, func(ctx context.Context, a *app) error {
		before := a.DeepCopy()
		if a.Status.Phase == "" {
			a.Status.Phase = "Passed"
			decisions++
		}
		if _, err := conditions.PatchStatus(ctx, c, before, a); err != nil {
			return err
		}
		storedAtStep = append(storedAtStep, f.Stored(a).Status.Phase)
		return nil
	}, options{})

	require.ErrorIs(t, pass(), errPlain)
	assert.Empty(t, storedAtStep, "no step follows a save that failed")

	decisions = 0
	require.NoError(t, pass())
	require.NoError(t, pass()) // The cache still shows no decision.
	assert.Equal(t, ready, brief(f.Stored(a)))
	cached = nil
	require.NoError(t, pass())
	assert.Equal(t, 1, decisions)
	assert.Equal(t, []string{"Passed", "Passed"}, storedAtStep)
}

// A stated limit. To send a wrapper's edits it would have to be given the whole object, unsaved changes and all.
func TestAWrapperFindsOurWritesInThePatchAndCannotEditThem(t *testing.T) {
	f := fixture.New(t, &cluster)
	a := f.App("a")
	var patches []string
	edit := func(obj client.Object, patch client.Patch) {
		assert.Equal(t, testapi.AppStatus{}, obj.(*app).Status)
		obj.SetLabels(map[string]string{"wrapper": "yes"})
		obj.(*app).Status.Phase = "Edited"
		data, err := patch.Data(obj)
		assert.NoError(t, err)
		patches = append(patches, string(data))
	}
	wrapper := intercepted(t, f.Config, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			edit(obj, patch)
			return c.Patch(ctx, obj, patch, opts...)
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, sub string, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
			edit(obj, patch)
			return c.SubResource(sub).Patch(ctx, obj, patch, opts...)
		},
	})
	require.NoError(t, byHand(t, wrapper, a, succeed, options{Finalizer: cleanup(succeed)})())

	require.Len(t, patches, 2)
	assert.Contains(t, patches[0], `"finalizers":["example.com/cleanup"]`)
	assert.Contains(t, patches[1], `"type":"Ready"`)
	stored := f.Stored(a)
	assert.Equal(t, ready, brief(stored))
	assert.Empty(t, stored.Labels)
	assert.Empty(t, stored.Status.Phase)
}
