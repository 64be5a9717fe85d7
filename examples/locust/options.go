package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/controller"
	"github.com/reconcilekit/reconcilekit/examples/locust/internal/resources"
	"github.com/reconcilekit/reconcilekit/ownership"
)

// off is the address of a server that is not started.
const off = "0"

// options are the operator's flags.
type options struct {
	installCRD, leaderElect                      bool
	metricsAddress, probeAddress, webhookAddress string
	webhookCertDir, leaseNamespace, leaseName    string
	namespaces, selector                         string
	concurrency, burst                           int
	qps                                          float64
	shutdownTimeout                              time.Duration
	log                                          zap.Options
}

func (o *options) bind(f *flag.FlagSet) {
	f.BoolVar(&o.installCRD, "install-crd", false, "Install or upgrade the LocustTest CRD before starting. Another operator's is never overwritten.")
	f.StringVar(&o.metricsAddress, "metrics-bind-address", off, "Address for metrics over HTTP, such as :8080; 0 for none.")
	f.StringVar(&o.probeAddress, "health-probe-bind-address", off, "Address for /healthz and /readyz, such as :8081; 0 for none.")
	f.StringVar(&o.webhookAddress, "webhook-bind-address", off, "Address for the v1 conversion webhook, such as :9443; 0 for none.")
	f.StringVar(&o.webhookCertDir, "webhook-cert-dir", "", "Folder with the webhook's tls.crt and tls.key.")
	f.BoolVar(&o.leaderElect, "leader-elect", false, "Act only while holding a Lease. Standbys keep their caches warm.")
	f.StringVar(&o.leaseNamespace, "leader-election-namespace", "", "Namespace of the Lease (default: the Pod's own).")
	f.StringVar(&o.leaseName, "leader-election-id", "", "Name of the Lease (default: one for each combination of --namespaces and --selector).")
	f.StringVar(&o.namespaces, "namespaces", "", "Namespaces to watch, separated by commas (default: all).")
	f.StringVar(&o.selector, "selector", "", "Label selector of the LocustTests to run (default: all).")
	f.IntVar(&o.concurrency, "concurrency", 4, "How many LocustTests are reconciled at once. It does not limit how many run.")
	f.Float64Var(&o.qps, "kube-api-qps", 0, "Requests a second to the API server; 0 leaves the limit to the server.")
	f.IntVar(&o.burst, "kube-api-burst", 30, "Burst of requests above --kube-api-qps.")
	f.DurationVar(&o.shutdownTimeout, "graceful-shutdown-timeout", 20*time.Second, "How long to wait for passes under way at shutdown. Running tests go on.")
	o.log.BindFlags(f)
}

// manager checks the flags and turns them into the manager's options.
func (o *options) manager() (ctrl.Options, error) {
	if o.concurrency < 1 || o.burst < 1 || o.qps < 0 {
		return ctrl.Options{}, errors.New("--concurrency and --kube-api-burst must be at least 1, and --kube-api-qps at least 0")
	}
	caches, shard, err := o.cache()
	if err != nil {
		return ctrl.Options{}, err
	}
	opts := ctrl.Options{
		Cache: caches,
		// The operator's own ConfigMaps are read live, so that no cache holds the content of others.
		Client:                        client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.ConfigMap{}}}},
		Controller:                    config.Controller{MaxConcurrentReconciles: o.concurrency, EnableWarmup: ptr.To(true)},
		Metrics:                       metricsserver.Options{BindAddress: cmp.Or(o.metricsAddress, off)},
		HealthProbeBindAddress:        o.probeAddress,
		GracefulShutdownTimeout:       &o.shutdownTimeout,
		LeaderElection:                o.leaderElect,
		LeaderElectionNamespace:       o.leaseNamespace,
		LeaderElectionID:              cmp.Or(o.leaseName, fmt.Sprintf("locust-operator-%.4x", sha256.Sum256([]byte(shard)))),
		LeaderElectionReleaseOnCancel: true,
	}
	if o.webhookAddress != off {
		host, portText, _ := net.SplitHostPort(o.webhookAddress)
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil {
			return ctrl.Options{}, fmt.Errorf("--webhook-bind-address: %q is not of the form [host]:port", o.webhookAddress)
		}
		opts.WebhookServer = webhook.NewServer(webhook.Options{Host: host, Port: int(port), CertDir: o.webhookCertDir})
	}
	return opts, nil
}

// cache limits the caches to this instance's tests and the operator's own
// children. shard is the same text for instances that run the same tests.
func (o *options) cache() (opts cache.Options, shard string, err error) {
	tests, err := labels.Parse(o.selector)
	if err != nil {
		return opts, "", fmt.Errorf("--selector: %w", err)
	}
	ours, err := labels.Parse(resources.UIDLabel)
	if err != nil {
		return opts, "", err
	}
	opts.ByObject = map[client.Object]cache.ByObject{
		&v2.LocustTest{}:    {Label: tests},
		&batchv1.Job{}:      ownership.ChildCache(controller.Name),
		&corev1.Service{}:   ownership.ChildCache(controller.Name),
		&corev1.Pod{}:       {Label: ours, Transform: cache.TransformStripManagedFields()},
		&corev1.ConfigMap{}: {Transform: stripAnnotations},
		&corev1.Secret{}:    {Transform: stripAnnotations},
	}
	if o.namespaces != "" {
		opts.DefaultNamespaces = map[string]cache.Config{}
		for name := range strings.SplitSeq(o.namespaces, ",") {
			if name = strings.TrimSpace(name); validation.IsDNS1123Label(name) != nil {
				return opts, "", fmt.Errorf("--namespaces: %q is not the name of a namespace", name)
			}
			opts.DefaultNamespaces[name] = cache.Config{}
		}
	}
	return opts, fmt.Sprint(slices.Sorted(maps.Keys(opts.DefaultNamespaces)), tests), nil
}

// stripAnnotations drops what metadata can hold of content: kubectl apply copies all of it into an annotation.
func stripAnnotations(in any) (any, error) {
	if obj, ok := in.(metav1.Object); ok {
		obj.SetAnnotations(nil)
		obj.SetManagedFields(nil)
	}
	return in, nil
}
