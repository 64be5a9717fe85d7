package ownership_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
	"github.com/reconcilekit/reconcilekit/ownership"
	"github.com/reconcilekit/reconcilekit/reconcile"
)

var cpuAndMemory = corev1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("256Mi")}

// realistic grows a Deployment to about 2 KB.
func realistic(d *appsv1.Deployment) {
	c := container(d)
	for _, name := range []string{"A", "B", "C", "D", "E", "F", "G", "H", "I", "J", "K", "L"} {
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: "a value of some usual length"})
	}
	probe := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromString("http")}}
	c.Args, c.Ports = []string{"--config=/etc/app/config.yaml", "--verbose"}, []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}
	c.ReadinessProbe, c.LivenessProbe = &corev1.Probe{ProbeHandler: probe}, &corev1.Probe{ProbeHandler: probe}
	c.Resources = corev1.ResourceRequirements{Limits: cpuAndMemory, Requests: cpuAndMemory}
	c.VolumeMounts = []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}}
	d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

// BenchmarkSettledChildren sets Sync beside three CreateOrUpdate calls that each set a single field.
func BenchmarkSettledChildren(b *testing.B) {
	ctx, admin := b.Context(), newAdmin(b)
	mgr := testcluster.NewManager(b, cluster.Get(b).Config, manager.Options{Scheme: scheme})
	children, err := ownership.New(mgr.GetClient(), managerName, usual.Options)
	require.NoError(b, err)
	testcluster.StartManager(b, mgr)
	q := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer q.ShutDown()
	src := children.Source(mgr, &testapi.App{})
	require.NoError(b, src.Start(ctx, q))
	require.NoError(b, src.WaitForSync(ctx))

	for size, grow := range map[string]func(*appsv1.Deployment){"small": func(*appsv1.Deployment) {}, "2KB": realistic} {
		name := metav1.ObjectMeta{Namespace: testcluster.Namespace(b, admin), Name: "web"}
		owner := &testapi.App{ObjectMeta: name}
		require.NoError(b, admin.Create(ctx, owner))
		sync := func() error {
			_, err := children.Sync(ctx, owner, configMap("web", "a", "1"), deployment(grow), service())
			return err
		}
		require.NoError(b, sync())
		require.NoError(b, admin.Status().Patch(ctx, &appsv1.Deployment{ObjectMeta: name}, rawPatch(`{"status":{"replicas":1,"readyReplicas":1,
			"updatedReplicas":1,"availableReplicas":1,"conditions":[{"type":"Available","status":"True"},
			{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`)))
		careful := func() error {
			cm, d, svc := &corev1.ConfigMap{ObjectMeta: name}, &appsv1.Deployment{ObjectMeta: name}, &corev1.Service{ObjectMeta: name}
			for _, child := range [...]struct {
				client.Object
				set func()
			}{
				{cm, func() { cm.Data["a"] = "1" }},
				{d, func() { container(d).Image = "app:1" }},
				{svc, func() { svc.Spec.Ports[0].Port = 80 }},
			} {
				if _, err := controllerutil.CreateOrUpdate(ctx, mgr.GetClient(), child.Object, func() error {
					child.set()
					return controllerutil.SetControllerReference(owner, child.Object, scheme)
				}); err != nil {
					return err
				}
			}
			return nil
		}
		require.NoError(b, sync())
		for _, variant := range []struct {
			name string
			pass func() error
		}{
			{"careful", careful},
			{"settled", sync},
			{"restarted", func() error { ownership.ForgetVerified(children, owner); return sync() }},
		} {
			b.Run(fmt.Sprint(size, "/", variant.name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := variant.pass(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
