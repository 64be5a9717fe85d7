// Package markers reads controller-gen's markers from source files, and roles from YAML.
// Type information holds no comments, and a marker counts wherever in a project it stands.
package markers

import (
	"strings"
)

// marker returns what follows the plus sign of a marker comment, and otherwise "".
func marker(comment string) string {
	text, ok := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(comment, "//")), "+")
	if !ok {
		return ""
	}
	return text
}

// arguments reads `a=x;y,b={"x","y"},c=""`.
func arguments(text string) map[string][]string {
	args := map[string][]string{}
	var key string
	for _, part := range strings.Split(text, ",") {
		// A part without a name continues a list in braces.
		if name, value, ok := strings.Cut(part, "="); ok {
			key, part = strings.TrimSpace(name), value
		}
		for _, value := range strings.Split(part, ";") {
			args[key] = append(args[key], strings.Trim(value, "{}\"'` \t"))
		}
	}
	return args
}
