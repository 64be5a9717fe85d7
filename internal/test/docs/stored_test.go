package docs

import (
	"crypto/sha256"
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	v1 "github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
)

func TestTheDocumentedHashIsTheStoredOne(t *testing.T) {
	page, err := os.ReadFile("../../../docs/stored-format.md")
	require.NoError(t, err)
	blocks, prose := split(string(page))
	sum := sha256.Sum256([]byte(strings.TrimSpace(blocks[0].text)))
	hash := base64.RawURLEncoding.EncodeToString(sum[:16])
	assert.Contains(t, prose, hash)

	children, err := ownership.New(fake.NewClientBuilder().WithScheme(v1.NewScheme()).Build(), "app.example.com", ownership.Options{})
	require.NoError(t, err)
	app := &v1.App{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "0a1b2c3d-0000-4000-8000-000000000001"},
		Spec:       v1.AppSpec{Config: map[string]string{"a": "1"}},
	}
	child := configMap(app)
	_, err = children.Apply(t.Context(), app, child)
	require.NoError(t, err)
	assert.Equal(t, hash, child.Annotations["app.example.com/hash"])
}
