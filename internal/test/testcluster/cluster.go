// Package testcluster runs a real Kubernetes control plane on loopback, for tests and the demo.
//
// It starts the servers itself because envtest has no kube-controller-manager, cannot restart the
// API server, and leaves its servers running when a test binary is killed.
package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Options selects what Start runs. The zero value gives etcd and kube-apiserver, as envtest does.
type Options struct {
	// CRDs are files or folders of CustomResourceDefinitions to install.
	CRDs []string
	// Controllers are the kube-controller-manager controllers to run, such as "garbagecollector",
	// "job", "namespace" or "deployment". With none, it is not started.
	Controllers []string
	// APIServerFlags follow the default flags, and so override them.
	APIServerFlags []string
}

// Cluster is a running control plane. RBAC and OwnerReferencesPermissionEnforcement are on.
type Cluster struct {
	// Config is an administrator's, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file with the same credentials.
	Kubeconfig string

	dir                          string
	etcd, apiServer, controllers *server
}

// ErrMissing means that a program is not in the folder that KUBEBUILDER_ASSETS names.
var ErrMissing = errors.New("run `make test`, which installs it and sets KUBEBUILDER_ASSETS")

// Program returns the path of a program in KUBEBUILDER_ASSETS, or an error that wraps ErrMissing.
func Program(name string) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s is missing: %w", name, ErrMissing)
}

// Start returns a control plane that is ready for requests. ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "reconcilekit-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := c.start(ctx, opts); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) error {
	addresses, err := freeAddresses(3)
	if err != nil {
		return err
	}
	etcdURL, peerURL, api := "http://"+addresses[0].String(), "http://"+addresses[1].String(), addresses[2]
	if err := c.writeCredentials(api); err != nil {
		return err
	}
	c.etcd, err = startServer(c.dir, "etcd",
		"--data-dir="+c.path("etcd"), "--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL)
	if err != nil {
		return err
	}
	c.apiServer, err = startServer(c.dir, "kube-apiserver", append([]string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + api.Addr().String(), fmt.Sprintf("--secure-port=%d", api.Port()),
		"--advertise-address=" + api.Addr().String(), "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.path(certFile), "--tls-private-key-file=" + c.path(keyFile),
		"--token-auth-file=" + c.path(tokenFile), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path(keyFile), "--service-account-signing-key-file=" + c.path(keyFile),
		"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged=true",
		"--disable-admission-plugins=ServiceAccount",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}, opts.APIServerFlags...)...)
	if err != nil {
		return err
	}
	if err := c.waitReady(ctx); err != nil {
		return err
	}
	// Before the controllers start: the garbage collector looks for new kinds only every 30 seconds.
	crds := envtest.CRDInstallOptions{Paths: opts.CRDs, ErrorIfPathMissing: true, MaxTime: time.Minute}
	if _, err := envtest.InstallCRDs(c.Config, crds); err != nil {
		return err
	}
	if len(opts.Controllers) > 0 {
		c.controllers, err = startServer(c.dir, "kube-controller-manager",
			"--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(opts.Controllers, ","),
			"--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500")
	}
	return err
}

func (c *Cluster) waitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	clients, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	for {
		_, err := clients.RESTClient().Get().AbsPath("/readyz").Timeout(5 * time.Second).DoRaw(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-c.etcd.process.Done():
			return c.etcd.failure(c.etcd.process.Wait())
		case <-c.apiServer.process.Done():
			return c.apiServer.failure(c.apiServer.process.Wait())
		case <-ctx.Done():
			return c.apiServer.failure(errors.Join(ctx.Err(), err))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// RestartAPIServer kills kube-apiserver, starts it at the same address and waits until it is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.apiServer.kill()
	if err := c.apiServer.start(); err != nil {
		return err
	}
	return c.waitReady(ctx)
}

// Stop kills the servers and removes their files.
func (c *Cluster) Stop() {
	for _, s := range []*server{c.controllers, c.apiServer, c.etcd} {
		if s != nil {
			s.kill()
		}
	}
	_ = os.RemoveAll(c.dir) // A temporary folder.
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }
