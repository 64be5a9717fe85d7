package reconcilelint

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// AlreadyExists reports the create of an owned child for which AlreadyExists counts as success,
// though nothing looks at who owns the object that is there.
var AlreadyExists = newAnalyzer("alreadyexists", `report AlreadyExists taken for success on an owned child, with no look at its owner

The object may be another owner's, or be left from a deleted owner of the same name and about to be collected.`, checkAlreadyExists)

func checkAlreadyExists(c *check) error {
	for _, call := range c.Calls {
		if c.Enclosing(call) == nil || !c.acceptsExisting(call) {
			continue
		}
		for _, r := range c.failuresBehind(call) {
			if r.method != "Create" || r.status || r.object == nil {
				continue
			}
			if c.anyOrigin(r.object, c.getsController) && !c.anyOrigin(r.object, c.getsUniqueName) && !c.mayCheckOwner(call, c.kindsWritten(r)) {
				c.report(call, nil, "AlreadyExists from %s counts as success, but nothing checks who owns the existing object: "+
					"it may be another owner's, or a deleted one's that is about to be collected; read it, and test metav1.IsControlledBy",
					types.ExprString(call.Fun))
			}
		}
	}
	return nil
}

// acceptsExisting reports whether the code singles out AlreadyExists from call, and may then end as if all were well.
func (c *check) acceptsExisting(call *ast.CallExpr) bool {
	singlesOut := func(test *ast.CallExpr) bool {
		return c.calls(test, apiErrorsPkg, "IsAlreadyExists") || c.calls(test, clientPkg, "IgnoreAlreadyExists")
	}
	if outer := asCall(c.Parent(call)); singlesOut(outer) {
		return c.calls(outer, clientPkg)
	}
	err := c.errorVar(call)
	isTest := func(test *ast.CallExpr) bool { return singlesOut(test) && c.Mentions(test, err) }
	fn := c.Enclosing(call)
	if err == nil || !program.Any(fn.Body, isTest) {
		return false
	}
	exists := c.after(call, alreadyExists, nil)
	if !slices.ContainsFunc(exists.holding, func(step ast.Node) bool { return program.Any(step, isTest) }) {
		return false
	}
	usual := c.after(call, succeeded, nil).returns()
	return slices.ContainsFunc(exists.returns(), func(ret *ast.ReturnStmt) bool {
		if len(ret.Results) == 0 {
			return fn.Sig.Results().Len() == 0
		}
		last := ret.Results[len(ret.Results)-1]
		if slices.Contains(exists.holding, ast.Node(ret)) && c.Mentions(last, err) {
			return c.calls(asCall(last), clientPkg, "IgnoreAlreadyExists")
		}
		return c.returnsNothing(fn, ret) || c.isUsualSuccess(ret, usual)
	})
}

func (c *check) isUsualSuccess(ret *ast.ReturnStmt, usual []*ast.ReturnStmt) bool {
	return slices.Contains(usual, ret) && !c.isFailure(ret.Results[len(ret.Results)-1])
}

// anyOrigin reports whether match is true of the object e, or of an expression that it comes from.
func (c *check) anyOrigin(e ast.Expr, match func(ast.Expr) bool) bool {
	seen := map[ast.Expr]bool{}
	for todo := []ast.Expr{e}; len(todo) > 0; todo = todo[1:] {
		e := ast.Unparen(todo[0])
		if address, ok := e.(*ast.UnaryExpr); ok && address.Op == token.AND {
			e = address.X
		}
		if seen[e] {
			continue
		}
		seen[e] = true
		if match(e) {
			return true
		}
		sources, _ := c.Sources(e)
		todo = append(todo, sources...)
	}
	return false
}

// metaField returns what the literal e gives to a field of its own ObjectMeta, or nil.
func (c *check) metaField(e ast.Expr, name string) ast.Expr {
	if lit := program.Literal(e); lit != nil {
		for _, value := range c.Values(program.Field(lit, "ObjectMeta")) {
			if meta := program.Literal(value); meta != nil {
				return program.Field(meta, name)
			}
		}
	}
	return nil
}

func (c *check) getsController(e ast.Expr) bool {
	if refs := c.metaField(e, "OwnerReferences"); refs != nil && c.holdsController(refs) {
		return true
	}
	return slices.ContainsFunc(c.effectsOf(c.Enclosing(e), setsController), func(set effect) bool { return set.place.Same(c.PlaceOf(e)) })
}

// getsUniqueName reports whether the literal e is named so that no other owner's child can be in its way.
func (c *check) getsUniqueName(e ast.Expr) bool {
	if c.metaField(e, "GenerateName") != nil {
		return true
	}
	name := c.metaField(e, "Name")
	return name != nil && c.anyOrigin(name, func(part ast.Expr) bool {
		return program.Any(part, func(id *ast.Ident) bool { return is(c.Info.Uses[id], metav1Pkg, "UID", "GetUID") })
	})
}

