// Package refusal turns the API server's answer to a write into a typed cause, and into an error for a
// person to read. Decisions are made from the first, before the second hides a Secret's content.
package refusal

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
)

// Source is who refused a write.
type Source int

const (
	// Other is an admission policy or plugin, authorization, or a failure.
	Other Source = iota
	// Validation is the kind's own: the API server's code, or a CRD's schema and rules.
	Validation
	// Webhook is an admission webhook.
	Webhook
)

// Cause is what a refusal says.
type Cause struct {
	Source Source
	// Fields are the refused ones, as patterns. A refusal that names none is of the whole object.
	// The server's paths are not always those of the object's JSON.
	Fields []fieldset.Path
	// Immutable are the Fields that are said to be immutable.
	Immutable []fieldset.Path
	// WrongType is true if a value does not fit a CRD's schema by its type.
	WrongType bool
}

// IsKindsOwn reports whether the kind's own rules refused. Those of a custom kind include its webhook's.
func (c Cause) IsKindsOwn(builtin bool) bool {
	customWebhook := c.Source == Webhook && !builtin
	return c.Source == Validation || customWebhook
}

// Of returns the Cause of a write's error.
func Of(err error) Cause {
	var known *explained
	if errors.As(err, &known) {
		return known.cause
	}
	status := statusOf(err)
	if status == nil {
		return Cause{}
	}
	cause, causes := Cause{Source: sourceOf(status)}, causesOf(err)
	if cause.Source == Other {
		return cause
	}
	if len(causes) == 0 {
		causes = []metav1.StatusCause{{Type: metav1.CauseTypeForbidden, Message: denial.ReplaceAllString(status.Message, "")}}
	}
	for _, c := range causes {
		path := pathOf(c)
		cause.Fields = append(cause.Fields, path)
		if saysImmutable(c, cause.Source) {
			cause.Immutable = append(cause.Immutable, path)
		}
		cause.WrongType = cause.WrongType || c.Type == metav1.CauseTypeTypeInvalid
	}
	return cause
}

// sourceOf goes by how the API server itself begins the message, which admission cannot choose.
func sourceOf(status *metav1.Status) Source {
	if strings.HasPrefix(status.Message, `admission webhook "`) {
		return Webhook
	}
	if details := status.Details; details != nil && status.Code == http.StatusUnprocessableEntity {
		kind := schema.GroupKind{Group: details.Group, Kind: details.Kind}
		if strings.HasPrefix(status.Message, fmt.Sprintf("%s %q is invalid", kind, details.Name)) {
			return Validation
		}
	}
	return Other
}

var (
	pathStep = regexp.MustCompile(`\[[^]]*]|[^.[]+`)
	index    = regexp.MustCompile(`^\[\d+]$`)
	quoted   = regexp.MustCompile(`"([^"\\]|\\.)*"`)
)

// pathOf turns each list index into "any item", since it counts in a merged object that we never see.
func pathOf(c metav1.StatusCause) (path fieldset.Path) {
	if c.Field == "<nil>" { // A CRD's rule on the root.
		return nil
	}
	for _, step := range pathStep.FindAllString(c.Field, -1) {
		if index.MatchString(step) {
			path = append(path, fieldset.AnyItem)
		} else {
			path = append(path, fieldset.Step{Name: strings.Trim(step, "[]")})
		}
	}
	if c.Type == metav1.CauseTypeFieldValueDuplicate && len(path) > 0 && !path[len(path)-1].Item {
		return path.Parent() // What is there twice is the item, and not its name.
	}
	return path
}

// immutablePhrases are how Kubernetes' update validation says that a field is fixed at creation; it has no cause
// type for that. None occurs in its validation of a create. A claim's "can not be less than" is left out on
// purpose: asking for less storage never costs the claim.
var immutablePhrases = []string{
	"immutable", "updates may not", "updates to ", "update to ", "update from ", "once set", "once created",
	"may not be changed", "cannot change", "may not be updated", "can not be modified", "equal to previous value",
	"must not update", "only deletion", "additions", "in tandem", "item may not be", "AppArmor annotations",
}

// webhookPhrases are how a webhook calls a field immutable. If it names none, they could as well announce a freeze.
var webhookPhrases = []string{"immutable", "may not change", "cannot change", "be changed", "be updated", "be modified"}

func saysImmutable(c metav1.StatusCause, source Source) bool {
	if c.Type != metav1.CauseTypeFieldValueInvalid && c.Type != metav1.CauseTypeForbidden {
		return false
	}
	// Quoted values, and the diff that may follow the first line, can hold any word.
	text, phrases := quoted.ReplaceAllString(c.Message, ""), immutablePhrases
	switch {
	case source != Webhook:
		text, _, _ = strings.Cut(text, "\n")
	case c.Field == "":
		text, phrases = strings.ToLower(text), []string{"immutable"}
	default:
		text, phrases = strings.ToLower(text), webhookPhrases
	}
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func statusOf(err error) *metav1.Status {
	var carrier apierrors.APIStatus
	if !errors.As(err, &carrier) {
		return nil
	}
	status := carrier.Status()
	return &status
}

func causesOf(err error) []metav1.StatusCause {
	if status := statusOf(err); status != nil && status.Details != nil {
		return status.Details.Causes
	}
	return nil
}
