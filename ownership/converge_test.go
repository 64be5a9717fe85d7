package ownership_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
)

func TestAnothersFieldGoesWithWhatItDependsOn(t *testing.T) {
	type dependent struct {
		form                          form
		manifest, before, edit, after string
	}
	volume := func(source string) string { return inPodSpec(`{volumes: [{name: v, ` + source + `}]}`) }
	threeProbes := func(probe string) string {
		return strings.ReplaceAll(`livenessProbe: {#}, readinessProbe: {#}, startupProbe: {#}`, "#", probe)
	}
	fiveContainers := func(fields string) string {
		return inPodSpec(strings.ReplaceAll(`{containers: [{name: app, #}, {name: b, #}, {name: c, #}, {name: d, #}, {name: e, #}]}`, "#", fields))
	}
	eachCase(t, underRecreate, map[string]dependent{
		"dropped probe": {asTyped, deploymentYAML,
			inContainer(`livenessProbe: {tcpSocket: {port: 80}}`), inContainer(`livenessProbe: {timeoutSeconds: 7}`), ""},
		"dropped probe of a DaemonSet": {asUnstructured, strings.Replace(deploymentYAML, "Deployment", "DaemonSet", 1),
			inContainer(`readinessProbe: {exec: {command: [a]}}`), inContainer(`readinessProbe: {failureThreshold: 7}`), ""},
		"switched handler": {asTyped, deploymentYAML,
			inContainer(`livenessProbe: {httpGet: {port: 80}}`), inContainer(`livenessProbe: {httpGet: {scheme: HTTPS}}`), inContainer(`livenessProbe: {exec: {command: [a]}}`)},
		"switched volume": {asUnstructured, deploymentYAML,
			volume(`configMap: {name: a}`), volume(`configMap: {defaultMode: 256}`), volume(`emptyDir: {}`)},
		"switched strategy": {asTyped, deploymentYAML,
			"", `{spec: {strategy: {rollingUpdate: {maxSurge: 5}}}}`, `{spec: {strategy: {type: Recreate}}}`},
		"switched Service type": {asUnstructured, serviceYAML,
			`{spec: {type: LoadBalancer}}`, `{spec: {loadBalancerSourceRanges: [192.0.2.0/24]}}`, ""},
		"annotation of a Service type": {asTyped, serviceYAML,
			`{spec: {type: LoadBalancer}}`, `{metadata: {annotations: {` + corev1.AnnotationLoadBalancerSourceRangesKey + `: 192.0.2.0/24}}}`, ""},
		"many dropped probes": {asUnstructured, deploymentYAML,
			fiveContainers(`image: "app:1", ` + threeProbes(`tcpSocket: {port: 80}`)), fiveContainers(threeProbes(`timeoutSeconds: 7`)), fiveContainers(`image: "app:1"`)},
	}, func(e *env, c dependent) {
		unrelated := inContainer(`workingDir: /theirs, env: [{name: THEIRS}]`)
		if c.manifest == serviceYAML {
			unrelated = `{metadata: {annotations: {theirs: a}}, spec: {publishNotReadyAddresses: true}}`
		}
		after := func() client.Object { return c.form(e.T, amended(e, c.manifest, c.after)) }
		want := e.applied(c.form(e.T, renamed(amended(e, c.manifest, c.after), "fresh")))
		require.NoError(e, e.editAsKubectl(want, unrelated))

		original := e.applied(c.form(e.T, amended(e, c.manifest, c.before)))
		require.NoError(e, e.editAsKubectl(original, c.edit))
		require.NoError(e, e.editAsKubectl(original, unrelated))
		e.apply(after())
		e.requireSurvives(original)
		e.assertSameEssence(want, original)
		if c.manifest == serviceYAML {
			assert.Contains(e, stored(e, e.blank(original)).GetAnnotations(), "theirs")
		}
		e.atRest(after)
	})
}

