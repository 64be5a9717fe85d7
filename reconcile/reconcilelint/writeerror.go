package reconcilelint

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// WriteError reports a client write whose error is discarded.
var WriteError = newAnalyzer("writeerror", `report a client write whose error is discarded

A write that fails unnoticed is not retried, and the cluster stays as it was.`, checkWriteErrors)

func checkWriteErrors(c *check) error {
	for _, call := range c.Calls {
		if !c.failsAsWrite(call, map[*program.Func]bool{}) {
			continue
		}
		if how := c.discarded(c.filtered(call)); how != "" {
			c.report(call, c.returnError(call), "the error of %s is %s, so a failed write goes unnoticed and is not retried: "+
				"check it and return it", types.ExprString(call.Fun), how)
		}
	}
	return nil
}

// failsAsWrite reports whether call's last result is the error of a write.
func (c *check) failsAsWrite(call *ast.CallExpr, seen map[*program.Func]bool) bool {
	if call == nil {
		return false
	}
	if _, writes := c.requestOf(call); writes {
		return true
	}
	fn := c.runs(call)
	if fn == nil || seen[fn] {
		return false
	}
	seen[fn] = true
	return slices.ContainsFunc(fn.Returns, func(ret *ast.ReturnStmt) bool {
		return len(ret.Results) > 0 && c.failsAsWrite(asCall(c.unfiltered(ret.Results[len(ret.Results)-1])), seen)
	})
}

func (x *index) isClientsetWrite(call *ast.CallExpr) bool {
	pkg := pkgOf(x.Callee(call))
	return (strings.HasPrefix(pkg, "k8s.io/client-go/kubernetes/typed/") || pkg == "k8s.io/client-go/dynamic") &&
		x.callsMethod(call, "Create", "Update", "UpdateStatus", "Patch", "Apply", "ApplyStatus", "Delete", "DeleteCollection")
}

// discarded says how the last result of call is lost, or returns "".
func (c *check) discarded(call ast.Expr) string {
	switch stmt := c.Parent(call).(type) {
	case *ast.ExprStmt, *ast.GoStmt, *ast.DeferStmt:
		return "discarded"
	case *ast.ValueSpec:
		if len(stmt.Values) == 1 && stmt.Names[len(stmt.Names)-1].Name == "_" {
			return "discarded"
		}
	case *ast.AssignStmt:
		target := stmt.Lhs[len(stmt.Lhs)-1]
		if len(stmt.Rhs) > 1 {
			target = stmt.Lhs[slices.IndexFunc(stmt.Rhs, func(e ast.Expr) bool { return ast.Unparen(e) == call })]
		}
		if id, ok := target.(*ast.Ident); ok && id.Name == "_" {
			return "discarded"
		}
		if err := c.Var(target); err != nil && !c.readAfter(stmt, err) {
			return "assigned but never read"
		}
	}
	return ""
}

// escapes reports whether code other than fn's own statements can get at v.
func (c *check) escapes(v *types.Var, fn *program.Func) bool {
	return !program.Declares(fn.Node, v) || slices.ContainsFunc(c.Uses(v), func(use *ast.Ident) bool {
		address, ok := c.Parent(use).(*ast.UnaryExpr)
		addressTaken := ok && address.Op == token.AND
		return addressTaken || c.Enclosing(use) != fn
	})
}

// readAfter reports whether anything may read the value that stmt gives to err.
func (c *check) readAfter(stmt *ast.AssignStmt, err *types.Var) bool {
	fn := c.Enclosing(stmt)
	if c.escapes(err, fn) {
		return true
	}
	isResult := slices.Contains(slices.Collect(fn.Sig.Results().Variables()), err)
	var read, live bool
	c.Forward(stmt, func(step ast.Node) bool {
		live = true
		switch step := step.(type) {
		case *ast.AssignStmt:
			if slices.ContainsFunc(step.Lhs, func(e ast.Expr) bool { return c.Var(e) == err }) {
				read = read || slices.ContainsFunc(step.Rhs, func(e ast.Expr) bool { return c.Mentions(e, err) })
				return true
			}
		case *ast.ReturnStmt:
			read = read || isResult && len(step.Results) == 0
		}
		read = read || c.Mentions(step, err)
		return read
	})
	return read || !live
}

// returnError makes the function return the error of an update or a patch. A create or a delete
// is left to its author, who may well mean to ignore AlreadyExists or NotFound.
func (c *check) returnError(call *ast.CallExpr) *analysis.SuggestedFix {
	w, ok := c.writeOf(call)
	if !ok || !slices.Contains([]string{"Update", "Patch", "Apply"}, w.method) {
		return nil
	}
	stmt, _ := c.Parent(call).(ast.Stmt)
	if assign, ok := stmt.(*ast.AssignStmt); ok {
		if len(assign.Lhs) != 1 || c.Var(assign.Lhs[0]) != nil {
			return nil
		}
	} else if _, ok := stmt.(*ast.ExprStmt); !ok {
		return nil
	}
	if statements(c.Parent(stmt)) == nil {
		return nil
	}
	// On the way out with another error, returning this one would hide it.
	fn := c.Enclosing(call)
	for block := range c.Ancestors(stmt) {
		if list := statements(block); list != nil {
			ret, returns := list[len(list)-1].(*ast.ReturnStmt)
			if returns && (len(ret.Results) == 0 || !c.Info.Types[ret.Results[len(ret.Results)-1]].IsNil()) {
				return nil
			}
			if returns || block == fn.Body {
				break
			}
		}
	}
	var results string
	switch declared := fn.Type.Results; {
	case returnsResult(fn.Sig) && !program.IsReference(fn.Sig.Results().At(0).Type()):
		results = c.text(declared.List[0].Type) + "{}, err"
	case fn.Sig.Results().Len() == 1 && isError(fn.Sig.Results().At(0).Type()):
		results = "err"
	default:
		return nil
	}
	return newFix("Return the error",
		replace(stmt.Pos(), call.Pos(), "if err := "),
		insert(stmt.End(), "; err != nil {\nreturn "+results+"\n}"))
}

func statements(block ast.Node) []ast.Stmt {
	switch block := block.(type) {
	case *ast.BlockStmt:
		return block.List
	case *ast.CaseClause:
		return block.Body
	}
	return nil
}
