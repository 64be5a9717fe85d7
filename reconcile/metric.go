package reconcile

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/reconcilekit/reconcilekit/internal/metric"
)

func registerOutcomes() (*prometheus.CounterVec, error) {
	return metric.Counter("reconcile_outcomes_total", "Reconcile passes, by the class and the reason of their outcome.",
		"controller", "class", "reason")
}

func (l *Loop[T]) count(o Outcome) {
	l.outcomes.WithLabelValues(l.opts.Name, string(o.Class), o.Reason).Inc()
}