func TestWebhookThatNamesAWholeMapRemovesNoEntry(t *testing.T) {
	eachCase(t, setup{}, map[string]string{"annotations": "metadata.annotations", "values": "spec.values"}, func(e *env, named string) {
		entries := func(obj *unstructured.Unstructured) map[string]string {
			found, _, _ := unstructured.NestedStringMap(obj.Object, strings.Split(named, ".")...)
			return found
		}
		e.judgeWrites(func(req *admissionv1.AdmissionRequest) *metav1.Status {
			child := parse(e, string(req.Object.Raw))
			if remark, _, _ := unstructured.NestedString(child.Object, "spec", "remark"); remark == "new" && entries(child)["legacy"] != "" {
				return denyField(named, "legacy does not go with the new remark")(req)
			}
			return nil
		})
		original := e.applied(widget(e, `{remark: old}`))
		parent, name, _ := strings.Cut(named, ".")
		e.edit(original, `{"`+parent+`":{"`+name+`":{"legacy":"a","unrelated":"a"}}}`)

		assert.ErrorContains(e, e.applyErr(widget(e, `{remark: new}`)), "legacy does not go")
		assert.Contains(e, entries(stored(e, e.blank(original))), "unrelated")
	})
}

// Many projects validate their kinds in a webhook, and not in the CRD.
func TestFieldThatACustomKindsWebhookForbidsGoesButALockStays(t *testing.T) {
	each(t, []mode{direct}, underRecreate, func(e *env) {
		e.judgeWrites(func(req *admissionv1.AdmissionRequest) *metav1.Status {
			spec, _ := parse(e, string(req.Object.Raw)).Object["spec"].(map[string]any)
			source, _ := spec["source"].(map[string]any)
			switch locked := spec["remark"] == "locked"; {
			case source["mirrors"] != nil && source["tag"] == nil:
				return denyField("spec.source.mirrors", "may only be set together with tag")(req)
			case source["mirrors"] != nil && spec["limits"] != nil:
				return denyPlainly("a Widget with limits has no mirrors")(req)
			case locked && req.Operation == admissionv1.Create:
				return denyField("spec.remark", "a new Widget cannot be locked")(req)
			case locked && spec["steps"] != nil:
				return denyField("spec.remark", "the steps are locked")(req)
			}
			return nil
		})
		const tagged, untagged = `{spec: {source: {tag: a}}}`, `{spec: {source: {digest: a}}}`
		original := e.applied(amended(e, widgetYAML, tagged))
		spec := func() any { return stored(e, e.blank(original)).Object["spec"] }
		e.edit(original, `{"spec":{"source":{"mirrors":2},"remark":"locked"}}`)
		edited := spec()
		for refusal, changes := range map[string][]string{
			"the steps are locked": {tagged, `{spec: {steps: [a]}}`},
			"together with tag":    {untagged, `{spec: {steps: [a]}}`},
			"has no mirrors":       {tagged, `{spec: {limits: {max: 1}}}`},
		} {
			assert.ErrorContains(e, e.applyErr(amended(e, widgetYAML, changes...)), refusal)
			assert.Equal(e, edited, spec(), refusal)
		}

		e.apply(amended(e, widgetYAML, untagged))
		assert.Subset(e, spec(), map[string]any{"source": map[string]any{"digest": "a"}, "remark": "locked"})
		e.requireSurvives(original)
	})
}

// Templates often render an address that is not set as an empty one.
func TestEmptyAddressEndsOnlyOurOwnHeadlessness(t *testing.T) {
	const empty = `{spec: {clusterIP: "", selector: {a: b}}}`
	each(t, []mode{direct}, underRecreate, func(e *env) {
		e.apply(amended(e, serviceYAML, empty, `{spec: {clusterIP: None}}`))
		e.apply(amended(e, serviceYAML, empty))
		assert.NotEqual(e, corev1.ClusterIPNone, stored(e, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}}).Spec.ClusterIP)

		e.rewriteOnCreate(map[string]string{"Service": `[{"op":"add","path":"/spec/clusterIP","value":"None"}]`})
		admitted := e.applied(renamed(amended(e, serviceYAML, empty), "admitted"))
		e.edit(admitted, `{"metadata":{"annotations":null}}`)
		for _, change := range []string{`{metadata: {labels: {a: b}}}`, `{spec: {clusterIP: null}}`} {
			e.apply(renamed(amended(e, serviceYAML, empty, change), "admitted"))
		}
		e.requireSurvives(admitted)
	})
}

