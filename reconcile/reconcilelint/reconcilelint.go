// Package reconcilelint has go/analysis checks for common mistakes in controller-runtime
// reconcilers. They work on any controller-runtime project, go by type information, and
// stay silent where they would have to guess. Test files and generated files are not checked.
//
// A comment that names a check and gives a reason silences one finding, on its own line or the next:
//
//	//reconcilelint:ignore sleep the device needs 5 ms between commands
//	time.Sleep(5 * time.Millisecond)
package reconcilelint

import (
	"go/ast"
	"reflect"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// Analyzers returns every check, for a linter runner. None uses facts.
func Analyzers() []*analysis.Analyzer {
	return []*analysis.Analyzer{
		RequeueError, WriteError, StatusUpdate, Finalizer, GenerationFilter,
		PredicateAssert, WholeSpec, ConditionReason, RBAC, Sleep,
		FollowUp, AlreadyExists, RetryConflict, SwallowedError, RecreateAll,
	}
}

// index is what the checks share about one package. They run concurrently and only read it.
type index struct {
	*program.Program
	reconciles []*program.Func // what controller-runtime calls
	handlers   []*program.Func // what reconcilekit's loop calls
	effects    map[*program.Func][]effect
}

var indexer = &analysis.Analyzer{
	Name:       "reconcileindex",
	Doc:        "index a package for the reconcilelint checks",
	ResultType: reflect.TypeFor[*index](),
	Run: func(pass *analysis.Pass) (any, error) {
		// Tests rightly sleep, seed status and need no RBAC.
		var files []*ast.File
		for _, file := range pass.Files {
			if !strings.HasSuffix(pass.Fset.File(file.FileStart).Name(), "_test.go") {
				files = append(files, file)
			}
		}
		x := &index{Program: program.New(pass.TypesInfo, files), effects: map[*program.Func][]effect{}}
		x.findEntries()
		for _, fn := range x.Funcs {
			x.summarize(fn)
		}
		return x, nil
	},
}

// check is one run of one analyzer on one package.
type check struct {
	*index
	pass     *analysis.Pass
	findings []analysis.Diagnostic
}

func newAnalyzer(name, doc string, run func(*check) error) *analysis.Analyzer {
	return &analysis.Analyzer{
		Name:     name,
		Doc:      doc,
		Requires: []*analysis.Analyzer{indexer},
		Run: func(pass *analysis.Pass) (any, error) {
			c := &check{index: pass.ResultOf[indexer].(*index), pass: pass}
			if err := run(c); err != nil {
				return nil, err
			}
			c.publish()
			return nil, nil
		},
	}
}
