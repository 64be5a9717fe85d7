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

func machine() string {
	return fmt.Sprintf("%s, %d cores, %s %s/%s. Load average before the run: %s.\n",
		processor(), runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH, loadAverage())
}

func requestTable(s series) string {
	if len(s) == 0 {
		return ""
	}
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

	header := []string{s.title("Requests per App")}
	for _, c := range s {
		header = append(header, c.name)
	}
	return markdown(header, rows)
}

// figureTable has a row for each operator, then our ratios to each of the others, and then the growth since a smaller series.
func figureTable(title string, figures []figure, s, smaller series) string {
	if len(s) == 0 {
		return ""
	}
	var rows [][]string
	add := func(name string, cell func(figure) string) {
		row := []string{name}
		for _, f := range figures {
			row = append(row, cell(f))
		}
		rows = append(rows, row)
	}
	for _, c := range s {
		add(c.name, c.medianAndRange)
	}
	ratio := func(name string, a, b column) {
		add(name, func(f figure) string {
			if b.median(f) == 0 {
				return ""
			}
			return fmt.Sprintf("%.2f", a.median(f)/b.median(f))
		})
	}
	for _, a := range s.of(ours) {
		for _, b := range s.of(others) {
			ratio(a.name+" ÷ "+b.name, a, b)
		}
	}
	for _, before := range smaller {
		for _, c := range s.of([]rival{{name: before.name}}) {
			ratio(fmt.Sprintf("%s ÷ itself at %d", c.name, before.rounds[0].objects), c, before)
		}
	}
	header := []string{s.title(title)}
	for _, f := range figures {
		header = append(header, f.name)
	}
	return markdown(header, rows)
}

func (s series) title(what string) string {
	first := s[0].rounds[0]
	return fmt.Sprintf("%s; %d Apps, kube-apiserver %s", what, first.objects, first.serverVersion)
}

func (c column) medianAndRange(f figure) string {
	values := c.sorted(f)
	least, most := digits(values[0]), digits(values[len(values)-1])
	if least == most {
		return least
	}
	return fmt.Sprintf("%s (%s to %s)", digits(c.median(f)), least, most)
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
	return b.String() + "\n"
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
