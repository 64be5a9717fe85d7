package ownership

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/live"
	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/statefulset"
)

// fitClaims makes a StatefulSet's claims fit its new templates, or returns why they cannot. It grows none unless a dry
// run accepts all. Should a later patch fail, the StatefulSet stays, and the next pass grows the rest.
func (a *applier) fitClaims(ctx context.Context, stored, desired map[string]any) error {
	if !a.ref.Kind.Is("apps", "StatefulSet") {
		return nil
	}
	growths, err := statefulset.Growths(a.Key.Name, stored, desired)
	if err != nil {
		return outcome.Blocked(reasonImmutable, err)
	}
	if len(growths) == 0 {
		return nil
	}
	kind := kinds.New(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
	// A claim that was made ahead of its Pod may have none of the StatefulSet's labels.
	claims, err := a.c.cache.ListLive(ctx, kind, client.InNamespace(a.Key.Namespace))
	if err != nil {
		return err
	}
	grow := func(claim *unstructured.Unstructured, opts ...client.PatchOption) (*unstructured.Unstructured, error) {
		grown := statefulset.Grown(claim, growths)
		if grown == nil {
			return nil, nil
		}
		opts = append(opts, client.FieldOwner(a.Manager), live.Unwaited(true))
		return grown, a.c.client.Patch(ctx, grown, client.MergeFrom(claim), opts...)
	}
	for i := range claims.Items {
		if _, err := grow(&claims.Items[i], client.DryRunAll); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	for i := range claims.Items {
		grown, err := grow(&claims.Items[i])
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if grown != nil && err == nil {
			size := fieldset.Names(statefulset.StoragePath...).String()
			a.c.announce(ctx, kind.Key(grown), Change{Action: ActionUpdate, Owner: a.Owner.Object, Child: grown, Fields: []string{size}})
		}
	}
	return nil
}
