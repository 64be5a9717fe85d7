package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/reconcilekit/reconcilekit/internal/test/floor/workload"
)

// report is a whole run. A series that was not asked for is empty.
type report struct {
	counted, timed, scaled series
	// load is the machine's load average before the run.
	load string
}

func (r report) String() string {
	all := slices.Concat(r.counted, r.timed)
	if len(all) == 0 {
		return ""
	}
	parts := []string{fmt.Sprintf("%s, %d cores, %s %s/%s, kube-apiserver %s. Load average before the run: %s.\n",
		processor(), runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH, all[0].rounds[0].serverVersion, r.load)}
	if len(r.counted) > 0 {
		parts = append(parts, requestTable(r.counted))
	}
	if len(r.timed) > 0 {
		parts = append(parts, timeTable(r.timed, nil))
	}
	if len(r.scaled) > 0 {
		parts = append(parts, timeTable(r.scaled, r.timed))
	}
	return strings.Join(parts, "\n")
}

func requestTable(s series) string {
	var rows [][]string
	add := func(name string, cell func(result) string) {
		row := []string{name}
		for _, c := range s {
			row = append(row, cell(c.rounds[0]))
		}
		rows = append(rows, row)
	}
	count := func(f figure) {
		add(f.name, func(r result) string { return strconv.FormatFloat(math.Round(f.of(r)*100)/100, 'f', -1, 64) })
	}
	for _, step := range life {
		count(perObject(step.Name, step, requests))
	}
	add("the dropped key is removed", func(r result) string {
		if r.keepsDroppedKey {
			return "no"
		}
		return "yes"
	})
	add("409 replies, in all", func(r result) string {
		conflicts := 0
		for _, step := range r.steps {
			conflicts += step.Conflicts
		}
		return strconv.Itoa(conflicts)
	})
	count(perObject("handler calls per create", workload.Create, handled))
	count(perObject("handler calls per spec change", workload.ChangeSpec, handled))

	header := []string{fmt.Sprintf("Requests per App, at %d Apps", s[0].rounds[0].objects)}
	for _, c := range s {
		header = append(header, c.name)
	}
	return markdown(header, rows)
}

// timeTable shows each figure, reconcilekit's ratio to each rival, and the growth since a smaller series.
func timeTable(s, smaller series) string {
	header, rows := []string{fmt.Sprintf("%d Apps", s[0].rounds[0].objects)}, make([][]string, len(timedFigures))
	for i, f := range timedFigures {
		rows[i] = []string{f.name}
	}
	add := func(name string, cell func(figure) string) {
		header = append(header, name)
		for i, f := range timedFigures {
			rows[i] = append(rows[i], cell(f))
		}
	}
	for _, c := range s {
		add(c.name, func(f figure) string {
			values := c.sorted(f)
			if len(values) == 1 {
				return digits(values[0])
			}
			return fmt.Sprintf("%s (%s to %s)", digits(c.median(f)), digits(values[0]), digits(values[len(values)-1]))
		})
	}
	ratio := func(name string, a, b column) {
		add(name, func(f figure) string { return fmt.Sprintf("%.2f", a.median(f)/b.median(f)) })
	}
	if ours, ok := s.find(kit); ok {
		for _, c := range s {
			if c.name != kit.name {
				ratio("÷ "+c.name, ours, c)
			}
		}
	}
	for _, before := range smaller {
		if c, ok := s.find(rival{name: before.name}); ok {
			ratio(fmt.Sprintf("%s ÷ itself at %d", c.name, before.rounds[0].objects), c, before)
		}
	}
	return markdown(header, rows)
}

// digits shows three significant digits, and never an exponent.
func digits(v float64) string {
	decimals := 0
	for limit := 100.0; math.Abs(v) < limit && decimals < 3; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

func markdown(header []string, rows [][]string) string {
	var b strings.Builder
	for _, row := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows) {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return b.String()
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Only Linux has it.
	_, rest, _ := strings.Cut(string(info), "model name\t: ")
	name, _, _ := strings.Cut(rest, "\n")
	return cmp.Or(name, "Unknown processor")
}

func loadAverage() string {
	loads, _ := os.ReadFile("/proc/loadavg") // Only Linux has it.
	load, _, _ := strings.Cut(string(loads), " ")
	return cmp.Or(load, "unknown")
}
