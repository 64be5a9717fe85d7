// Package goroutines tells from stack traces what client-go's informers are doing. They have no way to ask whether an
// event has reached its handlers: it passes through several goroutines, with unbounded buffers between them.
package goroutines

import (
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

const (
	informerFrame = "k8s.io/client-go/tools/cache."
	decoderFrame  = "k8s.io/apimachinery/pkg/watch."
	// startingFrame is all that shows of an informer's goroutine that has not run yet.
	startingFrame = "k8s.io/apimachinery/pkg/util/wait.(*Group).Start"
	requestFrame  = "k8s.io/client-go/rest.(*Request)."
)

// InInformer reports whether the caller runs on a goroutine of an informer.
func InInformer() bool { return strings.Contains(string(debug.Stack()), informerFrame) }

// InformersAreIdle reports whether every informer of the program is waiting for its next event. It stops the world
// for a moment, so no event can slip from a goroutine not yet looked at to one that has been.
func InformersAreIdle() bool {
	for size := 1 << 18; ; size *= 4 {
		traces := make([]byte, size)
		if n := runtime.Stack(traces, true); n < size {
			return !slices.ContainsFunc(strings.Split(string(traces[:n]), "\n\n"), isBusyInformer)
		}
	}
}

func isBusyInformer(trace string) bool {
	has := func(frame string) bool { return strings.Contains(trace, frame) }
	if !has(informerFrame) && !has(decoderFrame) && !has(startingFrame) {
		return false
	}
	return has(requestFrame) || !isWaiting(trace)
}

// isWaiting reads the state in a trace's first line, as in "goroutine 7 [select, 2 minutes]:". A goroutine that
// wants a mutex is not waiting in this sense, since it goes on with no new event.
func isWaiting(trace string) bool {
	_, state, _ := strings.Cut(trace, "[")
	waits := []string{"select", "chan ", "IO wait", "sync.Cond.Wait", "sync.WaitGroup.Wait"}
	return slices.ContainsFunc(waits, func(wait string) bool { return strings.HasPrefix(state, wait) })
}
