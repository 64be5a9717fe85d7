package recreate

import (
	"github.com/reconcilekit/reconcilekit/ownership"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	sets   = []client.Object{&appsv1.StatefulSet{}}
	claims = []client.Object{&corev1.PersistentVolumeClaim{}}
)

func keepingPods(_, _ client.Object) ownership.Policy {
	return ownership.Policy{OnChange: ownership.RecreateKeepingPods}
}

var badPolicies = []ownership.Options{{
	OptionalKinds: sets,
	Policy: func(_, _ client.Object) ownership.Policy { // want `Recreate applies to every kind, StatefulSet too`
		return ownership.Policy{OnChange: ownership.Recreate, Yield: []string{"spec.replicas"}}
	},
}, {
	Kinds:  claims,
	Policy: keepingPods, // want `RecreateKeepingPods applies to every kind, PersistentVolumeClaim too`
}}

var goodPolicies = []ownership.Options{
	{Kinds: sets, Policy: keepingPods},
	{Kinds: claims, Policy: func(_, child client.Object) ownership.Policy {
		_, isClaim := child.(*corev1.PersistentVolumeClaim)
		return ownership.Policy{OnChange: ownership.Recreate, Retain: isClaim}
	}},
	{Kinds: claims, Policy: func(_, child client.Object) ownership.Policy {
		if _, isClaim := child.(*corev1.PersistentVolumeClaim); isClaim {
			return ownership.Policy{}
		}
		return ownership.Policy{OnChange: ownership.Recreate}
	}},
}
