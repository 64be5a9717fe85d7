package refusal

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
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

// ServerUnavailable reports whether the API server is overloaded, out of reach or does not know us, so that the next
// request would fare no better.
func ServerUnavailable(err error) bool {
	_, asksForDelay := apierrors.SuggestsClientDelay(err)
	unreachable := errors.As(err, new(*url.Error))
	outOfTime := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	unknownUser := apierrors.IsUnauthorized(err) && !OfContent(err) // A webhook may deny with any code.
	return apierrors.IsTooManyRequests(err) || asksForDelay || unknownUser || unreachable || outOfTime
}

// KindUnavailable reports whether the next request for the same kind would fare no better. A gateway's error may be
// a load balancer's for the whole server, but also the server's for one aggregated API or one slow webhook.
func KindUnavailable(err error) bool {
	gatewayCodes := []int32{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	status := statusOf(err)
	byGateway := status != nil && slices.Contains(gatewayCodes, status.Code) && !OfContent(err)
	return byGateway || meta.IsNoMatchError(err)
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

// MayBeOfResourceVersion reports whether a create of sent may have been refused for carrying a resourceVersion as
// well. Aggregated API servers each have their own code and words for that.
func MayBeOfResourceVersion(err error, sent map[string]any) bool {
	status := statusOf(err)
	if status == nil || denial.MatchString(status.Message) || ServerUnavailable(err) || KindUnavailable(err) {
		return false
	}
	noNamespace := apierrors.IsNotFound(err) && !KindAbsent(err)
	blamesWhatWasSent := slices.ContainsFunc(causesOf(err), func(cause metav1.StatusCause) bool { return has(sent, pathOf(cause)) })
	return !noNamespace && !blamesWhatWasSent && !apierrors.IsRequestEntityTooLargeError(err)
}

// has reports whether path leads into one of document's top-level fields, or one of its metadata's.
func has(document map[string]any, path fieldset.Path) bool {
	if path.InMetadata() {
		document, _ = document["metadata"].(map[string]any)
		path = path[1:]
	}
	return len(path) > 0 && document[path[0].Name] != nil
}
