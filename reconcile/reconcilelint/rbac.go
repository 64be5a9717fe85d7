package reconcilelint

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/markers"
	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/program"
)

// RBAC reports a kind that is owned or written with no matching +kubebuilder:rbac marker or role in YAML.
// It reads the Go and YAML files of the package's module from disk.
var RBAC = newAnalyzer("rbac", `report a kind that is owned or written with no matching +kubebuilder:rbac marker

The operator works in tests, which run as an administrator, and is forbidden once deployed.
Markers, and roles written in YAML, count anywhere in the module. A module with no marker is exempt.`, checkRBAC)

// need is the access to one resource that the package's code takes.
type need struct {
	kind        *types.TypeName
	subresource string
	uses        []use
}

type use struct {
	at    ast.Expr
	verbs []string
}

var verbOrder = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}

func checkRBAC(c *check) error {
	var local []markers.Rule
	var lastMarker *ast.Comment
	for _, file := range c.Files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if rule, ok := markers.ParseRule(comment.Text); ok {
					local, lastMarker = append(local, rule), comment
				}
			}
		}
	}
	needs := c.needs(markers.InUse(local))
	kinds := make([]markers.Kind, len(needs))
	unmet := false
	for i, n := range needs {
		kinds[i] = markers.Describe(c.pass.Fset, n.kind)
		_, verbs := n.missing(kinds[i], local)
		unmet = unmet || len(verbs) > 0
	}
	if !unmet {
		return nil
	}
	dir := filepath.Dir(c.pass.Fset.Position(c.Files[0].Package).Filename)
	rules, used, err := markers.ProjectRules(dir, c.pass.Pkg.Path())
	if err != nil {
		return fmt.Errorf("looking for RBAC markers: %w", err)
	}
	if !used && !markers.InUse(local) {
		return nil
	}
	for i, n := range needs {
		if at, verbs := n.missing(kinds[i], slices.Concat(local, rules)); len(verbs) > 0 {
			c.reportNeed(at, n, kinds[i], verbs, lastMarker)
		}
	}
	return nil
}

// missing returns the verbs that no rule grants, and the first place that needs one.
func (n *need) missing(kind markers.Kind, rules []markers.Rule) (at ast.Expr, verbs []string) {
	for _, u := range n.uses {
		for _, verb := range u.verbs {
			if !slices.ContainsFunc(rules, func(r markers.Rule) bool { return r.Allows(kind, n.subresource, verb) }) {
				at, verbs = cmp.Or(at, u.at), append(verbs, verb)
			}
		}
	}
	return at, slices.DeleteFunc(slices.Clone(verbOrder), func(verb string) bool { return !slices.Contains(verbs, verb) })
}

func (c *check) reportNeed(at ast.Expr, n *need, kind markers.Kind, verbs []string, lastMarker *ast.Comment) {
	resource, group := strings.TrimSuffix(kind.Plural+"/"+n.subresource, "/"), kind.Group
	if !kind.GroupKnown {
		group = "<group>"
	} else if group == "" {
		group = strconv.Quote(group)
	}
	marker := fmt.Sprintf("// +kubebuilder:rbac:groups=%s,resources=%s,verbs=%s", group, resource, strings.Join(verbs, ";"))
	var fix *analysis.SuggestedFix
	if lastMarker != nil && kind.GroupKnown {
		fix = newFix("Add the marker", insert(lastMarker.End(), "\n"+marker))
	}
	c.report(at, fix, "no RBAC marker grants %s on %s, so the deployed operator will be forbidden: add %s",
		strings.Join(verbs, ", "), resource, marker)
}

// needs lists the access that the package takes as the operator. Without markers of its own,
// that is only what its reconciles do: the rest may be a tool with other credentials.
func (c *check) needs(hasMarkers bool) (needs []*need) {
	add := func(object ast.Expr, subresource string, verbs ...string) {
		for _, kind := range c.kindsOf(object) {
			if grantedElsewhere(kind) {
				continue
			}
			i := slices.IndexFunc(needs, func(n *need) bool { return n.kind == kind && n.subresource == subresource })
			if i < 0 {
				i, needs = len(needs), append(needs, &need{kind: kind, subresource: subresource})
			}
			needs[i].uses = append(needs[i].uses, use{object, verbs})
		}
	}
	reconciling := c.inReconcile(anyRef)
	for _, call := range c.Calls {
		if c.isBuilderCall(call, "Owns") {
			add(call.Args[0], "", "list", "watch")
		}
		if hasMarkers || reconciling[c.Enclosing(call)] {
			c.writeNeeds(call, add)
		}
	}
	c.ownershipNeeds(add)
	return needs
}

