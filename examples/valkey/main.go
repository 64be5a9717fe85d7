// Command valkey is an operator that runs Valkey servers. It runs against the current kubeconfig.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	v1 "github.com/reconcilekit/reconcilekit/examples/valkey/api/v1"
	"github.com/reconcilekit/reconcilekit/examples/valkey/internal/controller"
	"github.com/reconcilekit/reconcilekit/examples/valkey/internal/resources"
	"github.com/reconcilekit/reconcilekit/ownership"
)

func main() {
	metricsAddress := flag.String("metrics-bind-address", "0", "where to serve metrics; 0 turns them off")
	var logging zap.Options
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))
	klog.SetLogger(ctrl.Log)

	if err := run(ctrl.SetupSignalHandler(), *metricsAddress); err != nil {
		fmt.Fprintln(os.Stderr, "valkey:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, metricsAddress string) error {
	cfg, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("no cluster is configured; set KUBECONFIG: %w", err)
	}
	options, err := managerOptions()
	if err != nil {
		return err
	}
	options.Metrics.BindAddress = metricsAddress
	mgr, err := ctrl.NewManager(cfg, options)
	if err != nil {
		return fmt.Errorf("connecting to the cluster at %s: %w", cfg.Host, err)
	}
	// The manager would wait two minutes for a missing CRD.
	_, err = mgr.GetRESTMapper().RESTMapping(v1.GroupVersion.WithKind("Valkey").GroupKind(), v1.GroupVersion.Version)
	if meta.IsNoMatchError(err) {
		return errors.New("the cluster has no Valkey CRD; run `kubectl apply -f examples/valkey/config/crd/bases`")
	} else if err != nil {
		return err
	}
	if err := controller.Setup(mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// managerOptions cache only the operator's own children, and not every Secret of the cluster.
func managerOptions() (ctrl.Options, error) {
	options := ctrl.Options{Scheme: runtime.NewScheme()}
	options.Cache.ByObject = map[client.Object]cache.ByObject{}
	for _, kind := range resources.Kinds() {
		options.Cache.ByObject[kind] = ownership.ChildCache(resources.Manager)
	}
	return options, errors.Join(clientgoscheme.AddToScheme(options.Scheme), v1.AddToScheme(options.Scheme))
}
