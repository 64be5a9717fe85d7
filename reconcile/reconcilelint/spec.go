package reconcilelint

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/markers"
	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// WholeSpec reports a whole Spec of a built-in kind that is assigned in the mutate function of CreateOrUpdate or CreateOrPatch.
var WholeSpec = newAnalyzer("wholespec", `report a whole Spec of a built-in kind assigned in a CreateOrUpdate mutate function

The assignment erases the API server's defaults, so the object always looks changed and is written on every pass.`, checkWholeSpec)

// undefaulted lists the common specs to which the API server adds nothing.
var undefaulted = []string{"IngressSpec", "LeaseSpec", "PodDisruptionBudgetSpec", "ResourceQuotaSpec"}

func checkWholeSpec(c *check) error {
	for _, u := range c.upserts() {
		if c.onlyWhenOutdated(u.call, map[*program.Func]bool{}) {
			continue
		}
		name := "CreateOrUpdate"
		if u.patches {
			name = "CreateOrPatch"
		}
		for _, e := range c.mutations(u, assigns) {
			if e.guarded || !isDefaulted(e) || !e.place.Within(c.PlaceOf(u.object).Field("Spec")) || !c.overwrites(e.origin) ||
				!slices.ContainsFunc(c.kindsOf(u.object), func(kind *types.TypeName) bool { return markers.IsBuiltIn(kind.Pkg()) }) {
				continue
			}
			c.report(e.origin, nil, "assigning the whole %s erases what the API server defaulted, so %s sees a difference "+
				"and writes on every pass: set only the fields that you own, or use server-side apply", named(e.typ).Obj().Name(), name)
		}
	}
	return nil
}

// isDefaulted reports whether e is on a built-in spec, or a pod template, to which the API server adds defaults.
func isDefaulted(e effect) bool {
	spec := named(e.typ)
	return spec != nil && markers.IsBuiltIn(spec.Obj().Pkg()) && !slices.Contains(undefaulted, spec.Obj().Name()) &&
		(strings.HasSuffix(e.place.Path, ".Spec") || spec.Obj().Name() == "PodTemplateSpec")
}

// objectOf returns the object in whose spec a place lies.
func objectOf(spec program.Place) program.Place {
	spec.Path, _, _ = strings.Cut(spec.Path, ".Spec")
	return spec
}

// onlyWhenOutdated reports whether n runs only after a stored hash or generation was compared with the wanted one.
func (c *check) onlyWhenOutdated(n ast.Node, seen map[*program.Func]bool) bool {
	fn := c.Enclosing(n)
	if fn == nil || seen[fn] {
		return false
	}
	seen[fn] = true
	if slices.ContainsFunc(c.Guards(n), func(guard ast.Expr) bool { return c.dependsOn(guard, fn, c.comparesRecord, map[ast.Node]bool{}) }) {
		return true
	}
	return len(fn.In) > 0 && !slices.ContainsFunc(fn.In, func(ref program.Ref) bool { return !c.onlyWhenOutdated(ref.At, seen) })
}

// comparesRecord reports whether e compares what an object records of an earlier pass with a value that is worked out.
func (c *check) comparesRecord(e ast.Expr) bool {
	if call := asCall(e); call != nil && c.FuncOf(call.Fun) != nil && isBool(c.Info.TypeOf(call)) {
		return program.Any(c.FuncOf(call.Fun).Body, func(test *ast.BinaryExpr) bool { return c.comparesRecord(test) })
	}
	test, ok := e.(*ast.BinaryExpr)
	if !ok || !slices.Contains([]token.Token{token.EQL, token.NEQ}, test.Op) {
		return false
	}
	isRecord := func(side ast.Expr) bool {
		side = c.Resolve(side)
		path := c.PlaceOf(side).Path
		isTextInStatus := strings.Contains(path, ".Status.") && types.Identical(c.Info.TypeOf(side), types.Typ[types.String])
		return isTextInStatus || strings.HasSuffix(path, ".ObservedGeneration") || program.Any(side, func(id *ast.Ident) bool {
			return is(c.Info.Uses[id], metav1Pkg, "Annotations", "GetAnnotations", "Labels", "GetLabels")
		})
	}
	isFixed := func(side ast.Expr) bool { return c.Info.Types[side].Value != nil || c.Info.Types[side].IsNil() }
	sides := []ast.Expr{test.X, test.Y}
	return slices.ContainsFunc(sides, isRecord) && !slices.ContainsFunc(sides, isFixed)
}

