package fieldset

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/merge"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/yaml"
)

// everyShape is a schema with each shape that server-side apply treats differently.
const everyShape = `types:
- {name: text, scalar: string}
- {name: texts, map: {elementType: {namedType: text}}}
- name: root
  map:
    fields:
    - {name: metadata, type: {map: {fields: [{name: labels, type: {namedType: texts}}]}}}
    - {name: a, type: {namedType: text}}
    - {name: b, type: {namedType: text}}
    - {name: data, type: {namedType: texts}}
    - {name: selector, type: {map: {elementType: {namedType: text}, elementRelationship: atomic}}}
    - {name: args, type: {list: {elementType: {namedType: text}, elementRelationship: atomic}}}
    - {name: tags, type: {list: {elementType: {namedType: text}, elementRelationship: associative}}}
    - {name: env, type: {list: {elementType: {namedType: texts}, elementRelationship: associative, keys: [name]}}}
    - {name: ports, type: {list: {elementType: {namedType: port}, elementRelationship: associative, keys: [port, protocol]}}}
    - {name: routes, type: {list: {elementType: {namedType: route}, elementRelationship: associative, keys: [host, path]}}}
- name: port
  map: {fields: [{name: port, type: {scalar: numeric}}, {name: protocol, type: {namedType: text}, default: TCP}, {name: note, type: {namedType: text}}]}
- name: route
  map: {fields: [{name: host, type: {namedType: text}}, {name: path, type: {namedType: text}, default: /}, {name: note, type: {namedType: text}}]}
`

// storedObject is written by the library that the API server uses, and so has real managedFields.
type storedObject struct {
	t        testing.TB
	value    *typed.TypedValue
	managers fieldpath.ManagedFields
}

type oneVersion struct{}

func (oneVersion) Convert(v *typed.TypedValue, _ fieldpath.APIVersion) (*typed.TypedValue, error) {
	return v, nil
}
func (oneVersion) IsMissingVersionError(error) bool { return false }

var serverSideApply = (&merge.UpdaterBuilder{Converter: oneVersion{}, ReturnInputOnNoop: true}).BuildUpdater()

func yamlDocument(t testing.TB, text string) (document map[string]any) {
	require.NoError(t, yaml.Unmarshal([]byte(text), &document))
	return document
}

// appliedByUs returns an object that "us" has created. theirs, unless it is empty, is what "someone" then made of it.
func appliedByUs(t testing.TB, ours, theirs string) *storedObject {
	parser, err := typed.NewParser(everyShape)
	require.NoError(t, err)
	empty, err := parser.Type("root").FromYAML("{}")
	require.NoError(t, err)
	o := &storedObject{t: t, value: empty, managers: fieldpath.ManagedFields{}}
	o.apply(ours)
	if theirs != "" {
		o.value, o.managers, err = serverSideApply.Update(o.value, o.typed(theirs), "v1", o.managers, "someone")
		require.NoError(t, err)
	}
	return o
}

func (o *storedObject) typed(text string) *typed.TypedValue {
	value, err := typed.ParseableType{Schema: o.value.Schema(), TypeRef: o.value.TypeRef()}.FromUnstructured(yamlDocument(o.t, text))
	require.NoError(o.t, err)
	return value
}

func (o *storedObject) apply(text string) {
	var err error
	o.value, o.managers, err = serverSideApply.Apply(o.value, o.typed(text), "v1", o.managers, "us", true)
	require.NoError(o.t, err)
}

func (o *storedObject) read() *Field {
	var live metav1.ObjectMeta
	for manager, fields := range o.managers {
		raw, err := fields.Set().ToJSON()
		require.NoError(o.t, err)
		live.ManagedFields = append(live.ManagedFields, metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: &metav1.FieldsV1{Raw: raw}})
	}
	document, _ := o.value.AsValue().Unstructured().(map[string]any)
	return Read(document, &live, "us")
}

func joined(paths []Path) string { return strings.Join(Strings(paths), " ") }

