package outcome

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/text"
)

// Condition returns a condition of type typ that tells of err: True for nil, else False with the reason
// that Classify finds and err's text.
func Condition(typ string, err error) metav1.Condition {
	verdict, message := Classify(err), ""
	if err != nil {
		message = err.Error()
	}
	return verdict.Class.Condition(typ, verdict.Reason, message)
}

// Condition returns a condition of type typ that is True only for ClassDone. Its reason and message are
// fitted to what the API server accepts.
func (c Class) Condition(typ, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if c == ClassDone {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{
		Type:    typ,
		Status:  status,
		Reason:  text.Reason(reason, text.MaxReason),
		Message: text.Cut(message, text.MaxMessage),
	}
}
