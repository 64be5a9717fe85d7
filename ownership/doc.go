// Package ownership creates, repairs and removes the objects that a controller owns: its children. It sends no
// request when nothing differs. It never touches an object that does not provably belong to the owner.
//
// It works alone, in any Reconcile, with a manager's client, a direct client or the fake one. Make one [Children]
// when you set up the controller:
//
//	r.children, err = ownership.New(mgr.GetClient(), "app.example.com", ownership.Options{
//		Kinds: []client.Object{&corev1.ConfigMap{}, &appsv1.Deployment{}},
//	})
//	...
//	return ctrl.NewControllerManagedBy(mgr).For(&v1.App{}).
//		WatchesRawSource(r.children.Source(mgr, &v1.App{})).Complete(r)
//
// In every pass, build the children from nothing and hand them over:
//
//	report, err := r.children.Sync(ctx, app, configMap(app), deployment(app))
//
// # Which call
//
//   - [Children.Sync] applies a list of children, deletes those that you no longer list, and reports which are not ready.
//   - [Children.SyncStages] does that for children that must wait for each other. [Children.Teardown] deletes them in order.
//   - [Children.Apply] and [Children.Prune] are for a flow of your own. Unlike Sync, Prune also deletes the children of
//     CreateOrUpdate, unless you list or retain them.
//   - [Children.CreateOrUpdate] is for content that is generated once, such as a password.
//   - [Children.Get] reads a child. [References] reads the objects that an owner refers to and does not own.
//
// A [Policy] says how one child is treated: whether it may be replaced, which fields others may have, and whether it
// outlives its owner. Every write is logged with its cause, as a [Change].
//
// Errors carry the classes of package reconcile. Without that package they are plain errors.
//
// # How it knows that nothing differs
//
// Children are written with server-side apply. A hash in an annotation shows that the desired child is the one last
// applied. The child's managedFields show that nobody has taken a field from us. Both are in the cache, so a settled
// child costs no request, also after a restart. To create, change or repair one costs a single PATCH.
//
// That holds for the kinds in Options.Kinds. A child of any other kind starts no watch, and costs a GET in each pass.
//
// # Zero values
//
// We own every field that we send, and reset it when someone changes it. A Go struct cannot tell a zero from a field
// that was never set. So for a typed child the rule is:
//
//   - A nil pointer, map or slice is not sent. Neither is the status.
//   - A field tagged omitempty or omitzero is not sent if it is zero or empty. Unlike in encoding/json, omitempty
//     also holds for structs, so an unset targetPort or resources is left to the server.
//   - A struct is never empty if it has a field with neither tag. To leave it out, give it omitzero or make it a pointer.
//   - All else is sent: a pointer to zero (replicas: 0, emptyDir: {}), a zero in a field with neither tag
//     (podSelector: {}), and every list item and map value.
//
// To own a zero that this leaves out, such as hostNetwork: false, pass an unstructured child or use
// [FromApplyConfiguration]. Those are sent as they are, apart from the status and, in built-in kinds, nulls.
//
// A Secret's stringData is sent as data. Of the metadata, only the name, namespace, labels, annotations, finalizers
// and owner references count.
//
// # More
//
// The module's docs folder has guides by task, the RBAC rules (reference.md), and the labels and annotations that
// are written (stored-format.md).
package ownership
