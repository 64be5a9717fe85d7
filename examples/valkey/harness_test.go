package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/examples/valkey/internal/controller"
	"github.com/reconcilekit/reconcilekit/internal/test/kubelet"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

const crds = "config/crd/bases"

var cluster = testcluster.Shared{Options: testcluster.Options{
	CRDs:        []string{crds},
	Controllers: []string{"statefulset", "job", "garbagecollector", "pvc-protection"},
}}

func TestMain(m *testing.M) { cluster.Run(m) }

// The node's images. All have the same real Valkey.
const (
	oldImage, newImage, newerImage = "valkey:1", "valkey:2", "valkey:3"
	// pickyImage rejects every snapshot, so no backup for it succeeds.
	pickyImage = "valkey:picky"
	// crashingImage takes a backup, but its server does not start.
	crashingImage = "valkey:crashing"
)

// The names of the Valkey "db" and of what is made for it.
const (
	dbName, podName, dataName = "db", "db-0", "data-db-0"
	passwordName, recordName  = "db-password", "db-served"
	jobName, backupsName      = "db-backup", "db-backups"
)

func newValkey() *v1.Valkey {
	return &v1.Valkey{
		ObjectMeta: metav1.ObjectMeta{Name: dbName},
		Spec:       v1.ValkeySpec{Image: oldImage, Storage: resource.MustParse("1Gi"), StorageClassName: ptr.To("expandable")},
	}
}

func specPatch(spec string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))
}

// newAdmin returns an administrator's client, for a cluster that has the storage classes "expandable" and "fixed".
func newAdmin(t *testing.T, cfg *rest.Config) client.Client {
	options, err := managerOptions()
	require.NoError(t, err)
	admin, err := client.New(cfg, client.Options{Scheme: options.Scheme})
	require.NoError(t, err)
	for name, expands := range map[string]bool{"expandable": true, "fixed": false} {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: "example.com/folders", AllowVolumeExpansion: &expands}
		require.NoError(t, client.IgnoreAlreadyExists(admin.Create(t.Context(), class)))
	}
	return admin
}

// world is a namespace with an operator that has exactly the generated role.
type world struct {
	t            *testing.T
	namespace    string
	client       client.Client
	node         *kubelet.Kubelet
	operator     *rest.Config
	stopOperator func()

	mu  sync.Mutex
	log strings.Builder
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return newWorldOn(t, cluster.Get(t))
}

func newWorldOn(t *testing.T, cluster *testcluster.Cluster) *world {
	admin := newAdmin(t, cluster.Config)
	namespace := testcluster.Namespace(t, admin)
	operator := cluster.AsRole(t, namespace+"-operator", "config/rbac/role.yaml", "")
	w := &world{t: t, namespace: namespace, client: client.NewNamespacedClient(admin, namespace), operator: operator}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.operatorLog())
		}
	})
	w.startOperator()
	return w
}

// newWorldWithNode adds a node that runs the real Valkey.
func newWorldWithNode(t *testing.T) *world {
	server, cli := testcluster.Need(t, "valkey-server"), testcluster.Need(t, "valkey-cli")
	w := newWorld(t)
	// The server checks a snapshot when it is called by this name.
	check := filepath.Join(t.TempDir(), "valkey-check-rdb")
	require.NoError(t, os.Symlink(server, check))
	image := func(server, check string) kubelet.Image {
		return kubelet.Image{Programs: map[string]kubelet.Program{
			"valkey-server":    {Path: server, Args: []string{"--bind", "$(POD_IP)"}},
			"valkey-cli":       {Path: cli},
			"valkey-check-rdb": {Path: check},
		}}
	}
	var err error
	w.node, err = kubelet.Start(t.Context(), cluster.Get(t).Config, kubelet.Options{
		Dir: t.TempDir(), Namespaces: []string{w.namespace},
		SandboxStop: func(*corev1.Pod) time.Duration { return 0 },
		Images: map[string]kubelet.Image{
			oldImage: image(server, check), newImage: image(server, check), newerImage: image(server, check),
			pickyImage: image(server, "false"), crashingImage: image("false", check),
		},
	})
	require.NoError(t, err)
	t.Cleanup(w.node.Stop)
	return w
}

