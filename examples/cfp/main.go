// Command cfp is an operator that keeps Speakers and Proposals in step with a call-for-proposals HTTP API. It runs
// against the current kubeconfig, and also serves that API unless it is given the address of one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	cfpv1 "github.com/reconcilekit/reconcilekit/examples/cfp/api/v1"
	"github.com/reconcilekit/reconcilekit/examples/cfp/internal/cfpapi"
	"github.com/reconcilekit/reconcilekit/examples/cfp/internal/controller"
)

type options struct {
	apiURL, apiAddress, dataDir, metricsAddress string
	resync                                      time.Duration
	// controllers has no flag. Tests set it, to use the controllers' names more than once in a process.
	controllers config.Controller
}

func main() {
	var o options
	flag.StringVar(&o.apiURL, "api-url", "", "a CFP API that is already running; by default this process serves one")
	flag.StringVar(&o.apiAddress, "api-bind-address", "127.0.0.1:8090", "where to serve the CFP API, which has no authentication")
	flag.StringVar(&o.dataDir, "data-dir", "", "where the served API keeps its records (default reconcilekit-cfp in the user's cache folder)")
	flag.StringVar(&o.metricsAddress, "metrics-bind-address", "0", "where to serve metrics; 0 turns them off")
	flag.DurationVar(&o.resync, "resync", time.Minute, "how often to look for records that were changed remotely; 0 turns it off")
	var logging zap.Options
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))

	if err := run(ctrl.SetupSignalHandler(), o); err != nil {
		fmt.Fprintln(os.Stderr, "cfp:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	// Without a host the API, which has no authentication, would listen on every interface.
	if host, _, _ := net.SplitHostPort(o.apiAddress); o.apiURL == "" && host == "" {
		return fmt.Errorf("--api-bind-address is %q, but needs a host and a port, such as 127.0.0.1:8090", o.apiAddress)
	}
	mgr, err := newManager(o)
	if err != nil {
		return err
	}
	if o.apiURL == "" {
		server, err := serveAPI(o)
		if err != nil {
			return fmt.Errorf("serving the CFP API: %w", err)
		}
		defer func() { _ = server.Close() }()
		o.apiURL = "http://" + server.Addr
	}
	api, err := cfpapi.NewClient(o.apiURL)
	if err != nil {
		return err
	}
	if err := errors.Join(
		(&controller.SpeakerReconciler{Client: mgr.GetClient(), API: api, Resync: o.resync}).SetupWithManager(mgr),
		(&controller.ProposalReconciler{Client: mgr.GetClient(), API: api, Resync: o.resync}).SetupWithManager(mgr),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// newManager checks for a cluster and the CRDs, which a manager would otherwise wait two minutes for.
func newManager(o options) (ctrl.Manager, error) {
	cfg, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("no cluster is configured; set KUBECONFIG (`make cluster` starts one): %w", err)
	}
	scheme := runtime.NewScheme()
	if err := cfpv1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: o.metricsAddress}, Controller: o.controllers,
	})
	if err != nil {
		return nil, err
	}
	for _, kind := range []string{"Speaker", "Proposal"} {
		_, err := mgr.GetRESTMapper().RESTMapping(cfpv1.GroupVersion.WithKind(kind).GroupKind(), cfpv1.GroupVersion.Version)
		if meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("the cluster has no %s CRD; run `kubectl apply -f examples/cfp/config/crd/bases`", kind)
		} else if err != nil {
			return nil, fmt.Errorf("cannot reach the cluster at %s: %w", cfg.Host, err)
		}
	}
	return mgr, nil
}

func serveAPI(o options) (*http.Server, error) {
	if o.dataDir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("set --data-dir: %w", err)
		}
		o.dataDir = filepath.Join(cache, "reconcilekit-cfp")
	}
	handler, err := cfpapi.NewServer(o.dataDir)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", o.apiAddress)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Addr: listener.Addr().String(), Handler: handler, ReadTimeout: 10 * time.Second}
	ctrl.Log.Info("Serving the CFP API", "address", server.Addr, "records", o.dataDir)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			ctrl.Log.Error(err, "The CFP API stopped")
		}
	}()
	return server, nil
}
