package fieldset

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
)

// managedAs returns an object whose entries are written as "manager operation apiVersion[/subresource] fields".
func managedAs(lines ...string) *metav1.ObjectMeta {
	obj := &metav1.ObjectMeta{}
	for _, line := range lines {
		words := strings.Fields(line)
		version, subresource, _ := strings.Cut(words[2], "/")
		obj.ManagedFields = append(obj.ManagedFields, metav1.ManagedFieldsEntry{
			Manager: words[0], Operation: metav1.ManagedFieldsOperationType(words[1]), APIVersion: version, Subresource: subresource,
			FieldsV1: &metav1.FieldsV1{Raw: []byte(words[3])},
		})
	}
	return obj
}

func TestWhoseFieldsAreTakenOver(t *testing.T) {
	const (
		ours      = `us Apply v1 {"f:a":{}}`
		reference = `"f:metadata":{"f:ownerReferences":{"k:{\"uid\":\"1\"}":{}}}`
	)
	for name, c := range map[string]struct {
		before, after    []string // after is nil if nothing is pending
		interimIsCurrent bool
	}{
		"updates and applies": {before: []string{`old Update v1 {"f:a":{}}`, `old Apply v1 {"f:b":{}}`}, after: []string{`us Apply v1 {"f:a":{},"f:b":{}}`}},
		"not another's":       {before: []string{`old Update v1 {"f:a":{}}`, `someone Update v1 {"f:b":{}}`}, after: []string{`someone Update v1 {"f:b":{}}`, ours}},
		"not a subresource's": {before: []string{`old Update v1/status {"f:status":{}}`}},
		"not a namesake's":    {before: []string{`old Update v1 {"f:b":{}}`, ours}},
		"the creator's":       {before: []string{`old Update v1 {` + reference + `}`, ours}, after: []string{`us Apply v1 {"f:a":{},` + reference + `}`}},
		"the interim's":       {before: []string{ours, `interim Update v1 {"f:b":{}}`}, after: []string{`us Apply v1 {"f:a":{},"f:b":{}}`}},
		"a current interim's": {before: []string{ours, `interim Update v1 {"f:b":{}}`}, after: []string{ours}, interimIsCurrent: true},
		"in another version":  {before: []string{`interim Update v2 {"f:b":{}}`, ours}, after: []string{ours}},
	} {
		for _, encoding := range []string{"JSON", "CBOR"} {
			t.Run(name+"/"+encoding, func(t *testing.T) {
				succession := Succession{Manager: "us", Interim: "interim", Legacy: []string{"old"}, Owner: "1", InterimIsCurrent: c.interimIsCurrent}
				obj := managedAs(c.before...)
				if encoding == "CBOR" {
					transcodeToCBOR(t, obj)
				}
				require.Equal(t, c.after != nil, succession.Pending(obj))
				entries, err := succession.TakeOver(obj)
				require.NoError(t, err)
				want := managedAs(c.after...)
				if c.after == nil {
					want = managedAs(c.before...)
				}
				assert.JSONEq(t, asPatch(t, want.ManagedFields), asPatch(t, entries))
				assert.False(t, succession.Pending(&metav1.ObjectMeta{ManagedFields: entries}))
			})
		}
	}
}

// transcodeToCBOR leaves obj as a client that speaks CBOR decodes it.
func transcodeToCBOR(t *testing.T, obj *metav1.ObjectMeta) {
	wire, err := direct.Marshal(obj)
	require.NoError(t, err)
	*obj = metav1.ObjectMeta{}
	require.NoError(t, direct.Unmarshal(wire, obj))
	require.False(t, json.Valid(obj.ManagedFields[0].FieldsV1.Raw)) //nolint:staticcheck // The oldest supported apimachinery has no getter.
}

func asPatch(t *testing.T, entries []metav1.ManagedFieldsEntry) string {
	text, err := json.Marshal(entries)
	require.NoError(t, err)
	return string(text)
}

func TestQuestionsToEntries(t *testing.T) {
	const applied, updated = `us Apply v1 {"f:a":{"f:b":{}}}`, `us Update v1 {"f:c":{}}`
	isMark := func(key string) bool { return key == "mark" }
	for _, c := range []struct {
		obj  *metav1.ObjectMeta
		want string
	}{
		{managedAs(applied), "applied true, only true, manages true, differs false"},
		{managedAs(applied, updated), "applied true, only false, manages true, differs false"},
		{managedAs(applied, `us Update v1 {"f:metadata":{"f:labels":{".":{},"f:mark":{}},"f:ownerReferences":{}}}`), "applied true, only true, manages true, differs false"},
		{managedAs(applied, `us Update v1 {"f:metadata":{"f:labels":{"f:mark":{},"f:tier":{}}}}`), "applied true, only false, manages true, differs false"},
		{managedAs(updated), "applied false, only false, manages false, differs false"},
		{managedAs(`us Apply v1 {"f:a":{}}`), "applied true, only true, manages false, differs true"},
		{managedAs(`us Apply v1 {"f:a":`), "applied true, only true, manages false, differs true"},
		{managedAs(`us Apply v1/status {"f:status":{}}`), "applied false, only false, manages false, differs false"},
		{managedAs(`someone Apply v1 {"f:a":{"f:b":{}}}`), "applied false, only false, manages false, differs false"},
	} {
		assert.Equal(t, c.want, fmt.Sprintf("applied %v, only %v, manages %v, differs %v",
			Applied(c.obj, "us"), OnlyApplied(c.obj, "us", isMark), Manages(c.obj, "us", "a", "b"), AppliedFieldsDiffer(managedAs(applied), c.obj, "us")))
	}
}

func TestAppliesAreRecordedAsUpdatesInACopy(t *testing.T) {
	obj := managedAs(`us Apply v1 {}`, `someone Apply v1 {}`)
	assert.Equal(t, managedAs(`us Update v1 {}`, `someone Apply v1 {}`).ManagedFields, WithoutApply(obj, "us"))
	assert.True(t, Applied(obj, "us"))
}
