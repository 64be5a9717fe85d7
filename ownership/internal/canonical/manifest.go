package canonical

import (
	"bytes"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// OwnServiceAccountAlias sets both of a pod spec's serviceAccountName and its deprecated serviceAccount. The server
// fills each from the other, so a name that we dropped would return from the one that is not ours.
func OwnServiceAccountAlias(document map[string]any) {
	for _, field := range [...]string{"spec", "jobTemplate", "template"} {
		if inner, ok := document[field].(map[string]any); ok {
			OwnServiceAccountAlias(inner)
		}
	}
	name, hasName := document["serviceAccountName"]
	if alias, hasAlias := document["serviceAccount"]; hasAlias && (name == nil || name == "") {
		name, hasName = alias, true
	}
	if hasName && document["containers"] != nil {
		document["serviceAccountName"], document["serviceAccount"] = name, name
	}
}

// ApplyBody serialises a manifest. The server reads it as YAML, which refuses or rewrites some
// characters that JSON allows unescaped.
func ApplyBody(manifest map[string]any) ([]byte, error) {
	body, err := json.Marshal(manifest)
	if err != nil || !bytes.ContainsFunc(body, unsafeInYAML) {
		return body, err
	}
	escaped := make([]byte, 0, len(body))
	for _, r := range string(body) {
		if unsafeInYAML(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped, nil
}

func unsafeInYAML(r rune) bool {
	control := r >= 0x7f && r <= 0x9f
	return control || r == 0xfeff || r == 0xfffe || r == 0xffff
}

// ToJSONValues replaces the Go values in an unstructured object, such as an int, on which its DeepCopy panics.
func ToJSONValues(obj client.Object) error {
	u, ok := obj.(runtime.Unstructured)
	if !ok {
		return nil
	}
	data, err := json.Marshal(u.UnstructuredContent())
	if err != nil {
		return err
	}
	var content map[string]any
	if err := utiljson.Unmarshal(data, &content); err != nil {
		return err
	}
	u.SetUnstructuredContent(content)
	return nil
}
