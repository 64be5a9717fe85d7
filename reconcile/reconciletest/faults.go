package reconciletest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The faults that strike between steps, not at a write.
const (
	restart = "restart"
	offline = "offline"
	relist  = "relist"
)

// The faults that others refer to.
const (
	refusedWith500 = "500"
	refusedWith429 = "429"
	refusedWith409 = "conflict"
	diesBefore     = "crash-before"
	rivalJoins     = "second-controller"
)

type fault struct {
	name, story string
	// inject takes the place of sending the write.
	inject func(*run, *call) (*http.Response, error)
	// applies reports whether the fault is worth trying at c.writes[i]. Nil means always.
	applies func(c *check, i int) bool
	// onlyEdits is true of a fault that changes the scenario's objects, and then lets the write pass.
	onlyEdits bool
	// follows names a fault after which this one can strike at the retry of the same write.
	follows string
	// deletes is true of a fault after which the steps do not go on as they were.
	deletes bool
}

func faults() []fault {
	return []fault{
		{name: restart, story: "the process restarts after each step has settled"},
		{name: offline, story: "each step, and the deletion, happens while the process is down"},
		{name: refusedWith500, story: "the write is refused with 500 Internal Server Error", inject: internalError},
		{name: refusedWith429, story: "the write is refused with 429 Too Many Requests",
			inject: throttle, follows: refusedWith500},
		{name: refusedWith409, story: "another writer gets in first, and the write is refused with 409 Conflict",
			inject: conflict, follows: refusedWith429},
		{name: "lost-reply", story: "the write lands, but its reply is lost",
			inject: loseReply, follows: refusedWith409},
		{name: diesBefore, story: "the process dies just before the write, and a new one takes over",
			inject: crashBefore},
		{name: "crash-after", story: "the process dies just after the write, and a new one takes over",
			inject: crashAfter, follows: diesBefore},
		{name: "stale", story: "the cache of this kind falls behind, from this write on", inject: staleKind},
		{name: "stale-all", story: "the caches of all kinds fall behind, from this write on",
			inject: staleAll, applies: otherKindFollows},
		{name: rivalJoins, story: "a second controller adds its finalizer and condition just before the write",
			inject: secondController, onlyEdits: true},
		{name: "delete", story: "the reconciled objects are deleted just before the write",
			inject: deleteMidway, applies: beforeDeletion, onlyEdits: true, deletes: true},
		{name: "crash-delete", story: "the process dies just before the write, and the reconciled objects are deleted while it is down",
			inject: crashAndDelete, applies: beforeDeletion, deletes: true},
		{name: "recreate", story: "the reconciled objects are deleted just before the write, and created again as soon as they are gone",
			inject: recreateMidway, applies: beforeDeletion, onlyEdits: true, deletes: true},
		{name: relist, story: "the settled objects are deleted and created again, which the watch reports as one update"},
	}
}

func beforeDeletion(c *check, i int) bool { return c.writes[i].step < len(c.Steps) }

// otherKindFollows is false where holding back every kind would only repeat the stale case.
func otherKindFollows(c *check, i int) bool {
	w := c.writes[i]
	return slices.ContainsFunc(c.writes[i+1:], func(later write) bool { return later.pass == w.pass && later.kind != w.kind })
}

func internalError(_ *run, c *call) (*http.Response, error) {
	return refuse(c, apierrors.NewInternalError(errors.New("injected fault")))
}

// throttle gives the delay only in the body. Given a Retry-After header, client-go would sleep and
// retry, and the reconciler would never see the error.
func throttle(_ *run, c *call) (*http.Response, error) {
	return refuse(c, apierrors.NewTooManyRequests("injected fault: too many requests", 1))
}

// conflict really changes the object, so a controller that counts on the winner's watch event gets
// one, if its predicates allow. The change is to managedFields, where it affects nothing else.
func conflict(r *run, c *call) (*http.Response, error) {
	if obj, _ := r.world.get(c.key()); obj != nil {
		entries := append(obj.GetManagedFields(), metav1.ManagedFieldsEntry{
			Manager:    "another-writer",
			Operation:  metav1.ManagedFieldsOperationUpdate,
			APIVersion: obj.GetAPIVersion(),
			FieldsType: "FieldsV1",
			FieldsV1:   touchedFields(),
		})
		r.abort(patchMetadata(r.ctx, r.clients[byRival], obj, "managedFields", entries))
	}
	return refuse(c, apierrors.NewConflict(schema.GroupResource{Group: c.Group, Resource: c.Resource}, c.Name,
		errors.New("the object has been modified; please apply your changes to the latest version and try again")))
}

func touchedFields() *metav1.FieldsV1 {
	fields := &metav1.FieldsV1{}
	_ = fields.UnmarshalJSON([]byte(`{"f:metadata":{"f:annotations":{"f:` + rivalFinalizer + `":{}}}}`)) // It only copies.
	return fields
}

func refuse(c *call, reason *apierrors.StatusError) (*http.Response, error) {
	status := reason.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: int(status.Code),
		Header:     http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body:       io.NopCloser(bytes.NewReader(body)),
		Request:    c.http,
	}, nil
}

func loseReply(r *run, c *call) (*http.Response, error) {
	resp, _ := r.forward(c)
	discard(resp)
	return nil, fmt.Errorf("injected fault: connection lost: %w", io.ErrUnexpectedEOF)
}

func crashBefore(r *run, _ *call) (*http.Response, error) { return nil, r.process.die() }

func crashAfter(r *run, c *call) (*http.Response, error) {
	resp, _ := r.forward(c)
	discard(resp)
	return nil, r.process.die()
}

func staleKind(r *run, c *call) (*http.Response, error) {
	r.lag(func(kind schema.GroupKind) bool { return kind == c.gvk.GroupKind() })
	return r.forward(c)
}

func staleAll(r *run, c *call) (*http.Response, error) {
	r.lag(func(schema.GroupKind) bool { return true })
	return r.forward(c)
}

func secondController(r *run, c *call) (*http.Response, error) {
	target := c.key()
	if subject := r.pass.Load().subject.Load(); subject != nil {
		target = *subject
	}
	r.abort(r.joinAsRival(r.ctx, target))
	return r.forward(c)
}

func deleteMidway(r *run, c *call) (*http.Response, error) {
	r.abort(r.deleteEarly(r.ctx))
	return r.forward(c)
}

func crashAndDelete(r *run, _ *call) (*http.Response, error) {
	r.abort(r.deleteEarly(r.ctx))
	return nil, r.process.die()
}

func recreateMidway(r *run, c *call) (*http.Response, error) {
	r.abort(r.recreate(r.ctx))
	return r.forward(c)
}
