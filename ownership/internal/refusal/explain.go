package refusal

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
)

// ReasonInvalidChild is the reason for a child that no API server would take.
const ReasonInvalidChild = "InvalidChild"

// Write is what Explain needs to know of a refused write.
type Write struct {
	Owner, Child schema.GroupResource
	// Secret is true if the child is one, and Values are then its values.
	Secret bool
	Values []string
}

// explained keeps the Cause of an error whose words have been changed.
type explained struct {
	error
	cause Cause
}

func (e *explained) Unwrap() error { return e.error }

// Explain prepares a write's error for a person to read: with no Secret content, and with what the server's
// own message leaves out. The words that it looks for choose advice, and never a write.
func (w Write) Explain(err error) error {
	if err == nil {
		return nil
	}
	return &explained{w.reword(err), Of(err)}
}

func (w Write) reword(err error) error {
	message := err.Error()
	if w.Secret {
		err = redact(err, w.Values)
	} else if apierrors.IsInvalid(err) {
		err = shortenValues(err)
	}
	switch {
	case strings.Contains(message, "cannot set blockOwnerDeletion"):
		return fmt.Errorf("%w: RBAC must allow update on %s/finalizers in API group %q", err, w.Owner.Resource, w.Owner.Group)
	case strings.Contains(message, "cannot set an ownerRef on a resource you can't delete"):
		return fmt.Errorf("%w: RBAC must allow delete on %s in API group %q", err, w.Child.Resource, w.Child.Group)
	case strings.Contains(message, "failed to create typed patch object"):
		// An unknown field or a repeated list key comes back as a 500, but no retry will mend it.
		return outcome.Blocked(ReasonInvalidChild, err)
	case strings.Contains(message, "etcdserver: request is too large"), strings.Contains(message, "message larger than max"):
		// These are etcd's own limit, and that of the API server's connection to it. Both come back as a 500.
		return outcome.Blocked(ReasonInvalidChild, fmt.Errorf("%w: the object is too large to store; "+
			"its managedFields name every key and count toward the limit, so split it or use fewer keys", err))
	}
	return err
}

// shortenValues cuts the middle out of long causes. The server echoes a whole pod template to say that
// it is immutable, which would push the verdict out of an event.
func shortenValues(err error) error {
	const head, tail = 60, 240
	status := statusOf(err)
	shortened := status.Message
	for _, cause := range causesOf(err) {
		if text := cause.Message; len(text) > 2*(head+tail) && strings.HasPrefix(text, "Invalid value: ") {
			verdict := text[len(text)-tail:]
			if endOfValue := strings.LastIndex(verdict, "}: "); endOfValue >= 0 {
				verdict = verdict[endOfValue+1:]
			}
			shortened = strings.Replace(shortened, text, strings.ToValidUTF8(text[:head]+"..."+verdict, ""), 1)
		}
	}
	if shortened == status.Message {
		return err
	}
	status.Message = shortened
	return &apierrors.StatusError{ErrStatus: *status}
}
