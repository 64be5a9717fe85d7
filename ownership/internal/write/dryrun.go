package write

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/childcache"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/plan"
	"github.com/reconcilekit/reconcilekit/ownership/internal/refusal"
)

// DryRuns returns the dry runs for one version of a child, whose document is stored. hash is the desired child's.
func (w Writer) DryRuns(ctx context.Context, base childcache.View, stored map[string]any, hash string) plan.DryRuns {
	return dryRuns{w, ctx, base, stored, hash}
}

type dryRuns struct {
	w      Writer
	ctx    context.Context
	base   childcache.View
	stored map[string]any
	hash   string
}

func (d dryRuns) Apply(document map[string]any) error {
	return d.w.tryApply(d.ctx, Manifest{document, d.hash}, d.base.GetResourceVersion())
}

func (d dryRuns) Update(document map[string]any) error {
	patch := client.MergeFromWithOptions(d.base.Object, client.MergeFromWithOptimisticLock{})
	manager := client.FieldOwner(d.w.Child.InterimManager)
	return d.w.explain(d.w.Client.Patch(d.ctx, d.w.withContent(d.base, document), patch, manager, client.DryRunAll, unwaited))
}

func (d dryRuns) Create(document map[string]any) error {
	// Storage refuses the name only after validation and admission have passed the object.
	if _, err := d.create(document, false); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

func (d dryRuns) Admit(document map[string]any) (map[string]any, error) {
	admitted, err := d.create(document, true)
	cause := refusal.Of(err)
	nameIsFixed := slices.ContainsFunc(cause.Fields, func(p fieldset.Path) bool { return p.Within(fieldset.Names("metadata", "name")) })
	if cause.Source == refusal.Validation && nameIsFixed {
		return document, nil // The kind ties its name to its content, as a CRD does, so no more can be learned.
	}
	if err != nil {
		return nil, err
	}
	return canonical.Codec{Kind: d.w.Ref.Kind, Marks: d.w.Child}.Document(admitted)
}

// maxNamePrefix leaves room for a generated suffix in the 52 characters of a CronJob's or StatefulSet's name.
const maxNamePrefix = 40

func (d dryRuns) create(document map[string]any, generateName bool) (*unstructured.Unstructured, error) {
	if d.w.Ref.Kind.Is("", "Service") {
		document = plan.WithoutAllocations(document, d.stored)
	}
	obj, err := d.w.plain(Manifest{document, d.hash})
	if err != nil {
		return nil, err
	}
	if generateName {
		name := obj.GetName()
		obj.SetName("")
		obj.SetGenerateName(strings.TrimRight(name[:min(len(name), maxNamePrefix)], ".-") + "-")
	}
	err = d.w.Client.Create(d.ctx, obj, client.DryRunAll, client.FieldOwner(d.w.Child.Manager), unwaited)
	return obj, d.w.explain(err)
}
