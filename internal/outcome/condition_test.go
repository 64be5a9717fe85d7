package outcome

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/text"
)

func TestConditionTellsOfAnError(t *testing.T) {
	for _, tc := range []struct {
		err             error
		status          metav1.ConditionStatus
		reason, message string
	}{
		{nil, "True", "Succeeded", ""},
		{errors.New("100% full"), "False", "Error", "100% full"},
		{Wait("", "soon"), "False", "Progressing", "soon"},
		{Blocked("no quota", errors.New("bad \xff byte")), "False", "NoQuota", "bad \uFFFD byte"},
		{errors.Join(Wait("Starting", "a"), Blocked("Quota", errors.New("b"))), "False", "Quota", "a\nb"},
	} {
		want := metav1.Condition{Type: "Serving", Status: tc.status, Reason: tc.reason, Message: tc.message}
		assert.Equal(t, want, Condition("Serving", tc.err))
	}
}

func TestConditionCutsAMessageThatCannotBeStored(t *testing.T) {
	assert.Len(t, Condition("Serving", errors.New(strings.Repeat("x", 2*text.MaxMessage))).Message, text.MaxMessage)
}
