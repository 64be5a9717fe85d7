package resources

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// override merges patch into pod, as `kubectl patch` would.
func override(pod corev1.PodTemplateSpec, patch []byte) (merged corev1.PodTemplateSpec, err error) {
	// This names a field of the wrong type. The merge would not, and panics if the field is a merge key.
	if err := json.Unmarshal(patch, &corev1.PodTemplateSpec{}); err != nil {
		return merged, err
	}
	var changes map[string]any
	if err := json.Unmarshal(patch, &changes); err != nil {
		return merged, err
	}
	document, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&pod)
	if err != nil {
		return merged, err
	}
	if document, err = strategicpatch.StrategicMergeMapPatch(document, changes, pod); err != nil {
		return merged, err
	}
	// The CRD has no schema for the patch, so only this can find a misspelled field.
	const rejectUnknownFields = true
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(document, &merged, rejectUnknownFields); err != nil {
		return merged, err
	}
	return merged, checkOverride(pod, merged)
}

// checkOverride refuses what would get around the backup, or part the server from its data.
func checkOverride(before, after corev1.PodTemplateSpec) error {
	server := serverIn(after)
	isDataMount := func(mount corev1.VolumeMount) bool { return equality.Semantic.DeepEqual(mount, dataMount()) }
	switch {
	case server.Name == "":
		return fmt.Errorf("it removes the container %q", serverContainer)
	case server.Image != serverIn(before).Image:
		return errors.New("it changes the server's image; set spec.image, so that a backup is taken first")
	case !slices.ContainsFunc(server.VolumeMounts, isDataMount):
		return fmt.Errorf("it changes the mount at %s, where the data is", dataMount().MountPath)
	case !k8slabels.SelectorFromSet(before.Labels).Matches(k8slabels.Set(after.Labels)):
		return fmt.Errorf("it changes the labels that select the Pod, %s", k8slabels.Set(before.Labels))
	}
	// A misspelled name adds a container. Some versions of Kubernetes accept such a StatefulSet, and then cannot make its Pod.
	for _, container := range after.Spec.Containers {
		if container.Image == "" {
			return fmt.Errorf("it adds a container %q with no image; the server's is called %q", container.Name, serverContainer)
		}
	}
	return nil
}
