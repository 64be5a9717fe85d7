package ownership_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/reconcilekit/reconcilekit/ownership"
)

// witness is all that an operator hears of its writes.
type witness struct {
	*env
	events *events.FakeRecorder

	mu      sync.Mutex
	changes []ownership.Change
	lines   []string
}

// changeLine is a log line about a write.
type changeLine struct {
	Level                  int
	Action, Child, Manager string
	Fields                 []string
}

func witnessed(e *env) *witness {
	w := &witness{env: e, events: events.NewFakeRecorder(100)}
	e.ctx = log.IntoContext(e.ctx, funcr.NewJSON(func(line string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if strings.Contains(line, `"child"`) { // The client logs there too.
			w.lines = append(w.lines, line)
		}
	}, funcr.Options{Verbosity: 1}))
	e.Recorder, e.Observe = w.events, func(_ context.Context, change ownership.Change) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.changes = append(w.changes, change)
	}
	e.restart()
	return w
}

// told checks that exactly this change has been observed and logged, and recorded unless it is routine. It returns
// the change, and all the text that was written about it.
func (w *witness) told(action ownership.Action, manager string, fields ...string) (ownership.Change, string) {
	w.Helper()
	require.Len(w, w.changes, 1)
	require.Len(w, w.lines, 1)
	change, text := w.changes[0], w.lines[0]
	w.changes, w.lines = nil, nil
	assert.Equal(w, ownership.Change{Action: action, Manager: manager, Fields: fields},
		ownership.Change{Action: change.Action, Manager: change.Manager, Fields: change.Fields})
	assert.Same(w, w.owner, change.Owner)

	child := w.blank(change.Child).GetKind() + " " + path.Join(change.Child.GetNamespace(), change.Child.GetName())
	want := changeLine{Action: string(action), Child: child, Manager: manager, Fields: fields}
	if action == ownership.ActionCreate || action == ownership.ActionUpdate {
		want.Level = 1
	} else {
		require.Len(w, w.events.Events, 1)
		event := <-w.events.Events
		assert.Contains(w, event, child)
		text += "\n" + event
	}
	var line changeLine
	require.NoError(w, json.NewDecoder(strings.NewReader(text)).Decode(&line))
	assert.Equal(w, want, line)
	w.toldNothing()
	return change, text
}

func (w *witness) toldNothing() {
	w.Helper()
	assert.Empty(w, w.changes)
	assert.Empty(w, w.lines)
	assert.Empty(w, w.events.Events)
}

// writeWay is one way to ask for a child.
type writeWay func(e *env, child client.Object) error

func byUnstructuredApply(e *env, child client.Object) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(child)
	require.NoError(e, err)
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(e.blank(child).GroupVersionKind())
	return e.applyErr(u)
}

// byCreateOrUpdate sets a ConfigMap's keys or a Deployment's replicas and image, and leaves the rest as it is stored.
func byCreateOrUpdate(e *env, child client.Object) error {
	obj := child.DeepCopyObject().(client.Object)
	_, err := e.children.CreateOrUpdate(e.ctx, e.owner, obj, func() error {
		switch want := child.(type) {
		case *corev1.ConfigMap:
			have := obj.(*corev1.ConfigMap)
			if have.Data == nil {
				have.Data = map[string]string{}
			}
			for key, value := range want.Data {
				have.Data[key] = value
			}
		case *appsv1.Deployment:
			have := obj.(*appsv1.Deployment)
			have.Spec.Replicas, container(have).Image = want.Spec.Replicas, container(want).Image
		}
		return nil
	})
	return err
}

// eachWay runs test for each way to write, in each mode.
func eachWay(t *testing.T, modes []mode, s setup, test func(e *env, write func(client.Object) error)) {
	t.Parallel()
	s.fakeManagedFields = true
	for name, way := range map[string]writeWay{"typed": (*env).applyErr, "unstructured": byUnstructuredApply, "CreateOrUpdate": byCreateOrUpdate} {
		t.Run(name, func(t *testing.T) {
			each(t, modes, s, func(e *env) { test(e, func(child client.Object) error { return way(e, child) }) })
		})
	}
}

