package ownership_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
)

// autoscaledDeployment makes a child that is to be replaced, which wants 5 replicas and has been given 9.
func autoscaledDeployment(e *env) (history func() []int32) {
	adjustablePolicy(e, "spec.replicas", "spec.minReadySeconds").OnChange = ownership.Recreate
	e.apply(deployment(scaledTo(5)))
	autoscale(e, 9)
	return watchReplicas(e)
}

// crashAfter lets so many writes through, dry runs and refused ones aside, and fails every write after them.
func crashAfter(e *env, writes int) {
	e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		isWrite := req.Method != http.MethodGet && !req.URL.Query().Has("dryRun")
		if isWrite && writes == 0 {
			return nil, errors.New("the operator has crashed")
		}
		resp, err := next.RoundTrip(req)
		if isWrite && err == nil && resp.StatusCode < 400 {
			writes--
		}
		return resp, err
	})
}

func TestYieldedReplicasSurviveAReplacement(t *testing.T) {
	each(t, realModes, deployments, func(e *env) {
		history := autoscaledDeployment(e)
		old := stored(e, deployment()).UID
		e.apply(deployment(scaledTo(5), newSelector))
		assert.NotEqual(e, old, stored(e, deployment()).UID)
		assert.Empty(e, stored(e, e.owner).Annotations)
		e.atRest(func() client.Object { return deployment(scaledTo(5), newSelector) })

		e.apply(deployment(scaledTo(5), newSelector, newImage))
		autoscale(e, 7)
		e.atRest(func() client.Object { return deployment(scaledTo(5), newSelector, newImage) })
		assert.Equal(e, []int32{9, 7}, history())
	})
}

func TestYieldedReplicasSurviveACrashAtEachStepOfAReplacement(t *testing.T) {
	t.Parallel()
	for i, step := range []string{"the note", "the delete", "the create", "sharing the fields"} {
		t.Run("after "+step, func(t *testing.T) {
			each(t, []mode{withSource, direct}, deployments, func(e *env) {
				history := autoscaledDeployment(e)
				crashAfter(e, i+1)
				require.ErrorContains(e, e.applyErr(deployment(scaledTo(5), newSelector)), "crashed")
				e.hook.Store(nil)
				e.seen(deployment())
				e.restart()
				e.owner = stored(e, e.owner)
				require.Len(e, e.owner.Annotations, 1)

				// The desired child has changed again meanwhile.
				child := func() client.Object { return deployment(scaledTo(5), newSelector, newImage) }
				e.apply(child())
				e.owner = stored(e, e.owner)
				assert.Empty(e, e.owner.Annotations)
				e.atRest(child)
				e.apply(deployment(scaledTo(5), newSelector))
				assert.Equal(e, []int32{9}, history())
			})
		})
	}
}

func TestYieldedReplicasSurviveAnOldChildThatLingers(t *testing.T) {
	each(t, []mode{withSource}, deployments, func(e *env) {
		history := autoscaledDeployment(e)
		e.edit(deployment(), `{"metadata":{"finalizers":["example.com/hold"]}}`)
		require.ErrorContains(e, e.applyErr(deployment(scaledTo(5), newSelector)), "still being deleted")
		e.edit(deployment(), `{"metadata":{"finalizers":null}}`)
		// Our copy of the owner is from before the note.
		e.apply(deployment(scaledTo(5), newSelector))
		assert.Equal(e, []int32{9}, history())
		assert.Empty(e, stored(e, e.owner).Annotations)
	})
}

func TestAnAutoscalerThatActsDuringAHandoverCostsNoOtherYieldedField(t *testing.T) {
	each(t, []mode{withSource}, deployments, func(e *env) {
		history := autoscaledDeployment(e)
		e.edit(deployment(), `{"spec":{"minReadySeconds":30}}`)
		child := func(changes ...func(*appsv1.Deployment)) client.Object {
			return deployment(append(changes, scaledTo(5), newSelector, func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 1 })...)
		}
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if req.URL.Query().Get("fieldManager") == managerName+"/yielded" {
				e.hook.Store(nil)
				autoscale(e, 7)
			}
			return next.RoundTrip(req)
		})
		_ = e.applyErr(child()) // It may end in a conflict, which is retried.
		e.owner = stored(e, e.owner)
		e.apply(child(newImage))
		assert.Equal(e, []int32{9, 7}, history())
		assert.EqualValues(e, 30, stored(e, deployment()).Spec.MinReadySeconds)
	})
}

func TestAChildIsNotReplacedIfItsYieldedValuesCannotBeKept(t *testing.T) {
	each(t, []mode{withSource}, deployments, func(e *env) {
		autoscaledDeployment(e)
		old := stored(e, deployment()).UID
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if req.Method == http.MethodPatch && req.Header.Get("Content-Type") == "application/merge-patch+json" && !req.URL.Query().Has("dryRun") {
				return nil, errors.New("refused")
			}
			return next.RoundTrip(req)
		})
		assert.ErrorContains(e, e.applyErr(deployment(scaledTo(5), newSelector)), "not replaced: keeping its yielded fields")
		assert.Equal(e, old, stored(e, deployment()).UID)
	})
}

func TestASecretsYieldedValuesNeverReachItsOwner(t *testing.T) {
	each(t, []mode{withSource}, secrets, func(e *env) {
		adjustablePolicy(e, "data.token").OnChange = ownership.Recreate
		e.apply(secret("web", "token", "ours"))
		e.edit(secret("web"), `{"stringData":{"token":"theirs"}}`)
		child := secret("web", "token", "ours")
		child.Type = "example.com/other"
		e.apply(child)
		assert.Equal(e, "theirs", string(child.Data["token"]))
		assert.Equal(e, e.owner.ResourceVersion, stored(e, e.owner).ResourceVersion)
	})
}
