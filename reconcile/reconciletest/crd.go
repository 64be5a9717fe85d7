package reconciletest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// A CustomResourceDefinition has its controllers inside the API server, so they run even in envtest. They
// establish it, and delete its objects before it goes. The checker waits for them after each write, which
// keeps runs repeatable.

const crdPollInterval = 20 * time.Millisecond

func isCRD(k key) bool { return k.kind == apiextensionsv1.Kind("CustomResourceDefinition") }

// followCRD waits until the server has done what it can for a definition, and records what that was.
func (r *run) followCRD(ctx context.Context, written *unstructured.Unstructured) error {
	k := keyOf(written)
	crd, err := decodeCRD(written)
	if err != nil {
		return err
	}
	var live *unstructured.Unstructured
	err = wait.PollUntilContextTimeout(ctx, crdPollInterval, patience, true, func(ctx context.Context) (done bool, err error) {
		if live, err = r.fetch(ctx, written.GroupVersionKind(), k); err != nil {
			return false, err
		}
		if live != nil {
			if crd, err = decodeCRD(live); err != nil {
				return false, err
			}
			if !isTerminating(live) {
				return namesAreDecided(crd), nil
			}
		}
		remaining, err := r.refresh(ctx, kindDefinedBy(crd))
		cleanedUp := live == nil || !slices.Contains(crd.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer)
		notYetDeleted := slices.ContainsFunc(remaining, func(obj *unstructured.Unstructured) bool { return !isTerminating(obj) })
		heldByFinalizers := len(remaining) > 0 && !notYetDeleted
		return cleanedUp || heldByFinalizers, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the API server to act on %s: %w", r.label(k), err)
	}
	version := r.world.version()
	if r.world.record(k, live, byServer); r.world.version() == version {
		return nil
	}
	served := slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served })
	switch {
	case live == nil:
		return r.awaitDiscovery(ctx, kindDefinedBy(crd), false)
	case served && !isTerminating(live) && conditionOf(crd, apiextensionsv1.Established) == apiextensionsv1.ConditionTrue:
		return r.awaitDiscovery(ctx, kindDefinedBy(crd), true)
	}
	return nil
}

func decodeCRD(obj *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	return crd, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, crd)
}

func kindDefinedBy(crd *apiextensionsv1.CustomResourceDefinition) schema.GroupKind {
	return schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
}

func conditionOf(crd *apiextensionsv1.CustomResourceDefinition, name apiextensionsv1.CustomResourceDefinitionConditionType) apiextensionsv1.ConditionStatus {
	for _, condition := range crd.Status.Conditions {
		if condition.Type == name {
			return condition.Status
		}
	}
	return apiextensionsv1.ConditionUnknown
}

func namesAreDecided(crd *apiextensionsv1.CustomResourceDefinition) bool {
	accepted := reflect.DeepEqual(crd.Spec.Names, crd.Status.AcceptedNames)
	established := accepted && conditionOf(crd, apiextensionsv1.Established) == apiextensionsv1.ConditionTrue
	return established || conditionOf(crd, apiextensionsv1.NamesAccepted) == apiextensionsv1.ConditionFalse
}

// refresh reads the run's objects of one kind again, and returns those that are still there.
func (r *run) refresh(ctx context.Context, kind schema.GroupKind) (remaining []*unstructured.Unstructured, err error) {
	for _, obj := range r.world.all() {
		k := keyOf(obj)
		if k.kind != kind {
			continue
		}
		if obj, err = r.fetch(ctx, obj.GroupVersionKind(), k); err != nil {
			return nil, err
		}
		if r.world.record(k, obj, byServer); obj != nil {
			remaining = append(remaining, obj)
		}
	}
	return remaining, nil
}

// awaitDiscovery waits until a kind has come or gone. Later processes get a new mapper, since one never forgets a kind.
func (s *server) awaitDiscovery(ctx context.Context, kind schema.GroupKind, served bool) error {
	return wait.PollUntilContextTimeout(ctx, crdPollInterval, patience, true, func(context.Context) (bool, error) {
		if err := s.resetMapper(); err != nil {
			return false, err
		}
		_, err := s.mapper().RESTMapping(kind)
		if served {
			return err == nil, nil
		}
		return meta.IsNoMatchError(err), nil
	})
}
