package ownership_test

import (
	"encoding/json"
	"io"
	"net/http"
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
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

func TestSettledChildrenCostNoRequest(t *testing.T) {
	each(t, allModes, usual, func(e *env) {
		pass := func() { e.sync(configMap("web", "a", "1"), deployment(), service()) }
		e.sends(pass, "patch", "patch", "patch")
		e.sends(func() {
			// managedFields are stamped to the second, so a needless apply shows only across one.
			for range 10 {
				pass()
				time.Sleep(110 * time.Millisecond)
			}
		})
		e.editStatus(deployment(), `{"replicas":1}`)
		e.sends(pass)
		e.restart()
		e.sends(pass)
	})
}

func TestChildHoldsACopyOfTheLiveObject(t *testing.T) {
	each(t, allModes, deployments, func(e *env) {
		created := deployment()
		shared := created.Spec.Selector.MatchLabels
		created.Labels = shared
		assert.True(e, e.apply(created))
		assert.Equal(e, map[string]string{"app": "web"}, shared, "the caller's map")
		assert.True(e, metav1.IsControlledBy(created, e.owner))
		e.editStatus(created, `{"replicas":2,"conditions":[{"type":"Available","status":"False"}]}`)

		want := stored(e, created)
		for range 3 {
			child := deployment(func(d *appsv1.Deployment) { d.Labels = map[string]string{"app": "web"} })
			assert.False(e, e.apply(child))
			want.TypeMeta = child.TypeMeta
			require.Equal(e, want, child)
			scribble(child)
		}
	})
}

func scribble(d *appsv1.Deployment) {
	d.Labels["app"], d.Annotations[hashKey], d.Spec.Selector.MatchLabels["app"] = "x", "x", "x"
	container(d).Image, d.Status.Conditions[0].Type, *d.OwnerReferences[0].Controller = "x", "x", false
	for _, entry := range d.ManagedFields {
		stored, _ := entry.FieldsV1.MarshalJSON() // Not a copy.
		clear(stored)
	}
}

func TestApplyingTheResultAgainSendsNothing(t *testing.T) {
	each(t, allModes, deployments, func(e *env) {
		child := deployment()
		e.apply(child)
		e.sends(func() { assert.False(e, e.apply(child)) })
		newImage(child)
		e.sends(func() { assert.True(e, e.apply(child)) }, "patch")
		assert.Equal(e, "app:2", container(stored(e, child)).Image)
	})
}

func TestDroppedFieldsGo(t *testing.T) {
	each(t, allModes, usual, func(e *env) {
		e.sync(configMap("web", "a", "1", "b", "2"), deployment(func(d *appsv1.Deployment) {
			d.Labels = map[string]string{"tier": "front"}
			d.Spec.Template.Spec.NodeSelector = map[string]string{"disk": "ssd"}
			d.Spec.Template.Spec.ServiceAccountName = "privileged"
			container(d).Args = []string{"--verbose"}
		}))
		e.sends(func() { e.sync(configMap("web", "a", "1"), deployment()) }, "patch", "patch")

		d := stored(e, deployment())
		assert.Empty(e, d.Spec.Template.Spec.NodeSelector)
		assert.Empty(e, d.Spec.Template.Spec.ServiceAccountName)
		assert.Empty(e, container(d).Args)
		assert.NotContains(e, d.Labels, "tier")
		assert.Equal(e, map[string]string{"a": "1"}, stored(e, configMap("web")).Data)
		e.apply(configMap("web"))
		assert.Empty(e, stored(e, configMap("web")).Data)
	})
}

func undamped(s *setup) { s.MaxRepairs = -1 }

func TestHandEditIsRepairedWithOneWrite(t *testing.T) {
	const pod, app = "/spec/template/spec", "/spec/template/spec/containers/0"
	desired := func() client.Object {
		return deployment(func(d *appsv1.Deployment) {
			d.Finalizers = []string{"example.com/a", "example.com/b"}
			d.Spec.Replicas = ptr.To[int32](0)
			d.Spec.Template.Spec.NodeSelector = map[string]string{"disk": "ssd"}
			d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			container(d).Args = []string{"a", "b"}
			container(d).Env = []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "B", Value: "$(A)"}}
			container(d).Ports = []corev1.ContainerPort{{ContainerPort: 53}, {ContainerPort: 53, Protocol: "UDP"}}
		})
	}
	edits := map[string]string{
		"a value":             `[{"op":"replace","path":"` + app + `/image","value":"x"}]`,
		"a zero":              `{"spec":{"replicas":3}}`,
		"an atomic map":       `[{"op":"add","path":"` + pod + `/nodeSelector/zone","value":"x"}]`,
		"a removed map":       `[{"op":"remove","path":"` + pod + `/nodeSelector"}]`,
		"an atomic list":      `[{"op":"move","from":"` + app + `/args/0","path":"` + app + `/args/1"}]`,
		"a keyed list":        `[{"op":"move","from":"` + app + `/env/0","path":"` + app + `/env/1"}]`,
		"a removed item":      `[{"op":"remove","path":"` + app + `/env/0"}]`,
		"a defaulted key":     `[{"op":"remove","path":"` + app + `/ports/0"}]`,
		"a set":               `[{"op":"remove","path":"/metadata/finalizers/0"}]`,
		"our label":           `{"metadata":{"labels":null}}`,
		"our annotation":      `{"metadata":{"annotations":null}}`,
		"the owner reference": `{"metadata":{"ownerReferences":null}}`,
	}
	each(t, allModes, deployments.with(undamped), func(e *env) {
		e.apply(desired())
		want := stored(e, deployment())
		for name, edit := range edits {
			if e.mode == faked && name == "the owner reference" {
				continue // nothing there proves that we wrote it
			}
			e.edit(want, edit)
			assert.Equal(e, []string{"patch"}, e.writes(func() { assert.True(e, e.apply(desired()), name) }), name)
			got := stored(e, want)
			assert.Equal(e, want.Spec, got.Spec, name)
			assert.Equal(e, []any{want.Labels, want.Annotations, want.OwnerReferences, want.Finalizers},
				[]any{got.Labels, got.Annotations, got.OwnerReferences, got.Finalizers}, name)
			e.sends(func() { e.apply(desired()) })
		}
	})
}