func TestEachWriteIsToldOnceAndCostsNoMoreRequests(t *testing.T) {
	eachWay(t, allModes, configMaps, func(e *env, write func(client.Object) error) {
		w := witnessed(e)
		costs := func(requests int, child client.Object) {
			e.Helper()
			assert.Len(e, e.requests(func() { require.NoError(e, write(child)) }), requests)
		}
		costs(1, configMap("web", "a", "1", "b", "1"))
		w.told(ownership.ActionCreate, "")

		changed := func() client.Object { return configMap("web", "a", "2", "b", "1", "c.d", "1") }
		costs(1, changed())
		change, _ := w.told(ownership.ActionUpdate, "", "data.a", `data["c.d"]`)
		assert.Equal(e, stored(e, changed()).GetResourceVersion(), change.Child.GetResourceVersion())

		e.edit(changed(), `{"data":{"theirs":"1"}}`)
		costs(0, changed())
		w.toldNothing()

		e.edit(changed(), `{"data":{"b":"edited"}}`)
		costs(1, changed())
		_, text := w.told(ownership.ActionRepair, "someone", "data.b")
		assert.Contains(e, text, fmt.Sprintf(`Normal ChildRepaired Repaired ConfigMap %s/web: data.b, changed by "someone"`, e.ns))

		e.edit(changed(), `{"data":{"b":null}}`)
		costs(1, changed())
		w.told(ownership.ActionRepair, "", "data.b")

		e.edit(changed(), `{"metadata":{"labels":null}}`)
		costs(1, changed())
		w.told(ownership.ActionRepair, "")

		e.restart()
		costs(0, changed())
		w.toldNothing()

		e.sends(func() { e.prune() }, "delete")
		change, text = w.told(ownership.ActionPrune, "")
		assert.Equal(e, "2", change.Child.(*corev1.ConfigMap).Data["a"])
		assert.Contains(e, text, "Normal ChildPruned")
	})
}

func TestAnAdoptionIsToldWithTheFieldsThatItChanged(t *testing.T) {
	adopting := configMaps.with(func(s *setup) { s.Adopt = func(client.Object) bool { return true } })
	eachWay(t, []mode{withSource, faked}, adopting, func(e *env, write func(client.Object) error) {
		w := witnessed(e)
		e.create(configMap("web", "a", "theirs", "b", "1"))
		require.NoError(e, write(configMap("web", "a", "ours", "b", "1")))
		_, text := w.told(ownership.ActionAdopt, "", "data.a")
		assert.Contains(e, text, "Normal ChildAdopted")
	})
}

func TestAReplacementIsOneChangeThatNamesTheImmutableField(t *testing.T) {
	each(t, realModes, deployments.strategy(ownership.Recreate), func(e *env) {
		e.apply(deployment())
		w := witnessed(e)
		e.apply(deployment(newSelector))
		change, text := w.told(ownership.ActionReplace, "", "spec.selector")
		assert.Equal(e, stored(e, deployment()).UID, change.Child.GetUID())
		assert.Contains(e, text, "Normal ChildReplaced")
	})
}

func TestAChangeNamesWhatRestartsThePodsAndNoDefaults(t *testing.T) {
	each(t, []mode{withSource, direct}, deployments, func(e *env) {
		e.apply(deployment())
		w := witnessed(e)
		e.apply(deployment(newImage, func(d *appsv1.Deployment) {
			d.Annotations = map[string]string{"note": "1"}
			d.Spec.Template.Annotations = map[string]string{"example.com/config": "1"}
			container(d).ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
		}))
		fields := []string{
			"metadata.annotations.note",
			`spec.template.metadata.annotations["example.com/config"]`,
			"spec.template.spec.containers[*].image",
			"spec.template.spec.containers[*].readinessProbe.exec.command",
		}
		w.told(ownership.ActionUpdate, "", fields...)
		e.apply(deployment())
		w.told(ownership.ActionUpdate, "", fields...)
	})
}

func TestAWriteThatFailsOrChangesNothingIsNotTold(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		e.apply(configMap("web", "a", "1"))
		w := witnessed(e)
		require.Error(e, e.applyErr(configMap("web", "not a key", "1")))
		w.toldNothing()

		e.edit(configMap("web"), `{"data":{"a":"edited"}}`)
		e.intercept(func(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, errors.New("refused") })
		require.Error(e, e.applyErr(configMap("web", "a", "1")))
		e.hook.Store(nil)
		w.toldNothing()

		e.apply(configMap("gone"))
		w.told(ownership.ActionCreate, "")
		e.seen(configMap("gone"))
		e.beforeWrite(func() { e.remove(configMap("gone")) })
		e.sends(func() { e.prune(configMap("web")) }, "delete 404")
		w.toldNothing()
	})
}

func TestAChangeToASecretHoldsNoValue(t *testing.T) {
	each(t, allModes, secrets.with(func(s *setup) { s.fakeManagedFields, s.MaxRepairs = true, 1 }), func(e *env) {
		e.apply(secret("web", "password", "hunter1"))
		w := witnessed(e)
		e.apply(secret("web", "password", "hunter2"))
		_, updated := w.told(ownership.ActionUpdate, "", "data.password")
		e.edit(secret("web"), `{"data":{"password":"aHVudGVyMw=="}}`)
		e.apply(secret("web", "password", "hunter2"))
		_, repaired := w.told(ownership.ActionRepair, "someone", "data.password")
		e.edit(secret("web"), `{"data":{"password":"aHVudGVyMw=="}}`)
		err := e.applyErr(secret("web", "password", "hunter2"))
		require.ErrorIs(e, err, ownership.ErrContested)
		assert.NotRegexp(e, "hunter|aHVudGVy", updated+repaired+err.Error())
	})
}

