package ownership

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/readiness"
)

// CheckReady judges a typed or unstructured object as kstatus does, and so as Flux and Helm do. It
// returns nil for Current, an error that classifies as Blocked for Failed, and a Wait for InProgress
// and Terminating. It sends no request and changes nothing.
//
// A Job differs: it is ready when it is complete, where kstatus is content once it has started. And where
// kstatus gives up with an error, a Pod in an unknown phase is a Wait and a malformed field counts as absent.
// As in kstatus, a Pod that has ended is ready even if it failed, a LoadBalancer Service does not wait
// for its external address, and an object with no status is ready.
func CheckReady(live client.Object) error { return readiness.Check(live) }
