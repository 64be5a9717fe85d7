package v2

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// plainLocustTest decodes in the ordinary way.
type plainLocustTest LocustTest

// hugeExponent matches a string such as "1e-999999999", which as a quantity takes hours to parse.
var hugeExponent = regexp.MustCompile(`"[+-]?[\d.]+[eE][+-]?\d{4,}"`)

// UnmarshalJSON leaves out each value that does not fit its Go type, and names it in Undecodable.
//
// The schemas of Kubernetes' own types admit such values, for example the quantity 1e1.5. An error for one object
// would fail the whole list or watch, and so hide every LocustTest from the operator.
func (t *LocustTest) UnmarshalJSON(data []byte) error {
	t.Undecodable = ""
	if !hugeExponent.Match(data) && json.Unmarshal(data, (*plainLocustTest)(t)) == nil {
		return nil
	}
	var object map[string]any
	if err := json.Unmarshal(data, &object); err != nil {
		return err
	}
	faults, _ := dropUndecodable(nil, object, func(whole any) any { return whole })
	rest, err := json.Marshal(object)
	if err != nil {
		return err
	}
	*t = LocustTest{Undecodable: strings.Join(faults, "; ")}
	return json.Unmarshal(rest, (*plainLocustTest)(t))
}

// dropUndecodable removes from value the smallest parts that do not decode, and describes each. If keep is false, the
// caller has to remove value itself. alone builds a LocustTest that holds nothing but its argument, at path.
func dropUndecodable(path *field.Path, value any, alone func(any) any) (faults []string, keep bool) {
	if tryDecoding(alone(value)) == nil {
		return nil, true
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			inner, keep := dropUndecodable(path.Child(key), value[key], func(v any) any { return alone(map[string]any{key: v}) })
			if faults = append(faults, inner...); !keep {
				delete(value, key)
			}
		}
	case []any:
		for i := range value {
			inner, keep := dropUndecodable(path.Index(i), value[i], func(v any) any { return alone([]any{v}) })
			if faults = append(faults, inner...); !keep {
				value[i] = nil
			}
		}
	}
	if err := tryDecoding(alone(value)); err != nil {
		return []string{fmt.Sprintf("%s: %v", path, err)}, false
	}
	return faults, true
}

func tryDecoding(object any) error {
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	// The replacement is as good in a string, and fails at once in a quantity.
	return json.Unmarshal(hugeExponent.ReplaceAll(data, []byte(`"exponent too large"`)), &plainLocustTest{})
}