func (c *check) writeNeeds(call *ast.CallExpr, add func(ast.Expr, string, ...string)) {
	if u, ok := c.upsertOf(call); ok && u.client != nil && c.isOwnClient(u.client) {
		if u.patches {
			add(u.object, "", "create", "patch")
		} else {
			add(u.object, "", "create", "update")
		}
	}
	if len(call.Args) > 3 && c.calls(call, kitFinalizerPkg, "Add", "Remove") && c.isOwnClient(call.Args[1]) {
		add(call.Args[2], "", "patch")
	}
	if len(call.Args) > 3 && c.calls(call, kitConditionsPkg, "PatchStatus") && c.isOwnClient(call.Args[1]) {
		add(call.Args[3], "status", "patch")
	}
	w, ok := c.writeOf(call)
	if !ok || c.onlyForSomeKinds(w.object) {
		return
	}
	client, subresource := c.Receiver(call), ""
	if w.subresource {
		selector := asCall(c.Resolve(client))
		switch {
		case selector == nil:
			return
		case c.callsMethod(selector, "Status"):
			subresource = "status"
		case c.callsMethod(selector, "SubResource") && len(selector.Args) == 1:
			subresource, _ = c.String(selector.Args[0])
		}
		if client = c.Receiver(selector); subresource == "" {
			return
		}
	}
	if c.isOwnClient(client) {
		add(w.object, subresource, strings.NewReplacer("apply", "patch", "allof", "collection").Replace(strings.ToLower(w.method)))
	}
}

// onlyForSomeKinds reports whether code that serves several kinds picks, by the type or by an argument, which get here.
func (c *check) onlyForSomeKinds(object ast.Expr) bool {
	fn := c.Enclosing(object)
	return fn != nil && len(c.kindsOf(object)) > 1 && (c.callerDecides(object) ||
		program.Any(fn.Body, func(assert *ast.TypeAssertExpr) bool { return c.PlaceOf(assert.X).Same(c.PlaceOf(object)) }))
}

// ownershipNeeds adds what our ownership package does with the kinds that it is given.
func (c *check) ownershipNeeds(add func(ast.Expr, string, ...string)) {
	options := c.literals(kitOwnershipPkg, "Options")
	// A retained child is never deleted, and which kinds are retained is unknown.
	deletes := []string{"delete"}
	if slices.ContainsFunc(options, c.mayRetain) {
		deletes = nil
	}
	applies := []string{"create", "patch"}
	if len(options) == 1 {
		if replaces, _ := c.replacesEveryKind(options[0]); replaces != nil {
			applies = append(applies, "delete")
		}
	}
	var verbs []string // on the listed kinds
	for _, call := range c.Calls {
		for _, child := range c.appliedChildren(call) {
			add(child, "", applies...)
		}
		switch {
		case c.calls(call, kitOwnershipPkg, "Source") && isType(c.Info.TypeOf(c.Receiver(call)), kitOwnershipPkg, "Children"):
			verbs = append(verbs, "list", "watch")
		case c.calls(call, kitOwnershipPkg, "Sync", "SyncStages", "Prune", "Teardown"):
			verbs = slices.Concat(verbs, []string{"list"}, deletes)
		case c.calls(call, kitOwnershipPkg, "CreateOrUpdate") && len(call.Args) > firstChildArg:
			add(call.Args[firstChildArg], "", "create", "patch")
		case c.calls(call, kitOwnershipPkg, "Get") && len(call.Args) > firstChildArg:
			add(call.Args[firstChildArg], "", "get")
		}
		if c.calls(call, kitOwnershipPkg, "Teardown") {
			for _, child := range c.stagedChildren(call) {
				add(child, "", deletes...)
			}
		}
		c.referenceNeeds(call, add)
	}
	// With several sets of children, which method is called on which is unknown. Every use of Kinds lists.
	if len(options) > 1 && len(verbs) > 0 {
		verbs = []string{"list"}
	}
	for _, lit := range options {
		for _, kind := range c.listedKinds(lit) {
			add(kind, "", verbs...)
		}
	}
}

// referenceNeeds adds what it takes to follow references in the manager's own cluster.
func (c *check) referenceNeeds(call *ast.CallExpr, add func(ast.Expr, string, ...string)) {
	const targetArg = 2
	if !c.calls(call, kitOwnershipPkg, "NewReferences", "ReferenceSource") || len(call.Args) <= targetArg {
		return
	}
	if slices.ContainsFunc(c.Values(call.Args[0]), func(cluster ast.Expr) bool { return !isType(c.Info.TypeOf(cluster), runtimePkg+"/pkg/manager") }) {
		return
	}
	add(call.Args[targetArg], "", "list", "watch")
	if c.calls(call, kitOwnershipPkg, "NewReferences") {
		add(call.Args[targetArg], "", "get")
	}
}

// grantedElsewhere reports whether every account, or the roles that Kubebuilder
// scaffolds for leader election and metrics, may write kind.
func grantedElsewhere(kind *types.TypeName) bool {
	return markers.IsBuiltIn(kind.Pkg()) &&
		(kind.Name() == "Event" || kind.Name() == "Lease" || strings.HasPrefix(kind.Name(), "SelfSubject") ||
			kind.Name() == "TokenReview" || kind.Name() == "SubjectAccessReview")
}
