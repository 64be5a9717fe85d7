"""Loaded after the user's locustfiles.

Locust exits 0 when it is terminated or all its workers die, so its exit code
cannot say how a run ended. This file does, in the termination message. It also
keeps the deadlines, so that they hold while the operator is down. On a worker it
only checks Locust's version, and keeps a report that cannot be written harmless.
"""

import json
import logging
import os
import re
import signal
import sys
import time
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

import gevent
import locust.main
import locust.stats
from locust import events, log
from locust.runners import MasterRunner

OLDEST_LOCUST = "2.21.0"
OLDEST_WITH_OTEL = "2.42.4"
LAST_REPORT_SECONDS = 15  # five times the interval of a worker's reports
SHORTEST_SECRET = 4  # hiding "1" or "on" would only garble the text


def write_summary(summary):
    with open(os.environ["LOTEST_SUMMARY_PATH"], "w") as out:
        json.dump(summary, out)


def require_locust(oldest, needed_by):
    def numbers(version):
        return [int(number) for number in re.findall(r"\d+", version)[:3]]

    if numbers(locust.__version__) < numbers(oldest):
        version = locust.__version__ or "with no version number"  # as in Debian's package
        problem = f"The image has Locust {version}, but {needed_by} needs {oldest} or later"
        if "LOTEST_SUMMARY_PATH" in os.environ:
            write_summary({"ending": "unsupported", "problem": problem})
        sys.exit(problem)


unwritten = {}  # the cause, by path


def attempt(path, operation, *args, **kwargs):
    """Returns what operation does, or None after noting that path cannot be written."""
    try:
        return operation(*args, **kwargs)
    except OSError as error:
        if path not in unwritten:
            logging.error("Could not write %s: %s", path, error.strerror)
            unwritten[path] = error.strerror
        return None


class Report:
    """A file for --html, --csv or --json-file. An error from one would end Locust, and the results with it."""

    def __init__(self, path, *args, **kwargs):
        self.path = path
        self.file = attempt(path, open, path, *args, **kwargs)

    def __getattr__(self, method):
        def call(*args, **kwargs):
            if self.path not in unwritten:
                return attempt(self.path, getattr(self.file, method), *args, **kwargs)

        return call

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def open_report(path, mode="r", *args, **kwargs):
    return (open if "r" in mode else Report)(path, mode, *args, **kwargs)


class ReportFolders:
    """The module os, for the code that makes the folder of --csv."""

    def __getattr__(self, name):
        return getattr(os, name)

    def makedirs(self, path, *args, **kwargs):
        attempt(os.path.normpath(path), os.makedirs, path, *args, **kwargs)


def secret_values():
    """Returns the test's Secret values. Raises OSError if some cannot be read."""
    values = [os.environ.get(name, "") for name in os.environ["LOTEST_SECRET_VARIABLES"].split()]
    for path in map(Path, filter(None, os.environ["LOTEST_SECRET_PATHS"].split(":"))):
        files = [path] if path.is_file() else [f for top in path.iterdir() for f in (top, *top.rglob("*"))]
        values += [f.read_bytes().decode(errors="replace") for f in files if f.is_file()]
    return values


def redact(traceback, message):
    """Hides Secret values, and their lines, as they stand and as repr() and URLs show them."""
    try:
        parts = {part.strip() for value in secret_values() for part in (value, *value.splitlines())}
    except OSError:
        return traceback, "The text of an error may hold a Secret, so it is only in the Pods' logs."
    parts = {part.encode(errors="replace").decode() for part in parts if len(part) >= SHORTEST_SECRET}
    forms = {form for part in parts for form in (part, repr(part)[1:-1], quote(part), quote_plus(part))}

    def hide(text):
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, "***")
        decoded = unquote(text)  # HTTP clients differ in which characters of a URL they encode.
        return hide(decoded) if decoded != text and any(form in decoded for form in forms) else text

    return hide(traceback), hide(message)


