package recreate

import (
	"github.com/reconcilekit/reconcilekit/ownership"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var stateful = []client.Object{&corev1.ConfigMap{}, &appsv1.StatefulSet{}}

func always(client.Object) ownership.Strategy { return ownership.Recreate }

var bad = []ownership.Options{{
	Kinds:    []client.Object{&corev1.PersistentVolumeClaim{}},
	OnChange: func(client.Object) ownership.Strategy { return ownership.Recreate }, // want `Recreate applies to every kind, PersistentVolumeClaim too, so an edit such as a new storage class deletes the claim and its data`
}, {
	Kinds:    stateful,
	OnChange: always, // want `Recreate applies to every kind, StatefulSet too`
}}

var good = []ownership.Options{
	{Kinds: stateful},
	{Kinds: []client.Object{&appsv1.Deployment{}}, OnChange: always},
	{Kinds: stateful, OnChange: func(client.Object) ownership.Strategy { return ownership.Keep }},
	{Kinds: stateful, OnChange: func(child client.Object) ownership.Strategy {
		strategy := ownership.Recreate
		if _, ok := child.(*appsv1.StatefulSet); ok {
			strategy = ownership.Update
		}
		return strategy
	}},
}
