package controller

import (
	"context"
	"errors"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/examples/cfp/internal/cfpapi"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

const finalizerName = "cfp.example.com/record"

// recordID comes from the object, not from its status. So after a crash between the create and the status write, the
// next pass finds the record instead of making another, and cleanup finds it instead of leaking it.
func recordID(obj client.Object) string { return string(obj.GetUID()) }

// saveRecord compares with the record itself, not with what was last sent, and so also repairs remote changes.
func saveRecord[R cfpapi.Record](ctx context.Context, records cfpapi.Collection[R], obj client.Object, want R) error {
	have, err := records.Get(ctx, recordID(obj))
	differs := err == nil && have != want
	if differs || cfpapi.IsNotFound(err) {
		err = records.Put(ctx, recordID(obj), want)
	}
	return classify(err)
}

func deleteRecord[R cfpapi.Record](ctx context.Context, records cfpapi.Collection[R], obj client.Object) error {
	if err := records.Delete(ctx, recordID(obj)); !cfpapi.IsNotFound(err) {
		return classify(err)
	}
	return nil
}

// classify gives a reply its class, which decides the conditions, the event and the next pass.
func classify(err error) error {
	var reply *cfpapi.Error
	switch {
	case !errors.As(err, &reply): // Success, or a network error, which is retried.
		return err
	case reply.Code == http.StatusBadRequest, reply.Code == http.StatusUnprocessableEntity: // Only an edit can help.
		return reconcile.Terminal("RecordInvalid", err)
	case reply.Code < 500 && reply.Code != http.StatusTooManyRequests && reply.Code != http.StatusRequestTimeout:
		return reconcile.Blocked("RequestRefused", err) // It may be put right on the other side.
	case reply.RetryAfter > 0:
		return reconcile.After(reply.RetryAfter, err)
	}
	return err
}
