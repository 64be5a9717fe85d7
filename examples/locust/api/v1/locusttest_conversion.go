package v1

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
)

// specAnnotation carries the v2 spec on a v1 object, so that a v1 client that
// reads and writes an object loses none of the fields that it cannot see.
const specAnnotation = "locust.io/v2-spec"

// undecodableAnnotation marks a v1 object that lacks values of its v2 form. It
// can be read, so that lists work, but writing it back would erase them.
const undecodableAnnotation = "locust.io/v2-undecodable"

// ConvertTo fills hub, a v2 LocustTest, from t.
func (t *LocustTest) ConvertTo(hub conversion.Hub) error {
	out, ok := hub.(*v2.LocustTest)
	if !ok {
		return fmt.Errorf("cannot convert a LocustTest to %T", hub)
	}
	if faults, ok := t.Annotations[undecodableAnnotation]; ok {
		return fmt.Errorf("correct this through %s first: %s", v2.GroupVersion, faults)
	}
	in := t.DeepCopy()
	out.ObjectMeta, out.Spec, out.Status = in.ObjectMeta, v2.LocustTestSpec{}, in.Status
	if saved, ok := out.Annotations[specAnnotation]; ok {
		if err := json.Unmarshal([]byte(saved), &out.Spec); err != nil {
			return fmt.Errorf("annotation %s: %w", specAnnotation, err)
		}
		delete(out.Annotations, specAnnotation)
	}
	in.Spec.writeTo(&out.Spec)
	if out.Spec.TestFiles.ConfigMapRef != "" && out.Spec.TestFiles.Locustfile != "" {
		return fmt.Errorf("spec.configMap cannot be set: the test has an inline locustfile, which only %s shows", v2.GroupVersion)
	}
	return nil
}

// ConvertFrom fills t from hub, a v2 LocustTest.
func (t *LocustTest) ConvertFrom(hub conversion.Hub) error {
	in, ok := hub.(*v2.LocustTest)
	if !ok {
		return fmt.Errorf("cannot convert %T to a LocustTest", hub)
	}
	in = in.DeepCopy()
	t.ObjectMeta, t.Spec, t.Status = in.ObjectMeta, specOf(&in.Spec), in.Status
	delete(t.Annotations, specAnnotation)
	if in.Undecodable != "" {
		metav1.SetMetaDataAnnotation(&t.ObjectMeta, undecodableAnnotation, in.Undecodable)
	}

	var back v2.LocustTestSpec
	t.Spec.writeTo(&back)
	if equality.Semantic.DeepEqual(back, in.Spec) {
		return nil
	}
	saved, err := json.Marshal(in.Spec)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&t.ObjectMeta, specAnnotation, string(saved))
	return nil
}

// specOf returns as much of in as v1 can say.
func specOf(in *v2.LocustTestSpec) LocustTestSpec {
	out := LocustTestSpec{
		Image:             in.Image,
		ImagePullPolicy:   in.ImagePullPolicy,
		MasterCommandSeed: in.Master.Command,
		WorkerCommandSeed: in.Worker.Command,
		WorkerReplicas:    in.Worker.Replicas,
		ConfigMap:         in.TestFiles.ConfigMapRef,
		LibConfigMap:      in.TestFiles.LibConfigMapRef,
		Labels:            PodMetadata{Master: in.Master.Labels, Worker: in.Worker.Labels},
		Annotations:       PodMetadata{Master: in.Master.Annotations, Worker: in.Worker.Annotations},
		Affinity:          Affinity{NodeAffinity{Required: requiredLabels(in.Scheduling.Affinity)}},
	}
	for _, secret := range in.ImagePullSecrets {
		out.ImagePullSecrets = append(out.ImagePullSecrets, secret.Name)
	}
	for _, t := range in.Scheduling.Tolerations {
		out.Tolerations = append(out.Tolerations, Toleration{Key: t.Key, Operator: t.Operator, Value: t.Value, Effect: t.Effect})
	}
	return out
}

// writeTo sets in out what s says, and leaves the rest.
func (s *LocustTestSpec) writeTo(out *v2.LocustTestSpec) {
	was := specOf(out)
	out.Image, out.ImagePullPolicy = s.Image, s.ImagePullPolicy
	out.Master.Command, out.Worker.Command = s.MasterCommandSeed, s.WorkerCommandSeed
	out.Master.Labels, out.Worker.Labels = s.Labels.Master, s.Labels.Worker
	out.Master.Annotations, out.Worker.Annotations = s.Annotations.Master, s.Annotations.Worker
	out.Worker.Replicas = s.WorkerReplicas
	out.TestFiles.ConfigMapRef, out.TestFiles.LibConfigMapRef = s.ConfigMap, s.LibConfigMap
	out.ImagePullSecrets = nil
	for _, name := range s.ImagePullSecrets {
		out.ImagePullSecrets = append(out.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}

	// v1 shows these two only in part, so they are replaced only when edited.
	if !slices.Equal(s.Tolerations, was.Tolerations) {
		out.Scheduling.Tolerations = nil
		for _, t := range s.Tolerations {
			out.Scheduling.Tolerations = append(out.Scheduling.Tolerations,
				corev1.Toleration{Key: t.Key, Operator: t.Operator, Value: t.Value, Effect: t.Effect})
		}
	}
	if labels := s.Affinity.NodeAffinity.Required; !maps.Equal(labels, was.Affinity.NodeAffinity.Required) {
		if out.Scheduling.Affinity == nil {
			out.Scheduling.Affinity = &corev1.Affinity{}
		}
		if out.Scheduling.Affinity.NodeAffinity == nil {
			out.Scheduling.Affinity.NodeAffinity = &corev1.NodeAffinity{}
		}
		out.Scheduling.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nodeSelector(labels)
	}
}

// requiredLabels returns the single-valued In expressions of the first required term.
func requiredLabels(a *corev1.Affinity) map[string]string {
	if a == nil || a.NodeAffinity == nil {
		return nil
	}
	required := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		return nil
	}
	labels := map[string]string{}
	for _, e := range required.NodeSelectorTerms[0].MatchExpressions {
		if e.Operator == corev1.NodeSelectorOpIn && len(e.Values) == 1 {
			labels[e.Key] = e.Values[0]
		}
	}
	return labels
}

func nodeSelector(labels map[string]string) *corev1.NodeSelector {
	if len(labels) == 0 {
		return nil
	}
	var term corev1.NodeSelectorTerm
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		term.MatchExpressions = append(term.MatchExpressions,
			corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{labels[key]}})
	}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
}
