package reconciletest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The rival is a second controller with a stake in a reconciled object. Its marks begin with these.
const (
	rivalFinalizer = "reconciletest.example.com/second-controller"
	rivalCondition = "SecondController"
)

// joinAsRival adds a finalizer and, if the kind accepts it, a condition.
func (r *run) joinAsRival(ctx context.Context, target key) error {
	obj, _ := r.world.get(target)
	if obj == nil {
		return nil
	}
	// When it strikes again in a run, its marks must be ones that the reconciler has not seen.
	suffix := ""
	if earlier := max(len(rivalFinalizers(obj)), len(rivalConditions(obj))); earlier > 0 {
		suffix = fmt.Sprint(earlier + 1)
	}
	c := r.clients[byRival]
	if !isTerminating(obj) {
		if err := patchMetadata(ctx, c, obj, "finalizers", append(obj.GetFinalizers(), rivalFinalizer+suffix)); err != nil {
			return err
		}
	}
	err := mergePatch(obj, "status", "conditions", append(conditionsOf(obj), map[string]any{
		"type": rivalCondition + suffix, "status": "True", "reason": "Present", "message": "Set by a second controller",
		"lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
	}), func(obj client.Object, p client.Patch) error { return c.Status().Patch(ctx, obj, p) })
	if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return nil // The kind has no status, or its schema forbids the condition.
	}
	return err
}

// releaseAsRival lets those deleted objects go that are due. Ordinarily it comes last, so that the reconciler
// must work around the finalizer.
func (r *run) releaseAsRival(ctx context.Context, due func(*unstructured.Unstructured) bool) error {
	if r.trial.name != rivalJoins {
		return nil
	}
	for _, obj := range r.world.all() {
		if len(rivalFinalizers(obj)) == 0 || !due(obj) {
			continue
		}
		if err := patchMetadata(ctx, r.clients[byRival], obj, "finalizers", slices.DeleteFunc(obj.GetFinalizers(), isRivalFinalizer)); err != nil {
			return err
		}
	}
	return nil
}

func heldOnlyByRival(obj *unstructured.Unstructured) bool {
	return isTerminating(obj) && len(rivalFinalizers(obj)) == len(obj.GetFinalizers())
}

// harmToRival fails if a change by the reconciler erased what is the rival's.
func harmToRival(ch change, request Request) error {
	var lost string
	switch {
	case len(rivalFinalizers(ch.after)) < len(rivalFinalizers(ch.before)):
		lost = "metadata.finalizers lost " + rivalFinalizer
	case ch.after != nil && len(rivalConditions(ch.after)) < len(rivalConditions(ch.before)):
		lost = "status.conditions lost " + rivalCondition
	default:
		return nil
	}
	return problem(ruleDiffers, "the reconciler erased what a second controller wrote").
		with(damage{[]string{lost}, fmt.Sprintf("%s %s: %s, through %s", ch.kind.Kind, ch.name, lost, request)})
}

// withoutRival removes the rival's marks from obj.
func withoutRival(obj *unstructured.Unstructured) {
	obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), isRivalFinalizer))
	if len(rivalConditions(obj)) > 0 {
		obj.Object["status"].(map[string]any)["conditions"] = slices.DeleteFunc(conditionsOf(obj), isRivalCondition)
	}
}

func rivalFinalizers(obj *unstructured.Unstructured) []string {
	if obj == nil {
		return nil
	}
	return slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return !isRivalFinalizer(f) })
}

func rivalConditions(obj *unstructured.Unstructured) []any {
	if obj == nil {
		return nil
	}
	return slices.DeleteFunc(conditionsOf(obj), func(condition any) bool { return !isRivalCondition(condition) })
}

func isRivalFinalizer(name string) bool { return strings.HasPrefix(name, rivalFinalizer) }

func isRivalCondition(condition any) bool {
	fields, _ := condition.(map[string]any)
	name, _ := fields["type"].(string)
	return strings.HasPrefix(name, rivalCondition)
}

// conditionsOf returns a copy of status.conditions.
func conditionsOf(obj *unstructured.Unstructured) []any {
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	return conditions
}

func dropFinalizer(ctx context.Context, c client.Client, obj *unstructured.Unstructured, name string) error {
	return patchMetadata(ctx, c, obj, "finalizers", slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return f == name }))
}

func patchMetadata(ctx context.Context, c client.Client, obj *unstructured.Unstructured, field string, value any) error {
	return mergePatch(obj, "metadata", field, value, func(obj client.Object, p client.Patch) error { return c.Patch(ctx, obj, p) })
}

// mergePatch sets one field and leaves obj as it is. It takes no lock: writers take turns here.
func mergePatch(obj *unstructured.Unstructured, section, field string, value any, send func(client.Object, client.Patch) error) error {
	body, err := json.Marshal(map[string]map[string]any{section: {field: value}})
	if err != nil {
		return err
	}
	return send(blank(obj.GroupVersionKind(), keyOf(obj)), client.RawPatch(types.MergePatchType, body))
}
