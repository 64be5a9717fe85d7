package write

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/marks"
)

// script is a Writer whose server notes each request, and answers with the next of errs. Once those run out it
// stores what was sent, as version 8.
type script struct {
	Writer
	errs     []error
	requests []string
	body     string        // of the last patch
	sent     client.Object // by the last create
}

func (s *script) answer(obj client.Object, dryRun []string, request ...string) error {
	if len(dryRun) > 0 {
		request = append(request, "dry")
	}
	s.requests = append(s.requests, strings.Join(strings.Fields(strings.Join(request, " ")), " "))
	if len(s.errs) > 0 {
		err := s.errs[0]
		s.errs = s.errs[1:]
		return err
	}
	obj.SetUID("uid")
	obj.SetResourceVersion("8")
	return nil
}

func newScript(t *testing.T, desired client.Object, errs ...error) *script {
	s := &script{errs: errs}
	c := interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
		Create: func(_ context.Context, _ client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			o := new(client.CreateOptions).ApplyOptions(opts)
			s.sent = obj.DeepCopyObject().(client.Object)
			return s.answer(obj, o.DryRun, "create by", o.FieldManager, obj.GetResourceVersion())
		},
		Patch: func(_ context.Context, _ client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			o, verb := new(client.PatchOptions).ApplyOptions(opts), "patch"
			if patch.Type() == types.ApplyPatchType && o.Force != nil {
				verb = "force"
			}
			body, err := patch.Data(obj)
			require.NoError(t, err)
			s.body = string(body)
			return s.answer(obj, o.DryRun, verb, "by", o.FieldManager, string(obj.GetUID()), obj.GetResourceVersion())
		},
		Delete: func(_ context.Context, _ client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			o := new(client.DeleteOptions).ApplyOptions(opts)
			return s.answer(obj, o.DryRun, "delete", string(*o.Preconditions.UID), *o.Preconditions.ResourceVersion, string(*o.PropagationPolicy))
		},
	})
	names := marks.NewNames("us")
	cache := childcache.New(c, nil, names, clocktesting.NewFakeClock(time.Now()))
	require.NoError(t, cache.Add(desired, false))
	kind := cache.AllListed()[0].Kind
	key := kinds.Key{Kind: kind.ID, Namespace: "home", Name: "web"}
	owner := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: "app", UID: "owner"}}
	child := &marks.Child{Names: names, Key: key, Owner: marks.NewOwner(owner, kinds.New(schema.GroupVersionKind{Version: "v1", Kind: "App"}))}
	s.Writer = Writer{Client: c, Cache: cache, Child: child, Ref: cache.Ref(kind, key, desired), Desired: desired}
	return s
}

// stored returns obj as a child at version 7.
func (s *script) stored(obj client.Object) childcache.View {
	s.Ref.Kind.Identify(obj, s.Ref.Key)
	s.Child.Mark(obj, "hash")
	obj.SetUID("uid")
	obj.SetResourceVersion("7")
	return childcache.View{Object: obj}
}

func configMap(value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: map[string]string{"a": value}}
}

var manifest = Manifest{Hash: "hash"}

func TestApplySendsOurFieldsAndMarksAndNoLeftovers(t *testing.T) {
	desired := configMap("b")
	desired.UID, desired.ResourceVersion, desired.Generation = "earlier", "3", 3
	s, before := newScript(t, desired), desired.DeepCopy()
	_, err := s.ApplyNew(t.Context(), childcache.View{}, manifest)
	require.NoError(t, err)
	assert.JSONEq(t, `{"apiVersion":"v1","kind":"ConfigMap","data":{"a":"b"},"metadata":{"namespace":"home","name":"web","resourceVersion":"1",
		"labels":{"us/owner-uid":"owner"},"annotations":{"us/hash":"hash"},
		"ownerReferences":[{"apiVersion":"v1","kind":"App","name":"app","uid":"owner","controller":true,"blockOwnerDeletion":true}]}}`, s.body)
	assert.Equal(t, before, desired)
}

