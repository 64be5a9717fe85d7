package ownership

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
	"github.com/reconcilekit/reconcilekit/ownership/internal/write"
)

// child is one child of one owner, for the length of a call.
type child struct {
	marks.Child
	c       *Children
	ref     childcache.Ref
	desired client.Object // the caller's
	policy  Policy
}

func (c *Children) ownerOf(obj client.Object) (marks.Owner, error) {
	if !c.made() {
		return marks.Owner{}, outcome.Blocked("", errNotMade)
	}
	if kinds.IsNil(obj) || obj.GetName() == "" {
		return marks.Owner{}, outcome.Blocked(reasonInvalidOwner, errors.New("the owner is nil or has no name"))
	}
	kind, err := c.cache.Kinds.Of(obj)
	if err != nil {
		return marks.Owner{}, outcome.Blocked(reasonInvalidOwner, fmt.Errorf("owner %s: %w", obj.GetName(), err))
	}
	return marks.NewOwner(obj, kind), nil
}

// locate works out where obj is stored. A namespaced object with no namespace is in its owner's.
func (c *Children) locate(owner marks.Owner, obj client.Object) (*child, error) {
	if kinds.IsNil(obj) {
		return nil, invalidChild(errors.New("a child is nil"))
	}
	kind, err := c.cache.Kinds.Of(obj)
	if err != nil {
		return nil, invalidChild(fmt.Errorf("child %q: %w", obj.GetName(), err))
	}
	key := kind.Key(obj)
	if key.Name == "" {
		return nil, invalidChild(fmt.Errorf("a %s has no name; a generated one could not be found again, so use ChildName", kind.GVK.Kind))
	}
	switch namespaced, err := c.cache.Namespaced(kind, key.Namespace); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", key, err)
	case !namespaced:
		key.Namespace = ""
	case key.Namespace == "" && owner.GetNamespace() == "":
		return nil, invalidChild(fmt.Errorf("%s: it has no namespace, and its owner has none to give it", key))
	case key.Namespace == "":
		key.Namespace = owner.GetNamespace()
	}
	return c.childAt(owner, c.cache.Ref(kind, key, obj), obj), nil
}

func (c *Children) childAt(owner marks.Owner, ref childcache.Ref, desired client.Object) *child {
	return &child{Child: marks.Child{Names: c.names, Owner: owner, Key: ref.Key}, c: c, ref: ref, desired: desired}
}

// writable is locate for a child that is to be written.
func (c *Children) writable(owner marks.Owner, desired client.Object) (*child, error) {
	ch, err := c.locate(owner, desired)
	if err != nil {
		return nil, err
	}
	ch.policy = c.policyFor(owner.Object, desired)
	ch.Retain = ch.policy.Retain
	switch strategy := ch.policy.OnChange; {
	case kinds.IsMetadata(desired):
		err = errors.New("a metadata-only object cannot be written")
	case ch.OutsideOwnersNamespace() && !c.opts.CrossNamespace:
		err = fmt.Errorf("an owner in namespace %s can own only objects in that namespace, unless Options.CrossNamespace is set", owner.GetNamespace())
	case ch.Key == owner.Kind.Key(owner.Object):
		err = errors.New("an object cannot own itself")
	case strategy < Update || strategy > RecreateKeepingPods:
		err = fmt.Errorf("OnChange is the unknown Strategy %d", strategy)
	default:
		err = ch.checkController()
	}
	return ch, ch.named(invalidChild(err))
}

func (ch *child) checkController() error {
	if ref := metav1.GetControllerOfNoCopy(ch.desired); ref != nil && !ch.Owner.Is(ref) {
		return fmt.Errorf("it names another controller, %s %s", ref.Kind, ref.Name)
	}
	return nil
}

// named puts the child's name before an error.
func (ch *child) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", ch.Key, err)
}

func (ch *child) codec() canonical.Codec { return canonical.Codec{Kind: ch.ref.Kind, Marks: &ch.Child} }

func (ch *child) writer() write.Writer {
	return write.Writer{Client: ch.c.client, Cache: ch.c.cache, Child: &ch.Child, Ref: ch.ref, Desired: ch.desired}
}

// fill gives the caller's object the content of live.
func (ch *child) fill(live childcache.View) error {
	if live.Live {
		return ch.ref.Kind.MoveInto(ch.desired, live.Object)
	}
	return ch.ref.Kind.CopyInto(ch.desired, live.Object)
}

// next is how an operation goes on after one of its steps.
type next int

const (
	done       next = iota // with the step's error as its result
	judgeAgain             // the step has left its reply in the view
	readLive               // the view is outdated, or does not show enough
)

// afterWrite is for a write that was decided on view. One that failed because the view was outdated is tried again.
func afterWrite(view childcache.View, onSuccess next, err error) (next, error) {
	switch {
	case err == nil:
		return onSuccess, nil
	case refusal.ViewOutdated(err, view.Exists(), !view.Live):
		return readLive, err
	}
	return done, err
}

// maxSteps bounds one operation on a child that others keep changing. Its last conflict is then returned, and
// classifies as a quiet retry.
const maxSteps = 10

// untilDone runs the steps of an operation on view.
func (ch *child) untilDone(ctx context.Context, view *childcache.View, step func(context.Context) (next, error)) error {
	lastErr := errors.New("it keeps changing")
	for range maxSteps {
		then, err := step(ctx)
		if then == done {
			return err
		}
		if err != nil {
			lastErr = err
		}
		if then == readLive {
			cacheMissed := !view.Exists() && !view.Live
			if *view, err = ch.c.cache.GetLive(ctx, ch.ref); err != nil {
				return err
			}
			if cacheMissed && view.Exists() {
				ch.note(func(f *tracker.Facts) { f.MissingFromCache = true })
			}
		}
	}
	return lastErr
}

func (ch *child) note(change func(*tracker.Facts)) { ch.c.cache.Tracker.Note(ch.Key, change) }
