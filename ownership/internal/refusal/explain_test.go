package refusal

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
)

func TestExplanationAddsWhatTheServerLeavesOut(t *testing.T) {
	write := Write{Owner: schema.GroupResource{Group: "example.com", Resource: "apps"}, Child: secrets}
	forbidden := func(message string) error { return apierrors.NewForbidden(secrets, "web", errors.New(message)) }
	for _, c := range []struct {
		err          error
		says, reason string
	}{
		{forbidden("cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on"), `update on apps/finalizers in API group "example.com"`, ""},
		{forbidden("cannot set an ownerRef on a resource you can't delete"), `delete on secrets in API group ""`, ""},
		{plain(500, "failed to create typed patch object (a/web; /v1, Kind=Secret): .spec: field not declared in schema"), "not declared", ReasonInvalidChild},
		{plain(500, "etcdserver: request is too large"), "managedFields", ReasonInvalidChild},
		{plain(500, "rpc error: code = ResourceExhausted desc = trying to send message larger than max (2200000 vs. 2097152)"), "managedFields", ReasonInvalidChild},
	} {
		err := write.Explain(c.err)
		assert.ErrorContains(t, err, c.says)
		assert.ErrorIs(t, err, c.err)
		if c.reason != "" {
			assert.Equal(t, c.reason, outcome.Classify(err).Reason)
		}
	}
	assert.NoError(t, write.Explain(nil))
}

func TestLongValueIsCutAndItsVerdictKept(t *testing.T) {
	refused := byValidation(field.Invalid(spec.Child("template"), map[string]string{"a": strings.Repeat("é", 2000)}, "field is immutable"))
	err := Write{}.Explain(refused)
	assert.Less(t, len(err.Error()), 200)
	assert.True(t, utf8.ValidString(err.Error()))
	assert.Regexp(t, `spec.template: .*\.\.\.: field is immutable$`, err.Error())
	assert.True(t, apierrors.IsInvalid(err))
}

func TestRedactionKeepsTheCauseAndWhatHelps(t *testing.T) {
	write := Write{Secret: true, Values: []string{"table", "abc"}}
	data := field.NewPath("data")
	for says, refused := range map[string]*apierrors.StatusError{
		"data: Forbidden: field is immutable when": byValidation(field.Forbidden(data, "field is immutable when `immutable` is set")),
		"data[abc]: Required value":                byValidation(field.Required(data.Key("abc"), "")),
		`type: Invalid value: "Opaque"`:            byValidation(field.Invalid(field.NewPath("type"), "Opaque", "field is immutable")),
		`webhook "immutable.example.com"`:          byWebhook(plain(403, "weak")),
		"ValidatingAdmissionPolicy 'freeze'":       byPolicy("weak"),
		"exceeded quota":                           apierrors.NewForbidden(secrets, "web", errors.New("exceeded quota: secrets")),
	} {
		err := write.Explain(refused)
		assert.ErrorContains(t, err, says)
		assert.Equal(t, Of(refused), Of(err), says)
		assert.Equal(t, refused.Status().Code, statusOf(err).Code, says)
	}
}

// Admission and decoders may quote any part of a value, so the mark that stands for one is not among the known values.
func FuzzRedactionHidesWhatIsQuoted(f *testing.F) {
	for _, around := range []string{"", "\"\n", " denied the request", " denied request", "x is forbidden: ", "\xff"} {
		f.Add(around, around)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const mark = "§hunter2§"
		value := before + mark + after
		encoded, data := base64.StdEncoding.EncodeToString([]byte(value)), field.NewPath("data")
		for _, refused := range []error{
			byWebhook(plain(403, value)),
			byWebhook(byValidation(field.Forbidden(data, mark))),
			byWebhook(byValidation(field.Forbidden(field.NewPath("metadata", value), "weak"))),
			byPolicy(value),
			byPolicy(mark + after),
			byValidation(field.Invalid(data.Key("a"), value, mark)),
			apierrors.NewBadRequest("cannot unmarshal " + value),
			plain(500, "failed to create typed patch object (a/web; /v1, Kind=Secret): .data.a: expected string, got "+value),
			apierrors.NewForbidden(secrets, "web", fmt.Errorf("%s, %q or %s", value, value, encoded)),
			fmt.Errorf("sending %s", value),
		} {
			for err := (Write{Secret: true, Values: []string{value}}).Explain(refused); err != nil; err = errors.Unwrap(err) {
				shown := fmt.Sprint(err, causesOf(err))
				require.NotContains(t, shown, mark)
				require.NotContains(t, shown, encoded)
			}
		}
	})
}