func (w *world) startOperator() {
	options, err := managerOptions()
	require.NoError(w.t, err)
	options.Cache.DefaultNamespaces = map[string]cache.Config{w.namespace: {}}
	options.Logger = funcr.New(func(_, line string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.log.WriteString(line + "\n")
	}, funcr.Options{Verbosity: 1})
	mgr := testcluster.NewManager(w.t, w.operator, options)
	require.NoError(w.t, controller.Setup(mgr))
	w.stopOperator = testcluster.StartManager(w.t, mgr)
}

func (w *world) operatorLog() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

func (w *world) eventually(check func(*assert.CollectT)) {
	w.t.Helper()
	require.EventuallyWithT(w.t, check, 90*time.Second, 50*time.Millisecond)
}

func (w *world) create(objs ...client.Object) {
	w.t.Helper()
	for _, obj := range objs {
		require.NoError(w.t, w.client.Create(w.t.Context(), obj))
	}
}

func (w *world) delete(obj client.Object, propagation metav1.DeletionPropagation) {
	w.t.Helper()
	require.NoError(w.t, w.client.Delete(w.t.Context(), obj, client.PropagationPolicy(propagation)))
}

// edit merges JSON into the Valkey's spec.
func (w *world) edit(spec string, args ...any) {
	w.t.Helper()
	require.NoError(w.t, w.client.Patch(w.t.Context(), newValkey(), specPatch(fmt.Sprintf(spec, args...))))
}

func get[T client.Object](w *world, name string, obj T) T {
	w.t.Helper()
	require.NoError(w.t, w.client.Get(w.t.Context(), client.ObjectKey{Name: name}, obj))
	return obj
}

func (w *world) pod() *corev1.Pod { return get(w, podName, &corev1.Pod{}) }

func (w *world) data() *corev1.PersistentVolumeClaim {
	return get(w, dataName, &corev1.PersistentVolumeClaim{})
}

func (w *world) password() string {
	return string(get(w, passwordName, &corev1.Secret{}).Data["password"])
}

func (w *world) awaitGone(name string, kind client.Object) {
	w.t.Helper()
	w.eventually(func(c *assert.CollectT) {
		err := w.client.Get(w.t.Context(), client.ObjectKey{Name: name}, kind)
		assert.True(c, apierrors.IsNotFound(err), "%T %s is not gone: %v", kind, name, err)
	})
}

// await returns the condition once it has this reason for the present spec.
func (w *world) await(typ, reason string) (condition metav1.Condition) {
	w.t.Helper()
	w.eventually(func(c *assert.CollectT) {
		db := &v1.Valkey{}
		require.NoError(c, w.client.Get(w.t.Context(), client.ObjectKey{Name: dbName}, db))
		condition, _ = conditions.Get(db, typ)
		assert.True(c, condition.Reason == reason && condition.ObservedGeneration == db.Generation, "want %s %s, have %+v", typ, reason, db.Status.Conditions)
	})
	return condition
}

func (w *world) awaitReady() {
	w.t.Helper()
	w.await(conditions.Ready, "Succeeded")
}

// cli sends a command to the server of the Pod called name, and returns the reply.
func (w *world) cli(name, password string, command ...string) string {
	w.t.Helper()
	ip := get(w, name, &corev1.Pod{}).Status.PodIP
	require.NotEmpty(w.t, ip)
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, testcluster.Need(w.t, "valkey-cli"), append([]string{"-h", ip}, command...)...)
	cmd.Env = []string{"REDISCLI_AUTH=" + password}
	reply, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "%s", reply)
	return strings.TrimSpace(string(reply))
}

// serve creates db, writes a key, and returns the generated password.
func (w *world) serve(db *v1.Valkey) (password string) {
	w.t.Helper()
	w.create(db)
	w.awaitReady()
	password = w.password()
	require.Equal(w.t, "OK", w.cli(podName, password, "set", "key", "value"))
	return password
}

// requireServing checks the image that runs, and that the key of serve is still there.
func (w *world) requireServing(image, password string) {
	w.t.Helper()
	require.Equal(w.t, image, w.pod().Spec.Containers[0].Image)
	require.Equal(w.t, "value", w.cli(podName, password, "get", "key"))
}

// backups returns the names of the files on the claim for backups, oldest first.
func (w *world) backups() (names []string) {
	w.t.Helper()
	files, err := os.ReadDir(w.node.ClaimDir(get(w, backupsName, &corev1.PersistentVolumeClaim{})))
	require.NoError(w.t, err)
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names
}