// replacement reads "target = value" and "value.DeepCopyInto(target)". For anything else it returns nil.
func (x *index) replacement(n ast.Node) (target, value ast.Expr) {
	switch n := n.(type) {
	case *ast.AssignStmt:
		if len(n.Lhs) == 1 {
			return n.Lhs[0], n.Rhs[0]
		}
	case *ast.CallExpr:
		if x.callsMethod(n, "DeepCopyInto") {
			return n.Args[0], x.Receiver(n)
		}
	}
	return nil, nil
}

func (x *index) isDeepEqual(call *ast.CallExpr) bool {
	return call != nil && x.Callee(call) != nil && x.Callee(call).Name() == "DeepEqual"
}

// overwrites reports whether n replaces a spec by one that owes nothing to the stored one.
func (c *check) overwrites(n ast.Node) bool {
	target, value := c.replacement(n)
	if target == nil {
		return false
	}
	spec := c.PlaceOf(target)
	fn := c.Enclosing(n)
	fromStored := func(e ast.Expr) bool {
		if sel, ok := c.Parent(e).(*ast.SelectorExpr); ok && sel.Sel.Name != "DeepCopy" {
			return false
		}
		return spec.Within(c.PlaceOf(e))
	}
	return !c.dependsOn(value, fn, fromStored, map[ast.Node]bool{})
}

// dependsOn reports whether a part of e matches, or of what fn assigns to the variables in it.
func (x *index) dependsOn(e ast.Node, fn *program.Func, match func(ast.Expr) bool, seen map[ast.Node]bool) bool {
	if seen[e] {
		return false
	}
	seen[e] = true
	return program.Any(e, func(part ast.Expr) bool {
		return match(part) || slices.ContainsFunc(x.Defs(x.Var(part)), func(d program.Def) bool {
			value := d.Value
			if value == nil {
				value = d.Tuple
			}
			return value != nil && program.Contains(fn.Body, value) && x.dependsOn(value, fn, match, seen)
		})
	})
}

// guardedByObject reports whether a test of the stored object, such as for its creation time
// or a hash, decides on an assignment to its spec.
func (x *index) guardedByObject(e effect) bool {
	fn := x.Enclosing(e.at)
	object := objectOf(e.place)
	if !x.isMutator(fn, object) {
		return false
	}
	return slices.ContainsFunc(x.Guards(e.at), func(guard ast.Expr) bool {
		// Comparing whole specs for equality finds the defaults, and so guards nothing. Nor does an error.
		if program.Any(guard, func(part ast.Expr) bool {
			call := asCall(part)
			compares := x.isDeepEqual(call) &&
				slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return x.PlaceOf(arg).Same(e.place) })
			return compares || isError(x.Info.TypeOf(part))
		}) {
			return false
		}
		return x.dependsOn(guard, fn, func(part ast.Expr) bool { return x.PlaceOf(part).Within(object) }, map[ast.Node]bool{})
	})
}

// isMutator reports whether fn is a mutate function or its helper, and not the function that calls CreateOrUpdate.
func (x *index) isMutator(fn *program.Func, object program.Place) bool {
	for n := range fn.Nodes() {
		if call := asCall(n); call != nil {
			if u, ok := x.upsertOf(call); ok && x.PlaceOf(u.object).Same(object) {
				return false
			}
		}
	}
	return true
}
