// Package handover carries a child's yielded fields, such as an autoscaler's replica count, over its replacement.
//
// Between the delete and the create they are stored nowhere else, and the operator may crash. So for that time
// they are kept in an annotation of the owner. That annotation is a stored format.
package handover

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
)

// Note is what an old child leaves to its replacement.
type Note struct {
	// From is the UID of the old child.
	From types.UID `json:"from"`
	// Values is an object that has only the fields at Paths.
	Values map[string]any  `json:"values"`
	Paths  []fieldset.Path `json:"paths"`
}

// Into returns document with the note's values. A nil Note has none.
func (n *Note) Into(document map[string]any) map[string]any {
	if n == nil {
		return document
	}
	return fieldset.Graft(document, n.Values, n.Paths)
}

func annotation(child *marks.Child) string {
	sum := sha256.Sum256([]byte(marks.Address(child.Key)))
	return child.Manager + "/yielded-" + hex.EncodeToString(sum[:8])
}

// Exists reports whether owner has a Note for child.
func Exists(owner client.Object, child *marks.Child) bool {
	annotations := owner.GetAnnotations()
	return len(annotations) > 0 && annotations[annotation(child)] != ""
}

// Read returns owner's Note for child, or nil.
func Read(owner client.Object, child *marks.Child) (*Note, error) {
	if owner == nil || !Exists(owner, child) {
		return nil, nil
	}
	var note Note
	err := utiljson.Unmarshal([]byte(owner.GetAnnotations()[annotation(child)]), &note)
	if slices.ContainsFunc(note.Paths, func(p fieldset.Path) bool { return len(p) == 0 }) {
		err = errors.New("a path is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("its owner's annotation %s is malformed; remove it: %w", annotation(child), err)
	}
	return &note, nil
}

// Store writes note to child's owner. A nil Note removes the one that is there.
func Store(ctx context.Context, c client.Client, child *marks.Child, note *Note) error {
	var value *string
	if note != nil {
		encoded, err := json.Marshal(note)
		if err != nil {
			return err
		}
		text := string(encoded)
		value = &text
	}
	// With the UID, the server refuses to write to a successor.
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid": child.Owner.GetUID(), "annotations": map[string]*string{annotation(child): value},
	}})
	if err != nil {
		return err
	}
	owner := &unstructured.Unstructured{}
	child.Owner.Kind.Identify(owner, child.Owner.Kind.Key(child.Owner))
	err = c.Patch(ctx, owner, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(child.Manager), live.Unwaited(true))
	if err != nil {
		return fmt.Errorf("keeping its yielded fields in an annotation of its owner: %w", err)
	}
	return nil
}
