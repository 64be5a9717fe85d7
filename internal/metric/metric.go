// Package metric registers the library's metrics with controller-runtime's registry.
package metric

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Counter returns the counter of that name, which all controllers of a process share.
func Counter(name, help string, labels ...string) (*prometheus.CounterVec, error) {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	err := metrics.Registry.Register(counter)
	if already := (prometheus.AlreadyRegisteredError{}); errors.As(err, &already) {
		if shared, ok := already.ExistingCollector.(*prometheus.CounterVec); ok {
			return shared, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	return counter, nil
}
