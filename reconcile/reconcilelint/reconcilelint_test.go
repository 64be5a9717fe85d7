package reconcilelint_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint"
)

// checkFor says which check the cases in each folder of testdata/src/example.* are for.
var checkFor = map[string]*analysis.Analyzer{
	"requeue":       reconcilelint.RequeueError,
	"writeerror":    reconcilelint.WriteError,
	"status":        reconcilelint.StatusUpdate,
	"finalizer":     reconcilelint.Finalizer,
	"generation":    reconcilelint.GenerationFilter,
	"assertion":     reconcilelint.PredicateAssert,
	"spec":          reconcilelint.WholeSpec,
	"reason":        reconcilelint.ConditionReason,
	"rbac":          reconcilelint.RBAC,
	"unmarked":      reconcilelint.RBAC,
	"sleep":         reconcilelint.Sleep,
	"followup":      reconcilelint.FollowUp,
	"alreadyexists": reconcilelint.AlreadyExists,
	"retryconflict": reconcilelint.RetryConflict,
	"swallowed":     reconcilelint.SwallowedError,
	"recreate":      reconcilelint.RecreateAll,
	"ignore":        reconcilelint.Sleep,
}

// Findings are matched against the "want" comments, and fixes against the golden files. Loading takes
// nearly all the time, so one analyzer runs on all the cases and hands each package to its check.
func TestChecksFindTheBadCasesAndSpareTheGood(t *testing.T) {
	t.Parallel()
	dispatch := &analysis.Analyzer{
		Name:     "dispatch",
		Doc:      "run the check that a package of cases is for",
		Requires: reconcilelint.Sleep.Requires,
		Run: func(pass *analysis.Pass) (any, error) {
			own := *pass
			if own.Analyzer = checkFor[strings.Split(pass.Pkg.Path(), "/")[1]]; own.Analyzer == nil {
				return nil, nil
			}
			return own.Analyzer.Run(&own)
		},
	}
	results := analysistest.RunWithSuggestedFixes(t, analysistest.TestData(), dispatch, "example.com/...", "example.org/...")

	found := map[string]bool{}
	for _, result := range results {
		for _, finding := range result.Diagnostics {
			found[finding.Category] = true
		}
	}
	require.Len(t, reconcilelint.Analyzers(), len(found))
	for _, analyzer := range reconcilelint.Analyzers() {
		require.True(t, found[analyzer.Name], "%s has no bad case", analyzer.Name)
	}
}

func TestChecksUseNoFactsSoThatDependenciesCanBeSkipped(t *testing.T) {
	t.Parallel()
	for todo := reconcilelint.Analyzers(); len(todo) > 0; todo = append(todo[1:], todo[0].Requires...) {
		require.Empty(t, todo[0].FactTypes, todo[0].Name)
	}
}
