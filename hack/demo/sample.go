package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	locustv2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
)

const patience = 3 * time.Minute

// runSample applies the sample, follows it to its end, checks its results against the target, and deletes it.
func (s *stage) runSample(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), locustv2.AddToScheme(scheme)); err != nil {
		return err
	}
	c, err := client.NewWithWatch(s.cluster.Config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}

	say("Applying %s", sample)
	if err := apply(ctx, c, s.samplePath()); err != nil {
		return err
	}
	test, err := follow(ctx, c)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, s.operatorLog())
	}
	if err := report(test, s.requests.Load()); err != nil {
		return err
	}

	say("Deleting the test, and waiting for its finalizer and the garbage collector")
	if err := c.Delete(ctx, test); err != nil {
		return err
	}
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var tests locustv2.LocustTestList
		var pods corev1.PodList
		err := errors.Join(c.List(ctx, &tests), c.List(ctx, &pods))
		return len(tests.Items)+len(pods.Items) == 0, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the test and its Pods to go: %w\n%s", err, s.operatorLog())
	}
	return nil
}

func apply(ctx context.Context, c client.Client, path string) error {
	manifest, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	for {
		var obj unstructured.Unstructured
		if err := decoder.Decode(&obj); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading %s: %w", sample, err)
		}
		obj.SetNamespace(metav1.NamespaceDefault)
		if err := c.Create(ctx, &obj, client.FieldValidation(metav1.FieldValidationStrict)); err != nil {
			return err
		}
	}
}

// follow prints each change in the cluster's one test, and returns it when it has finished.
func follow(ctx context.Context, c client.WithWatch) (*locustv2.LocustTest, error) {
	watcher, err := c.Watch(ctx, &locustv2.LocustTestList{})
	if err != nil {
		return nil, err
	}
	defer watcher.Stop()
	var last string
	for event := range watcher.ResultChan() {
		test, ok := event.Object.(*locustv2.LocustTest)
		if !ok || test.Status.Phase == "" {
			continue
		}
		status := test.Status
		finished := status.Phase == locustv2.PhaseSucceeded || status.Phase == locustv2.PhaseFailed
		line := string(status.Phase)
		if !finished && status.ConnectedWorkers > 0 {
			line += fmt.Sprintf(", %d of %d workers connected", status.ConnectedWorkers, status.ExpectedWorkers)
		}
		if line != last {
			say("Phase: %s", line)
			last = line
		}
		if finished {
			return test, nil
		}
	}
	return nil, errors.Join(errors.New("the watch ended before the test did"), ctx.Err())
}

// report prints the results, and is an error unless the test succeeded with the requests that the target counted.
func report(test *locustv2.LocustTest, counted int64) error {
	status := test.Status
	fmt.Printf("\nFrom the status of LocustTest %s:\n  Phase      %s\n", test.Name, status.Phase)
	if v := status.Verdict; v != nil {
		fmt.Printf("  Verdict    %s: %s\n", v.Reason, v.Message)
	}
	results := status.Results
	if results == nil {
		return errors.New("the test has no results")
	}
	fmt.Printf("  Requests   %d (the target counted %d)\n  Failures   %d\n  Latency    p50 %d ms, p95 %d ms, p99 %d ms\n\n",
		results.Requests, counted, results.Failures, results.P50Ms, results.P95Ms, results.P99Ms)
	switch {
	case status.Phase != locustv2.PhaseSucceeded:
		return errors.New("the test failed")
	case results.Requests != counted:
		return errors.New("the status and the target disagree on the number of requests")
	}
	return nil
}
