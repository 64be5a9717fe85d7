package refusal

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
)

var (
	secrets = schema.GroupResource{Resource: "secrets"}
	spec    = field.NewPath("spec")
)

// byValidation, byWebhook and byPolicy build a status as the API server does.
func byValidation(causes ...*field.Error) *apierrors.StatusError {
	return apierrors.NewInvalid(schema.GroupKind{Group: "apps", Kind: "Deployment"}, "web", causes)
}

func byWebhook(answer *apierrors.StatusError) *apierrors.StatusError {
	status := answer.Status()
	status.Message = `admission webhook "immutable.example.com" denied the request: ` + status.Message
	return &apierrors.StatusError{ErrStatus: status}
}

func byPolicy(message string) *apierrors.StatusError {
	message = "ValidatingAdmissionPolicy 'freeze' with binding 'freeze' denied request: " + message
	err := apierrors.NewForbidden(secrets, "web", errors.New(message))
	err.ErrStatus.Code, err.ErrStatus.Reason = 422, metav1.StatusReasonInvalid
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Message: message}}
	return err
}

func plain(code int32, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Message: message}}
}

func TestSourceCannotBeFeignedByAdmission(t *testing.T) {
	immutable := byValidation(field.Invalid(spec.Child("selector"), "a", "field is immutable"))
	for name, c := range map[string]struct {
		err  error
		want Source
	}{
		"validation":                     {immutable, Validation},
		"wrapped":                        {fmt.Errorf("applying: %w", immutable), Validation},
		"webhook in validation's words":  {byWebhook(immutable), Webhook},
		"policy in validation's words":   {byPolicy(immutable.Error()), Other},
		"policy in a webhook's words":    {byPolicy(byWebhook(immutable).Error()), Other},
		"value in a webhook's words":     {byValidation(field.Invalid(spec, byWebhook(immutable).Error(), "too long")), Validation},
		"webhook that cannot be reached": {apierrors.NewInternalError(errors.New(`failed calling webhook "a.example.com": EOF`)), Other},
		"no status":                      {errors.New(immutable.Error()), Other},
		"no error":                       {nil, Other},
	} {
		cause := Of(c.err)
		assert.Equal(t, c.want, cause.Source, name)
		if c.want == Other {
			assert.Zero(t, cause, name)
		}
	}
}

func TestOnlyTheServersVerdictMakesAFieldImmutable(t *testing.T) {
	for want, causes := range map[bool][]*field.Error{
		true: {
			field.Invalid(spec.Child("selector"), map[string]string{"a": "b"}, "field is immutable"),
			field.Invalid(field.NewPath("roleRef"), "view", "cannot change roleRef"),
			field.Invalid(spec.Child("clusterIPs").Index(0), []string{"None"}, "may not change once set"),
			field.Forbidden(field.NewPath("data"), "field is immutable when `immutable` is set"),
			field.Forbidden(spec, "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template' are forbidden"),
			field.Forbidden(spec, "spec is immutable after creation except resources.requests for bound claims\n@@ -6,7 +6,7 @@"),
			field.Forbidden(spec, "pod updates may not change fields other than `spec.containers[*].image`"),
			field.Forbidden(spec.Child("tolerations"), "existing toleration can not be modified except its tolerationSeconds"),
		},
		false: {
			field.Forbidden(spec.Child("resources", "requests", "storage"), "field can not be less than status.capacity"),
			field.Forbidden(spec.Child("strategy", "rollingUpdate"), "may not be specified when strategy `type` is 'Recreate'"),
			field.Invalid(spec.Child("serviceName"), `"immutable"`, "a lowercase RFC 1123 label must consist of lower case alphanumeric characters"),
			field.Invalid(field.NewPath("data").Key("immutable"), "", "duplicate of key present in binaryData"),
			field.NotFound(spec.Child("volumeMounts").Index(0).Child("name"), "immutable"),
			field.Required(spec, "immutable"),
			field.Forbidden(spec, "see the difference\n-  Name: immutable"),
		},
	} {
		for _, cause := range causes {
			assert.Equal(t, want, len(Of(byValidation(cause)).Immutable) == 1, "%v", cause)
		}
	}
}

func TestWebhookMustCallAFieldImmutable(t *testing.T) {
	for answer, want := range map[*apierrors.StatusError]bool{
		plain(403, "spec.class is Immutable"):                                    true,
		byValidation(field.Forbidden(spec.Child("class"), "cannot be modified")): true,
		plain(403, "production cannot be modified until Monday"):                 false,
		plain(403, `"immutable" needs an approval`):                              false,
		byValidation(field.Forbidden(spec.Child("class"), "needs an approval")):  false,
	} {
		assert.Equal(t, want, len(Of(byWebhook(answer)).Immutable) == 1, "%v", answer)
	}
}