func TestEditedStringDataIsRepaired(t *testing.T) {
	each(t, allModes, secrets, func(e *env) {
		e.apply(secret("web", "password", "right", "user", "me"))
		e.atRest(func() client.Object { return secret("web", "password", "right", "user", "me") })
		e.edit(secret("web"), `{"data":{"password":"d3Jvbmc="}}`)
		e.sends(func() { e.apply(secret("web", "password", "right", "user", "me")) }, "patch")
		e.apply(secret("web", "password", "right"))
		assert.Equal(e, map[string][]byte{"password": []byte("right")}, stored(e, secret("web")).Data)
	})
}

func TestSchemalessDriftIsRepaired(t *testing.T) {
	each(t, []mode{withSource, direct}, widgets(), func(e *env) {
		desired := func() client.Object {
			return widget(e, `{values: {a: {only: 0}, unset: null, list: [1], empty: {}}, tags: [], steps: []}`)
		}
		e.apply(desired())
		e.atRest(desired)
		want := stored(e, widget(e, `{}`)).Object["spec"]
		for _, edit := range []string{
			`{"spec":{"values":{"a":{"only":1}}}}`, `{"spec":{"values":{"a":{"only":null}}}}`,
			`{"spec":{"values":{"unset":true}}}`, `{"spec":{"values":{"empty":null}}}`,
			`{"spec":{"steps":["x"]}}`, `{"spec":{"tags":null}}`,
		} {
			e.edit(desired(), edit)
			assert.Equal(e, []string{"patch"}, e.requests(func() { e.apply(desired()) }), edit)
			assert.Equal(e, want, stored(e, widget(e, `{}`)).Object["spec"], edit)
		}
		e.edit(desired(), `{"spec":{"tags":["theirs"],"values":{"a":{"theirs":1}}}}`)
		e.atRest(desired)
	})
}