func TestUpdateCarriesTheUIDAndTheVersionOnlyIfLocked(t *testing.T) {
	for locked, want := range map[bool]string{false: "force by us uid", true: "force by us uid 7"} {
		s := newScript(t, configMap("new"))
		_, err := s.Apply(t.Context(), s.stored(configMap("old")), manifest, locked)
		require.NoError(t, err)
		assert.Equal(t, []string{want}, s.requests)
		assert.Equal(t, "8", s.Cache.Tracker.Snapshot(s.Ref.Key).LastWrite.Version)
	}
}

func TestNewVersionIsOurChangeOnlyIfWhatWeSetDiffers(t *testing.T) {
	for value, changed := range map[string]bool{"same": false, "other": true} {
		s := newScript(t, configMap("same"))
		reply, err := s.Apply(t.Context(), s.stored(configMap(value)), manifest, false)
		require.NoError(t, err)
		assert.Equal(t, changed, reply.Changed, value)
	}
}

func TestCreateFallsBackToAPostOnlyIfDryRunsBlameTheGuard(t *testing.T) {
	const guarded, without, again, post = "force by us 1", "force by us dry", "force by us 1 dry", "create by us/interim"
	refused := apierrors.NewBadRequest("in any words")
	for name, c := range map[string]struct {
		errs     []error
		requests []string
		fails    bool
	}{
		"accepted":       {nil, []string{guarded}, false},
		"guard refused":  {[]error{refused, nil, refused}, []string{guarded, without, again, post}, false},
		"child refused":  {[]error{refused, refused}, []string{guarded, without}, true},
		"passing fault":  {[]error{refused}, []string{guarded, without, again}, true},
		"server is busy": {[]error{apierrors.NewTooManyRequests("slow down", 1)}, []string{guarded}, true},
		"name is taken":  {[]error{apierrors.NewConflict(schema.GroupResource{}, "web", errors.New("modified"))}, []string{guarded}, true},
	} {
		s := newScript(t, configMap("b"), c.errs...)
		_, err := s.ApplyNew(t.Context(), childcache.View{}, manifest)
		assert.Equal(t, c.requests, s.requests, name)
		assert.Equal(t, c.fails, err != nil, name)
	}
}

func TestDeleteHitsOnlyTheJudgedVersionAndSaysIfItLingers(t *testing.T) {
	const background, orphan = metav1.DeletePropagationBackground, metav1.DeletePropagationOrphan
	finalized := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{"example.com/a"}}}
	for name, c := range map[string]struct {
		child      client.Object
		dependents metav1.DeletionPropagation
		answer     error
		want       Deletion
	}{
		"plain":     {configMap("b"), background, nil, Deletion{Deleted: true, Gone: true}},
		"finalizer": {finalized, background, nil, Deletion{Deleted: true}},
		"Pod":       {&corev1.Pod{}, background, nil, Deletion{Deleted: true}},
		"orphaning": {configMap("b"), orphan, nil, Deletion{Deleted: true}},
		"had gone":  {&corev1.Pod{}, background, apierrors.NewNotFound(schema.GroupResource{}, "web"), Deletion{Gone: true}},
	} {
		s := newScript(t, c.child, c.answer)
		base := s.stored(c.child)
		got, err := s.Delete(t.Context(), base, c.dependents)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, []string{"delete uid 7 " + string(c.dependents)}, s.requests, name)
		known := s.Cache.Tracker.Snapshot(s.Ref.Key)
		assert.True(t, known.LastWrite.Supersedes(base), name)
	}
}

func untyped(kind string, content map[string]any) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	return u
}

func TestEditAndUpdateSendOnlyTheDifferenceUnderALock(t *testing.T) {
	s := newScript(t, configMap("b"))
	base := s.stored(untyped("ConfigMap", map[string]any{"data": map[string]any{"a": "b", "theirs": "c"}, "status": map[string]any{}}))
	before := base.DeepCopyObject()

	_, err := s.Edit(t.Context(), base, func(obj client.Object) { obj.SetFinalizers([]string{"f"}) })
	require.NoError(t, err)
	assert.JSONEq(t, `{"metadata":{"finalizers":["f"],"resourceVersion":"7"}}`, s.body)

	_, err = s.Update(t.Context(), base, map[string]any{"data": map[string]any{"a": "b"}, "metadata": map[string]any{}})
	require.NoError(t, err)
	assert.JSONEq(t, `{"data":{"theirs":null},"metadata":{"resourceVersion":"7"}}`, s.body)
	assert.Equal(t, []string{"patch by us uid 7", "patch by us/interim uid 7"}, s.requests)
	assert.Equal(t, before, base.Object, "it may belong to a cache")
}

