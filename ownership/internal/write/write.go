// Package write sends the requests that change one child. It enters each in the tracker, and its errors are
// fit to be shown.
package write

import (
	"context"
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
)

var unwaited = live.Unwaited(true)

// Writer writes one child of one owner. Each method takes the view that the write was decided on.
type Writer struct {
	Client client.Client
	Cache  *childcache.Reader
	Child  *marks.Child
	Ref    childcache.Ref
	// Desired is the author's object. If it is a Secret, its values are kept out of errors.
	Desired client.Object
}

// Reply is the result of a write.
type Reply struct {
	childcache.View
	// Changed is false if the write left the child as it was.
	Changed bool
}

// Create sends a POST of obj, which must be marked.
func (w Writer) Create(ctx context.Context, absent childcache.View, obj client.Object, manager string) (Reply, error) {
	return w.track(absent, obj, nil, func() error {
		return w.Client.Create(ctx, obj, client.FieldOwner(manager), w.Cache.Consistency(w.Ref, absent, obj))
	})
}

// Patch writes the difference between before and after, two forms of base, if that is still the stored
// version. Unlike an update, it keeps the fields that our Go type does not know. It overwrites after.
func (w Writer) Patch(ctx context.Context, base childcache.View, before, after client.Object, manager string) (Reply, error) {
	return w.track(base, after, nil, func() error {
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		return w.Client.Patch(ctx, after, patch, client.FieldOwner(manager), w.Cache.Consistency(w.Ref, base, after))
	})
}

// Edit is Patch for a change that edit makes to a copy of base.
func (w Writer) Edit(ctx context.Context, base childcache.View, edit func(client.Object)) (Reply, error) {
	before, err := w.Ref.Kind.Copy(base.Object, base.Object)
	if err != nil {
		return Reply{}, err
	}
	after := before.DeepCopyObject().(client.Object)
	edit(after)
	return w.Patch(ctx, base, before, after, w.Child.Manager)
}

// Update changes the content of base to that of document, under the interim manager. base must be unstructured,
// since a patch replaces whole lists.
func (w Writer) Update(ctx context.Context, base childcache.View, document map[string]any) (Reply, error) {
	return w.Patch(ctx, base, base.Object, w.withContent(base, document), w.Child.InterimManager)
}

