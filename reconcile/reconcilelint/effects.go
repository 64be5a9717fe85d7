package reconcilelint

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

type action int

const (
	assigns          action = iota // to a field, in memory
	addsFinalizer                  // in memory
	dropsFinalizer                 // in memory
	fetches                        // with Get or List
	creates                        // the main resource
	updates                        // the main resource
	patches                        // the main resource
	createsOrUpdates               // with CreateOrUpdate or CreateOrPatch
	setsController                 // in memory
	maySaveStatus                  // through the subresource, or by code that we cannot see
	mayTestDeletion                // by the deletion timestamp, or by code that we cannot see
)

// effect is something that a function does, itself or through other functions of the package.
type effect struct {
	action action
	place  program.Place // in terms of this function's variables
	typ    types.Type    // of what is at place
	at     ast.Node      // in this function
	origin ast.Node      // where it is really done
	// guarded is true if a test of the object, here or on the way to origin, decides whether it is done.
	guarded bool
}

// summarize works out fn's effects. A recursive call counts as doing nothing.
func (x *index) summarize(fn *program.Func) []effect {
	if effects, ok := x.effects[fn]; ok {
		return effects
	}
	x.effects[fn] = nil
	var effects []effect
	seen := map[effect]bool{}
	add := func(e effect) {
		if e.action == assigns && !e.guarded && isDefaulted(e) {
			e.guarded = x.guardedByObject(e)
		}
		if !seen[e] {
			seen[e] = true
			effects = append(effects, e)
		}
	}
	for n := range fn.Nodes() {
		x.directEffects(n, func(a action, target ast.Expr) {
			add(effect{action: a, place: x.PlaceOf(target), typ: x.Info.TypeOf(target), at: n, origin: n})
		})
	}
	for _, ref := range fn.Out {
		for _, e := range x.summarize(ref.To) {
			e.at, e.place = ref.At, x.InCaller(ref, e.place)
			if e.place.Root != nil || e.action == fetches || e.action == maySaveStatus || e.action == mayTestDeletion {
				add(e)
			}
		}
	}
	x.effects[fn] = effects
	return effects
}

// effectsOf returns fn's effects of the given sorts.
func (x *index) effectsOf(fn *program.Func, actions ...action) (found []effect) {
	for _, e := range x.effects[fn] {
		if slices.Contains(actions, e.action) {
			found = append(found, e)
		}
	}
	return found
}

// mutations returns the effects of the mutate function of an upsert.
func (x *index) mutations(u upsert, actions ...action) (found []effect) {
	for _, e := range x.effectsOf(x.Enclosing(u.mutate), actions...) {
		if program.Contains(u.mutate, e.at) || program.Contains(x.Resolve(u.mutate), e.at) {
			found = append(found, e)
		}
	}
	return found
}

func (x *index) directEffects(n ast.Node, emit func(action, ast.Expr)) {
	if edit, ok := x.finalizerEditOf(n); ok && !edit.saves {
		if edit.adds {
			emit(addsFinalizer, edit.object)
		} else {
			emit(dropsFinalizer, edit.object)
		}
	}
	if child := x.controlled(n); child != nil {
		emit(setsController, child)
	}
	switch n := n.(type) {
	case *ast.AssignStmt:
		for _, target := range n.Lhs {
			if _, whole := target.(*ast.Ident); !whole {
				emit(assigns, target)
			}
		}
	case *ast.IncDecStmt:
		emit(assigns, n.X)
	case *ast.SelectorExpr:
		if obj := x.Info.Uses[n.Sel]; is(obj, metav1Pkg, "DeletionTimestamp") || n.Sel.Name == "GetDeletionTimestamp" && isObject(x.Info.TypeOf(n.X)) {
			emit(mayTestDeletion, n.X)
		}
	case *ast.CallExpr:
		x.callEffects(n, emit)
	}
}

func (x *index) callEffects(call *ast.CallExpr, emit func(action, ast.Expr)) {
	if w, ok := x.writeOf(call); ok {
		switch {
		case w.subresource:
			emit(maySaveStatus, w.object)
		case w.method == "Create":
			emit(creates, w.object)
		case w.method == "Update":
			emit(updates, w.object)
		case w.method == "Patch":
			emit(patches, w.object)
		}
		return
	}
	receiver := x.Receiver(call)
	switch {
	case x.isClientsetWrite(call) && x.callsMethod(call, "Update") && len(call.Args) > 2:
		emit(updates, call.Args[1])
	case x.setsStageConditions(call):
		emit(assigns, call.Args[1])
	case x.callsMethod(call, "Get") && len(call.Args) > 2 && isObject(x.Info.TypeOf(call.Args[2])):
		emit(fetches, call.Args[2])
	case x.calls(call, clientPkg, "List") && len(call.Args) > 1:
		emit(fetches, call.Args[1])
	case x.calls(call, metaPkg, "SetStatusCondition", "RemoveStatusCondition"),
		x.calls(call, kitConditionsPkg, "Set", "MarkTrue", "MarkFalse", "MarkUnknown", "Delete"):
		emit(assigns, call.Args[0])
	case x.callsMethod(call, "DeepCopyInto") && len(call.Args) == 1:
		emit(assigns, call.Args[0])
	case x.FuncOf(call.Fun) != nil:
	case receiver != nil && x.isSetter(call):
		emit(assigns, receiver)
	default:
		x.opaqueEffects(call, emit)
	}
}

