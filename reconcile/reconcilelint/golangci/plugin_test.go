package golangci_test

import (
	"slices"
	"testing"

	"github.com/golangci/plugin-module-register/register"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint"
	_ "github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/golangci"
)

func names(analyzers []*analysis.Analyzer) (names []string) {
	for _, analyzer := range analyzers {
		names = append(names, analyzer.Name)
	}
	return names
}

func TestSettingsPickTheChecksOfTheRegisteredPlugin(t *testing.T) {
	all := names(reconcilelint.Analyzers())
	allButRBAC := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == "rbac" })
	newPlugin, err := register.GetPlugin("reconcilelint")
	require.NoError(t, err)

	for name, test := range map[string]struct {
		settings map[string][]string
		want     []string
		err      string
	}{
		"none":          {want: all},
		"enable":        {settings: map[string][]string{"enable": {"rbac"}}, want: []string{"rbac"}},
		"disable":       {settings: map[string][]string{"disable": {"rbac"}}, want: allButRBAC},
		"both":          {settings: map[string][]string{"enable": {"rbac"}, "disable": {"sleep"}}, err: "both enable and disable"},
		"unknown check": {settings: map[string][]string{"disable": {"rback"}}, err: `unknown check "rback": the checks are requeueerror, `},
		"unknown key":   {settings: map[string][]string{"disabled": {"rbac"}}, err: `unknown field "disabled"`},
	} {
		t.Run(name, func(t *testing.T) {
			plugin, err := newPlugin(test.settings)
			if test.err != "" {
				require.ErrorContains(t, err, test.err)
				return
			}
			require.NoError(t, err)
			require.Equal(t, register.LoadModeTypesInfo, plugin.GetLoadMode())
			analyzers, err := plugin.BuildAnalyzers()
			require.NoError(t, err)
			require.NoError(t, analysis.Validate(analyzers))
			require.Equal(t, test.want, names(analyzers))
		})
	}
}
