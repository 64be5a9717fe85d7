package ownership

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilekit/reconcilekit/internal/text"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/tracker"
	"github.com/reconcilekit/reconcilekit/ownership/internal/write"
)

// Change says what was written to a child, and why. It is given to Options.Observe. The same facts go to the
// context's logger, and into the metric reconcile_child_writes_total. One that takes several requests is one Change.
type Change struct {
	Action Action
	// Child is a copy of the child after the write, or of one that was deleted. A Secret's copy has its content.
	Owner, Child client.Object
	// Fields are the sorted paths that changed, in the notation of Policy.Yield, such as "data.password". They hold no
	// values and none of our own marks, and there are at most 20. A create and a prune have none. A replacement
	// has the immutable fields that called for it.
	Fields []string
	// Manager is, for a repair, who had taken the fields. It is empty if managedFields do not tell, as after a removal.
	Manager string
}

// Action is the kind of a Change. Its value is the label in the metric.
type Action string

// Creates and updates are logged at V(1). The others are logged at the default level, and are events if there
// is an Options.Recorder.
const (
	// ActionCreate made a child that was missing.
	ActionCreate Action = "create"
	// ActionUpdate followed a change of the desired child.
	ActionUpdate Action = "update"
	// ActionRepair undid someone else's edit.
	ActionRepair Action = "repair"
	// ActionAdopt took over an object that existed.
	ActionAdopt Action = "adopt"
	// ActionReplace deleted a child to change an immutable field. If the old child lingers, an ActionCreate follows.
	ActionReplace Action = "replace"
	// ActionPrune deleted a child that is no longer wanted.
	ActionPrune Action = "prune"
)

// pastTense is the action in a message. With "Child" before it, it is an event's reason.
func (a Action) pastTense() string {
	word := strings.TrimSuffix(string(a), "e") + "ed"
	return strings.ToUpper(word[:1]) + word[1:]
}

// routine is true for what follows from the author's own wish.
func (a Action) routine() bool { return a == ActionCreate || a == ActionUpdate }

const (
	maxFields = 20
	// maxFieldLength fits any annotation. A custom resource's keys have no limit.
	maxFieldLength = 512
)

func bounded(fields []string) (short []string) {
	for _, field := range fields[:min(len(fields), maxFields)] {
		short = append(short, text.Cut(field, maxFieldLength))
	}
	return short
}

// pendingChange collects the writes of one call to one child.
type pendingChange struct {
	action   Action
	attempt  tracker.Attempt
	undoes   bool // it undoes what someone else did, and so counts toward Options.MaxRepairs
	happened bool

	before, after client.Object
	refused       []fieldset.Path // why it was replaced
}

func (p *pendingChange) add(base childcache.View, reply write.Reply) {
	if !p.happened {
		p.before = base.Object
	}
	p.after, p.happened = reply.Object, p.happened || reply.Changed
}

func (p *pendingChange) replaced(old childcache.View, refused []fieldset.Path) {
	*p = pendingChange{action: ActionReplace, attempt: p.attempt, happened: true, after: old.Object, refused: refused}
}

// report tells everyone of a change, if there was one.
func (ch *child) report(ctx context.Context, p *pendingChange) {
	if !p.happened {
		return
	}
	change := Change{Action: p.action, Owner: ch.Owner.Object, Child: p.after, Fields: fieldset.Strings(p.refused)}
	hasAudience := !p.action.routine() || ch.c.opts.Observe != nil || log.FromContext(ctx).V(1).Enabled()
	if p.before != nil && hasAudience {
		change.Fields, change.Manager = ch.changedFields(p.before, p.after)
	}
	change.Fields = bounded(change.Fields)
	if p.undoes {
		ch.c.repairs.Repaired(p.attempt, tracker.Edit{Manager: change.Manager, Fields: change.Fields, Deleted: p.action == ActionCreate})
	}
	if p.action != ActionRepair {
		change.Manager = ""
	}
	if ch.c.opts.Observe != nil {
		change.Child = ch.copyForAuthor(p.after)
	}
	// A misspelt path, or a yielded field that keeps our value out, would otherwise leave no trace.
	if yield := ch.policy.Yield; len(yield) > 0 && p.before != nil {
		ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("yield", bounded(slices.Clone(yield))))
	}
	ch.c.announce(ctx, ch.Key, change)
}

// copyForAuthor prefers the Go form that the author uses.
func (ch *child) copyForAuthor(obj client.Object) client.Object {
	form := ch.desired
	if form == nil {
		form = ch.ref.Form
	}
	if copied, err := ch.ref.Kind.Copy(obj, form); err == nil {
		return copied
	}
	return obj.DeepCopyObject().(client.Object)
}

// changedFields returns the fields that our writes changed between two versions of a child, and a manager that had one.
func (ch *child) changedFields(before, after client.Object) (fields []string, manager string) {
	// The zero-value rule leaves other fields out of a Go type than out of unstructured content.
	if converted, err := ch.ref.Kind.Copy(before, after); err == nil {
		before = converted
	}
	paths, manager := fieldset.Written(ch.fieldsOf(before), ch.fieldsOf(after))
	return fieldset.Strings(paths), manager
}

func (c *Children) announce(ctx context.Context, key kinds.Key, change Change) {
	c.writes.WithLabelValues(c.names.Manager, key.Kind.Kind, string(change.Action)).Inc()
	logger, did := log.FromContext(ctx), change.Action.pastTense()
	details := []any{"action", string(change.Action), "child", key.String()}
	note := fmt.Sprintf("%s %s", did, key)
	if len(change.Fields) > 0 {
		details, note = append(details, "fields", change.Fields), note+": "+strings.Join(change.Fields, ", ")
	}
	if change.Manager != "" {
		details, note = append(details, "manager", change.Manager), fmt.Sprintf("%s, changed by %q", note, change.Manager)
	}
	if change.Action.routine() {
		logger = logger.V(1)
	} else if c.opts.Recorder != nil {
		// With the child as the related object, events about different children are not merged into one.
		c.opts.Recorder.Eventf(change.Owner, change.Child, corev1.EventTypeNormal, "Child"+did, text.Camel(string(change.Action), text.NotAlphanumeric),
			"%s", text.Cut(note, text.MaxEventNote))
	}
	logger.Info(did+" a child", details...)
	if c.opts.Observe != nil {
		c.opts.Observe(ctx, change)
	}
}