func TestLegacyManagerThatUsedApplyIsTakenOver(t *testing.T) {
	type change struct{ manifest, before, after string }
	eachCase(t, setup{Options: ownership.Options{LegacyManagers: []string{"old"}}}, map[string]change{
		"switched handler":   {deploymentYAML, inContainer(`livenessProbe: {tcpSocket: {port: 80}}`), inContainer(`livenessProbe: {exec: {command: [a]}}`)},
		"dropped key":        {configMapYAML, `{data: {dropped: b}}`, ""},
		"dropped stringData": {secretYAML, `{stringData: {dropped: b}}`, ""},
		"dropped account":    {deploymentYAML, inPodSpec(`{serviceAccountName: privileged}`), ""},
	}, func(e *env, c change) {
		original := in(amended(e, c.manifest, c.before), e.ns)
		require.NoError(e, controllerutil.SetControllerReference(e.owner, original, scheme))
		require.NoError(e, e.admin.Apply(e.ctx, client.ApplyConfigurationFromUnstructured(original), client.FieldOwner("old")))

		after := func() client.Object { return amended(e, c.manifest, c.after) }
		e.apply(after())
		e.requireSurvives(original)
		e.assertSameEssence(e.applied(renamed(amended(e, c.manifest, c.after), "fresh")), original)
		e.atRest(after)
	})
}

func TestOwnerReferenceFollowsTheOwnersVersion(t *testing.T) {
	each(t, []mode{withSource, direct}, usual.with(func(s *setup) {
		s.OnChange = func(child client.Object) ownership.Strategy {
			return map[string]ownership.Strategy{"kept": ownership.Keep}[child.GetName()]
		}
	}), func(e *env) {
		earlier := parse(e, `{apiVersion: test.example.com/v1alpha1, kind: App, metadata: {name: web, namespace: `+e.ns+`}}`)
		earlier.SetUID(e.owner.UID)
		for _, child := range []client.Object{deployment(), configMap("kept", "a", "1"), configMap("mutated")} {
			write := func(owner client.Object) {
				desired := child.DeepCopyObject().(client.Object)
				var err error
				if child.GetName() == "mutated" {
					_, err = e.children.CreateOrUpdate(e.ctx, owner, desired, func() error { return nil })
				} else {
					_, err = e.children.Apply(e.ctx, owner, desired)
				}
				require.NoError(e, err)
			}
			write(earlier)
			before := stored(e, e.blank(child))
			e.restart()
			assert.Equal(e, []string{"patch"}, e.writes(func() { write(e.owner); write(e.owner) }), child.GetName())

			after := stored(e, e.blank(child))
			require.Len(e, after.GetOwnerReferences(), 1)
			assert.Equal(e, "test.example.com/v1", after.GetOwnerReferences()[0].APIVersion, child.GetName())
			assert.Equal(e, before.GetGeneration(), after.GetGeneration(), "a new generation could restart Pods")
			assert.Equal(e, essence(e.T, before), essence(e.T, after))
		}
	})
}

func TestChildThatLostItsAnnotationsIsStillPruned(t *testing.T) {
	each(t, []mode{withSource, direct}, kinds(&corev1.ConfigMap{}, widgets().Kinds[0]), func(e *env) {
		e.mutate(configMap("mutated"), func() {})
		for _, restart := range []bool{false, true} {
			config, custom := configMap("web", "a", "1"), widget(e, `{size: 1}`)
			e.sync(config, custom)
			e.edit(config, `{"metadata":{"annotations":null}}`)
			e.edit(custom, `{"metadata":{"annotations":{"`+hashKey+`":null,"theirs":"1"}}}`)
			if restart {
				e.restart()
			}
			e.sync()
			assert.False(e, e.exists(config), "ConfigMap, restart: %v", restart)
			assert.False(e, e.exists(custom), "Widget, restart: %v", restart)
		}
		assert.True(e, e.exists(configMap("mutated")), "a child of CreateOrUpdate has no annotations either")
	})
}