func TestTheKeyOfAListItemIsAValueAndIsNotTold(t *testing.T) {
	each(t, []mode{withSource}, widgets(), func(e *env) {
		e.apply(widget(e, `{tags: [a], ports: [{port: 1, note: a}], steps: [a], selector: {a: a}}`))
		w := witnessed(e)
		e.apply(widget(e, `{tags: [a, b], ports: [{port: 1, note: b}, {port: 2}], steps: [b], selector: {b: b}}`))
		w.told(ownership.ActionUpdate, "", "spec.ports[*]", "spec.ports[*].note", "spec.selector", "spec.steps", "spec.tags[*]")
	})
}

func TestAnOddKeyOrManagerStaysText(t *testing.T) {
	each(t, []mode{withSource}, widgets(), func(e *env) {
		child := func() client.Object { return widget(e, `{values: {"%s\n\"]\e[0m": ours}}`) }
		e.apply(child())
		w := witnessed(e)
		patch := rawPatch(`{"spec":{"values":{"%s\n\"]\u001b[0m":"theirs"}}}`)
		require.NoError(e, e.admin.Patch(e.ctx, e.blank(child()), patch, client.FieldOwner(`100%d "x"`)))
		e.seen(child())
		e.apply(child())
		_, text := w.told(ownership.ActionRepair, `100%d "x"`, `spec.values["%s\n\"]\x1b[0m"]`)
		assert.Contains(e, text, `: spec.values["%s\n\"]\x1b[0m"], changed by "100%d \"x\""`)
	})
}

func TestARepairsLogLineShowsAMisspeltYield(t *testing.T) {
	misspelt := configMaps.with(func(s *setup) {
		s.Policy = func(_, _ client.Object) ownership.Policy { return ownership.Policy{Yield: []string{"data.mod"}} }
	})
	each(t, []mode{direct}, misspelt, func(e *env) {
		e.apply(configMap("web", "mode", "ours"))
		e.edit(configMap("web"), `{"data":{"mode":"theirs"}}`)
		var line string
		e.ctx = logr.NewContext(e.ctx, funcr.New(func(_, args string) { line = args }, funcr.Options{}))
		e.apply(configMap("web", "mode", "ours"))
		assert.Contains(e, line, `"yield"=["data.mod"]`)
		assert.Contains(e, line, `"fields"=["data.mode"]`)
	})
}

func TestAChangeIsBounded(t *testing.T) {
	each(t, []mode{withSource}, widgets(), func(e *env) {
		child := func(value string) client.Object {
			values := map[string]any{}
			for i := range 100 {
				values[fmt.Sprintf("%03d%s", i, strings.Repeat("é", 500))] = value
			}
			u := widget(e, `{}`)
			u.Object["spec"] = map[string]any{"values": values}
			return u
		}
		e.apply(child("ours"))
		w := witnessed(e)
		theirs, err := json.Marshal(child("theirs"))
		require.NoError(e, err)
		e.edit(child(""), string(theirs))
		e.apply(child("ours"))
		require.Len(e, w.changes, 1)
		assert.Len(e, w.changes[0].Fields, 20)
		assert.IsIncreasing(e, w.changes[0].Fields)
		assert.Less(e, len(w.lines[0]), 12<<10)
		assert.LessOrEqual(e, len(<-w.events.Events), len("Normal ChildRepaired ")+1024, "the API server's limit for a note")
	})
}

func TestAnObserverMayKeepAndEditItsChild(t *testing.T) {
	editing := configMaps.with(func(s *setup) {
		s.Observe = func(_ context.Context, c ownership.Change) { c.Child.(*corev1.ConfigMap).Data["a"] = "scribbled" }
	})
	each(t, []mode{withSource}, editing, func(e *env) {
		child := configMap("web", "a", "1")
		e.apply(child)
		assert.Equal(e, "1", child.Data["a"])
	})
}

func TestWritesAreCountedByManagerKindAndAction(t *testing.T) {
	each(t, []mode{direct}, configMaps, func(e *env) {
		name := e.ns + ".example.com" // All tests share the counter.
		var err error
		e.children, err = ownership.New(e.client, name, e.Options)
		require.NoError(e, err)
		for range 2 {
			e.sync(configMap("a", "k", "1"), configMap("b"))
		}
		e.sync(configMap("a", "k", "2"))
		e.edit(configMap("a"), `{"data":{"k":"edited"}}`)
		e.sync(configMap("a", "k", "2"))

		families, err := metrics.Registry.Gather()
		require.NoError(e, err)
		counts := map[string]float64{}
		for _, family := range families {
			for _, series := range family.GetMetric() {
				labels := map[string]string{}
				for _, label := range series.GetLabel() {
					labels[label.GetName()] = label.GetValue()
				}
				if family.GetName() == "reconcile_child_writes_total" && labels["manager"] == name {
					counts[labels["kind"]+" "+labels["action"]] = series.GetCounter().GetValue()
				}
			}
		}
		assert.Equal(e, map[string]float64{"ConfigMap create": 2, "ConfigMap update": 1, "ConfigMap repair": 1, "ConfigMap prune": 1}, counts)
	})
}