func TestGenerationCountsAsRestampedOnlyIfTheSpecStayed(t *testing.T) {
	for paused, want := range map[bool]int64{false: 2, true: 0} {
		s := newScript(t, &appsv1.Deployment{})
		base := s.stored(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Generation: 1}})
		_, err := s.Edit(t.Context(), base, func(obj client.Object) {
			obj.SetGeneration(2)
			obj.(*appsv1.Deployment).Spec.Paused = paused
		})
		require.NoError(t, err)
		assert.Equal(t, want, s.Cache.Tracker.Snapshot(s.Ref.Key).RestampedGeneration)
	}
}

func TestDryRunsAreDryAndReadTheirAnswers(t *testing.T) {
	taken := apierrors.NewAlreadyExists(schema.GroupResource{}, "web")
	fixedName := apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, "", field.ErrorList{field.Invalid(field.NewPath("metadata", "name"), "a", "must be b")})
	s := newScript(t, configMap("b"), nil, nil, taken, fixedName)
	s.Ref.Key.Name = strings.Repeat("a", maxNamePrefix-1) + ".b"
	document := map[string]any{"data": map[string]any{"a": "b"}}
	server := s.DryRuns(t.Context(), s.stored(untyped("ConfigMap", map[string]any{})), nil, "hash")

	require.NoError(t, server.Apply(document))
	require.NoError(t, server.Update(document))
	require.NoError(t, server.Create(document), "only the name is taken")
	for range 2 {
		admitted, err := server.Admit(document)
		require.NoError(t, err)
		assert.Equal(t, document, admitted)
	}
	assert.Equal(t, strings.Repeat("a", maxNamePrefix-1)+"-", s.sent.GetName()+s.sent.GetGenerateName())
	assert.Equal(t, []string{"force by us 7 dry", "patch by us/interim uid 7 dry", "create by us dry", "create by us dry", "create by us dry"}, s.requests)
	assert.Zero(t, s.Cache.Tracker.Len())
}

func TestNoWriteShowsASecretsValue(t *testing.T) {
	const password = "hunter2"
	ctx, document := t.Context(), map[string]any{}
	for name, write := range map[string]func(*script, childcache.View) (any, error){
		"ApplyNew": func(s *script, _ childcache.View) (any, error) { return s.ApplyNew(ctx, childcache.View{}, manifest) },
		"Apply":    func(s *script, v childcache.View) (any, error) { return s.Apply(ctx, v, manifest, false) },
		"Create":   func(s *script, v childcache.View) (any, error) { return s.Create(ctx, v, v.Object, "us") },
		"Update":   func(s *script, v childcache.View) (any, error) { return s.Update(ctx, v, document) },
		"Share":    func(s *script, v childcache.View) (any, error) { return s.Share(ctx, v, document, "other") },
		"Delete":   func(s *script, v childcache.View) (any, error) { return s.Delete(ctx, v, "") },
		"dry apply": func(s *script, v childcache.View) (any, error) {
			return nil, s.DryRuns(ctx, v, nil, "").Apply(document)
		},
		"dry update": func(s *script, v childcache.View) (any, error) {
			return nil, s.DryRuns(ctx, v, nil, "").Update(document)
		},
		"dry create": func(s *script, v childcache.View) (any, error) { return s.DryRuns(ctx, v, nil, "").Admit(document) },
	} {
		s := newScript(t, &corev1.Secret{StringData: map[string]string{"a": password}}, fmt.Errorf("cannot send %s", password))
		_, err := write(s, s.stored(untyped("Secret", map[string]any{})))
		assert.EqualError(t, err, "cannot send [redacted]", name)
	}
}