func TestRefusedFieldsBecomePatterns(t *testing.T) {
	for want, cause := range map[string]*field.Error{
		"spec.containers[*].name":  field.Required(spec.Child("containers").Index(12).Child("name"), ""),
		`metadata.labels["a.b/c"]`: field.Required(field.NewPath("metadata", "labels").Key("a.b/c"), ""),
		"spec.ports[*]":            field.Duplicate(spec.Child("ports").Index(1).Child("name"), "http"),
		"spec.tags[*]":             field.Duplicate(spec.Child("tags").Index(1), "a"),
		"":                         field.Invalid(nil, "object", "a rule on the root failed"),
	} {
		assert.Equal(t, []string{want}, fieldset.Strings(Of(byValidation(cause)).Fields))
	}
	assert.Equal(t, []fieldset.Path{nil}, Of(byWebhook(plain(403, "no"))).Fields, "a refusal that names no field is of the whole object")

	cause := Of(byValidation(field.TypeInvalid(spec, "null", "must be of type object"), field.Forbidden(spec.Child("a"), "field is immutable")))
	assert.True(t, cause.WrongType)
	assert.Equal(t, []string{"spec.a"}, fieldset.Strings(cause.Immutable))
}

func FuzzRefusedPathIsReadAsTheServerWroteIt(f *testing.F) {
	f.Add("containers", uint16(3), "example.com/a", "a[0]..[")
	f.Add("x", uint16(0), "", "<nil>")
	f.Fuzz(func(t *testing.T, name string, index uint16, key, anything string) {
		Of(byValidation(&field.Error{Type: field.ErrorTypeDuplicate, Field: anything})) // It must not panic.
		if name == "" || strings.ContainsAny(name, ".[]") || strings.ContainsAny(key, "[]") {
			return // The server's notation is ambiguous for these.
		}
		got := Of(byValidation(field.Required(spec.Child(name).Index(int(index)).Key(key), ""))).Fields[0]
		want := fieldset.Path{{Name: "spec"}, {Name: name}, {Name: `k:{"name":"a"}`, Item: true}, {Name: key}}
		require.True(t, want.Within(got) && got.Within(want), "%v", got)
	})
}

func TestQuestionsToAnError(t *testing.T) {
	metadata := field.NewPath("metadata")
	sent := map[string]any{"spec": map[string]any{}, "metadata": map[string]any{"uid": "a", "ownerReferences": []any{}}}
	questions := map[string]func(error) bool{
		"content":     OfContent,
		"unavailable": ServerUnavailable,
		"absent":      KindAbsent,
		"kindDown":    KindUnavailable,
		"guard":       func(err error) bool { return MayBeOfResourceVersion(err, sent) },
		"taken":       func(err error) bool { return ViewOutdated(err, false, true) },
		"staleLive":   func(err error) bool { return ViewOutdated(err, true, false) },
		"staleCache":  func(err error) bool { return ViewOutdated(err, true, true) },
	}
	for err, yes := range map[error]string{
		byValidation(field.Required(spec, "")):                                                   "content",
		byValidation(field.Invalid(metadata.Child("resourceVersion"), "1", "must be empty")):     "content guard",
		byValidation(field.Invalid(metadata, "", "has a revision")):                              "content guard",
		byValidation(field.Invalid(field.NewPath("revision"), "1", "must be empty")):             "content guard",
		byValidation(field.Invalid(metadata.Child("uid"), "a", "field is immutable")):            "content staleLive staleCache",
		byValidation(field.Invalid(metadata.Child("ownerReferences"), "", "Only one reference")): "content staleCache",
		byPolicy("no"):                                                                 "content",
		byWebhook(plain(500, "no")):                                                    "content",
		apierrors.NewBadRequest("must not be set"):                                     "content guard",
		apierrors.NewInternalError(errors.New("must not be set")):                      "guard",
		apierrors.NewConflict(secrets, "web", errors.New("modified")):                  "guard taken staleLive staleCache",
		apierrors.NewNotFound(secrets, "web"):                                          "absent guard staleLive staleCache",
		apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "a"):       "staleLive staleCache",
		apierrors.NewUnauthorized("expired"):                                           "unavailable",
		byWebhook(plain(401, "no")):                                                    "content",
		byWebhook(plain(503, "no")):                                                    "content",
		apierrors.NewServiceUnavailable("no endpoints"):                                "kindDown",
		apierrors.NewTimeoutError("slow", 0):                                           "kindDown",
		&meta.NoKindMatchError{}:                                                       "kindDown",
		apierrors.NewTooManyRequests("slow down", 0):                                   "unavailable",
		apierrors.NewServerTimeout(secrets, "patch", 2):                                "unavailable",
		&url.Error{Op: "Patch", URL: "/api/v1", Err: errors.New("connection refused")}: "unavailable",
		fmt.Errorf("client rate limiter Wait returned an error: %w", context.Canceled): "unavailable",
	} {
		var got []string
		for name, ask := range questions {
			if ask(err) {
				got = append(got, name)
			}
		}
		assert.ElementsMatch(t, strings.Fields(yes), got, "%v", err)
	}
}