// lingeringKinds outlast their deletion even with no finalizer in their metadata.
var lingeringKinds = []schema.GroupKind{
	{Kind: "Pod"}, {Kind: "Namespace"}, {Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
}

// Deletion is the result of a Delete.
type Deletion struct {
	// Deleted is false if the object had gone already. Gone is false if it stays for a while.
	Deleted, Gone bool
}

// Delete deletes exactly the version that was judged.
func (w Writer) Delete(ctx context.Context, base childcache.View, dependents metav1.DeletionPropagation) (d Deletion, err error) {
	preconditions := client.Preconditions{ResourceVersion: ptr.To(base.GetResourceVersion())}
	if uid := base.GetUID(); uid != "" {
		preconditions.UID = &uid
	}
	lingers := len(base.GetFinalizers()) > 0 || dependents == metav1.DeletePropagationOrphan ||
		slices.Contains(lingeringKinds, *w.Ref.Kind.ID)
	obj := w.Ref.Kind.Empty(w.Ref.Form)
	w.Ref.Kind.Identify(obj, w.Ref.Key)
	obj.SetUID(base.GetUID())
	w.Cache.Tracker.Writing(w.Ref.Key, w.Cache.Writer(w.Child.Owner), func() tracker.Result {
		err = w.Client.Delete(ctx, obj, preconditions, client.PropagationPolicy(dependents), w.Cache.Consistency(w.Ref, base, obj))
		d = Deletion{Deleted: err == nil, Gone: err != nil || !lingers}
		if client.IgnoreNotFound(err) != nil {
			return tracker.Result{}
		}
		return tracker.Result{Before: base.Object, Gone: d.Gone}
	})
	return d, w.explain(client.IgnoreNotFound(err))
}

// track runs send, which leaves its reply in obj. differs is for a write that does not hold base's
// resourceVersion, where a new version may be someone else's doing.
func (w Writer) track(base childcache.View, obj client.Object, differs func(before, after client.Object) bool, send func() error) (reply Reply, err error) {
	w.Cache.Tracker.Writing(w.Ref.Key, w.Cache.Writer(w.Child.Owner), func() tracker.Result {
		if err = send(); err != nil {
			return tracker.Result{}
		}
		if reply.Object, err = w.inForm(obj); err != nil {
			return tracker.Result{}
		}
		reply.Live, reply.Changed = true, true
		result := tracker.Result{After: obj, Watched: w.Ref.Watched() && childcache.HasVersions(obj)}
		if base.Exists() {
			result.Before, reply.Changed = base.Object, base.GetResourceVersion() != obj.GetResourceVersion()
			if reply.Changed && differs != nil {
				reply.Changed = differs(base.Object, reply.Object)
			}
		}
		result.Changed = reply.Changed
		return result
	})
	if err != nil {
		return Reply{}, w.explain(err)
	}
	w.Cache.Tracker.Note(w.Ref.Key, func(f *tracker.Facts) {
		f.NotByApply = w.Child.Hash(obj) == ""
		if reply.Changed {
			f.RestampedGeneration = w.restamped(base.Object, reply.Object)
		}
	})
	return reply, nil
}

// inForm returns a reply in the Go type in which the child is read, so that the two can be compared.
func (w Writer) inForm(reply client.Object) (client.Object, error) {
	if kinds.SameForm(reply, w.Ref.Form) {
		return reply, nil
	}
	return w.Ref.Kind.Copy(reply, w.Ref.Form)
}

func (w Writer) differs(before, after client.Object) bool {
	codec, seed := canonical.Codec{Kind: w.Ref.Kind, Marks: w.Child}, maphash.MakeSeed()
	was, _ := codec.Fingerprint(seed, before, w.Desired) // What the server returned can be encoded.
	is, _ := codec.Fingerprint(seed, after, w.Desired)
	marksDiffer := !w.Child.Marked(before) || w.Child.Hash(before) != w.Child.Hash(after)
	return marksDiffer || was != is || fieldset.AppliedFieldsDiffer(before, after, w.Child.Manager)
}

// restamped returns after's generation if the write that raised it left the spec as it was, and else 0.
// A Deployment's generation rises with its annotations too, and so with our hash.
func (w Writer) restamped(before, after client.Object) int64 {
	raisedByUs := before != nil && after.GetGeneration() == before.GetGeneration()+1
	if raisedByUs && w.Ref.Kind.Is("apps", "Deployment") && canonical.SameContent(before, after) {
		return after.GetGeneration()
	}
	return 0
}

func (w Writer) explain(err error) error {
	if err == nil {
		return nil
	}
	refused := refusal.Write{Owner: w.resource(w.Child.Owner.Kind), Child: w.resource(w.Ref.Kind), Secret: w.Ref.Kind.IsSecret()}
	if refused.Secret && w.Desired != nil {
		refused.Values = canonical.SecretValues(w.Desired)
	}
	return refused.Explain(err)
}

func (w Writer) resource(kind *kinds.Kind) schema.GroupResource {
	if mapping, err := w.Client.RESTMapper().RESTMapping(*kind.ID, kind.GVK.Version); err == nil {
		return mapping.Resource.GroupResource()
	}
	guess, _ := meta.UnsafeGuessKindToResource(kind.GVK)
	return guess.GroupResource()
}

// applyPatch encodes the object that the client is given, so that a wrapper of the client may edit that first.
type applyPatch struct{ Writer }

func (applyPatch) Type() types.PatchType { return types.ApplyPatchType }

func (p applyPatch) Data(obj client.Object) ([]byte, error) {
	manifest, err := p.manifest(obj)
	if err != nil {
		return nil, err
	}
	return canonical.ApplyBody(manifest.Object)
}
