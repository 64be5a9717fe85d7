package ownership_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
)

func TestNewNamesWhatIsWrong(t *testing.T) {
	c := fake.NewClientBuilder().Build()
	attempt := func(c client.Client, name string, opts ownership.Options) error {
		_, err := ownership.New(c, name, opts)
		return err
	}
	assert.ErrorContains(t, attempt(nil, "a", ownership.Options{}), "client is nil")
	for _, name := range []string{"", "My App", "example.com/app"} {
		assert.ErrorContains(t, attempt(c, name, ownership.Options{}), "not a DNS subdomain")
	}
	assert.ErrorContains(t, attempt(c, strings.Repeat("a", 129), ownership.Options{}), "128 characters")
	assert.ErrorContains(t, attempt(c, "a", ownership.Options{LegacyManagers: []string{""}}), "empty name")
	for message, kind := range map[string]client.Object{
		"Kinds[1]: the object is nil":      nil,
		"Kinds[1]: no kind is registered":  &testapi.App{},
		"Kinds[1]: Secret is listed twice": &corev1.Secret{},
		"has no kind":                      &unstructured.Unstructured{},
	} {
		assert.ErrorContains(t, attempt(c, "a", kinds(&corev1.Secret{}, kind).Options), message)
	}
}

func TestChildrenNotMadeByNewSaysSo(t *testing.T) {
	for _, children := range []*ownership.Children{nil, {}} {
		_, err := children.Sync(t.Context(), configMap("owner"))
		assert.ErrorContains(t, err, "ownership.New")
		assert.ErrorContains(t, children.Source(nil, nil).Start(t.Context(), nil), "ownership.New")
	}
}

func TestPruneWithoutKindsIsAnErrorOnlyWhereChildrenWouldLeak(t *testing.T) {
	each(t, []mode{faked}, setup{}, func(e *env) {
		e.apply(configMap("web"))
		e.sends(func() { assert.NoError(e, e.prune().Err()) })

		e.CrossNamespace = true
		e.restart()
		_, err := e.children.Prune(e.ctx, e.owner)
		assert.ErrorContains(e, err, "Options.Kinds is empty")
	})
}

func TestOwnerWithAMadeUpUID(t *testing.T) {
	each(t, []mode{faked}, configMaps, func(e *env) {
		e.owner.UID = "not/a label"
		e.apply(configMap("web"))
		e.owner.UID = "another"
		assert.ErrorIs(e, e.applyErr(configMap("web")), ownership.ErrNotOwned)
		e.sends(func() { e.prune() })
		e.owner.UID = "not/a label"
		e.sends(func() { e.prune() }, "delete")
	})
}

func TestFakeClientThatReturnsManagedFields(t *testing.T) {
	each(t, []mode{faked}, usual.with(func(s *setup) { s.fakeManagedFields = true }), func(e *env) {
		for _, child := range []func() client.Object{
			func() client.Object { return deployment() },
			func() client.Object { return deployment(realistic) },
			func() client.Object { return in(widget(e, `{values: {a: {b: 1}}, tags: [a]}`), e.ns) },
		} {
			assert.True(e, e.apply(child()))
			e.atRest(child)
		}
		e.edit(deployment(), `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"x"}]`)
		e.sends(func() { e.apply(deployment(realistic)) }, "patch")
	})
}

func TestUnstructuredChildMayHoldPlainGoValues(t *testing.T) {
	each(t, []mode{faked}, setup{}, func(e *env) {
		e.apply(&unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Service",
			"metadata": map[string]any{"name": "web", "labels": map[string]string{"a": "b"}, "finalizers": []string{"a/b"}},
			"spec":     map[string]any{"ports": []map[string]int{{"port": 80}}},
		}})
		svc := stored(e, service())
		assert.Equal(e, []any{"b", []string{"a/b"}, int32(80)}, []any{svc.Labels["a"], svc.Finalizers, svc.Spec.Ports[0].Port})
	})
}

func TestFromApplyConfigurationKeepsExactlyWhatWasSet(t *testing.T) {
	child, err := ownership.FromApplyConfiguration(corev1ac.Service("web", "default").WithSpec(corev1ac.ServiceSpec().WithPublishNotReadyAddresses(false)))
	require.NoError(t, err)
	assert.Equal(t, parse(t, `{apiVersion: v1, kind: Service, metadata: {name: web, namespace: default}, spec: {publishNotReadyAddresses: false}}`), child)

	_, err = ownership.FromApplyConfiguration(&corev1ac.ServiceApplyConfiguration{})
	assert.ErrorContains(t, err, "no apiVersion or kind")
	_, err = ownership.FromApplyConfiguration(nil)
	assert.ErrorContains(t, err, "nil")
}