// Our marks are then written by an update, as those of CreateOrUpdate are.
func TestChildThatLostItsAnnotationsIsPrunedAfterItWasOnceRetained(t *testing.T) {
	var policy ownership.Policy
	each(t, []mode{direct}, configMaps.with(func(s *setup) {
		s.Policy = func(_, _ client.Object) ownership.Policy { return policy }
	}), func(e *env) {
		for _, policy.Retain = range []bool{true, false} {
			e.sync(configMap("web", "a", "1"))
		}
		e.edit(configMap("web"), `{"metadata":{"annotations":null}}`)
		e.restart()
		e.sync()
		assert.False(e, e.exists(configMap("web")))
	})
}

func TestChildOfCreateOrUpdateThatEarlierCodeAppliedUnderOurNameIsNotPruned(t *testing.T) {
	each(t, []mode{direct}, configMaps, func(e *env) {
		old := in(parse(e, configMapYAML), e.ns)
		require.NoError(e, controllerutil.SetControllerReference(e.owner, old, scheme))
		require.NoError(e, e.admin.Apply(e.ctx, client.ApplyConfigurationFromUnstructured(old), client.FieldOwner(managerName)))
		_, err := e.children.CreateOrUpdate(e.ctx, e.owner, configMap("web"), func() error { return nil })
		require.NoError(e, err)
		e.restart()
		e.sync()
		e.requireSurvives(old)
	})
}

func TestUninstalledKindHasNothingToPrune(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		crd := e.gadgetCRD()
		gadgets := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": e.gadget().GetAPIVersion(), "kind": "GadgetList"}}
		e.create(crd)
		e.eventually(func() bool { return e.client.List(e.ctx, gadgets.DeepCopy()) == nil }, "the kind is not served")
		e.Kinds = []client.Object{e.gadget(), &corev1.ConfigMap{}}
		e.restart()
		e.sync(configMap("web"))

		e.remove(crd)
		e.eventually(func() bool { return apierrors.IsNotFound(e.client.List(e.ctx, gadgets.DeepCopy())) }, "the kind is still served")
		e.sync(configMap("web"))
		e.prune()
		assert.False(e, e.exists(configMap("web")))

		// After a restart the REST mapper does not know the kind either.
		e.client = newAdmin(e.T)
		e.restart()
		e.prune()
	})
}

func TestClientWithAFixedRESTMapperDropsAServiceAccount(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		mapper := meta.NewDefaultRESTMapper(nil)
		mapper.Add(appsv1.SchemeGroupVersion.WithKind("Deployment"), meta.RESTScopeNamespace)
		mapper.Add(appsv1.SchemeGroupVersion.WithKind("StatefulSet"), meta.RESTScopeNamespace)
		var err error
		e.client, err = client.New(cluster.Get(e.T).Config, client.Options{Scheme: scheme, Mapper: mapper})
		require.NoError(e, err)
		e.restart()
		for manifest, form := range map[string]form{deploymentYAML: asTyped, statefulSetYAML: asUnstructured} {
			e.apply(form(e.T, amended(e, manifest, inPodSpec(`{serviceAccountName: privileged}`))))
			child := e.applied(form(e.T, parse(e, manifest)))
			assert.NotContains(e, essence(e.T, stored(e, e.blank(child))), "privileged")
		}
	})
}

// The API server fills each of a Pod's two fields for its account from the other.
func TestServiceAccountFollowsTheDesiredChildUnderEitherName(t *testing.T) {
	type change struct{ manifest, before, after string }
	eachCase(t, underRecreate, map[string]change{
		"deprecated name changed": {deploymentYAML, `{serviceAccount: privileged}`, `{serviceAccount: plain}`},
		"deprecated name dropped": {deploymentYAML, `{serviceAccount: privileged}`, `{}`},
		"dropped from a Job":      {jobYAML, `{serviceAccountName: privileged}`, `{}`},
	}, func(e *env, c change) {
		e.apply(amended(e, c.manifest, inPodSpec(c.before)))
		after := func() client.Object { return amended(e, c.manifest, inPodSpec(c.after)) }
		assert.NotContains(e, essence(e.T, stored(e, e.blank(e.applied(after())))), "privileged")
		e.atRest(after)
	})
}

