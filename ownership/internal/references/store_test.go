package references

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func at(version string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a", ResourceVersion: version}}
}

func TestContentIsCurrentUntilTheWatchPassesIt(t *testing.T) {
	for name, c := range map[string]struct {
		readAt, held, watched string
		current               bool
	}{
		"never read":                       {"", "", "5", false},
		"unchanged":                        {"5", "5", "5", true},
		"changed":                          {"5", "5", "6", false},
		"the watch is catching up":         {"5", "10", "7", true},
		"the watch has caught up":          {"5", "10", "10", true},
		"the watch has passed":             {"5", "10", "11", false},
		"the watch has gone back":          {"5", "10", "3", false},
		"deleted before the GET":           {"5", "", "5", true},
		"made again":                       {"5", "", "9", false},
		"versions with no order":           {"a", "c", "b", false},
		"versions with no order that meet": {"a", "c", "c", true},
	} {
		entry := &target{readAt: c.readAt}
		if c.held != "" {
			entry.obj = at(c.held)
		}
		assert.Equal(t, c.current, entry.isCurrent(c.watched), name)
	}
}

func TestANamespaceIsWatchedWhileItHasATarget(t *testing.T) {
	a, b := client.ObjectKey{Namespace: "ns", Name: "a"}, client.ObjectKey{Namespace: "ns", Name: "b"}
	referred, running := map[client.ObjectKey]bool{a: true, b: true}, 0
	s := &store{namespaces: map[string]*namespace{}, isReferredTo: func(key client.ObjectKey) bool { return referred[key] }}
	s.watch = func(string) *versions {
		running++
		return &versions{stop: func() { running-- }}
	}
	s.hold(a)
	s.hold(b)
	s.hold(client.ObjectKey{Namespace: "unreferred", Name: "a"})
	assert.Equal(t, 1, running)

	referred[a] = false
	s.release(a)
	s.release(b)
	s.deleted(b)
	assert.Equal(t, 1, running, "b's referrers wait for it")

	referred[b] = false
	s.release(b)
	assert.Zero(t, running)
	assert.Empty(t, s.namespaces)
}

func TestOnlyNewsIsReported(t *testing.T) {
	var deletions []bool
	h := changeHandler(func(key client.ObjectKey, deleted bool) {
		assert.Equal(t, "ns/a", key.String())
		deletions = append(deletions, deleted)
	})
	h.OnAdd(at("1"), true)
	h.OnUpdate(at("1"), at("1"))
	assert.Empty(t, deletions)
	h.OnAdd(at("1"), false)
	h.OnUpdate(at("1"), at("2"))
	h.OnDelete(toolscache.DeletedFinalStateUnknown{Key: "ns/a"})
	assert.Equal(t, []bool{false, false, true}, deletions)
}

func TestKubectlsCopyOfASecretIsNotKept(t *testing.T) {
	obj := at("1")
	obj.Annotations = map[string]string{"kubectl.kubernetes.io/last-applied-configuration": `{"stringData":{"v":"hunter2"}}`}
	kept, err := keepVersion(obj)
	require.NoError(t, err)
	assert.Equal(t, at("1"), kept)
}
