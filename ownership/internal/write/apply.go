package write

import (
	"context"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// Manifest is a child that is ready to be sent.
type Manifest struct {
	// Document is what to send. If it is nil, that is Writer.Desired.
	Document map[string]any
	Hash     string
}

// Apply sends a forced apply to an existing child.
//
// The UID keeps it from reviving a deleted child or changing its successor. A resourceVersion would also conflict
// with every change of status, so it is sent only if locked.
func (w Writer) Apply(ctx context.Context, base childcache.View, m Manifest, locked bool) (Reply, error) {
	obj, err := w.object(m)
	if err != nil {
		return Reply{}, err
	}
	obj.SetUID(base.GetUID())
	if locked {
		obj.SetResourceVersion(base.GetResourceVersion())
	}
	return w.track(base, obj, w.differs, func() error { return w.apply(ctx, obj, w.Cache.Consistency(w.Ref, base, obj)) })
}

// guard is the resourceVersion of a create. A cache miss does not prove that the name is free, but an apply that
// carries a resourceVersion creates a missing object and conflicts with an existing one. So a create needs no read.
const guard = "1"

// ApplyNew creates a child by an apply, and fails with a conflict if the name is taken.
//
// The guard is undocumented. Where a server refuses it, this sends a POST under the interim manager, since an apply
// without the guard could take an object that we cannot see.
func (w Writer) ApplyNew(ctx context.Context, absent childcache.View, m Manifest) (Reply, error) {
	obj, err := w.object(m)
	if err != nil {
		return Reply{}, err
	}
	obj.SetResourceVersion(guard)
	reply, err := w.track(absent, obj, nil, func() error { return w.apply(ctx, obj, w.Cache.Consistency(w.Ref, absent, obj)) })
	if guardHasWorked := apierrors.IsConflict(err) && !absent.Live; err == nil || guardHasWorked {
		return reply, err
	}
	plain, plainErr := w.plain(m)
	switch {
	case plainErr == nil && w.refusesGuard(ctx, m, plain.Object, err):
		return w.Create(ctx, childcache.View{Live: true}, plain, w.Child.InterimManager)
	case refusal.KindAbsent(err) && !w.Ref.Kind.Builtin:
		return reply, childcache.NoSuchKind(w.Ref.Kind)
	}
	return reply, err
}

// refusesGuard reports whether the guard is why a create of document was refused: the server accepts the child
// without it, and refuses it again with it.
func (w Writer) refusesGuard(ctx context.Context, m Manifest, document map[string]any, refused error) bool {
	mayBeOfGuard := func(err error) bool { return refusal.MayBeOfResourceVersion(err, document) }
	return mayBeOfGuard(refused) && w.tryApply(ctx, m, "") == nil && mayBeOfGuard(w.tryApply(ctx, m, guard))
}

func (w Writer) tryApply(ctx context.Context, m Manifest, resourceVersion string) error {
	obj, err := w.object(m)
	if err != nil {
		return err
	}
	obj.SetResourceVersion(resourceVersion)
	return w.explain(w.apply(ctx, obj, client.DryRunAll, unwaited))
}

func (w Writer) apply(ctx context.Context, obj client.Object, opts ...client.PatchOption) error {
	// For an apply, field validation only parses the body a second time, in search of repeated keys.
	opts = append(opts, client.FieldOwner(w.Child.Manager), client.ForceOwnership, client.FieldValidation(metav1.FieldValidationIgnore))
	return w.Client.Patch(ctx, obj, applyPatch{w}, opts...)
}

// Share makes manager a manager of the fields in values, which base must hold. It fails with a conflict if
// someone has changed one.
func (w Writer) Share(ctx context.Context, base childcache.View, values map[string]any, manager string) (Reply, error) {
	obj := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(values)}
	w.Ref.Kind.Identify(obj, w.Ref.Key)
	obj.SetUID(base.GetUID())
	return w.track(base, obj, w.differs, func() error {
		return w.Client.Patch(ctx, obj, applyPatch{w}, client.FieldOwner(manager), unwaited)
	})
}

// object returns a marked object that the client may overwrite with its reply. It is typed if it can be, as a
// typed reply is several times cheaper to decode.
func (w Writer) object(m Manifest) (obj client.Object, err error) {
	switch {
	case m.Document != nil:
		obj = &unstructured.Unstructured{Object: runtime.DeepCopyJSON(m.Document)}
	case kinds.IsUnstructured(w.Desired) || kinds.IsUnstructured(w.Ref.Form):
		document, err := canonical.Codec{Kind: w.Ref.Kind, Marks: w.Child}.Document(w.Desired)
		if err != nil {
			return nil, err
		}
		obj = &unstructured.Unstructured{Object: document}
	default:
		obj = w.Desired.DeepCopyObject().(client.Object)
		obj.SetUID("") // The author's object may be left from an earlier call.
		obj.SetResourceVersion("")
	}
	w.Ref.Kind.Identify(obj, w.Ref.Key)
	w.Child.Mark(obj, m.Hash)
	return obj, nil
}

// manifest returns exactly what is sent for obj: its fields under the zero-value rule, and its identity.
func (w Writer) manifest(obj client.Object) (*unstructured.Unstructured, error) {
	document, err := canonical.Codec{Kind: w.Ref.Kind}.Document(obj)
	if err != nil {
		return nil, err
	}
	w.Complete(document)
	manifest := &unstructured.Unstructured{Object: document}
	w.Ref.Kind.Identify(manifest, w.Ref.Kind.Key(obj))
	manifest.SetUID(obj.GetUID())
	manifest.SetResourceVersion(obj.GetResourceVersion())
	return manifest, nil
}

// Complete adds to a document what is sent beside the author's fields.
func (w Writer) Complete(document map[string]any) {
	if w.Ref.Kind.Builtin && !w.Cache.IsFake(w.Ref.Kind) {
		canonical.OwnServiceAccountAlias(document)
	}
}

// plain returns the body of a POST.
func (w Writer) plain(m Manifest) (*unstructured.Unstructured, error) {
	obj, err := w.object(m)
	if err != nil {
		return nil, err
	}
	return w.manifest(obj)
}

// withContent returns a copy of base with the content, labels and annotations of document. It keeps base's status, our
// marks and the rest of the metadata.
func (w Writer) withContent(base childcache.View, document map[string]any) *unstructured.Unstructured {
	content := maps.Clone(document)
	for _, name := range [...]string{"apiVersion", "kind", "metadata", "status"} {
		if value, ok := base.Object.(runtime.Unstructured).UnstructuredContent()[name]; ok {
			content[name] = value
		}
	}
	obj, wanted := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(content)}, unstructured.Unstructured{Object: document}
	obj.SetLabels(w.marksAnd(obj.GetLabels(), wanted.GetLabels()))
	obj.SetAnnotations(w.marksAnd(obj.GetAnnotations(), wanted.GetAnnotations()))
	return obj
}

// marksAnd returns our marks among stored, and all of wanted. It may change stored.
func (w Writer) marksAnd(stored, wanted map[string]string) map[string]string {
	maps.DeleteFunc(stored, func(key, _ string) bool { return !w.Child.IsMark(key) })
	return labels.Merge(stored, wanted)
}
