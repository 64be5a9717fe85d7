package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/internal/test/testapi"
)

const (
	// users is how many of the driver's requests are in flight at once.
	users = 4
	poll  = 10 * time.Millisecond
	// finePoll is for a wait that is part of a measured latency.
	finePoll = time.Millisecond
	// patience is how long a step may make no progress.
	patience = 2 * time.Minute
)

// Driver plays the users of one operator, in one namespace.
type Driver struct {
	// Objects is how many Apps a step acts on.
	Objects int
	// Realistic selects labelled children and the 2 KB Deployment.
	Realistic bool
	// Parts, if positive, makes each App staged, with that many children of each kind.
	Parts int
	// Bystanders is how many objects Crowd creates.
	Bystanders int
	// Rest is how long an operator must start no pass for a step to be over.
	Rest time.Duration

	Namespace string
	Client    client.Client
	// apps follows the Apps through a watch, since polling for them would load the server under test.
	apps client.Reader
}

// NewDriver creates a namespace, and watches its Apps until ctx ends.
func NewDriver(ctx context.Context, cfg *rest.Config, objects int) (*Driver, error) {
	c, err := client.New(cfg, client.Options{Scheme: testapi.NewScheme()})
	if err != nil {
		return nil, err
	}
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "workload-"}}
	if err := c.Create(ctx, ns); err != nil {
		return nil, err
	}
	apps, err := cache.New(cfg, cache.Options{Scheme: c.Scheme(), Mapper: c.RESTMapper(), DefaultNamespaces: map[string]cache.Config{ns.Name: {}}})
	if err != nil {
		return nil, err
	}
	if _, err := apps.GetInformer(ctx, &testapi.App{}); err != nil {
		return nil, err
	}
	go func() { _ = apps.Start(ctx) }() // It fails only if started twice.
	if !apps.WaitForCacheSync(ctx) {
		return nil, fmt.Errorf("watching Apps: %w", ctx.Err())
	}
	return &Driver{Objects: objects, Rest: time.Second, Namespace: ns.Name, Client: client.WithFieldOwner(c, "user"), apps: apps}, nil
}

// Key names the i-th App and each of its children.
func (d *Driver) Key(i int) client.ObjectKey {
	return client.ObjectKey{Namespace: d.Namespace, Name: fmt.Sprintf("app-%05d", i)}
}

// Run takes op through one step, and returns what that cost once op is at rest again. It fails unless
// op stored the step's result for every App.
func (d *Driver) Run(ctx context.Context, op Operator, step Step) (Cost, error) {
	cost, err := d.run(ctx, op, step)
	if err != nil {
		return cost, fmt.Errorf("%s: %w", step.Name, err)
	}
	return cost, nil
}

func (d *Driver) run(ctx context.Context, op Operator, step Step) (Cost, error) {
	if step.restart {
		if err := op.Stop(); err != nil {
			return Cost{}, err
		}
	}
	if step.whileStopped != nil {
		if err := step.whileStopped(ctx, d); err != nil {
			return Cost{}, err
		}
	}
	started := time.Now()
	if step.restart {
		if err := op.Start(ctx); err != nil {
			return Cost{}, err
		}
	}
	if err := d.Act(ctx, step); err != nil {
		return Cost{}, err
	}
	if err := d.Await(ctx, step); err != nil {
		return Cost{}, err
	}
	// A step that asks for no write would otherwise be free for an operator that slept through it.
	for i, passes := 0, 0; i < d.Objects; i = passes {
		err := until(ctx, poll, func() (bool, error) {
			activity, err := op.Activity()
			passes = activity.Passes
			return passes > i, err
		})
		if err != nil {
			return Cost{}, fmt.Errorf("%d passes for %d Apps: %w", passes, d.Objects, err)
		}
		if passes < d.Objects {
			time.Sleep(5 * poll) // Each question costs the operator CPU time.
		}
	}
	elapsed := time.Since(started)
	cost, err := d.Settle(ctx, op)
	cost.Elapsed = elapsed
	return cost, err
}

// Act does the users' part of a step. It waits for the operator only in a step that goes one by one.
func (d *Driver) Act(ctx context.Context, step Step) error {
	switch {
	case step.act == nil:
		return nil
	case !step.oneByOne:
		return asUsers(d.Objects, func(i int) error { return step.act(ctx, d, d.Key(i)) })
	}
	for i := range d.Objects {
		if err := step.act(ctx, d, d.Key(i)); err != nil {
			return err
		}
		if err := until(ctx, finePoll, func() (bool, error) { return step.done(ctx, d, d.Key(i)) }); err != nil {
			return fmt.Errorf("waiting for %s: %w", d.Key(i), err)
		}
	}
	return nil
}

// asUsers shares n requests among the users.
func asUsers(n int, request func(i int) error) error {
	var wg sync.WaitGroup
	errs := make([]error, users)
	for user := range users {
		wg.Go(func() {
			for i := user; i < n && errs[user] == nil; i += users {
				errs[user] = request(i)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// Await waits until a step's result is stored for every App.
func (d *Driver) Await(ctx context.Context, step Step) error {
	for i := 0; i < d.Objects && step.done != nil; i++ {
		if err := until(ctx, poll, func() (bool, error) { return step.done(ctx, d, d.Key(i)) }); err != nil {
			return fmt.Errorf("waiting for %s: %w", d.Key(i), err)
		}
	}
	return nil
}

// Settle waits until op has been idle for Rest, and returns its cost since the last step.
func (d *Driver) Settle(ctx context.Context, op Operator) (Cost, error) {
	last := Activity{Passes: -1}
	for deadline := time.Now().Add(5 * patience); time.Now().Before(deadline); {
		now, err := op.Activity()
		if err != nil {
			return Cost{}, err
		}
		if now == last && now.Running == 0 {
			return op.Take()
		}
		last = now
		select {
		case <-ctx.Done():
			return Cost{}, ctx.Err()
		case <-time.After(d.Rest):
		}
	}
	return Cost{}, errors.New("the operator does not come to rest")
}

func until(ctx context.Context, interval time.Duration, condition func() (bool, error)) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(interval) {
		switch ok, err := condition(); {
		case ok || err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Now().After(deadline):
			return fmt.Errorf("no progress in %v", patience)
		}
	}
}