// An aggregated API need not accept a resourceVersion in an apply that creates.
func TestChildIsCreatedWhateverWordsRefuseTheCreateGuard(t *testing.T) {
	const calico = "Metadata.ResourceVersion = '1' (field must not be set for a Create request)"
	eachCase(t, setup{}, map[string]*apierrors.StatusError{
		"400":                 apierrors.NewBadRequest(calico),
		"422":                 {ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: 422, Reason: metav1.StatusReasonInvalid, Message: "a new object has no revision"}},
		"500":                 apierrors.NewInternalError(errors.New(calico)),
		"404":                 apierrors.NewNotFound(corev1.Resource("configmaps"), "web"),
		"422 of the metadata": apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, "web", field.ErrorList{field.Forbidden(field.NewPath("metadata"), calico)}),
	}, func(e *env, refusal *apierrors.StatusError) {
		refused := false
		e.intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if req.Method == http.MethodPatch && strings.Contains(bodyOf(e, req), `"resourceVersion"`) && !e.exists(configMap("web")) {
				refused = true
				return respond(refusal), nil
			}
			return next.RoundTrip(req)
		})
		e.apply(configMap("web", "a", "1", "dropped", "2"))
		require.True(e, refused, "no guard was sent")
		e.apply(configMap("web", "a", "1"))
		assert.Equal(e, map[string]string{"a": "1"}, stored(e, configMap("web")).Data)
	})
}

func TestChecksumOfAMetadataOnlyObjectChangesWithEachEdit(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		for _, obj := range []client.Object{secret("web", "a", "1"), configMap("web", "a", "1")} {
			e.create(obj)
			checksum := func() string {
				metadata := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
				metadata.SetGroupVersionKind(e.blank(obj).GroupVersionKind())
				return ownership.Checksum(stored(e, metadata))
			}
			before := checksum()
			assert.Equal(e, before, checksum())
			e.edit(obj, `{"data":{"a":"Mg=="}}`)
			assert.NotEqual(e, before, checksum(), "%T", obj)
		}
	})
}

// watchOutage cuts a client's watches, and holds its informers back until it ends. Then they must list again.
type watchOutage struct {
	mu       sync.Mutex
	cuts     []context.CancelFunc
	over     chan struct{} // nil before the outage
	relisted atomic.Bool
}

func (o *watchOutage) begin() (end func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.over = make(chan struct{})
	for _, cut := range o.cuts {
		cut()
	}
	return sync.OnceFunc(func() { close(o.over) })
}

func (o *watchOutage) roundTrip(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	query := req.URL.Query()
	if !query.Has("watch") && !query.Has("resourceVersion") {
		return next.RoundTrip(req) // not an informer's
	}
	ctx, cut := context.WithCancel(req.Context())
	o.mu.Lock()
	o.cuts = append(o.cuts, cut)
	over := o.over
	o.mu.Unlock()
	if over == nil {
		return next.RoundTrip(req.WithContext(ctx))
	}
	<-over
	if lists := !query.Has("watch") || query.Has("sendInitialEvents"); lists {
		o.relisted.Store(true)
	}
	if !o.relisted.Load() {
		return respond(apierrors.NewResourceExpired("too old resource version")), nil
	}
	return next.RoundTrip(req)
}

func TestChildCreatedAndDeletedWhileTheWatchIsDownComesBack(t *testing.T) {
	each(t, []mode{direct}, configMaps.with(func(s *setup) { s.expiring = true }), func(e *env) {
		var outage watchOutage
		e.mgr = testcluster.NewManager(e.T, testcluster.Intercept(cluster.Get(e.T).Config, outage.roundTrip),
			manager.Options{Scheme: scheme, Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{e.ns: {}}}})
		testcluster.StartManager(e.T, e.mgr)
		e.mode, e.client = withSource, e.mgr.GetClient()
		e.restart()
		e.woken() // The watch is up.

		end := outage.begin()
		defer end()
		e.apply(configMap("web", "a", "1"))
		require.NoError(e, e.admin.Delete(e.ctx, e.blank(configMap("web"))))
		end()

		e.eventually(func() bool {
			if slices.Contains(e.drain(), "web") {
				e.apply(configMap("web", "a", "1"))
			}
			return e.exists(configMap("web"))
		}, "nothing woke the owner")
	})
}
