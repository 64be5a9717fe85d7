package markers

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// templated stands for a value that a template, such as Helm's, fills in.
const templated = "_templated_"

var (
	actionLine = regexp.MustCompile(`(?m)^[ \t]*(\{\{(?:[^}]|\}[^}])*\}\}[ \t]*)+\r?$`)
	action     = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	roleKind   = regexp.MustCompile(`(?m)^kind:.*Role\b`)

	// Kubebuilder scaffolds these beside the operator's own role. The first are for people, and the
	// last holds only in the operator's namespace, where it would hide a missing rule for ConfigMaps.
	roleForPeople      = regexp.MustCompile(`(?m)^ +name:.*-(admin|editor|viewer)-role\b`)
	leaderElectionRole = regexp.MustCompile(`(?m)^ +name:.*leader-election-role\b`)

	broadBuiltInRoles = []string{"cluster-admin", "admin", "edit"}
)

// manifests collects what a project's YAML files grant. Which account gets a role is often decided by
// Kustomize or Helm, so every role counts that is not known to be for something else.
type manifests struct {
	rules     []Rule
	forPeople []role
	bound     []string // the names of roles that a binding refers to
}

type role struct {
	name  string
	rules []Rule
}

func isManifest(name string) bool {
	return strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml")
}

func (m *manifests) read(text string) {
	for document := range strings.SplitSeq(text, "\n---") {
		// This runs for each package, and CRDs, which can take megabytes, are most of a project's YAML.
		if strings.Contains(document, "\nkind: CustomResourceDefinition") {
			continue
		}
		if strings.Contains(document, "verbs") || strings.Contains(document, "Role") {
			m.readDocument(document)
		}
	}
}

func (m *manifests) readDocument(document string) {
	isRole := roleKind.MatchString(document)
	if isRole && leaderElectionRole.MatchString(document) {
		return
	}
	// A line of nothing but actions steers the template. Without it, all branches count.
	plain := action.ReplaceAllString(actionLine.ReplaceAllString(document, ""), templated)
	var root yaml.Node
	err := yaml.Unmarshal([]byte(plain), &root)
	rules := m.search(&root)
	rulesAreElsewhere := len(rules) == 0 && plain != document
	unreadable := err != nil || rulesAreElsewhere
	if isRole && unreadable {
		rules = []Rule{allowAll()}
	}
	if isRole && err == nil && roleForPeople.MatchString(document) {
		name := field(field(root.Content[0], "metadata"), "name")
		m.forPeople = append(m.forPeople, role{name.Value, rules})
		return
	}
	m.rules = append(m.rules, rules...)
}

// search returns the rules at any depth, and so also those in a List, an OLM bundle, a chart's values or a patch.
func (m *manifests) search(node *yaml.Node) (rules []Rule) {
	if name := field(field(node, "roleRef"), "name").Value; name != "" {
		m.bound = append(m.bound, name)
	}
	rule := Rule{groups: list(field(node, "apiGroups")), resources: list(field(node, "resources")), verbs: list(field(node, "verbs"))}
	if rule.groups != nil && rule.resources != nil && rule.verbs != nil {
		return []Rule{rule}
	}
	if isInlinePatch := strings.Contains(node.Value, "verbs:") && node.Style == yaml.LiteralStyle; isInlinePatch {
		m.read(node.Value)
	}
	for _, child := range node.Content {
		rules = append(rules, m.search(child)...)
	}
	return rules
}

func (m *manifests) granted() []Rule {
	rules := m.rules
	for _, role := range m.forPeople {
		if !strings.Contains(role.name, templated) && slices.Contains(m.bound, role.name) {
			rules = append(rules, role.rules...)
		}
	}
	if slices.ContainsFunc(m.bound, func(name string) bool { return slices.Contains(broadBuiltInRoles, name) }) {
		rules = append(rules, allowAll())
	}
	return rules
}

// field returns the value of a key in a mapping, or else an empty node.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return followAlias(mapping.Content[i+1])
		}
	}
	return &yaml.Node{}
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// list returns a list of strings, with "*" for what a template fills in. It is nil for anything else.
func list(node *yaml.Node) (values []string) {
	if node.Kind == yaml.ScalarNode {
		return []string{"*"}
	}
	if node.Kind != yaml.SequenceNode {
		return nil
	}
	for _, item := range node.Content {
		value := followAlias(item).Value
		if strings.Contains(value, templated) {
			value = "*"
		}
		values = append(values, value)
	}
	return values
}
