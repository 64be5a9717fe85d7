package marks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

var (
	apps       = kinds.New(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "App"})
	configMaps = kinds.New(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
)

func owner(name string, uid types.UID) Owner {
	return NewOwner(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: name, UID: uid}}, apps)
}

// childOf returns the child "web" of an owner, after changes.
func childOf(o Owner, changes ...func(*Child)) *Child {
	c := &Child{Names: NewNames("us"), Owner: o, Key: kinds.Key{Kind: configMaps.ID, Namespace: "home", Name: "web"}}
	for _, change := range changes {
		change(c)
	}
	return c
}

func retained(c *Child)  { c.Retain = true }
func elsewhere(c *Child) { c.Key.Namespace = "away" }
func renamed(c *Child)   { c.Key.Name = "original" }

// storedBy returns what an apply of c stores, after edits.
func storedBy(c *Child, edits ...func(*corev1.ConfigMap)) *corev1.ConfigMap {
	obj := &corev1.ConfigMap{}
	c.Mark(obj, "hash")
	obj.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "us", Operation: metav1.ManagedFieldsOperationApply, FieldsV1: &metav1.FieldsV1{
		Raw: []byte(`{"f:metadata":{"f:annotations":{"f:us/child":{}},"f:labels":{"f:us/owner-uid":{}}}}`),
	}}}
	for _, edit := range edits {
		edit(obj)
	}
	return obj
}

func noReference(obj *corev1.ConfigMap)   { obj.OwnerReferences = nil }
func noLabels(obj *corev1.ConfigMap)      { obj.Labels = nil }
func noAnnotations(obj *corev1.ConfigMap) { obj.Annotations = nil }
func copied(obj *corev1.ConfigMap)        { obj.ManagedFields[0].Manager = "copier" }

func TestWhoseAnObjectIs(t *testing.T) {
	us, predecessor, other := owner("app", "1"), owner("app", "0"), owner("other", "2")
	here, away := childOf(us), childOf(us, elsewhere)
	for name, c := range map[string]struct {
		child *Child
		live  *corev1.ConfigMap
		want  Relation
		// made is true if it may be deleted.
		made bool
		why  string
	}{
		"ours":                        {here, storedBy(here), Ours, true, ""},
		"ours by label":               {away, storedBy(away), Ours, true, ""},
		"retained":                    {here, storedBy(childOf(us, retained)), Ours, true, ""},
		"controlled, with no label":   {here, storedBy(here, noLabels), Ours, false, ""},
		"lost its reference":          {here, storedBy(here, noReference), Stripped, false, ""},
		"lost its label":              {away, storedBy(away, noLabels), Stripped, false, ""},
		"lost its annotations":        {away, storedBy(away, noAnnotations), Stripped, false, ""},
		"retained by a predecessor":   {here, storedBy(childOf(predecessor, retained)), Inherited, false, ""},
		"unmarked":                    {here, &corev1.ConfigMap{}, Unowned, false, "no controller"},
		"has copied our labels":       {here, storedBy(here, noReference, copied), Unowned, false, "no controller"},
		"has copied a retained child": {here, storedBy(childOf(us, retained, renamed), copied), Unowned, false, "no controller"},
		"restored":                    {here, storedBy(childOf(predecessor), noReference), Unowned, false, "earlier owner with UID 0"},
		"a predecessor's by label":    {away, storedBy(childOf(predecessor, elsewhere)), Unowned, false, "earlier App home/app, with UID 0"},
		"a predecessor's":             {here, storedBy(childOf(predecessor)), Foreign, false, "another App app, with UID 0"},
		"another's":                   {here, storedBy(childOf(other)), Foreign, false, "controlled by App other"},
		"retained by another":         {here, storedBy(childOf(other, retained)), Foreign, false, "held by App home/other"},
		"refers across namespaces":    {away, storedBy(here), Foreign, false, "controlled by"},
	} {
		relation, why := c.child.Whose(c.live)
		assert.Equal(t, c.want, relation, name)
		assert.Contains(t, why, c.why, name)
		assert.Equal(t, c.made, c.child.Made(c.live), name)
		if c.want == Stripped || c.want == Ours {
			assert.Equal(t, c.want == Stripped, c.child.MayBeStripped(c.live), name)
		}
	}
}

