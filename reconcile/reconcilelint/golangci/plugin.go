// Package golangci makes reconcilelint a module plugin of golangci-lint. Name it as the plugin's import in
// .custom-gcl.yml, and enable the linter "reconcilelint" in .golangci.yml.
//
// Its settings are two lists of checks: enable runs only those, and disable runs all but those.
package golangci

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint"
)

// A custom build does nothing but import its plugins, so there is no other place to register.
func init() { register.Plugin("reconcilelint", newPlugin) }

type settings struct {
	Enable  []string `json:"enable"`
	Disable []string `json:"disable"`
}

type plugin struct{ analyzers []*analysis.Analyzer }

func (p plugin) BuildAnalyzers() ([]*analysis.Analyzer, error) { return p.analyzers, nil }

func (plugin) GetLoadMode() string { return register.LoadModeTypesInfo }

func newPlugin(raw any) (register.LinterPlugin, error) {
	s, err := register.DecodeSettings[settings](raw)
	if err != nil {
		return nil, err
	}
	if len(s.Enable) > 0 && len(s.Disable) > 0 {
		return nil, errors.New("the settings have both enable and disable: keep one")
	}
	var p plugin
	var names []string
	for _, analyzer := range reconcilelint.Analyzers() {
		names = append(names, analyzer.Name)
		enabled := len(s.Enable) == 0 || slices.Contains(s.Enable, analyzer.Name)
		if enabled && !slices.Contains(s.Disable, analyzer.Name) {
			p.analyzers = append(p.analyzers, withoutNameInMessages(analyzer))
		}
	}
	for _, name := range slices.Concat(s.Enable, s.Disable) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the settings name the unknown check %q: the checks are %s", name, strings.Join(names, ", "))
		}
	}
	return p, nil
}

// withoutNameInMessages keeps a check's name from being printed twice: golangci-lint puts it before each message.
func withoutNameInMessages(analyzer *analysis.Analyzer) *analysis.Analyzer {
	wrapped := *analyzer
	wrapped.Run = func(pass *analysis.Pass) (any, error) {
		inner := *pass
		inner.Report = func(finding analysis.Diagnostic) {
			finding.Message = strings.Replace(finding.Message, " ("+analyzer.Name+")", "", 1)
			pass.Report(finding)
		}
		return analyzer.Run(&inner)
	}
	return &wrapped
}
