package ownership_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func limitedUser(s *setup) { s.user = "operator" }

// allow lets the test's user act in its namespace, and waits until the API server knows.
func (e *env) allow(group, resource, subresource string, verbs ...string) {
	named, full := metav1.ObjectMeta{Name: resource + subresource + verbs[0]}, resource
	if subresource != "" {
		full += "/" + subresource
	}
	e.create(&rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{full}, Verbs: verbs}}})
	e.create(&rbacv1.RoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: named.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: e.user}},
	})
	e.eventually(func() bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               e.user,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: e.ns, Group: group, Resource: resource, Subresource: subresource, Verb: verbs[0]},
		}}
		require.NoError(e, e.admin.Create(e.ctx, review))
		return review.Status.Allowed
	}, "the role did not take effect")
}

func TestDocumentedRBACSufficesAndAMissingRuleIsNamed(t *testing.T) {
	each(t, []mode{direct}, jobs.strategy(ownership.Recreate).with(limitedUser).with(adoptAll), func(e *env) {
		e.allow("batch", "jobs", "", "get", "list", "watch", "create", "patch")
		e.allow(testapi.GroupVersion.Group, "apps", "", "get")
		e.create(job("app:1"))
		assert.ErrorContains(e, e.applyErr(job("app:1")), `delete on jobs in API group "batch"`)

		e.allow("batch", "jobs", "", "delete")
		err := e.applyErr(job("app:1"))
		assert.ErrorContains(e, err, `update on apps/finalizers in API group "test.example.com"`)
		assertClass(e, err, reconcile.ClassBlocked, "Forbidden")

		e.allow(testapi.GroupVersion.Group, "apps", "finalizers", "update")
		e.sync(job("app:1"))
		e.sync(job("app:2"))
		e.sync()
		child := job("app:3")
		for _, label := range []string{"created", "patched"} {
			_, err = e.children.CreateOrUpdate(e.ctx, e.owner, child, func() error {
				child.Labels = map[string]string{"state": label}
				return nil
			})
			require.NoError(e, err)
		}
	})
}

func TestKindOutsideKindsIsNeverListedOrWatched(t *testing.T) {
	each(t, cachedModes, configMaps, func(e *env) {
		e.recorder.Reset()
		for range 2 {
			e.sync(configMap("web"), secret("applied", "a", "1"))
			_, err := e.children.CreateOrUpdate(e.ctx, e.owner, secret("made"), func() error { return nil })
			require.NoError(e, err)
		}
		e.prune()
		var verbs []string
		for _, r := range e.recorder.Requests() {
			if r.Resource == "secrets" {
				verbs = append(verbs, r.Verb)
			}
		}
		assert.Equal(e, []string{"get", "patch", "get", "create", "get", "get"}, verbs)
	})
}

func TestMissingRBACGivesATimelyError(t *testing.T) {
	// The manager's client has a cache here, but no informer is running and none could list.
	each(t, []mode{withOwns}, secrets.with(limitedUser), func(e *env) {
		var cancel context.CancelFunc
		e.ctx, cancel = context.WithTimeout(e.ctx, patience)
		defer cancel()
		assertClass(e, e.applyErr(configMap("outside-kinds")), reconcile.ClassBlocked, "Forbidden")
		err := e.applyErr(secret("web"))
		assertClass(e, err, reconcile.ClassBlocked, "Forbidden")
		assert.ErrorContains(e, err, `cannot get resource "secrets"`)
		_, err = e.children.Prune(e.ctx, e.owner)
		assert.ErrorContains(e, err, `cannot list resource "secrets"`)

		e.allow("", "secrets", "", "get", "create", "patch")
		e.allow(testapi.GroupVersion.Group, "apps", "finalizers", "update")
		assert.True(e, e.apply(secret("web")), "a right to the one object is enough")

		src := e.children.Source(e.mgr, &testapi.App{})
		require.NoError(e, src.Start(e.ctx, nil))
		brief, cancel := context.WithTimeout(e.ctx, time.Second)
		defer cancel()
		assert.ErrorContains(e, src.WaitForSync(brief), "RBAC allow list and watch")
	})
}