func TestMergeIsWhatAnApplyWouldStore(t *testing.T) {
	for name, c := range map[string]struct{ ours, theirs, want, merged string }{
		"dropped field":       {`{a: p, b: p}`, ``, `{a: p}`, `{a: p}`},
		"another's key":       {`{data: {a: p}}`, `{data: {a: p, b: q}}`, `{}`, `{data: {b: q}}`},
		"edited field":        {`{a: p}`, `{a: q}`, `{a: p}`, `{a: p}`},
		"atomic map":          {`{selector: {a: p}}`, `{selector: {a: p, b: q}}`, `{selector: {a: p}}`, `{selector: {a: p}}`},
		"atomic list":         {`{args: [p]}`, `{args: [p, q]}`, `{args: [p]}`, `{args: [p]}`},
		"set":                 {`{tags: [p, r]}`, `{tags: [p, q, r]}`, `{tags: [r, s]}`, `{tags: [q, r, s]}`},
		"reordered items":     {`{env: [{name: p}, {name: q}]}`, ``, `{env: [{name: q}, {name: p}]}`, `{env: [{name: q}, {name: p}]}`},
		"field in our item":   {`{env: [{name: p, a: p}]}`, `{env: [{name: p, a: p, b: q}]}`, `{env: [{name: p}]}`, `{env: [{name: p, b: q}]}`},
		"our item dropped":    {`{env: [{name: p}]}`, `{env: [{name: p, b: q}, {name: q}]}`, `{}`, `{env: [{name: q}]}`},
		"default protocol":    {`{ports: [{port: 1, protocol: TCP}]}`, `{ports: [{port: 1, protocol: TCP, note: q}]}`, `{ports: [{port: 1}]}`, `{ports: [{port: 1, note: q}]}`},
		"learned key default": {`{routes: [{host: p}]}`, `{routes: [{host: p, note: q}]}`, `{routes: [{host: p, path: /}]}`, `{routes: [{host: p, path: /, note: q}]}`},
		"two-part key":        {`{a: p}`, `{a: p, ports: [{port: 1, protocol: UDP}]}`, `{ports: [{port: 1}]}`, `{ports: [{port: 1, protocol: UDP}, {port: 1}]}`},
	} {
		stored := appliedByUs(t, c.ours, c.theirs)
		live := stored.read()
		assert.Equal(t, yamlDocument(t, c.merged), Merge(live, live.Like(yamlDocument(t, c.want))).Document(), name)
	}
}

func TestDiffNamesTheSmallestFields(t *testing.T) {
	const ours = `{a: p, data: {a: p}, selector: {a: p}, env: [{name: p, a: p}, {name: q}]}`
	live := appliedByUs(t, ours, "").read()
	for want, edit := range map[string][2]string{
		"":              {"", ""},
		"a b":           {"{a: p,", "{b: p,"},
		"data.a data.b": {"data: {a: p}", "data: {b: p}"},
		"selector":      {"selector: {a: p}", "selector: {a: q}"},
		"env[*].a":      {"name: p, a: p", "name: p, a: q"},
		"env[*]":        {"{name: q}", "{name: r}"},
		"env":           {"{name: p, a: p}, {name: q}", "{name: q}, {name: p, a: p}"},
	} {
		assert.Equal(t, want, joined(Diff(live, live.Like(yamlDocument(t, strings.Replace(ours, edit[0], edit[1], 1))))))
	}
}

func TestWhoManagesWhat(t *testing.T) {
	live := appliedByUs(t, `{a: p, b: p, data: {a: p}}`, `{a: p, b: q, data: {a: p, b: q}}`).read()
	assert.Equal(t, yamlDocument(t, `{a: p, data: {a: p}}`), live.Held().Document())
	assert.Empty(t, live.At(Names("a")).OtherManager())
	assert.Equal(t, "someone", live.At(Names("data")).OtherManager())
	assert.False(t, live.At(Names("a", "absent")).Ours())
}

func TestWrittenNamesWhatWeChangedAndWhoHadIt(t *testing.T) {
	before := appliedByUs(t, `{a: p}`, `{a: q}`).read()
	after := appliedByUs(t, `{a: p}`, `{a: p, b: meanwhile}`).read()
	paths, manager := Written(before, after)
	assert.Equal(t, "a by someone", joined(paths)+" by "+manager)

	paths, manager = Written(Read(before.Document(), &metav1.ObjectMeta{}, "us"), after)
	assert.Equal(t, "a by ", joined(paths)+" by "+manager, "from a cache with no managedFields")
}

func TestOnlyAPartThatWeEmptyCounts(t *testing.T) {
	live := appliedByUs(t, `{metadata: {labels: {a: p}}, data: {a: p}, selector: {a: p}, tags: [p]}`, "").read()
	for want, empties := range map[string][2]bool{
		`{data: {}}`:               {true, true},
		`{tags: []}`:               {false, true},
		`{}`:                       {true, true},
		`{data: {b: p}}`:           {false, false},
		`{selector: {}}`:           {false, false},
		`{a: p, env: []}`:          {false, false},
		`{env: []}`:                {false, true},
		`{metadata: {labels: {}}}`: {false, false},
	} {
		field := live.Like(yamlDocument(t, want))
		assert.Equal(t, empties, [2]bool{Empties(live, field, false), Empties(live, field, true)}, want)
	}
}

