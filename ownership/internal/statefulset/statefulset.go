// Package statefulset knows what replacing a workload does to its Pods and volume claims. It takes documents,
// and sends no request.
package statefulset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// DeletesClaims reports whether deleting a StatefulSet with its dependents deletes its volume claims.
func DeletesClaims(live map[string]any) bool {
	policy, _, _ := unstructured.NestedString(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	return policy == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
}

// AdoptsPods reports whether the desired workload, of any kind, selects the Pods of the live one. That is true of
// an object with no pod template, and false of a Job, whose selector is its own UID.
func AdoptsPods(live, desired map[string]any) bool {
	podLabels, hasPods, _ := unstructured.NestedStringMap(live, "spec", "template", "metadata", "labels")
	if !hasPods {
		return true
	}
	if plain, found, _ := unstructured.NestedStringMap(desired, "spec", "selector"); found { // A ReplicationController's.
		return labels.SelectorFromSet(plain).Matches(labels.Set(podLabels))
	}
	content, found, _ := unstructured.NestedMap(desired, "spec", "selector")
	var given metav1.LabelSelector
	if !found || runtime.DefaultUnstructuredConverter.FromUnstructured(content, &given) != nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(&given)
	return err == nil && selector.Matches(labels.Set(podLabels))
}

// ReselectsDuringRollout reports whether a StatefulSet's selector changes while it may have Pods of an earlier
// revision. Those need not have the labels of its template, which AdoptsPods goes by. live must have its status.
func ReselectsDuringRollout(live, desired map[string]any) bool {
	before, after, err := decode(live, desired)
	if err != nil || equality.Semantic.DeepEqual(before.Spec.Selector, after.Spec.Selector) {
		return false
	}
	status := before.Status
	statusIsOutdated := status.ObservedGeneration < before.Generation
	allUpdated := !statusIsOutdated && status.UpdatedReplicas == status.Replicas
	return status.Replicas > 0 && !allUpdated
}

func decode(live, desired map[string]any) (before, after appsv1.StatefulSet, err error) {
	converter := runtime.DefaultUnstructuredConverter
	err = errors.Join(converter.FromUnstructured(live, &before), converter.FromUnstructured(desired, &after))
	return before, after, err
}

// Growth is a claim template that asks for more storage than before.
type Growth struct {
	claimName *regexp.Regexp
	Size      resource.Quantity
}

// Growths compares the claim templates of two versions of the StatefulSet called name. A change that the existing
// claims cannot follow is an error: a template that is dropped or renamed, or that asks for less.
func Growths(name string, live, desired map[string]any) (growths []Growth, err error) {
	before, after, err := decode(live, desired)
	if err != nil {
		return nil, err
	}
	for _, template := range before.Spec.VolumeClaimTemplates {
		i := slices.IndexFunc(after.Spec.VolumeClaimTemplates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == template.Name })
		if i < 0 {
			return nil, fmt.Errorf("claim template %q is gone, and the Pods would start again without its data; "+
				"if that is meant, delete the StatefulSet with --cascade=orphan", template.Name)
		}
		was, is := template.Spec.Resources.Requests.Storage(), after.Spec.VolumeClaimTemplates[i].Spec.Resources.Requests.Storage()
		switch is.Cmp(*was) {
		case -1:
			return nil, fmt.Errorf("claim template %q asks for %s, less than its %s, and a volume cannot shrink", template.Name, is, was)
		case 1:
			// Any ordinal counts, since the claims of replicas that were scaled away come back into use.
			growths = append(growths, Growth{regexp.MustCompile("^" + regexp.QuoteMeta(template.Name+"-"+name+"-") + `(0|[1-9]\d*)$`), *is})
		}
	}
	return growths, nil
}

// StoragePath is that of the size which a claim asks for.
var StoragePath = []string{"spec", "resources", "requests", "storage"}

// Grown returns a copy of claim with its new size, or nil if it is not the StatefulSet's or is large enough.
func Grown(claim *unstructured.Unstructured, growths []Growth) *unstructured.Unstructured {
	i := slices.IndexFunc(growths, func(g Growth) bool { return g.claimName.MatchString(claim.GetName()) })
	if i < 0 || claim.GetDeletionTimestamp() != nil {
		return nil
	}
	text, _, _ := unstructured.NestedString(claim.Object, StoragePath...)
	if size, err := resource.ParseQuantity(text); err != nil || size.Cmp(growths[i].Size) >= 0 {
		return nil
	}
	grown := claim.DeepCopy()
	_ = unstructured.SetNestedField(grown.Object, growths[i].Size.String(), StoragePath...) // It was just read there.
	return grown
}