class Run:
    def __init__(self, environment):
        self.environment = environment
        self.runner = environment.runner
        self.connected = 0
        self.workers = set()  # those that are sending load now
        self.awaited = set()  # those whose last report is due
        self.reported = set()
        self.all_reported = False
        self.main = gevent.getcurrent()
        self.ramp = None  # the greenlet that started the load
        self.stopped = False
        self.quitting = False
        self.ending = None

        events.test_start.add_listener(self.on_start)
        events.test_stopping.add_listener(self.on_stopping)
        events.test_stop.add_listener(self.on_stop)
        events.worker_report.add_listener(lambda client_id, **_: self.reported.add(client_id))
        events.quitting.add_listener(self.on_quitting)
        events.quit.add_listener(self.on_quit)
        gevent.signal_handler(signal.SIGTERM, self.on_sigterm)
        self.watchdog = gevent.spawn(self.watch)

    def end_as(self, ending):
        self.ending = self.ending or ending

    def worker_left(self):
        return not self.workers <= set(self.runner.clients)

    def watch(self):
        expected = self.environment.parsed_options.expect_workers
        deadline = time.monotonic() + int(os.environ["LOTEST_START_SECONDS"])
        while not self.ending:
            if self.connected < expected:
                self.connected = self.runner.worker_count
                if self.connected >= expected:
                    deadline = time.monotonic() + int(os.environ["LOTEST_RUN_SECONDS"])
            if self.worker_left():
                self.end_as("workersLost")
            elif self.stopped and not (self.runner.worker_count and self.runner.greenlet):
                # The workers have gone, or runner.quit() has left nothing to hear them go.
                gevent.sleep(5)  # If Locust is quitting by itself, it has reports to write.
                self.end_as("complete")
            elif time.monotonic() < deadline:
                gevent.sleep(0.25)
            elif self.stopped:
                self.end_as("complete")
            else:
                self.end_as("deadline" if self.connected >= expected else "workersNeverConnected")
        if self.ending == "complete" and not self.environment.parsed_options.headless:
            # Locust writes the --html report after Ctrl-C, but not after SIGTERM.
            gevent.kill(self.main, KeyboardInterrupt)
            gevent.sleep(5)
        os.kill(os.getpid(), signal.SIGTERM)

    def on_sigterm(self):
        # With --headless, Locust handles no SIGTERM while it waits for workers or
        # follows a load shape, and a container's first process then ignores it.
        gevent.sleep(1)
        if not self.quitting:
            self.on_quitting()
            self.runner.quit()
            self.on_quit()
            os._exit(1)

    def on_start(self, **_):
        self.workers = set(self.runner.clients)
        self.ramp = gevent.getcurrent()
        self.stopped = self.all_reported = False

    def on_stopping(self, **_):
        # Locust stops only a load shape's ramp-up. Any other would start the workers again.
        if not self.runner.spawning_completed and self.ramp not in (None, gevent.getcurrent(), self.runner.shape_greenlet):
            gevent.kill(self.ramp)
            gevent.sleep(0.1)  # Messages that it has queued must go before the one to stop.
        if self.worker_left() or self.runner.worker_count == 0:
            self.end_as("workersLost")
        self.awaited, self.workers = self.workers, set()

    def on_stop(self, **_):
        # Holding Locust here until each worker has reported again and rejoined
        # makes the totals exact, and finds a worker that died in the last seconds.
        # Users remain if the workers were told to quit instead, as with --headless.
        if not self.ending and self.runner.user_count == 0:
            self.reported.clear()
            deadline = time.monotonic() + LAST_REPORT_SECONDS + (self.environment.stop_timeout or 0)
            while not self.ending and not self.awaited <= self.reported & set(self.runner.clients):
                if time.monotonic() > deadline:
                    self.end_as("workersLost")
                gevent.sleep(0.1)
            self.all_reported = not self.ending
        elif self.runner.clients.missing:  # Locust keeps a silent worker on its list for a minute.
            self.end_as("workersLost")
        self.stopped = True

    def on_quitting(self, **_):
        # This event fires in reverse, so the runner has not yet stopped the test for it.
        self.quitting = True
        self.watchdog.kill(block=False)
        self.end_as("complete" if self.stopped else "interrupted")

    def on_quit(self, **_):
        total = self.runner.stats.total
        raised = max(self.runner.exceptions.values(), key=lambda e: e["count"], default=None)
        summary = {
            "ending": self.ending,
            "workers": self.connected,
            "allReported": self.all_reported,
            "exitCodeSet": self.environment.process_exit_code is not None,
            "unhandled": log.unhandled_greenlet_exception,
            "results": {
                "complete": self.ending == "complete",
                "requests": total.num_requests,
                "failures": total.num_failures,
                "p50Ms": round(total.get_response_time_percentile(0.5) or 0),
                "p95Ms": round(total.get_response_time_percentile(0.95) or 0),
                "p99Ms": round(total.get_response_time_percentile(0.99) or 0),
                "maxMs": round(total.max_response_time or 0),
            },
        }
        traceback, message = redact(raised["traceback"], raised["msg"]) if raised else ("", "")
        # The first and the last are of different reports, if any two are.
        paths = dict.fromkeys([*unwritten][:1] + [*unwritten][-1:])
        causes = "; ".join(f"{path}: {unwritten[path]}" for path in paths)
        problem = redact("", "Could not write " + causes)[1] if unwritten else ""
        # The kubelet keeps 4,096 bytes, fewer in a Pod with sidecars, and JSON
        # may escape one character into twelve.
        for size in (400, 200, 40):
            summary.update(exception=traceback[-size:] + message[:size], problem=problem[:size])
            if len(json.dumps(summary)) < 1800:
                break
        write_summary(summary)


require_locust(OLDEST_LOCUST, "the operator")
if "--otel" in sys.argv:
    require_locust(OLDEST_WITH_OTEL, "OpenTelemetry")

# Locust has no event for its reports, so these names are replaced in the two modules that write them.
locust.main.open = locust.stats.open = open_report
locust.main.os = ReportFolders()


@events.init.add_listener
def on_init(environment, **_):
    if isinstance(environment.runner, MasterRunner):
        Run(environment)