func TestFieldThatTheCachedGoTypeLacksIsRepaired(t *testing.T) {
	each(t, []mode{withSource, direct}, kinds(&Widget{}), func(e *env) {
		desired := func() client.Object { return widget(e, `{ports: [{port: 1}], remark: ours}`) }
		e.apply(desired())
		e.atRest(desired)
		e.edit(desired(), `{"spec":{"remark":"theirs"}}`)
		e.sends(func() { assert.True(e, e.apply(desired())) }, "patch")
		assert.Subset(e, stored(e, widget(e, `{}`)).Object["spec"], map[string]any{"remark": "ours"})
	})
}

func TestJSONNumberIsSentAsANumber(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		child := widget(e, `{}`)
		child.Object["spec"] = map[string]any{"size": json.Number("7")}
		e.apply(child)
		assert.Subset(e, child.Object["spec"], map[string]any{"size": int64(7)})
	})
}

func TestOthersFieldsSurvive(t *testing.T) {
	each(t, realModes, deployments, func(e *env) {
		e.apply(deployment())
		require.NoError(e, e.admin.SubResource("scale").Patch(e.ctx, e.blank(deployment()), rawPatch(`{"spec":{"replicas":7}}`)))
		e.edit(deployment(), `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}}}}}`)
		e.edit(deployment(), `[{"op":"add","path":"/spec/template/spec/containers/0","value":{"name":"sidecar","image":"x"}}]`)
		e.atRest(func() client.Object { return deployment() })

		d := deployment(newImage)
		e.sends(func() { e.apply(d) }, "patch")
		assert.EqualValues(e, 7, *d.Spec.Replicas)
		assert.Equal(e, "now", d.Spec.Template.Annotations["kubectl.kubernetes.io/restartedAt"])
		require.Len(e, d.Spec.Template.Spec.Containers, 2)
		assert.Equal(e, "app:2", d.Spec.Template.Spec.Containers[1].Image)
	})
}

func TestDeletedChildIsCreatedAgain(t *testing.T) {
	each(t, allModes, configMaps, func(e *env) {
		e.apply(configMap("web", "a", "1"))
		e.apply(configMap("web", "a", "1"))
		e.remove(configMap("web"))
		assert.Equal(e, []string{"patch"}, e.writes(func() { assert.True(e, e.apply(configMap("web", "a", "1"))) }))
		// This time the cache has not been read between the write and the deletion.
		e.remove(configMap("web"))
		assert.True(e, e.apply(configMap("web", "a", "1")))
		assert.True(e, e.exists(configMap("web")))
	})
}

func TestAnyTextIsStoredAsGiven(t *testing.T) {
	each(t, []mode{withSource, faked}, configMaps, func(e *env) {
		data := []string{"a", "\x00\x1b\x7f\u0085\u009f\u2028\ufeff\uffff", "b", "\"\\ <&> 😀\r\n\t: - #", "empty", "", "yes", "null", "1", "1e3"}
		e.apply(configMap("web", data...))
		assert.Equal(e, pairs(data), stored(e, configMap("web")).Data)
		e.atRest(func() client.Object { return configMap("web", data...) })
	})
}

func TestZeroValueRule(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		svc := service()
		e.apply(svc)
		assert.NotContains(e, svc.ManagedFields[0].FieldsV1.String(), "targetPort", "an optional zero is not ours")

		w := &Widget{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		e.apply(w)
		assert.False(e, w.Spec.Enabled, "a field without omitempty is sent, though its default is true")
		assert.Equal(e, 3, *w.Spec.Size, "a nil pointer is left to the default")

		w = &Widget{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		w.Spec.Size = ptr.To(0)
		e.apply(w)
		assert.Equal(e, 0, *w.Spec.Size, "a pointer to zero is sent")
	})
}

