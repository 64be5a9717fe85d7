package reconciletest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	rivalFinalizer = "reconciletest.example.com/second-controller"
	rivalCondition = "SecondController"
)

// rival is a second controller with a stake in one reconciled object. The zero value has none.
type rival struct{ target key }

// join adds the finalizer and, if the kind accepts it, the condition.
func (v *rival) join(ctx context.Context, r *run, target key) error {
	obj, _ := r.world.get(target)
	if obj == nil {
		return nil
	}
	v.target = target
	c := r.clients[byRival]
	if obj.GetDeletionTimestamp() == nil {
		if err := patchMetadata(ctx, c, obj, "finalizers", append(obj.GetFinalizers(), rivalFinalizer)); err != nil {
			return err
		}
	}
	err := mergePatch(obj, "status", "conditions", append(conditionsOf(obj), map[string]any{
		"type": rivalCondition, "status": "True", "reason": "Present", "message": "Set by a second controller",
		"lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
	}), func(obj client.Object, p client.Patch) error { return c.Status().Patch(ctx, obj, p) })
	if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return nil // The kind has no status, or its schema forbids the condition.
	}
	return err
}

// release lets a deleted object go. It comes last, so that the reconciler must work around the finalizer.
func (v *rival) release(ctx context.Context, r *run) error {
	obj, _ := r.world.get(v.target)
	if !hasRivalFinalizer(obj) || obj.GetDeletionTimestamp() == nil {
		return nil
	}
	return dropFinalizer(ctx, r.clients[byRival], obj, rivalFinalizer)
}

// yield is release, if nobody else holds the object.
func (v *rival) yield(ctx context.Context, r *run) error {
	if obj, _ := r.world.get(v.target); obj == nil || len(obj.GetFinalizers()) > 1 {
		return nil
	}
	return v.release(ctx, r)
}

// harmedBy fails if a change by the reconciler erased what is the rival's.
func (v *rival) harmedBy(ch change, request Request) error {
	var lost string
	switch {
	case ch.key != v.target:
		return nil
	case hasRivalFinalizer(ch.before) && !hasRivalFinalizer(ch.after):
		lost = "metadata.finalizers lost " + rivalFinalizer
	case ch.after != nil && hasRivalCondition(ch.before) && !hasRivalCondition(ch.after):
		lost = "status.conditions lost " + rivalCondition
	default:
		return nil
	}
	return problem(ruleDiffers, "the reconciler erased what a second controller wrote").
		with(damage{[]string{lost}, fmt.Sprintf("%s %s: %s, through %s", ch.kind.Kind, ch.name, lost, request)})
}

// withoutRival removes the rival's marks from obj.
func withoutRival(obj *unstructured.Unstructured) {
	obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return f == rivalFinalizer }))
	if hasRivalCondition(obj) {
		obj.Object["status"].(map[string]any)["conditions"] = slices.DeleteFunc(conditionsOf(obj), isRivalCondition)
	}
}

func hasRivalFinalizer(obj *unstructured.Unstructured) bool {
	return obj != nil && slices.Contains(obj.GetFinalizers(), rivalFinalizer)
}

func hasRivalCondition(obj *unstructured.Unstructured) bool {
	return obj != nil && slices.ContainsFunc(conditionsOf(obj), isRivalCondition)
}

func isRivalCondition(condition any) bool {
	fields, _ := condition.(map[string]any)
	return fields["type"] == rivalCondition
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