func TestAStructThatWeAppliedWholeIsLeftUnmanagedByEmptyLists(t *testing.T) {
	const whole = `us Apply v1 {"f:a":{},"f:spec":{}}`
	for _, c := range []struct{ entry, stored, want, unmanaged string }{
		{whole, `{}`, `{tags: []}`, "spec"},
		{whole, `{size: default}`, `{tags: []}`, "spec"},
		{whole, `{tags: []}`, `{tags: [], inner: {tags: []}}`, "spec"},
		{whole, `{size: default}`, `{tags: [p]}`, ""},
		{whole, `{size: default}`, `{}`, ""},
		{`us Apply v1 {"f:a":{},"f:spec":{"f:size":{}}}`, `{size: p}`, `{tags: []}`, ""},
		{`us Update v1 {"f:a":{},"f:spec":{}}`, `{}`, `{tags: []}`, ""},
	} {
		obj, want := managedAs(c.entry), yamlDocument(t, `{a: p, spec: `+c.want+`}`)
		unmanaged := func() []Path {
			live := Read(yamlDocument(t, `{a: p, spec: `+c.stored+`}`), obj, "us")
			return LeftUnmanaged(live, live.Like(want))
		}
		assert.Equal(t, c.unmanaged, joined(unmanaged()), c)

		var err error
		obj.ManagedFields, err = WithoutPaths(obj, "us", unmanaged())
		require.NoError(t, err)
		assert.Empty(t, unmanaged(), c)
	}
}

func TestExtrasAreWhatOthersSetInTheGivenParts(t *testing.T) {
	const ours = `{data: {a: p}, ports: [{port: 1}]}`
	live := appliedByUs(t, ours, `{metadata: {labels: {a: q}}, b: q, data: {a: p, b: q}, ports: [{port: 1, protocol: TCP, note: q}]}`).read()
	want := live.Like(yamlDocument(t, ours))
	for extras, part := range map[string]Path{"b data.b ports[*].note": nil, "data.b": Names("data"), "ports[*].note": {{Name: "ports"}, AnyItem}, "": Names("a")} {
		assert.Equal(t, extras, joined(Extras(live, want, []Path{part})))
	}
}

func TestWithAllChangesOnlyACopy(t *testing.T) {
	const ours = `{a: p, env: [{name: p, a: p}, {name: p, a: q}]}` // An update may store one key twice.
	live := appliedByUs(t, `{a: p, env: [{name: p, a: p}]}`, "").read().Like(yamlDocument(t, ours))
	changed := live.WithAll([]Path{Names("data", "a"), Names("a"), Names("absent", "a")}, live.Like(yamlDocument(t, `{data: {a: p}}`)))
	assert.Equal(t, yamlDocument(t, strings.Replace(ours, "a: p", "data: {a: p}", 1)), changed.Document())
	assert.Equal(t, yamlDocument(t, ours), live.Document())
}

// randomDocument draws from so few values that two documents overlap. No part of it is empty.
func randomDocument(r *rand.Rand) string {
	words := func() []string {
		all := []string{"p", "q", "r", "s"}
		r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		return all[:1+r.IntN(3)]
	}
	texts := func() map[string]string {
		m := map[string]string{}
		for _, key := range words() {
			m[key] = words()[0]
		}
		return m
	}
	var env []map[string]string
	for _, name := range words() {
		item := texts()
		item["name"] = name
		env = append(env, item)
	}
	document := map[string]any{"a": words()[0], "data": texts(), "selector": texts(), "args": words(), "tags": words(), "env": env}
	for _, name := range []string{"data", "selector", "args", "tags", "env"} {
		if r.IntN(4) == 0 {
			delete(document, name)
		}
	}
	text, _ := json.Marshal(document) // It holds only strings.
	return string(text)
}

func FuzzMergeAgreesWithServerSideApply(f *testing.F) {
	for seed := range uint64(100) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		ours, theirs, want := randomDocument(r), randomDocument(r), randomDocument(r)
		stored := appliedByUs(t, ours, theirs)
		live := stored.read()
		merged := Merge(live, live.Like(yamlDocument(t, want)))
		stored.apply(want)
		// Later versions of structured-merge-diff leave a null for a list whose last item has gone.
		applied := stored.read().Document()
		maps.DeleteFunc(applied, func(_ string, value any) bool { return value == nil })
		require.Equal(t, applied, merged.Document(), "ours %s\ntheirs %s\nwant %s", ours, theirs, want)
	})
}

func FuzzDiffLeadsFromOneVersionToTheOther(f *testing.F) {
	for seed := range uint64(100) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		a := appliedByUs(t, randomDocument(r), "").read()
		b := a.Like(yamlDocument(t, randomDocument(r)))
		paths := Diff(a, b)
		require.Empty(t, Diff(a, a.Like(a.Document())))
		require.Equal(t, a.Equal(b), len(paths) == 0)
		require.ElementsMatch(t, paths, Diff(b, a))

		// An item that is added comes last, so a second round puts the lists in order.
		patched := a.WithAll(paths, b)
		for _, path := range Diff(patched, b) {
			require.ElementsMatch(t, b.At(path).Value(), patched.At(path).Value())
			patched = patched.WithAll([]Path{path}, b)
		}
		require.Equal(t, b.Document(), patched.Document())
	})
}
