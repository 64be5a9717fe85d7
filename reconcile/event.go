package reconcile

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/status"
	"github.com/reconcilekit/reconcilekit/internal/text"
)

// announce records an event if the class or the reason has changed.
func (p *pass[T]) announce(o Outcome) {
	st := p.state
	unchanged := st.class == o.Class && st.reason == o.Reason
	if p.opts.Recorder == nil || o.Quiet || unchanged {
		return
	}
	first := st.class == ""
	st.class, st.reason = o.Class, o.Reason
	if first && !p.isNews(o) {
		return
	}
	kind, action := corev1.EventTypeNormal, "Reconcile"
	if o.failed() {
		kind = corev1.EventTypeWarning
	}
	if st.deleting {
		action = "Cleanup"
	}
	p.opts.Recorder.Eventf(p.obj, nil, kind, text.Reason(o.Reason, text.MaxEventReason), action,
		"%s", text.Cut(cmp.Or(o.Message, "Reconciled"), text.MaxEventNote))
}

// isNews judges an object's first outcome in this process by its stored conditions, so that a restart does
// not repeat every event. Where there are none, only success is taken to be old news.
func (p *pass[T]) isNews(o Outcome) bool {
	before, after := status.Conditions(p.before), status.Conditions(p.obj)
	if !p.hasConditions || len(after) == 0 {
		return o.Class != ClassDone
	}
	differs := func(typ string) bool {
		a, b := meta.FindStatusCondition(before, typ), meta.FindStatusCondition(after, typ)
		if a == nil || b == nil {
			return a != b
		}
		return a.Status != b.Status || a.Reason != b.Reason
	}
	// A custom Mark may keep the outcome in a condition of any type.
	return len(before) == 0 || differs(conditions.Reconciling) || differs(conditions.Stalled) ||
		slices.ContainsFunc(after, func(c metav1.Condition) bool { return c.Reason == o.Reason && differs(c.Type) })
}
