package refusal

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	withheld = "(details withheld, as they may quote the Secret)"
	// dataIsImmutable is kept whole. Scrubbing a value such as "table" out of it would give that value away.
	dataIsImmutable = "Forbidden: field is immutable when `immutable` is set"
)

// redact returns an error with err's status code that holds nothing of a Secret's content, even when
// unwrapped. Decoders, validation and admission may quote a value in any form, so their texts are
// dropped rather than searched.
func redact(err error, values []string) error {
	scrub := scrubber(values)
	status := statusOf(err)
	if status == nil {
		if clean := scrub.Replace(err.Error()); clean != err.Error() {
			return errors.New(clean)
		}
		return err
	}
	status = status.DeepCopy()
	byValidation := sourceOf(status) == Validation
	var causes []string
	for i := range causesOf(err) {
		cause := &status.Details.Causes[i]
		if cause.Field == "data" && cause.Message == dataIsImmutable {
			causes = append(causes, cause.Field+": "+cause.Message)
			continue
		}
		if !byValidation || !strings.HasPrefix(cause.Field, "metadata.") {
			cause.Field = scrub.Replace(cause.Field)
		}
		if !byValidation || !quotesNoContent(*cause) {
			cause.Message = strings.TrimSpace(string(cause.Type) + " " + withheld)
		}
		cause.Message = scrub.Replace(cause.Message)
		causes = append(causes, cause.Field+": "+cause.Message)
	}
	switch {
	case denial.MatchString(status.Message):
		status.Message = denial.FindString(status.Message) + " " + withheld
	case status.Code == http.StatusUnprocessableEntity && len(causes) > 0:
		status.Message = "the Secret is invalid: " + strings.Join(causes, "; ")
	case slices.Contains([]int32{http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError}, status.Code):
		status.Message = fmt.Sprintf("the API server answered %d %s %s", status.Code, http.StatusText(int(status.Code)), withheld)
	default:
		status.Message = scrub.Replace(status.Message)
	}
	return &apierrors.StatusError{ErrStatus: *status}
}

// quotesNoContent is true for the causes that the server's own validation writes without a value of data.
func quotesNoContent(cause metav1.StatusCause) bool {
	switch cause.Type {
	case metav1.CauseTypeForbidden, metav1.CauseTypeFieldValueRequired, metav1.CauseTypeTooLong:
		return cause.Field != ""
	}
	return cause.Field == "type" || strings.HasPrefix(cause.Field, "metadata.")
}

// denial matches the part of a message that names the admission webhook or policy that refused. What follows is
// free text, which may repeat the same words.
var denial = regexp.MustCompile(`^(\S+ "[^"]*" is forbidden: )?(admission webhook|ValidatingAdmissionPolicy|policy) .*?denied (the )?request`)

// scrubber replaces a Secret's values, plain, quoted or in base64. Those of under four bytes would
// match by chance, and show by where they do.
func scrubber(values []string) *strings.Replacer {
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, value := range values {
		if len(value) >= 4 {
			quoted := strconv.Quote(value)
			for _, form := range [...]string{base64.StdEncoding.EncodeToString([]byte(value)), quoted[1 : len(quoted)-1], value} {
				pairs = append(pairs, form, "[redacted]")
			}
		}
	}
	return strings.NewReplacer(pairs...)
}