func TestMarkingGivesAllThatMarkedAsksFor(t *testing.T) {
	us := owner("app", "1")
	plain, kept := childOf(us), childOf(us, retained)
	for name, c := range map[string]struct {
		child            *Child
		live             *corev1.ConfigMap
		retentionDiffers bool
	}{
		"no label":               {plain, storedBy(plain, noLabels), false},
		"no reference":           {plain, storedBy(plain, noReference), false},
		"reference lets go":      {plain, storedBy(plain, func(obj *corev1.ConfigMap) { obj.OwnerReferences[0].BlockOwnerDeletion = nil }), false},
		"owner's old version":    {plain, storedBy(plain, func(obj *corev1.ConfigMap) { obj.OwnerReferences[0].APIVersion = "example.com/v0" }), false},
		"no owner annotation":    {kept, storedBy(kept, func(obj *corev1.ConfigMap) { delete(obj.Annotations, "us/owner") }), false},
		"Retain is turned on":    {kept, storedBy(plain), true},
		"Retain is turned off":   {plain, storedBy(kept), true},
		"retained, yet referred": {kept, storedBy(kept, func(obj *corev1.ConfigMap) { obj.OwnerReferences = storedBy(plain).OwnerReferences }), true},
	} {
		assert.False(t, c.child.Marked(c.live), name)
		assert.Equal(t, c.retentionDiffers, c.child.RetentionDiffers(c.live), name)
		c.child.Mark(c.live, "hash")
		assert.True(t, c.child.Marked(c.live), name)
		assert.Equal(t, storedBy(c.child), c.live, name)
	}
}

func TestMarkingKeepsWhatOthersSetAndSharesNothing(t *testing.T) {
	us := owner("app", "1")
	shared, refs := map[string]string{"a": "b"}, []metav1.OwnerReference{us.Reference(), {UID: "theirs"}}
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Labels: shared, Annotations: shared, OwnerReferences: refs}}
	childOf(us, retained).Mark(obj, "")
	assert.Equal(t, metav1.ObjectMeta{
		Labels:          map[string]string{"a": "b", "us/owner-uid": "1"},
		Annotations:     map[string]string{"a": "b", "us/retain": "true", "us/owner": "App.example.com/home/app", "us/child": "ConfigMap/home/web"},
		OwnerReferences: []metav1.OwnerReference{{UID: "theirs"}},
	}, obj.ObjectMeta)
	assert.Equal(t, map[string]string{"a": "b"}, shared)
	assert.Equal(t, us.Reference(), refs[0])
}

func TestChildOfApplyIsKnownWithoutItsHash(t *testing.T) {
	c := childOf(owner("app", "1"))
	updated := func(obj *corev1.ConfigMap) { obj.ManagedFields[0].Operation = metav1.ManagedFieldsOperationUpdate }
	assert.True(t, c.MadeByApply(storedBy(c, updated)))
	assert.True(t, c.MadeByApply(storedBy(c, noAnnotations)))
	assert.False(t, c.MadeByApply(storedBy(c, noAnnotations, updated)))
}

func TestOwnersIDIsAlwaysALabelValue(t *testing.T) {
	const uuid = "3f2b8c1e-7a44-4d0b-9c55-0123456789ab"
	for uid, kept := range map[types.UID]bool{uuid: true, "made-up": true, "": false, "a b": false, "-" + types.UID(uuid[1:]): false, uuid + uuid: false} {
		id := owner("app", uid).ID
		assert.Empty(t, validation.IsValidLabelValue(id), uid)
		assert.Equal(t, kept, id == string(uid), uid)
	}
}

func TestOwnersWithNoUIDAreToldApartByName(t *testing.T) {
	a, b := owner("a", ""), owner("b", "")
	reference := a.Reference()
	assert.NotEqual(t, a.ID, b.ID)
	assert.True(t, a.Is(&reference))
	assert.False(t, b.Is(&reference))
}

func TestManagersOfALongNameFitAndDiffer(t *testing.T) {
	names := NewNames(strings.Repeat("a", MaxManagerLength))
	assert.Len(t, names.InterimManager, MaxManagerLength)
	assert.NotContains(t, []string{names.Manager, names.YieldedManager}, names.InterimManager)
}
