package locust

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
)

// Hook is the source of a locustfile that is loaded last. On the master it keeps
// the deadlines and writes a Summary as the termination message.
//
//go:embed hook.py
var Hook string

// Folders is the source of a locustfile that has to be loaded first if another
// is a folder. It needs the files as one argument after "--locustfile".
//
//go:embed folders.py
var Folders string

// Secrets says where in the master's container Hook finds the values that it must keep out of a Summary.
type Secrets struct {
	Variables []string
	// Paths are files or folders. If one cannot be read, Hook leaves out an exception's whole text.
	Paths []string
}

// HookEnv returns the variables that Hook reads.
func HookEnv(startSeconds, runSeconds int64, secrets Secrets) []corev1.EnvVar {
	return []corev1.EnvVar{
		{Name: "LOTEST_SUMMARY_PATH", Value: corev1.TerminationMessagePathDefault},
		{Name: "LOTEST_START_SECONDS", Value: strconv.FormatInt(startSeconds, 10)},
		{Name: "LOTEST_RUN_SECONDS", Value: strconv.FormatInt(runSeconds, 10)},
		{Name: "LOTEST_SECRET_VARIABLES", Value: strings.Join(secrets.Variables, " ")},
		{Name: "LOTEST_SECRET_PATHS", Value: strings.Join(secrets.Paths, ":")},
	}
}

// Ending is why the master ended.
type Ending string

// The endings that Hook reports.
const (
	Complete              Ending = "complete"
	Interrupted           Ending = "interrupted"
	Deadline              Ending = "deadline"
	WorkersLost           Ending = "workersLost"
	WorkersNeverConnected Ending = "workersNeverConnected"
	Unsupported           Ending = "unsupported"
)

// Summary is the master's account of a run.
type Summary struct {
	Ending Ending `json:"ending"`
	// Workers is how many had connected when the run began.
	Workers int32 `json:"workers"`
	// AllReported says that every worker sent its last report after the load had
	// stopped, so that losing one from then on takes nothing from the results.
	AllReported bool `json:"allReported"`
	// Problem says which Locust is Unsupported, or which reports could not be written.
	Problem string `json:"problem"`
	// ExitCodeSet says that the locustfile chose the exit code.
	ExitCodeSet bool `json:"exitCodeSet"`
	// Unhandled says that a load shape or an event listener raised on the master.
	// The exit code shows that only if no request failed.
	Unhandled bool `json:"unhandled"`
	// Exception is the end of the traceback that tasks raised most often.
	Exception string     `json:"exception"`
	Results   v2.Results `json:"results"`
}

// ParseSummary reads a termination message. It reports false for any other
// text, such as the end of the log of a master that never loaded Hook.
func ParseSummary(message string) (Summary, bool) {
	var s Summary
	if json.Unmarshal([]byte(message), &s) != nil || s.Ending == "" {
		return Summary{}, false
	}
	return s, true
}

// LogTail returns the last few lines of a log, where a traceback has its cause.
func LogTail(log string) string {
	// As Python exits, gevent adds a traceback of its own after the one that matters.
	log, _, _ = strings.Cut(log, "\nException ignored ")
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-6):], "\n")
}

var frameOrClass = regexp.MustCompile(`(?m)^  File "[^"\n]+", line \d+|^[\w.]+(?:Error|Exception)\b`)

// LogOutline is LogTail for a log that may hold a Secret. It keeps only a
// traceback's files, line numbers and exception classes.
func LogOutline(log string) string {
	outline := append(frameOrClass.FindAllString(LogTail(log), -1), "The Pod uses a Secret, so the rest is only in its log.")
	return strings.Join(outline, "\n")
}

// GaveUpConnecting reports whether a process ended because its master, or its
// workers within --expect-workers-max-wait, never answered. Bad options give the same codes.
func GaveUpConnecting(exitCode int32, log string) bool {
	workerGaveUp := exitCode == 255 && strings.Contains(log, "Failed to connect")
	masterGaveUp := exitCode == 1 && strings.Contains(log, "Gave up waiting for workers")
	return workerGaveUp || masterGaveUp
}

// ScriptFailed reports whether a process ended for a fault in its locustfile or
// options. A worker that leaves in mid-run with failures to report exits 1 too.
func ScriptFailed(exitCode int32, log string) bool {
	left := strings.Contains(log, "Shutting down (exit code 1)") && !strings.Contains(log, "Got quit message from master")
	killedOrNeverStarted := exitCode >= 128 && exitCode != 255
	return !killedOrNeverStarted && log != "" && !left
}
