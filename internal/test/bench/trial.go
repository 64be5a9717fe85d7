package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
	"github.com/reconcilekit/reconcilekit/internal/test/testcluster"
)

// maxSecrets bounds the Secrets of a trial, so that a look-up's cost is measured on the same number of
// events whatever the number of Apps.
const maxSecrets = 1000

// trial takes one operator through some steps.
type trial struct {
	rival     rival
	objects   int
	steps     []workload.Step
	realistic bool
	// strip keeps managedFields out of the cache of a rival. reconcilekit reads them, so it keeps them.
	strip     bool
	lag, rest time.Duration
	profiles  string
	// shared is a control plane that others use too. If it is nil, the trial starts its own.
	shared *testcluster.Cluster
}

// result is what a trial measured.
type result struct {
	objects int
	// idle is the operator before it has any App.
	idle workload.Cost
	// steps are by name.
	steps map[string]measured
	// keepsDroppedKey means that the ConfigMap was still wrong after workload.DropKey.
	keepsDroppedKey bool
	serverVersion   string
}

// measured is the cost of a step that acted on this many objects.
type measured struct {
	workload.Cost
	objects float64
}

func (t trial) run(ctx context.Context) (result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cluster := t.shared
	if cluster == nil {
		var err error
		if cluster, err = testcluster.Start(ctx, testcluster.Options{CRDs: testapi.CRDs()}); err != nil {
			return result{}, err
		}
		defer func() {
			cancel() // Or the driver's watch would complain of the server's end.
			cluster.Stop()
		}()
	}
	driver, err := workload.NewDriver(ctx, cluster.Config, t.objects)
	if err != nil {
		return result{}, err
	}
	driver.Realistic, driver.Rest = t.realistic, t.rest+t.lag
	server, err := kubernetes.NewForConfig(cluster.Config)
	if err != nil {
		return result{}, err
	}
	version, err := server.ServerVersion()
	if err != nil {
		return result{}, err
	}
	operator := &subprocess{server: server, config: childConfig{Rival: t.rival.name, Kubeconfig: cluster.Kubeconfig, Lag: t.lag, Profiles: t.profiles}}
	operator.config.Strip = t.strip && t.rival.name != kit.name
	if t.shared != nil {
		operator.config.Namespace = driver.Namespace
	}
	profiled := make(chan error, 1)
	go func() { profiled <- t.profileServer(ctx, server) }()
	r, err := t.measure(ctx, driver, operator)
	if err = errors.Join(err, operator.Stop(), <-profiled); err != nil {
		return result{}, fmt.Errorf("%s: %w", t.rival.name, err)
	}
	r.serverVersion = version.GitVersion
	return r, nil
}

// profileServer saves the API server's CPU profile of the trial's first 20 seconds, if profiles are asked for.
func (t trial) profileServer(ctx context.Context, server kubernetes.Interface) error {
	if t.profiles == "" {
		return nil
	}
	data, err := server.Discovery().RESTClient().Get().AbsPath("/debug/pprof/profile").Param("seconds", "20").DoRaw(ctx)
	if err != nil {
		return fmt.Errorf("profiling the API server: %w", err)
	}
	return os.WriteFile(profileName(t.profiles, t.rival.name)+"-server.prof", data, 0o600)
}

func (t trial) measure(ctx context.Context, driver *workload.Driver, operator workload.Operator) (r result, err error) {
	r = result{objects: t.objects, steps: map[string]measured{}}
	if err := operator.Start(ctx); err != nil {
		return r, err
	}
	if r.idle, err = driver.Settle(ctx, operator); err != nil {
		return r, err
	}
	for _, step := range t.steps {
		if driver.Objects = t.objects; step.Name == workload.TouchSecret.Name {
			driver.Objects = min(t.objects, maxSecrets)
		}
		cost, err := driver.Run(ctx, operator, step)
		if err != nil {
			return r, err
		}
		r.steps[step.Name] = measured{cost, float64(driver.Objects)}
		if step.Name == workload.Delete.Name {
			continue
		}
		// No rival may be cheap by leaving work undone. The last App is the likeliest to show that.
		wrong, err := driver.Wrong(ctx, driver.Objects-1)
		switch {
		case err != nil:
			return r, err
		case step.Name == workload.DropKey.Name && slices.Equal(wrong, []string{"ConfigMap"}):
			r.keepsDroppedKey = true
		case len(wrong) > 0:
			return r, fmt.Errorf("%s: these children are not as the App asks: %q", step.Name, wrong)
		}
	}
	return r, nil
}
