package program

import (
	"go/ast"
	"slices"

	"golang.org/x/tools/go/cfg"
)

// A step is a simple statement or a condition: a node of the control-flow graph.
type step struct {
	block *cfg.Block
	index int
}

type graph struct {
	steps        map[ast.Node]step
	predecessors map[*cfg.Block][]*cfg.Block
}

func (p *Program) newGraph(body *ast.BlockStmt) *graph {
	g := &graph{steps: map[ast.Node]step{}, predecessors: map[*cfg.Block][]*cfg.Block{}}
	for _, block := range cfg.New(body, func(call *ast.CallExpr) bool { return !p.IsBuiltin(call, "panic") }).Blocks {
		if !block.Live {
			continue
		}
		for i, n := range block.Nodes {
			g.steps[n] = step{block, i}
		}
		for _, next := range block.Succs {
			g.predecessors[next] = append(g.predecessors[next], block)
		}
	}
	return g
}

// locate returns a nil graph for dead code and for code outside any function.
func (p *Program) locate(n ast.Node) (*graph, step) {
	fn := p.Enclosing(n)
	if fn == nil {
		return nil, step{}
	}
	g := fn.graph()
	for ; n != fn.Node; n = p.parents[n] {
		if at, ok := g.steps[n]; ok {
			return g, at
		}
	}
	return nil, step{}
}

// Back walks every path from n towards the start of its function. A path ends at a step for
// which stop is true, or at a condition for which branch, if not nil, is true given the way
// that the condition went. Back reports whether a path reached the start.
func (p *Program) Back(n ast.Node, stop func(ast.Node) bool, branch func(cond ast.Expr, held bool) bool) (start bool) {
	g, from := p.locate(n)
	if g == nil {
		return true
	}
	seen := map[*cfg.Block]bool{}
	var walk func(*cfg.Block, int)
	walk = func(block *cfg.Block, end int) {
		for _, node := range slices.Backward(block.Nodes[:end]) {
			if stop(node) {
				return
			}
		}
		start = start || block.Index == 0
		for _, prev := range g.predecessors[block] {
			if cond := p.condition(prev); cond != nil && branch != nil && branch(cond, prev.Succs[0] == block) {
				continue
			}
			if !seen[prev] {
				seen[prev] = true
				walk(prev, len(prev.Nodes))
			}
		}
	}
	walk(from.block, from.index)
	return start
}

// condition returns the boolean expression that picks block's successor, or nil.
func (p *Program) condition(block *cfg.Block) ast.Expr {
	if len(block.Succs) != 2 || len(block.Nodes) == 0 {
		return nil
	}
	cond, ok := block.Nodes[len(block.Nodes)-1].(ast.Expr)
	if !ok {
		return nil
	}
	switch stmt := p.parents[cond].(type) {
	case *ast.IfStmt, *ast.ForStmt:
		return cond
	case *ast.CaseClause:
		if outer, ok := p.parents[p.parents[stmt]].(*ast.SwitchStmt); ok && outer.Tag == nil {
			return cond
		}
	}
	return nil
}

// Forward walks every path from n on, and ends each at a step for which stop is true.
func (p *Program) Forward(n ast.Node, stop func(ast.Node) bool) {
	p.forward(n, stop, func(block *cfg.Block) []*cfg.Block { return block.Succs })
}

func (p *Program) forward(n ast.Node, stop func(ast.Node) bool, successors func(*cfg.Block) []*cfg.Block) {
	g, from := p.locate(n)
	if g == nil {
		return
	}
	seen := map[*cfg.Block]bool{}
	var walk func(*cfg.Block, int)
	walk = func(block *cfg.Block, first int) {
		if slices.ContainsFunc(block.Nodes[first:], stop) {
			return
		}
		for _, next := range successors(block) {
			if !seen[next] {
				seen[next] = true
				walk(next, 0)
			}
		}
	}
	walk(from.block, from.index+1)
}

// Precedes reports whether a may run before b, in one run of the function that holds both and
// one turn of any loop, without one of the barriers in between. What is deferred runs last.
func (p *Program) Precedes(a, b ast.Node, barriers ...ast.Node) bool {
	if a == b || p.Enclosing(a) != p.Enclosing(b) {
		return false
	}
	switch lateA, lateB := p.Deferred(a), p.Deferred(b); {
	case lateA && lateB:
		return p.leadsTo(b, a, nil)
	case lateA:
		return false
	case lateB:
		return p.leadsTo(a, b, barriers) ||
			p.leadsTo(b, a, nil) && !slices.ContainsFunc(barriers, func(n ast.Node) bool { return p.leadsTo(a, n, nil) })
	}
	return p.leadsTo(a, b, barriers)
}

func (p *Program) leadsTo(a, b ast.Node, barriers []ast.Node) (found bool) {
	g, from := p.locate(a)
	if g == nil || a.End() > b.End() {
		return false
	}
	if _, to := p.locate(b); from == to {
		return true
	}
	p.Forward(a, func(node ast.Node) bool {
		found = found || Contains(node, b)
		return found || slices.ContainsFunc(barriers, func(n ast.Node) bool { return Contains(node, n) })
	})
	return found
}

// Deferred reports whether n is the call of a defer statement.
func (p *Program) Deferred(n ast.Node) bool {
	_, ok := p.Parent(n).(*ast.DeferStmt)
	return ok
}

// Guards returns the conditions and switch tags of n's function that decide whether n runs:
// those of the statements around it, and of earlier ones that can return.
func (p *Program) Guards(n ast.Node) (guards []ast.Expr) {
	fn := p.Enclosing(n)
	if fn == nil {
		return nil
	}
	decides := func(stmt ast.Node) bool {
		return Contains(stmt, n) || stmt.End() <= n.Pos() && Any(stmt, func(*ast.ReturnStmt) bool { return true })
	}
	for node := range fn.Nodes() {
		switch stmt := node.(type) {
		case *ast.IfStmt:
			if stmt.Cond.End() <= n.Pos() && decides(stmt) {
				guards = append(guards, stmt.Cond)
			}
		case *ast.SwitchStmt:
			if !decides(stmt) {
				continue
			}
			if stmt.Tag != nil {
				guards = append(guards, stmt.Tag)
			}
			for _, clause := range stmt.Body.List {
				guards = append(guards, clause.(*ast.CaseClause).List...)
			}
		}
	}
	return guards
}
