package specpool

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

func pod(image string) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Image: image, Args: []string{"serve"}, LivenessProbe: &corev1.Probe{PeriodSeconds: 5},
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("250m")}},
	}}}}
}

func TestEqualPartsOfOneShapeAreShared(t *testing.T) {
	p, first, second, otherShape := New(), pod("a"), pod("b"), pod("a")
	p.Share(first, "shape")
	p.Share(otherShape, "other")
	p.Share(second, "shape")

	a, b := &first.Spec.Containers[0], &second.Spec.Containers[0]
	assert.Equal(t, pod("b"), second)
	assert.Same(t, a.LivenessProbe, b.LivenessProbe)
	assert.Same(t, &a.Args[0], &b.Args[0])
	assert.Equal(t, reflect.ValueOf(a.Resources.Limits).Pointer(), reflect.ValueOf(b.Resources.Limits).Pointer())
	assert.NotSame(t, a.LivenessProbe, otherShape.Spec.Containers[0].LivenessProbe)
}

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// variant draws each part from a few values, so that two variants agree in many parts and differ in some.
func variant(r *rand.Rand) *corev1.Pod {
	size := resource.MustParse(oneOf(r, "1Gi", "2Gi"))
	p := pod(oneOf(r, "a", "b"))
	p.Spec.Containers[0].Args = oneOf(r, nil, []string{}, []string{"a"}, []string{"b"}, []string{"a", "b"})
	p.Spec.Priority = oneOf(r, nil, ptr.To[int32](0), ptr.To[int32](1))
	p.Spec.NodeSelector = oneOf(r, nil, map[string]string{}, map[string]string{"a": "1"}, map[string]string{"a": "2"})
	p.Spec.Overhead = corev1.ResourceList{"memory": size}
	p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: &size}}}}
	return p
}

func TestSharingChangesNoValue(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		p, model, obj := New(), variant(r), variant(r)
		modelBefore, objBefore := model.DeepCopy(), obj.DeepCopy()
		p.Share(model, "")
		p.Share(obj, "")
		require.Equal(t, modelBefore, model)
		require.Equal(t, objBefore, obj)
	}
}

func TestAPoolKeepsFewSpecsAndNoSecret(t *testing.T) {
	p := New()
	for _, obj := range []any{&corev1.Secret{}, &unstructured.Unstructured{}, &struct{ *corev1.Pod }{}, nil} {
		p.Share(obj, "")
	}
	assert.Zero(t, p.models.Len())
	for i := range 2 * maxModels {
		p.Share(pod("a"), fmt.Sprint(i))
	}
	assert.Equal(t, maxModels, p.models.Len())
}
