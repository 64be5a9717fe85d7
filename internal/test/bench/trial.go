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
	rival   rival
	objects int
	// steps may hold a name several times. Each time is then a round of that step.
	steps             []workload.Step
	realistic         bool
	parts, bystanders int
	lag, delay, rest  time.Duration
	profiles          string
	// shared is a control plane that others use too. If it is nil, the trial starts its own.
	shared *testcluster.Cluster
}

// result is what a trial measured in one round.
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

func (t trial) run(ctx context.Context) ([]result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cluster := t.shared
	if cluster == nil {
		var err error
		if cluster, err = testcluster.Start(ctx, testcluster.Options{CRDs: testapi.CRDs()}); err != nil {
			return nil, err
		}
		defer func() {
			cancel() // Or the driver's watch would complain of the server's end.
			cluster.Stop()
		}()
	}
	driver, err := workload.NewDriver(ctx, cluster.Config, t.objects)
	if err != nil {
		return nil, err
	}
	driver.Realistic, driver.Rest = t.realistic, t.rest+t.lag
	driver.Parts, driver.Bystanders = t.parts, t.bystanders
	server, err := kubernetes.NewForConfig(cluster.Config)
	if err != nil {
		return nil, err
	}
	version, err := server.ServerVersion()
	if err != nil {
		return nil, err
	}
	operator := &subprocess{server: server, config: childConfig{
		Rival: t.rival.name, Kubeconfig: cluster.Kubeconfig, Lag: t.lag, Delay: t.delay, Profiles: t.profiles,
	}}
	if t.shared != nil {
		operator.config.Namespace = driver.Namespace
	}
	profiled := make(chan error, 1)
	go func() { profiled <- t.profileServer(ctx, server) }()
	rounds, err := t.measure(ctx, driver, operator)
	if err = errors.Join(err, operator.Stop(), <-profiled); err != nil {
		return nil, fmt.Errorf("%s: %w", t.rival.name, err)
	}
	rounds[0].serverVersion = version.GitVersion
	return rounds, nil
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

func (t trial) measure(ctx context.Context, driver *workload.Driver, operator workload.Operator) (rounds []result, err error) {
	if err := operator.Start(ctx); err != nil {
		return nil, err
	}
	idle, err := driver.Settle(ctx, operator)
	if err != nil {
		return nil, err
	}
	timesRun := map[string]int{}
	for _, step := range t.steps {
		driver.Objects = t.objects
		if step.Name == workload.TouchSecret.Name {
			driver.Objects = min(t.objects, maxSecrets)
		}
		cost, err := driver.Run(ctx, operator, step)
		if err != nil {
			return nil, err
		}
		round := timesRun[step.Name]
		timesRun[step.Name]++
		if round == len(rounds) {
			rounds = append(rounds, result{objects: t.objects, idle: idle, steps: map[string]measured{}})
		}
		r := &rounds[round]
		r.steps[step.Name] = measured{cost, float64(driver.Objects)}
		if step.Name == workload.Delete.Name {
			continue
		}
		// No rival may be cheap by leaving work undone. The last App is the likeliest to show that.
		wrong, err := driver.Wrong(ctx, driver.Objects-1)
		switch {
		case err != nil:
			return nil, err
		case step.Name == workload.DropKey.Name && slices.Equal(wrong, []string{"ConfigMap"}):
			r.keepsDroppedKey = true
		case len(wrong) > 0:
			return nil, fmt.Errorf("%s: these children are not as the App asks: %q", step.Name, wrong)
		}
	}
	return rounds, nil
}
