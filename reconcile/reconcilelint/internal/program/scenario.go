package program

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/cfg"
)

// Scenario answers what can run when some values are given, such as "this call fails".
// A condition that it cannot work out can go either way. It is not safe for concurrent use.
type Scenario struct {
	p      *Program
	given  Given
	values map[result]constant.Value
}

// Given returns the value of e, or of its index-th result if it has several, or nil if the scenario does not say.
type Given func(e ast.Expr, index int) constant.Value

type result struct {
	e     ast.Expr
	index int
}

// Suppose returns the scenario in which given holds. With nil, only what the code itself fixes is known.
func (p *Program) Suppose(given Given) *Scenario {
	if given == nil {
		given = func(ast.Expr, int) constant.Value { return nil }
	}
	return &Scenario{p: p, given: given, values: map[result]constant.Value{}}
}

// Reaches reports whether n can run, once its function does.
func (s *Scenario) Reaches(n ast.Node) bool {
	g, at := s.p.locate(n)
	if g == nil {
		return s.p.Enclosing(n) == nil
	}
	seen := map[*cfg.Block]bool{}
	var reaches func(*cfg.Block) bool
	reaches = func(block *cfg.Block) bool {
		if seen[block] {
			return false
		}
		seen[block] = true
		return block.Index == 0 || slices.ContainsFunc(g.predecessors[block], func(prev *cfg.Block) bool {
			return slices.Contains(s.successors(prev), block) && reaches(prev)
		})
	}
	return reaches(at.block)
}

// Forward walks every possible path from n on, and ends each at a step for which stop is true.
// The end of a function's body is a step too: a return with no results.
func (s *Scenario) Forward(n ast.Node, stop func(ast.Node) bool) { s.p.forward(n, stop, s.successors) }

func (s *Scenario) successors(block *cfg.Block) []*cfg.Block {
	switch held := s.branch(block); {
	case held == nil:
		return block.Succs
	case constant.BoolVal(held):
		return block.Succs[:1]
	}
	return block.Succs[1:]
}

// branch returns whether the condition or the case that ends block holds, or nil.
func (s *Scenario) branch(block *cfg.Block) constant.Value {
	if cond := s.p.condition(block); cond != nil {
		return s.value(cond, 0)
	}
	if len(block.Succs) != 2 || len(block.Nodes) == 0 {
		return nil
	}
	last, _ := block.Nodes[len(block.Nodes)-1].(ast.Expr)
	if clause, ok := s.p.parents[last].(*ast.CaseClause); ok {
		if stmt, ok := s.p.parents[s.p.parents[clause]].(*ast.SwitchStmt); ok {
			return s.compute(&ast.BinaryExpr{X: stmt.Tag, Op: token.EQL, Y: last}, 0)
		}
	}
	return nil
}

// value returns the one value that a result of e can have, or nil. A value that depends on itself is unknown.
func (s *Scenario) value(e ast.Expr, index int) constant.Value {
	key := result{ast.Unparen(e), index}
	if _, known := s.values[key]; !known {
		s.values[key] = nil
		s.values[key] = s.compute(key.e, index)
	}
	return s.values[key]
}

func (s *Scenario) compute(e ast.Expr, index int) constant.Value {
	if value := s.p.Info.Types[e].Value; value != nil {
		return value
	}
	if value := s.given(e, index); value != nil {
		return value
	}
	switch e := e.(type) {
	case *ast.UnaryExpr:
		if operand := s.value(e.X, 0); e.Op == token.NOT && operand != nil {
			return constant.MakeBool(!constant.BoolVal(operand))
		}
	case *ast.BinaryExpr:
		return s.binary(e)
	case *ast.CallExpr:
		return s.returned(e, index)
	case *ast.Ident:
		return s.variable(e)
	}
	return nil
}

func (s *Scenario) binary(e *ast.BinaryExpr) constant.Value {
	left, right := s.value(e.X, 0), s.value(e.Y, 0)
	switch e.Op {
	case token.LAND, token.LOR:
		decisive := constant.MakeBool(e.Op == token.LOR)
		if equal(left, decisive) || equal(right, decisive) {
			return decisive
		}
		return common([]constant.Value{left, right})
	case token.EQL, token.NEQ:
		if left != nil && right != nil && left.Kind() == right.Kind() {
			return constant.MakeBool(constant.Compare(left, e.Op, right))
		}
	}
	return nil
}

