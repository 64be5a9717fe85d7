package status

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// storedPods returns a client that holds Pods of these names, and a function that reads one.
func storedPods(t *testing.T, names ...string) (client.Client, func(name string) *corev1.Pod) {
	c := fake.NewClientBuilder().Build()
	for _, name := range names {
		require.NoError(t, c.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	return c, func(name string) *corev1.Pod {
		pod := &corev1.Pod{}
		require.NoError(t, c.Get(t.Context(), client.ObjectKey{Name: name}, pod))
		return pod
	}
}

func saveMessage(ctx context.Context, t *testing.T, c client.Client, pod *corev1.Pod, message string) {
	before := pod.DeepCopy()
	pod.Status.Message = message
	_, err := Save(ctx, c, before, pod)
	require.NoError(t, err)
}

func TestAPassUndoesASaveFromAStaleCopy(t *testing.T) {
	c, get := storedPods(t, "a")
	pod, theirs := get("a"), get("a")
	ctx, pass := Follow(t.Context(), pod.DeepCopy(), pod)
	theirs.Status.Reason = "Theirs"
	require.NoError(t, c.Status().Update(ctx, theirs))

	derived, cancel := context.WithCancel(ctx)
	defer cancel()
	saveMessage(derived, t, c, pod, "working")
	require.Equal(t, "working", get("a").Status.Message)

	pod.Status.Message = "" // As it was read, so only the Pass knows that there is something to undo.
	require.NoError(t, pass.Save(ctx, c))
	assert.Equal(t, corev1.PodStatus{Reason: "Theirs"}, get("a").Status)
	assert.Equal(t, get("a").ResourceVersion, pass.Latest)
}

func TestAPassIgnoresTheSaveOfAnotherObject(t *testing.T) {
	c, get := storedPods(t, "a", "b")
	pod := get("a")
	ctx, pass := Follow(t.Context(), pod.DeepCopy(), pod)
	saveMessage(ctx, t, c, get("b"), "working")

	require.NoError(t, pass.Save(ctx, nil), "it has nothing to send")
	assert.Empty(t, pass.Latest)
}
