package testcluster

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// AsRole returns a config that acts as user, who has exactly the ClusterRole in file: in namespace, or everywhere if
// that is empty. It returns once the API server has noticed.
func (c *Cluster) AsRole(t testing.TB, user, file, namespace string) *rest.Config {
	t.Helper()
	manifest, err := os.ReadFile(file)
	require.NoError(t, err)
	role := &rbacv1.ClusterRole{}
	require.NoError(t, yaml.UnmarshalStrict(manifest, role))
	role.Name = user

	meta := metav1.ObjectMeta{Namespace: namespace, Name: user}
	ref, subjects := rbacv1.RoleRef{Kind: "ClusterRole", Name: user}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}
	if namespace == "" {
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}
	}
	admin, err := client.New(c.Config, client.Options{})
	require.NoError(t, err)
	require.NoError(t, admin.Create(t.Context(), role))
	require.NoError(t, admin.Create(t.Context(), binding))

	rule := role.Rules[0]
	granted := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0]}
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: granted}}
		require.NoError(collect, admin.Create(t.Context(), review))
		assert.True(collect, review.Status.Allowed)
	}, time.Minute, 20*time.Millisecond)
	return c.As(user)
}