// isSetter reports whether call is of a method, such as status.MarkReady(), that can do nothing but change its receiver.
func (x *index) isSetter(call *ast.CallExpr) bool {
	callee, ok := x.Callee(call).(*types.Func)
	if !ok || callee.Signature().Results().Len() > 0 || x.sendsRequests(call) {
		return false
	}
	_, pointer := callee.Signature().Recv().Type().(*types.Pointer)
	return pointer
}

// opaqueEffects gives code that we cannot see the benefit of the doubt.
func (x *index) opaqueEffects(call *ast.CallExpr, emit func(action, ast.Expr)) {
	pkg := pkgOf(x.Callee(call))
	if u, ok := x.upsertOf(call); ok {
		emit(createsOrUpdates, u.object)
		if u.patches {
			emit(maySaveStatus, u.object)
		}
		return
	}
	if x.Info.Types[call.Fun].IsType() || pkg == kitOwnershipPkg || strings.HasPrefix(pkg, runtimePkg) || strings.HasPrefix(pkg, "k8s.io/apimachinery/") {
		return
	}
	for _, arg := range append([]ast.Expr{x.Receiver(call)}, call.Args...) {
		if arg == nil || !isObject(x.Info.TypeOf(arg)) && !holdsObject(x.Info.TypeOf(arg)) {
			continue
		}
		if x.sendsRequests(call) || !isObject(x.Info.TypeOf(arg)) && arg == x.Receiver(call) && isError(x.Info.TypeOf(call)) {
			emit(maySaveStatus, arg)
		}
		if (yieldsBool(x.Info.TypeOf(call)) || x.isTested(call)) && !is(x.Callee(call), kitFinalizerPkg, "Add", "Remove") {
			emit(mayTestDeletion, arg)
		}
	}
}

// isTested reports whether an if or a switch looks at a result of call that is not an error.
func (x *index) isTested(call *ast.CallExpr) bool {
	inTest := func(n ast.Node) bool {
		for outer := range x.Ancestors(n) {
			switch outer.(type) {
			case *ast.IfStmt, *ast.SwitchStmt:
				return true
			case ast.Stmt:
				return false
			}
		}
		return false
	}
	if assign, ok := x.Parent(call).(*ast.AssignStmt); ok {
		return slices.ContainsFunc(assign.Lhs, func(target ast.Expr) bool {
			v := x.Var(target)
			return v != nil && !isError(v.Type()) && slices.ContainsFunc(x.Uses(v), func(use *ast.Ident) bool { return inTest(use) })
		})
	}
	return !isError(x.Info.TypeOf(call)) && inTest(call)
}

// sendsRequests reports whether call is given what it takes to reach the API server.
func (x *index) sendsRequests(call *ast.CallExpr) bool {
	return slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		t := x.Info.TypeOf(arg)
		return isType(t, "context", "Context") || isType(t, clientPkg, "Client")
	})
}

// holdsObject reports whether t is a struct, such as a scope, with an object in a field.
func holdsObject(t types.Type) bool {
	if n := named(t); n != nil {
		if fields, ok := n.Underlying().(*types.Struct); ok {
			return slices.ContainsFunc(slices.Collect(fields.Fields()), func(f *types.Var) bool { return isObject(f.Type()) })
		}
	}
	return false
}

func yieldsBool(t types.Type) bool {
	if tuple, ok := t.(*types.Tuple); ok {
		return slices.ContainsFunc(slices.Collect(tuple.Variables()), func(v *types.Var) bool { return isBool(v.Type()) })
	}
	return isBool(t)
}

// callerDecides reports whether a flag, a name or an error that n's function is given decides whether n runs.
func (x *index) callerDecides(n ast.Node) bool {
	return slices.ContainsFunc(x.Guards(n), func(guard ast.Expr) bool {
		return program.Any(guard, func(id *ast.Ident) bool {
			v := x.Var(id)
			if x.Owner(v) == nil {
				return false
			}
			_, basic := v.Type().Underlying().(*types.Basic)
			return basic || isError(v.Type())
		})
	})
}
