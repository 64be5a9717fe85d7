package ownership_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
)

// releaseFile holds what commit 0b0ec8b stores for each of releasedForms. Users' clusters hold the same, so
// never record it from later code. To add a form, record it with the release:
//
//	git worktree add ../release 0b0ec8b
//	cp ownership/release*_test.go ../release/ownership/
//	KUBEBUILDER_ASSETS=$PWD/bin/programs go test -C ../release ./ownership -run TestRecordRelease -record-release $PWD/ownership/testdata/release.json
const releaseFile = "testdata/release.json"

var recordRelease = flag.String("record-release", "", "write what this checkout stores to the named file")

type releaseRecord struct {
	Checksum string        `json:"checksum"`
	Marks    storedMarks   `json:"marks"`
	Writes   []storedWrite `json:"writes"`
}

// storedMarks is the metadata that a child has on the fake client, where no server adds to it.
type storedMarks struct {
	Labels          map[string]string       `json:"labels,omitempty"`
	Annotations     map[string]string       `json:"annotations,omitempty"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	Finalizers      []string                `json:"finalizers,omitempty"`
}

// storedWrite is a request as it was sent, but for placeholders in place of the child's UID and resourceVersion.
type storedWrite struct {
	Method      string `json:"method"`
	URI         string `json:"uri"`
	ContentType string `json:"contentType"`
	Body        string `json:"body,omitempty"`
	Protobuf    []byte `json:"protobuf,omitempty"`
}

const (
	uidPlaceholder     = `"uid":"$UID"`
	versionPlaceholder = `"resourceVersion":"$VERSION"`
)

func TestMarksAndChecksumsAreThoseOfTheRelease(t *testing.T) {
	t.Parallel()
	records := readRelease(t)
	e := newReleaseEnv(t, faked)
	for name, form := range releasedForms(t) {
		assert.Equal(t, records[name].Checksum, ownership.Checksum(form.child), name)
		assert.Equal(t, records[name].Marks, e.marksAfter(form), name)
	}
}

func TestChildrenOfTheReleaseAreTakenOverWithNoWrite(t *testing.T) {
	t.Parallel()
	records := readRelease(t)
	e := newReleaseEnv(t, direct)
	for name, form := range releasedForms(t) {
		e.prepare(form)
		e.replay(form.child, records[name].Writes)
		assert.Empty(t, e.writes(func() { assert.False(t, e.writeForm(form), name) }), name)
	}

	// Only the manager that applied a field can drop it.
	emptied := releasedForm{child: configMap("typed-escapes"), owner: releaseOwner(releaseOwnerUID)}
	e.writeForm(emptied)
	assert.Empty(t, stored(e, configMap("typed-escapes")).Data)

	// The release's marks prove whose a child is.
	for name, form := range releasedForms(t) {
		children, err := ownership.New(e.client, managerName, ownership.Options{Kinds: []client.Object{e.blank(form.child)}, CrossNamespace: true})
		require.NoError(t, err)
		if e.exists(form.child) {
			_, err = children.Prune(e.ctx, form.owner)
			require.NoError(t, err, name)
		}
		if e.exists(form.child) {
			assert.NotNil(t, stored(e, e.blank(form.child)).GetDeletionTimestamp(), "%s was not pruned", name)
		}
	}
}

// TestRecordRelease is the recorder of releaseFile.
func TestRecordRelease(t *testing.T) {
	if *recordRelease == "" {
		t.Skip("needs -record-release")
	}
	fake, server := newReleaseEnv(t, faked), newReleaseEnv(t, direct)
	records := map[string]releaseRecord{}
	for name := range releasedForms(t) {
		records[name] = releaseRecord{
			Checksum: ownership.Checksum(releasedForms(t)[name].child),
			Marks:    fake.marksAfter(releasedForms(t)[name]),
			Writes:   server.writesOf(releasedForms(t)[name]),
		}
	}
	text, err := json.MarshalIndent(records, "", "  ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(*recordRelease, append(text, '\n'), 0o600))
}

func readRelease(t *testing.T) (records map[string]releaseRecord) {
	text, err := os.ReadFile(releaseFile)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &records))
	require.Len(t, releasedForms(t), len(records), "each form needs a record, and each record its form")
	return records
}

func newReleaseEnv(t *testing.T, m mode) *env {
	e := newEnv(t, m, setup{})
	e.ns = releaseNamespace
	require.NoError(t, client.IgnoreAlreadyExists(e.admin.Create(e.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.ns}})))
	return e
}

// prepare creates the child of an adopted form, and frees any form's fixed name when the test ends.
func (e *env) prepare(form releasedForm) {
	child := e.blank(form.child)
	e.Cleanup(func() {
		ctx := context.WithoutCancel(e.ctx)
		assert.NoError(e, client.IgnoreNotFound(e.admin.Patch(ctx, child, rawPatch(`{"metadata":{"finalizers":null}}`))))
		assert.NoError(e, client.IgnoreNotFound(e.admin.Delete(ctx, child, client.PropagationPolicy(metav1.DeletePropagationBackground))))
	})
	if form.adopted {
		e.create(form.child.DeepCopyObject().(client.Object))
	}
}

// writeForm writes the form's child with a Children that remembers nothing.
func (e *env) writeForm(form releasedForm) (changed bool) {
	children, err := ownership.New(e.client, managerName, ownership.Options{
		CrossNamespace: true,
		Adopt:          func(client.Object) bool { return form.adopted },
		OnChange:       func(client.Object) ownership.Strategy { return form.strategy },
	})
	require.NoError(e, err)
	if form.mutate == nil {
		changed, err = children.Apply(e.ctx, form.owner, form.child)
	} else {
		changed, err = children.CreateOrUpdate(e.ctx, form.owner, form.child, func() error { form.mutate(form.child); return nil })
	}
	require.NoError(e, err)
	return changed
}

func (e *env) marksAfter(form releasedForm) storedMarks {
	e.prepare(form)
	e.writeForm(form)
	child := form.child
	return storedMarks{child.GetLabels(), child.GetAnnotations(), child.GetOwnerReferences(), child.GetFinalizers()}
}

// preconditions returns how a request's body names the stored child's UID and resourceVersion.
func (e *env) preconditions(child client.Object) (uid, version string) {
	live := e.blank(child)
	require.NoError(e, client.IgnoreNotFound(e.admin.Get(e.ctx, client.ObjectKeyFromObject(live), live)))
	return `"uid":"` + string(live.GetUID()) + `"`, `"resourceVersion":"` + live.GetResourceVersion() + `"`
}

func (e *env) writesOf(form releasedForm) (writes []storedWrite) {
	e.prepare(form)
	e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodGet {
			return next.RoundTrip(req)
		}
		write := storedWrite{Method: req.Method, URI: req.URL.RequestURI(), ContentType: req.Header.Get("Content-Type")}
		if body := bodyOf(e, req); write.ContentType == runtime.ContentTypeProtobuf {
			write.Protobuf = []byte(body)
		} else {
			uid, version := e.preconditions(form.child)
			write.Body = strings.NewReplacer(uid, uidPlaceholder, version, versionPlaceholder).Replace(body)
		}
		writes = append(writes, write)
		return next.RoundTrip(req)
	})
	e.writeForm(form)
	return writes
}

func (e *env) replay(child client.Object, writes []storedWrite) {
	require.NotEmpty(e, writes, child.GetName())
	cfg := cluster.Get(e.T).Config
	server, err := rest.HTTPClientFor(cfg)
	require.NoError(e, err)
	for _, write := range writes {
		body := write.Protobuf
		if body == nil {
			uid, version := e.preconditions(child)
			body = []byte(strings.NewReplacer(uidPlaceholder, uid, versionPlaceholder, version).Replace(write.Body))
		}
		req, err := http.NewRequestWithContext(e.ctx, write.Method, cfg.Host+write.URI, bytes.NewReader(body))
		require.NoError(e, err)
		req.Header.Set("Content-Type", write.ContentType)
		resp, err := server.Do(req)
		require.NoError(e, err)
		reply, err := io.ReadAll(resp.Body)
		require.NoError(e, err)
		require.NoError(e, resp.Body.Close())
		require.Less(e, resp.StatusCode, http.StatusMultipleChoices, "%s: %s", child.GetName(), reply)
	}
}
