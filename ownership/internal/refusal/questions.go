package refusal

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OfContent reports whether err is a verdict on what was sent, as opposed to a failure to reach one.
func OfContent(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || Of(err).Source == Webhook
}

// ViewOutdated reports whether a write failed because the object is not as it was read. existed says whether
// that read found it, and cached whether a cache answered.
func ViewOutdated(err error, existed, cached bool) bool {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return true
	}
	changedHands := slices.ContainsFunc(causesOf(err), func(cause metav1.StatusCause) bool {
		hasSuccessor := cause.Field == "metadata.uid"
		hasNewController := cached && strings.HasPrefix(cause.Field, "metadata.ownerReferences")
		return hasSuccessor || hasNewController
	})
	return existed && (apierrors.IsNotFound(err) || changedHands)
}

// ServerUnavailable reports whether the API server is overloaded or out of reach, so that the next
// request would fare no better.
func ServerUnavailable(err error) bool {
	_, asksForDelay := apierrors.SuggestsClientDelay(err)
	unreachable := errors.As(err, new(*url.Error))
	outOfTime := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	return apierrors.IsTooManyRequests(err) || asksForDelay || unreachable || outOfTime
}

// KindAbsent reports whether a create failed because the server has no such resource. A REST mapper goes on
// knowing a kind after its CRD has gone.
func KindAbsent(err error) bool {
	if !apierrors.IsNotFound(err) || Of(err).Source == Webhook {
		return false
	}
	details := statusOf(err).Details
	return details == nil || details.Kind != "namespaces"
}

// MayBeOfResourceVersion reports whether a create may have been refused for carrying a resourceVersion.
// Aggregated API servers each have their own code and words for that.
func MayBeOfResourceVersion(err error) bool {
	status := statusOf(err)
	if status == nil || denial.MatchString(status.Message) || ServerUnavailable(err) {
		return false
	}
	switch status.Code {
	case http.StatusUnauthorized, http.StatusNotFound, http.StatusRequestEntityTooLarge,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return false
	}
	blamesAnotherField := slices.ContainsFunc(causesOf(err), func(cause metav1.StatusCause) bool {
		return cause.Field != "" && !strings.HasSuffix(strings.ToLower(cause.Field), "resourceversion")
	})
	return !blamesAnotherField
}
