package ownership

import (
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
)

// Strategy says what Apply does when a child exists and differs from what is desired.
type Strategy int

const (
	// Update changes the child in place. If a field is immutable, the child stays as it is and the
	// error, which classifies as Blocked, names the field.
	Update Strategy = iota
	// Recreate is for a child that can be made again, such as a Job. It is Update, but when you change an
	// immutable field it deletes the child and creates the new one.
	//
	// Warning: that deletes what the child holds. Change the class of a volume claim, or an immutable field of a
	// database's custom resource, and the data is gone. Choose it for the kinds that need it, not for all.
	//
	// It deletes only if the kind's own validation refuses your own change, and a dry run accepts the new child.
	// It never deletes a retained child, or a StatefulSet that would take its claims with it. In any other case the
	// child stays, and the error is Blocked and says why.
	Recreate
	// Keep creates the child and never changes its content.
	Keep
	// RecreateKeepingPods is for a StatefulSet, or another workload, whose Pods must go on running. It is Recreate
	// with an orphaning delete, so that the new child adopts them. It is Blocked if the new selector would not.
	// Until the garbage collector has released the Pods, the error is a Wait.
	//
	// If a StatefulSet's claim templates ask for more storage, its claims grow first. That needs list and patch
	// on persistentvolumeclaims. Asking for less is Blocked. Claims that an earlier StatefulSet left behind do not
	// grow when a new one is created.
	//
	// Dropping or renaming a claim template is Blocked. If you add one, delete the Pods yourself, one by one, as a
	// running Pod cannot be given a volume.
	//
	// Between the delete and the create, the Pods have no owner. If your owner is deleted just then, they go on
	// running. To rule that out, delete them by label in your finalizer's cleanup.
	RecreateKeepingPods
)

func (s Strategy) replaces() bool { return s == Recreate || s == RecreateKeepingPods }

// Policy says how one child is treated. The zero value updates it in place, and lets it go with its owner.
type Policy struct {
	// OnChange does not apply to CreateOrUpdate.
	OnChange Strategy

	// Yield lists fields that we set until another manager does, and then leave to it: "spec.replicas",
	// "webhooks[*].clientConfig.caBundle", `metadata.annotations["a.b/c"]`. One that is no longer listed is taken back.
	//
	// If you stop setting a listed field, it keeps its value until another manager sets it. An atomic list or map
	// can be yielded only as a whole. A field that another removes is set again, since a removal leaves no manager.
	// The fake client shows other managers only if it is built WithReturnManagedFields.
	//
	// While a child is replaced, its yielded values are kept in an annotation of the owner. That needs get and
	// patch on the owner.
	Yield []string

	// Retain makes the child outlive its owner. It has no owner reference, this library never deletes it, and a later
	// owner of the same kind, namespace and name takes it back. It can be turned on and off for an existing child.
	// Only [Children.Source] wakes the owner for such a child; Owns does not.
	Retain bool
}

// MadeBy returns a function for Options.Adopt that takes what a Children of this name made. A restore from backup
// gives every object a new UID and drops owner references, so without it the restored children are nobody's.
//
// It goes by the label that such a Children writes. It also takes a child that --cascade=orphan left behind.
func MadeBy(name string) func(live client.Object) bool {
	names := marks.NewNames(name)
	return func(live client.Object) bool { return names.OwnerID(live) != "" }
}

func (c *Children) policyFor(owner, desired client.Object) Policy {
	switch {
	case c.opts.Policy != nil:
		return c.opts.Policy(owner, desired)
	case c.opts.OnChange != nil:
		return Policy{OnChange: c.opts.OnChange(desired)}
	}
	return Policy{}
}

// yieldPaths parses the child's Policy.Yield.
func (ch *child) yieldPaths() (paths []fieldset.Path, err error) {
	for _, text := range ch.policy.Yield {
		path, err := fieldset.ParsePath(text)
		if err == nil {
			err = ch.checkYieldable(path)
		}
		if err != nil {
			return nil, invalidChild(fmt.Errorf("the path %q in Policy.Yield: %w", text, err))
		}
		if ch.ref.Kind.IsSecret() && path[0].Name == "stringData" {
			path[0].Name = "data" // It is stored there.
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (ch *child) checkYieldable(path fieldset.Path) error {
	inTags := path.WithinAny([]fieldset.Path{fieldset.Names("metadata", "labels"), fieldset.Names("metadata", "annotations")})
	switch root := path[0].Name; {
	case root == "status":
		return errors.New("the status is never sent")
	case inTags && len(path) == 3 && !path[2].Item && !ch.IsMark(path[2].Name):
		return nil
	case inTags:
		return errors.New("it must name one key, and not one of this library's own marks")
	case root == "apiVersion", root == "kind", root == "metadata" && !path.Within(fieldset.Names("metadata", "finalizers")):
		return errors.New("it is part of the object's identity")
	}
	return nil
}
