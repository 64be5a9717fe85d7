package judge

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

const (
	current     = kstatus.CurrentStatus
	inProgress  = kstatus.InProgressStatus
	failed      = kstatus.FailedStatus
	terminating = kstatus.TerminatingStatus
	// unknown is what kstatus's pollers report when it returns an error.
	unknown = kstatus.UnknownStatus
)

var scheme = func() *runtime.Scheme {
	s := testapi.NewScheme()
	utilruntime.Must(apiextensionsv1.AddToScheme(s))
	return s
}()

func verdict(u *unstructured.Unstructured) kstatus.Status {
	result, err := kstatus.Compute(u)
	if err != nil {
		return unknown
	}
	return result.Status
}

// classOf is the class that CheckReady's error should have, for each verdict of kstatus.
var classOf = map[kstatus.Status]reconcile.Class{
	current: reconcile.ClassDone, failed: reconcile.ClassBlocked,
	inProgress: reconcile.ClassWait, terminating: reconcile.ClassWait, unknown: reconcile.ClassWait,
}

// wanted is kstatus's verdict with the one intended difference: a Job is ready only when it is complete.
func wanted(t *testing.T, u *unstructured.Unstructured) reconcile.Class {
	v := verdict(u)
	if v == current && u.GroupVersionKind().GroupKind() == (schema.GroupKind{Group: "batch", Kind: "Job"}) {
		job, err := kstatus.GetObjectWithConditions(u.Object)
		require.NoError(t, err)
		v = inProgress
		for _, c := range job.Status.Conditions {
			if c.Type == "Complete" && c.Status == "True" {
				v = current
			}
		}
	}
	return classOf[v]
}

// requireAgreement gives CheckReady the object in every form that a client hands out.
func requireAgreement(t *testing.T, u *unstructured.Unstructured) {
	t.Helper()
	check := func(obj client.Object, stored *unstructured.Unstructured) {
		t.Helper()
		before := obj.DeepCopyObject()
		err := ownership.CheckReady(obj)
		if want, got := wanted(t, stored), reconcile.Classify(err).Class; got != want {
			text, _ := json.Marshal(stored) // It came from JSON values.
			t.Fatalf("kstatus says %s, so want %s, but CheckReady(%T) gives %s (%v) for %s", verdict(stored), want, obj, got, err, text)
		}
		require.Equal(t, before, runtime.Object(obj), "CheckReady changed the object")
	}
	check(u, u)

	typed, err := scheme.New(u.GroupVersionKind())
	if runtime.IsNotRegisteredError(err) {
		return
	}
	require.NoError(t, err)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed))
	// A Go type drops some zeros and adds others, so kstatus gets what the API server would send for it.
	stored := unstructuredOf(t, typed)
	check(typed.(client.Object), stored)
	typed.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	check(typed.(client.Object), stored)
}

func unstructuredOf(t *testing.T, obj runtime.Object) *unstructured.Unstructured {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	require.NoError(t, err)
	return &unstructured.Unstructured{Object: content}
}