// controlled returns the object to which n gives a controller, or nil.
func (x *index) controlled(n ast.Node) ast.Expr {
	switch n := n.(type) {
	case *ast.AssignStmt:
		if sel, ok := n.Lhs[0].(*ast.SelectorExpr); ok && is(x.Info.Uses[sel.Sel], metav1Pkg, "OwnerReferences") && x.holdsController(n.Rhs[0]) {
			return sel.X
		}
	case *ast.CallExpr:
		if x.setsControllerReference(n) {
			return n.Args[1]
		}
		if x.calls(n, metav1Pkg, "SetOwnerReferences") && x.holdsController(n.Args[0]) {
			return x.Receiver(n)
		}
	}
	return nil
}

func (x *index) setsControllerReference(call *ast.CallExpr) bool {
	const name = "SetControllerReference"
	sets := x.calls(call, utilPkg, name) || x.calls(call, runtimePkg, name)
	return sets && len(call.Args) > 1
}

// holdsController reports whether a list of owner references names a controller. A plain owner may share its child.
func (x *index) holdsController(refs ast.Expr) bool {
	elements, _ := x.Elements(refs)
	return slices.ContainsFunc(elements, func(element ast.Expr) bool {
		if star, ok := element.(*ast.StarExpr); ok {
			element = star.X
		}
		return slices.ContainsFunc(x.Values(element), func(value ast.Expr) bool {
			return program.Any(value, func(id *ast.Ident) bool { return is(x.Info.Uses[id], metav1Pkg, "NewControllerRef", "Controller") })
		})
	})
}

// mayCheckOwner reports whether any code of the passes that lead to call may ask whose an object of these kinds is.
func (c *check) mayCheckOwner(call *ast.CallExpr, kinds []*types.TypeName) bool {
	for fn := range program.Reachable(withCallers(c.Enclosing(call)), anyRef) {
		for n := range fn.Nodes() {
			if slices.ContainsFunc(c.inspected(n), func(object ast.Expr) bool { return mayOverlap(kinds, c.kindsOf(object)) }) {
				return true
			}
		}
	}
	return false
}

// inspected returns the objects whose owner n may look at.
func (c *check) inspected(n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.SelectorExpr:
		field := c.Info.Uses[n.Sel]
		readsReferences := is(field, metav1Pkg, "OwnerReferences", "GetOwnerReferences") && !c.inOwnAssignment(n)
		// Some operators tell their children by a label.
		readsMarks := is(field, metav1Pkg, "Labels", "GetLabels", "Annotations", "GetAnnotations") && !c.inOwnAssignment(n) && c.isStored(n.X)
		if readsReferences || readsMarks {
			return []ast.Expr{n.X}
		}
	case *ast.CallExpr:
		if c.calls(n, metav1Pkg, "IsControlledBy", "GetControllerOf", "GetControllerOfNoCopy") || c.calls(n, utilPkg, "HasControllerReference") {
			return n.Args[:1]
		}
		if c.calls(n, kitOwnershipPkg, "Get") {
			return n.Args[len(n.Args)-1:]
		}
		// SetControllerReference refuses an object that has another controller.
		if c.setsControllerReference(n) && c.isStored(n.Args[1]) {
			return n.Args[1:2]
		}
		if c.isOpaque(n) && !c.takesAnything(n) {
			return slices.DeleteFunc(slices.Clone(n.Args), func(arg ast.Expr) bool { return !c.isStored(arg) })
		}
	}
	return nil
}

// inOwnAssignment reports whether the field is assigned to, or is read only to extend it.
func (c *check) inOwnAssignment(field *ast.SelectorExpr) bool {
	for outer := range c.Ancestors(field) {
		if assign, ok := outer.(*ast.AssignStmt); ok {
			return c.PlaceOf(assign.Lhs[0]).Within(c.PlaceOf(field))
		}
	}
	return false
}

// isStored reports whether e may be an object that was read from the cluster.
func (c *check) isStored(e ast.Expr) bool {
	return isObject(c.Info.TypeOf(e)) && c.anyOrigin(e, func(origin ast.Expr) bool {
		return slices.ContainsFunc(c.effectsOf(c.Enclosing(origin), fetches), func(read effect) bool {
			return c.PlaceOf(origin).Within(read.place) && c.Precedes(read.at, origin)
		}) || slices.ContainsFunc(c.Defs(c.Var(origin)), func(def program.Def) bool {
			getter := asCall(def.Tuple)
			return getter != nil && c.callsMethod(getter, "Get")
		})
	})
}

// isOpaque reports whether call runs code that we cannot see, and that is not Kubernetes' own.
func (x *index) isOpaque(call *ast.CallExpr) bool {
	if _, writes := x.requestOf(call); writes || x.FuncOf(call.Fun) != nil {
		return false
	}
	fun, pkg := x.Info.Types[call.Fun], pkgOf(x.Callee(call))
	return !fun.IsType() && !fun.IsBuiltin() && !strings.HasPrefix(pkg, runtimePkg) && !strings.HasPrefix(pkg, "k8s.io/")
}
