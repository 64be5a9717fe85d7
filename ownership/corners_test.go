package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/ownership"
)

// datedDeployment stands for a Go type that is older than the server: its containers lack most fields.
type datedDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Selector *metav1.LabelSelector `json:"selector,omitempty"`
		Template struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     struct {
				Containers []struct {
					Name  string          `json:"name"`
					Image string          `json:"image"`
					Env   []corev1.EnvVar `json:"env,omitempty"`
				} `json:"containers"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

type datedDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []datedDeployment `json:"items"`
}

func (d *datedDeployment) DeepCopyObject() runtime.Object     { return copyByConversion(d) }
func (d *datedDeploymentList) DeepCopyObject() runtime.Object { return copyByConversion(d) }

func TestRemovingAFieldInTheWayKeepsFieldsThatOurGoTypeLacks(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		dated := runtime.NewScheme()
		dated.AddKnownTypeWithName(appsv1.SchemeGroupVersion.WithKind("Deployment"), &datedDeployment{})
		dated.AddKnownTypeWithName(appsv1.SchemeGroupVersion.WithKind("DeploymentList"), &datedDeploymentList{})
		dated.AddKnownTypeWithName(e.blank(e.owner).GroupVersionKind(), &testapi.App{})
		metav1.AddToGroupVersion(dated, appsv1.SchemeGroupVersion)
		cfg := rest.CopyConfig(cluster.Get(e.T).Config)
		cfg.ContentType = runtime.ContentTypeJSON // The type has no protobuf encoding.
		var err error
		e.client, err = client.New(cfg, client.Options{Scheme: dated})
		require.NoError(e, err)
		e.Kinds = []client.Object{&datedDeployment{}}
		e.restart()
		desired := func() client.Object {
			child := &datedDeployment{}
			decodeInto(e.T, amended(e, deploymentYAML, inContainer(`env: [{name: A, value: ours}]`)), child)
			return child
		}

		e.apply(desired())
		require.NoError(e, e.editAsKubectl(deployment(),
			inContainer(`workingDir: /theirs, env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]`)))
		e.apply(desired())
		repaired := container(stored(e, deployment()))
		assert.Equal(e, []corev1.EnvVar{{Name: "A", Value: "ours"}}, repaired.Env)
		assert.Equal(e, "/theirs", repaired.WorkingDir)
	})
}

func TestStoppingOneSourceLeavesAnothersOwnersWaiting(t *testing.T) {
	each(t, []mode{withSource}, configMaps, func(e *env) {
		_, stopOther := e.start(e.children.Source(e.mgr, &Widget{}))
		e.create(configMap("taken"))
		e.woken()
		require.ErrorIs(e, e.applyErr(configMap("taken")), ownership.ErrNotOwned)

		stopOther()
		e.woken() // A Source stops in the background, and gives no sign. This takes far longer.
		e.remove(configMap("taken"))
		assert.Contains(e, e.woken(), "web")
	})
}

func TestChildThatAPredecessorOwnedByLabelIsReportedAsSuch(t *testing.T) {
	each(t, []mode{direct}, setup{}.with(crossNamespace), func(e *env) {
		elsewhere := func() []client.Object { return []client.Object{in(configMap(e.ns), "default"), clusterRole(e.ns)} }
		e.owner = e.newOwner("reborn")
		e.sync(elsewhere()...)
		e.remove(e.owner)
		e.owner = e.newOwner("reborn")
		for _, child := range elsewhere() {
			err := e.applyErr(child)
			require.ErrorIs(e, err, ownership.ErrNotOwned)
			assert.Regexp(e, `App.*reborn`, err.Error())
			assert.NotContains(e, err.Error(), "no controller")
		}
	})
}
