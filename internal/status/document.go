package status

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// document is a status as the API server stores it: JSON values, no nulls, times in whole seconds.
type document = map[string]any

// value returns obj's status in its own Go form, or nil.
func value(obj client.Object) any {
	if u, ok := obj.(runtime.Unstructured); ok {
		return u.UnstructuredContent()["status"]
	}
	if v := layoutOf(obj).status.Get(reflect.ValueOf(obj)); v.IsValid() {
		return v.Addr().Interface()
	}
	return nil
}

// documentOf returns a copy of obj's status.
func documentOf(obj client.Object) (document, error) {
	var doc document
	status := value(obj)
	data, err := json.Marshal(status)
	if err == nil {
		err = utiljson.Unmarshal(data, &doc)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the status of %q: %w", obj.GetName(), err)
	}
	if doc == nil {
		return document{}, nil
	}
	if bytes.Contains(data, []byte("null")) {
		withEmpties(doc, reflect.TypeOf(status))
		dropNulls(doc)
	}
	return doc, nil
}

// storedDocument is documentOf for an object that came from the API server, and so can be encoded.
func storedDocument(obj client.Object) document {
	doc, _ := documentOf(obj)
	return doc
}

// dropNulls removes the null members of doc and of the objects in it, as a merge patch does.
func dropNulls(doc document) {
	for name, v := range doc {
		switch v := v.(type) {
		case nil:
			delete(doc, name)
		case document:
			dropNulls(v)
		}
	}
}

// aligned returns doc with its conditions in stored's order, and with stored's transition time where
// the status is the same: a condition that changed and changed back in memory made no transition.
func aligned(doc, stored document) document {
	items, ok := conditionList("conditions", doc["conditions"])
	old, _ := stored["conditions"].([]any)
	if !ok || len(items) == 0 {
		return doc
	}
	doc, items = maps.Clone(doc), slices.Clone(items)
	for i, item := range items {
		item, was := item.(document), findItem(old, typeOf(item))
		if at := was["lastTransitionTime"]; at != nil && reflect.DeepEqual(was["status"], item["status"]) {
			item = maps.Clone(item)
			item["lastTransitionTime"] = at
			items[i] = item
		}
	}
	place := func(item any) int {
		if i := slices.IndexFunc(old, func(o any) bool { return typeOf(o) == typeOf(item) }); i >= 0 {
			return i
		}
		return len(old)
	}
	slices.SortStableFunc(items, func(a, b any) int { return place(a) - place(b) })
	doc["conditions"] = items
	return doc
}

// conditionList returns v if it is a list of conditions, or nothing where such a list could be.
func conditionList(name string, v any) ([]any, bool) {
	items, isList := v.([]any)
	listOrAbsent := isList || v == nil
	return items, name == "conditions" && listOrAbsent &&
		!slices.ContainsFunc(items, func(item any) bool { return typeOf(item) == "" })
}

// rebase returns theirs with the changes that lead from base to ours. Objects merge by key and
// conditions by type; any other list is one value.
func rebase(base, ours, theirs document) document {
	merged := document{}
	maps.Copy(merged, theirs)
	names := slices.AppendSeq(slices.Collect(maps.Keys(base)), maps.Keys(ours))
	for _, name := range names {
		if v := rebaseValue(name, base[name], ours[name], theirs[name]); v != nil {
			merged[name] = v
		} else {
			delete(merged, name)
		}
	}
	return merged
}

func rebaseValue(name string, base, ours, theirs any) any {
	if reflect.DeepEqual(base, ours) {
		return theirs
	}
	b, baseOK := conditionList(name, base)
	o, oursOK := conditionList(name, ours)
	if t, ok := conditionList(name, theirs); ok && baseOK && oursOK {
		if merged := rebaseConditions(b, o, t); len(merged) > 0 {
			return merged
		}
		return nil
	}
	baseDoc, _ := base.(document)
	oursDoc, isDoc := ours.(document)
	docOrRemoved := isDoc || ours == nil
	if theirDoc, ok := theirs.(document); ok && docOrRemoved {
		if merged := rebase(baseDoc, oursDoc, theirDoc); len(merged) > 0 {
			return merged
		}
	}
	return ours
}

func rebaseConditions(base, ours, theirs []any) []any {
	changed := func(item any) bool {
		return !reflect.DeepEqual(findItem(base, typeOf(item)), findItem(ours, typeOf(item)))
	}
	merged := slices.DeleteFunc(slices.Clone(theirs), changed)
	for _, item := range ours {
		if changed(item) {
			merged = append(merged, item)
		}
	}
	return merged
}

// knownIn returns the fields of stored that one of seen has too. Only those can have been cleared on purpose.
func knownIn(stored document, seen []document) document {
	known := document{}
	for name, v := range stored {
		var inner []document
		for _, doc := range seen {
			if doc[name] != nil {
				known[name] = v
			}
			if member, ok := doc[name].(document); ok {
				inner = append(inner, member)
			}
		}
		if member, ok := v.(document); ok && len(inner) > 0 {
			known[name] = knownIn(member, inner)
		}
	}
	return known
}

// mergePatch returns the JSON merge patch from stored to want. It holds all of want, since a minimal
// patch would leave out required fields that are zero. Fields that the Go type lacks are in neither
// document, and so are kept.
func mergePatch(stored, want document) document {
	patch := maps.Clone(want)
	for name, old := range stored {
		oldDoc, wasDoc := old.(document)
		newDoc, isDoc := want[name].(document)
		if wasDoc && isDoc {
			patch[name] = mergePatch(oldDoc, newDoc)
		} else if want[name] == nil {
			patch[name] = nil
		}
	}
	return patch
}