func TestCreateGuardRefusesAnExistingObject(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		for _, obj := range []client.Object{configMap("web"), secret("web"), widget(e, `{}`)} {
			apply := func() error {
				u := e.blank(obj)
				u.SetResourceVersion("1")
				return e.admin.Apply(e.ctx, client.ApplyConfigurationFromUnstructured(u))
			}
			require.NoError(e, apply())
			assert.True(e, apierrors.IsConflict(apply()), "%T", obj)
		}
	})
}

func TestChildIsCreatedWhereTheGuardIsRefused(t *testing.T) {
	each(t, cachedModes, secrets, func(e *env) {
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if req.Method == http.MethodPatch && strings.Contains(bodyOf(e, req), `"resourceVersion":"1"`) {
				return respond(apierrors.NewBadRequest("resourceVersion should not be set on objects to be created")), nil
			}
			return next.RoundTrip(req)
		})
		assert.True(e, e.apply(secret("web", "a", "1", "b", "2")))
		e.atRest(func() client.Object { return secret("web", "a", "1", "b", "2") })
		e.apply(secret("web", "a", "1"))
		assert.Equal(e, map[string][]byte{"a": []byte("1")}, stored(e, secret("web")).Data)
	})
}

func bodyOf(t require.TestingT, req *http.Request) string {
	body, err := req.GetBody()
	require.NoError(t, err)
	text, err := io.ReadAll(body)
	require.NoError(t, err)
	return string(text)
}

func TestKeepCreatesAndNeverUpdates(t *testing.T) {
	each(t, allModes, configMaps.strategy(ownership.Keep), func(e *env) {
		assert.True(e, e.apply(configMap("web", "a", "1")))
		child := configMap("web", "a", "2")
		e.sends(func() { assert.False(e, e.apply(child)) })
		assert.Equal(e, "1", child.Data["a"])

		e.edit(child, `{"metadata":{"labels":null,"annotations":null},"data":{"a":"theirs"}}`)
		e.sends(func() { e.apply(configMap("web", "a", "2")) }, "patch")
		assert.Equal(e, "theirs", stored(e, child).Data["a"])
		e.sync()
		assert.False(e, e.exists(child), "with its marks restored it is pruned")
	})
}

func TestBadChildGetsAClearError(t *testing.T) {
	each(t, []mode{direct}, configMaps, func(e *env) {
		controlled := configMap("web")
		controlled.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "other", UID: "1", Controller: ptr.To(true)}}
		metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		for message, child := range map[string]client.Object{
			"is nil":                    (*corev1.ConfigMap)(nil),
			"has no name":               configMap(""),
			"has no kind":               &unstructured.Unstructured{},
			"metadata-only":             metadata,
			"another controller":        controlled,
			"cannot own itself":         e.owner.DeepCopy(),
			"must map strings":          parse(e, `{apiVersion: v1, kind: ConfigMap, metadata: {name: web, labels: {a: 1}}}`),
			"has no value of type chan": &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "web"}, "data": make(chan int)}},
		} {
			e.sends(func() {
				err := e.applyErr(child)
				assert.ErrorContains(e, err, message)
				assertClass(e, err, reconcile.ClassBlocked, "InvalidChild")
			})
		}
		err := e.applyErr(parse(e, `{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, dtaa: {}}`))
		assert.ErrorContains(e, err, "dtaa")
		assertClass(e, err, reconcile.ClassBlocked, "InvalidChild")
		assert.ErrorContains(e, e.applyErr(widget(e, `{szie: 1}`)), "szie")
		assertClass(e, e.applyErr(parse(e, `{apiVersion: absent.example.com/v1, kind: Thing, metadata: {name: web}}`)), reconcile.ClassBlocked, "UnknownKind")

		_, err = e.children.Sync(e.ctx, e.owner, configMap("web", "a", "1"), configMap("web", "a", "2"))
		assert.ErrorContains(e, err, "listed twice")
		_, err = e.children.Apply(e.ctx, nil, configMap("web"))
		assertClass(e, err, reconcile.ClassBlocked, "InvalidOwner")
	})
}