func (s *Scenario) returned(call *ast.CallExpr, index int) constant.Value {
	if s.p.Info.Types[call.Fun].IsType() {
		// Any other conversion may change the value.
		if types.Identical(s.p.Info.TypeOf(call).Underlying(), s.p.Info.TypeOf(call.Args[0]).Underlying()) {
			return s.value(call.Args[0], 0)
		}
		return nil
	}
	fn := s.p.FuncOf(call.Fun)
	if fn == nil {
		return nil
	}
	var values []constant.Value
	for _, ret := range fn.Returns {
		switch {
		case !s.Reaches(ret):
		case len(ret.Results) == 0:
			values = append(values, s.held(fn.Sig.Results().At(index), ret))
		case len(ret.Results) == 1:
			values = append(values, s.value(ret.Results[0], index))
		default:
			values = append(values, s.value(ret.Results[index], 0))
		}
	}
	return common(values)
}

func (s *Scenario) variable(id *ast.Ident) constant.Value {
	v := s.p.Var(id)
	if v == nil || v.Parent() == v.Pkg().Scope() {
		return nil
	}
	return s.held(v, id)
}

// held returns the one value that the local variable v can have at n, or nil.
func (s *Scenario) held(v *types.Var, n ast.Node) constant.Value {
	if _, basic := v.Type().Underlying().(*types.Basic); !basic {
		return nil
	}
	var values []constant.Value
	defs, initial := s.p.DefsAt(v, n)
	if v.Kind() == types.ResultVar {
		values = append(values, zeroOf(v))
	} else if initial {
		args, all := s.p.Arguments(v)
		if !all {
			return nil
		}
		for _, arg := range args {
			values = append(values, s.value(arg, 0))
		}
	}
	for _, def := range defs {
		if s.Reaches(def.At) {
			values = append(values, s.assigned(v, def)...)
		}
	}
	return common(values)
}

// assigned returns the values that def may give to v.
func (s *Scenario) assigned(v *types.Var, def Def) []constant.Value {
	if def.Tuple != nil {
		return []constant.Value{s.value(def.Tuple, def.Index)}
	}
	if def.Value == nil {
		if _, declared := def.At.(*ast.ValueSpec); declared {
			return []constant.Value{zeroOf(v)}
		}
		return []constant.Value{nil}
	}
	// In a loop, "v = v || x" depends on itself. It gives v the value of x, or one that v was given elsewhere.
	if !s.accumulates(v, def) || s.p.Owner(v) != nil {
		return []constant.Value{s.value(def.Value, 0)}
	}
	var values []constant.Value
	for _, other := range s.p.defs[v] {
		if s.accumulates(v, other) {
			values = append(values, s.value(other.Value.(*ast.BinaryExpr).Y, 0))
		} else {
			values = append(values, s.assigned(v, other)...)
		}
	}
	if v.Kind() == types.ResultVar {
		values = append(values, zeroOf(v))
	}
	return values
}

func (s *Scenario) accumulates(v *types.Var, def Def) bool {
	or, ok := def.Value.(*ast.BinaryExpr)
	return ok && or.Op == token.LOR && s.p.Var(or.X) == v
}

// zeroOf returns the zero value of a flag, and nil for any other variable.
func zeroOf(v *types.Var) constant.Value {
	if types.Identical(v.Type().Underlying(), types.Typ[types.Bool]) {
		return constant.MakeBool(false)
	}
	return nil
}

// common returns the value that all have, or nil.
func common(values []constant.Value) constant.Value {
	if len(values) == 0 || slices.ContainsFunc(values, func(v constant.Value) bool { return !equal(v, values[0]) }) {
		return nil
	}
	return values[0]
}

func equal(a, b constant.Value) bool {
	return a != nil && b != nil && a.Kind() == b.Kind() && constant.Compare(a, token.EQL, b)
}
