package markers

import (
	"slices"
	"strings"
)

// Rule is one +kubebuilder:rbac marker, or one rule of a role.
type Rule struct {
	groups, resources, verbs []string
	quoted                   bool // in a code block of a doc comment
}

// InUse reports whether the rules show that their project relies on markers, and does not just document them.
func InUse(rules []Rule) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return !r.quoted })
}

// ParseRule reads a comment, with its slashes. A marker that it cannot understand
// allows everything, so that it causes no false alarm.
func ParseRule(comment string) (Rule, bool) {
	text, ok := strings.CutPrefix(marker(comment), "kubebuilder:rbac:")
	if !ok {
		return Rule{}, false
	}
	args := arguments(text)
	rule := Rule{groups: args["groups"], resources: args["resources"], verbs: args["verbs"], quoted: strings.HasPrefix(comment, "//\t")}
	if rule.verbs == nil || args["urls"] == nil && (rule.groups == nil || rule.resources == nil) {
		quoted := rule.quoted
		rule = allowAll()
		rule.quoted = quoted
	}
	return rule, true
}

func allowAll() Rule {
	everything := []string{"*"}
	return Rule{groups: everything, resources: everything, verbs: everything}
}

// Allows reports whether the rule grants verb on kind, or on its subresource if that is not empty.
func (r Rule) Allows(kind Kind, subresource, verb string) bool {
	return slices.ContainsFunc(r.verbs, func(v string) bool { return v == "*" || v == verb }) &&
		slices.ContainsFunc(r.groups, func(g string) bool { return g == "*" || kind.inGroup(g) }) &&
		slices.ContainsFunc(r.resources, func(resource string) bool {
			name, sub, _ := strings.Cut(resource, "/")
			return resource == "*" || sub == subresource && (name == "*" || kind.isServedAs(name))
		})
}
