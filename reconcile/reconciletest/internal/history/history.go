// Package history tells the story of a run, with a line for each step, pass and write.
package history

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// maxLines bounds the story of a run that never settles.
const maxLines = 200

// entry is a line, or a pass with its writes.
type entry struct {
	lines  []string
	times  int
	isStep bool
}

// History is safe for concurrent use, and its zero value is ready.
type History struct {
	mu      sync.Mutex
	entries []entry
	inPass  bool
	fault   *int // the entry in which the fault struck
}

// Add adds a line, to the current pass if there is one.
func (h *History) Add(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.add(fmt.Sprintf(format, args...))
}

func (h *History) add(line string) {
	if h.inPass {
		h.last().lines = append(h.last().lines, "  "+line)
		return
	}
	h.entries = append(h.entries, entry{lines: []string{line}})
}

func (h *History) last() *entry { return &h.entries[len(h.entries)-1] }

// Step adds the line that begins a step.
func (h *History) Step(title string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.add(title)
	h.last().isStep = !h.inPass
}

// Fault adds the line of the run's fault.
func (h *History) Fault(story string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.add("FAULT: " + story)
	at := len(h.entries) - 1
	h.fault = &at
}

// BeginPass starts a pass, to which lines are added until EndPass.
func (h *History) BeginPass(title string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.entries, h.inPass = append(h.entries, entry{lines: []string{title}, times: 1}), true
}

// EndPass puts a pass without writes on one line, and only counts one that repeats the pass before.
func (h *History) EndPass(ending string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.inPass = false
	pass := h.last()
	if len(pass.lines) > 1 {
		pass.lines = append(pass.lines, "  it "+ending)
	} else {
		pass.lines[0] += " writes nothing and " + ending
	}
	if n := len(h.entries); n > 1 && h.entries[n-2].isRepeatedBy(*pass) {
		h.entries = h.entries[:n-1]
		h.last().times++
	}
}

// isRepeatedBy disregards the delay that a pass asks for, which grows.
func (e entry) isRepeatedBy(pass entry) bool {
	withoutDelay := func(e entry) string { return strings.TrimRight(strings.Join(e.lines, "\n"), "0123456789.hms") }
	return withoutDelay(e) == withoutDelay(pass)
}

// Lines tells everything since the start of the step in which the fault struck, or of the run if none did.
func (h *History) Lines() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var lines []string
	for i, e := range h.entries {
		if beforeFault := h.fault != nil && i <= *h.fault; beforeFault && e.isStep {
			lines = nil
		}
		lines = append(lines, e.lines...)
		if e.times > 1 {
			lines[len(lines)-len(e.lines)] += fmt.Sprintf(" (%d times)", e.times)
		}
	}
	if extra := len(lines) - maxLines; extra > 0 {
		return slices.Concat(lines[:maxLines/2], []string{fmt.Sprintf("... %d lines ...", extra)}, lines[len(lines)-maxLines/2:])
	}
	return lines
}
