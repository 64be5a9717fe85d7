package ownership

import (
	"fmt"
	"strings"

	"github.com/reconcilekit/reconcilekit/internal/outcome"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
	"github.com/reconcilekit/reconcilekit/ownership/internal/readiness"
)

// Report says which children are not ready, or not gone, after a Sync or Prune that returned no error.
// The zero value has nothing to wait for.
type Report struct {
	failed, pending []finding
}

type finding struct {
	child kinds.Key
	err   error
}

// add notes a child's readiness. nil means ready.
func (r *Report) add(child kinds.Key, err error) {
	switch outcome.Classify(err).Class {
	case outcome.ClassDone:
	case outcome.ClassBlocked, outcome.ClassTerminal:
		r.failed = append(r.failed, finding{child, err})
	default:
		r.pending = append(r.pending, finding{child, err})
	}
}

// Err returns nil when every child is ready and every pruned one is gone. If a child has failed, the
// error classifies as Blocked, with the reason ChildFailed; otherwise as a Wait, with the reason
// ChildNotReady. It names the first ten such children and wraps their errors.
func (r Report) Err() error {
	switch {
	case len(r.failed) > 0:
		return outcome.Blocked(readiness.ReasonFailed, &findings{r.failed})
	case len(r.pending) > 0:
		return outcome.Wait(readiness.ReasonNotReady, "waiting for %w", &findings{r.pending})
	}
	return nil
}

type findings struct{ all []finding }

const maxNamed = 10

func (fs *findings) Error() string {
	var parts []string
	for _, f := range fs.all[:min(len(fs.all), maxNamed)] {
		parts = append(parts, fmt.Sprintf("%s: %v", f.child, f.err))
	}
	if len(fs.all) > maxNamed {
		parts = append(parts, fmt.Sprintf("and %d more", len(fs.all)-maxNamed))
	}
	return strings.Join(parts, "; ")
}

func (fs *findings) Unwrap() []error {
	errs := make([]error, len(fs.all))
	for i, f := range fs.all {
		errs[i] = f.err
	}
	return errs
}
