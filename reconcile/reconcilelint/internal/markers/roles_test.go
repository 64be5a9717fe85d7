package markers

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhichManifestsGrantAVerb(t *testing.T) {
	const (
		grants = "rules:\n- apiGroups: [apps]\n  resources: [deployments]\n  verbs: [get, create]\n"
		reads  = "rules:\n- apiGroups: [apps]\n  resources: [deployments]\n  verbs: [get]\n"
	)
	role := func(name string) string { return "kind: ClusterRole\nmetadata:\n  name: " + name + "\n" }
	binding := func(name string) string {
		return "---\nkind: ClusterRoleBinding\nroleRef:\n  kind: ClusterRole\n  name: " + name + "\n"
	}
	for name, test := range map[string]struct {
		yaml string
		want bool
	}{
		"a role":                        {role("operator") + grants, true},
		"a role without the verb":       {role("operator") + reads + binding("operator"), false},
		"a role for another group":      {role("operator") + "rules: [{apiGroups: [''], resources: ['*'], verbs: ['*']}]", false},
		"a role after a broken one":     {"verbs: [\n---\n" + role("operator") + grants, true},
		"a role that cannot be read":    {role("operator") + "rules: [", true},
		"an alias":                      {"all: &all [create]\nrules: [{apiGroups: [apps], resources: [deployments], verbs: *all}]", true},
		"a chart's values":              {"rbac:\n  extra:\n  - {apiGroups: [apps], resources: [deployments], verbs: [create]}", true},
		"an inline patch":               {"patches:\n- patch: |-\n    - value:\n        apiGroups: [apps]\n        resources: [deployments]\n        verbs: [create]\n", true},
		"a template":                    {"{{- if .Values.rbac }}\n" + role(`{{ include "name" . }}-role`) + grants + "{{- end }}\n", true},
		"a template without the verb":   {"{{- if .Values.rbac }}\n" + role(`{{ include "name" . }}-role`) + reads + "{{- end }}\n", false},
		"a template for the verbs":      {role("operator") + "rules:\n- apiGroups: [apps]\n  resources: [deployments]\n  verbs:\n  {{- toYaml .Values.verbs }}\n", true},
		"a template for all the rules":  {role("operator") + "rules:\n{{ include \"rules\" . }}\n", true},
		"a CRD's schema of a rule":      {"properties:\n  apiGroups: {type: array}\n  resources: {type: array}\n  verbs: {type: array}\n", false},
		"a scaffolded role for people":  {role("app-editor-role") + grants, false},
		"such a role, bound":            {role("app-admin-role") + grants + binding("app-admin-role"), true},
		"the role for leader election":  {role("leader-election-role") + grants + binding("leader-election-role"), false},
		"a binding to an administrator": {binding("cluster-admin"), true},
	} {
		t.Run(name, func(t *testing.T) {
			var m manifests
			m.read(test.yaml)
			deployment := Kind{Group: "apps", GroupKnown: true, Plural: "deployments", pluralKnown: true}
			require.Equal(t, test.want, slices.ContainsFunc(m.granted(), func(r Rule) bool { return r.Allows(deployment, "", "create") }))
		})
	}
}
