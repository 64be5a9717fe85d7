package canonical

import (
	"encoding/base64"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FoldStringData returns a Secret as the API server stores it, with stringData merged into data; applied
// as it is, we would own a field that is never stored and not the one that is. It leaves obj as it is,
// and returns it if there is nothing to fold or it is malformed, for the server to refuse.
func FoldStringData(obj client.Object) client.Object {
	switch secret := obj.(type) {
	case *corev1.Secret:
		if len(secret.StringData) == 0 {
			return obj
		}
		folded := *secret
		folded.StringData, folded.Data = nil, make(map[string][]byte, len(secret.Data)+len(secret.StringData))
		maps.Copy(folded.Data, secret.Data)
		for key, value := range secret.StringData {
			folded.Data[key] = []byte(value)
		}
		return &folded
	case runtime.Unstructured:
		content := secret.UnstructuredContent()
		if _, present := content["stringData"]; !present {
			return obj
		}
		plain, plainOK := stringMap(content["stringData"])
		encoded, encodedOK := stringMap(content["data"])
		if !plainOK || !encodedOK {
			return obj
		}
		data := make(map[string]any, len(plain)+len(encoded))
		for key, value := range encoded {
			data[key] = value
		}
		for key, value := range plain {
			data[key] = base64.StdEncoding.EncodeToString([]byte(value))
		}
		content = maps.Clone(content)
		delete(content, "stringData")
		if len(data) > 0 {
			content["data"] = data
		}
		return &unstructured.Unstructured{Object: content}
	}
	return obj
}

// SecretValues returns every value of a Secret. An unstructured one's are given both as written and decoded,
// since they may not be base64.
func SecretValues(obj client.Object) (values []string) {
	switch secret := FoldStringData(obj).(type) {
	case *corev1.Secret:
		for _, value := range secret.Data {
			values = append(values, string(value))
		}
	case runtime.Unstructured:
		data, _ := stringMap(secret.UnstructuredContent()["data"])
		for _, value := range data {
			decoded, _ := base64.StdEncoding.DecodeString(value)
			values = append(values, value, string(decoded))
		}
	}
	return values
}
