"""Drives smolder's programs as a user does."""
import http.client
import json
import os
import re
import signal
import subprocess
import time
from collections import namedtuple
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from support import crashes
from support.folded import Folded
from support.pprof import Profile

Reply = namedtuple("Reply", "status headers body")
Recording = namedtuple("Recording", "folded pprof stdout stderr")

# A bound on waiting for something that should happen, not a measure of speed.
PATIENCE = 60


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return result


def run(*command, **options):
    result = subprocess.run(
        [str(part) for part in command],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=2 * PATIENCE,
        **options,
    )
    crashes.note(result.stderr, result.returncode)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def children_of(pid):
    return [int(child) for child in run("pgrep", "-P", pid).stdout.split()]


def cpu_seconds(pid):
    """The kernel's own account of a single-threaded process."""
    return time.clock_gettime((~pid << 3) | 2)


def stolen_seconds():
    """What the hypervisor has taken from all CPUs together, in whole clock ticks."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def spans(header):
    """The ranges in one of our headers, as pairs of Unix seconds."""
    return [
        [datetime.fromisoformat(end.replace("Z", "+00:00")).timestamp() for end in span.split("/")]
        for span in (header.split(", ") if header else [])
    ]


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def starve(pid, condition, what):
    """Lets a process run for a twentieth of the time, as a CPU quota would, until then."""

    def starve_once():
        with stopped(pid):
            time.sleep(0.9)
        time.sleep(0.03)
        return condition()

    wait_until(starve_once, what)


def read_until(process, words):
    """Returns its standard error up to the line that has them."""
    text = ""
    while words not in text:
        line = process.stderr.readline()
        assert line, text
        text += line
    return text


def await_status(process, status):
    """Returns the rest of its output and of its standard error."""
    stdout, stderr = process.communicate(timeout=2 * PATIENCE)
    crashes.note(stderr, process.returncode)
    assert process.returncode == status, stderr
    return stdout, stderr


class Recorder:
    """A `smolder record` that has begun sampling."""

    def __init__(self, start, command, directory, **options):
        self.folded_path, self.pprof_path = directory / "out.folded", directory / "out.pb.gz"
        self.process = start(
            *command[:2],
            "-o",
            self.folded_path,
            "-o",
            self.pprof_path,
            *command[2:],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self.stderr = read_until(self.process, "Ctrl-C stops early")

    def finish(self, status=0):
        stdout, stderr = await_status(self.process, status)
        return Recording(
            Folded.parse(self.folded_path.read_text()),
            Profile(self.pprof_path.read_bytes()),
            stdout,
            self.stderr + stderr,
        )

    def stop(self):
        self.process.terminate()
        return self.finish()


class Daemon:
    def __init__(self, start, command, log_path, **options):
        self.log_path = log_path
        with open(log_path, "w") as log:
            self.process = start(*command, stderr=log, **options)

        wait_until(lambda: "listening on" in self.log or self.process.poll(), "it is up")
        address = re.search(r"listening on (?:http://)?(.+)", self.log)
        assert address, self.log
        self.address = address.group(1)
        crashes.witnesses.append(self.describe_troubles)

    def describe_troubles(self):
        crashes.note("", self.process.poll())
        with suppress(OSError, AssertionError, http.client.HTTPException):
            incidents = self.status()["incidents"]
            return self.log + " ".join(name for name in incidents if incidents[name])
        return self.log

    @property
    def log(self):
        return self.log_path.read_text()

    def request(self, path, method="GET", **options):
        connection = http.client.HTTPConnection(self.address, timeout=2 * PATIENCE)
        try:
            connection.request(method, path, **options)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path):
        reply = self.request(path)
        assert reply.status == 200, reply.body
        return reply.body

    def folded(self, query=""):
        return Folded.parse(self.get(f"/profile?format=folded&{query}").decode())

    def pprof(self, query=""):
        return Profile(self.get(f"/profile?{query}"))

    def status(self):
        return json.loads(self.get("/status"))

    def reload(self):
        """Returns what it logs about that."""
        before = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: re.search("reloaded|old settings stay", self.log[before:]), "it reloads")
        return self.log[before:]

    def catch_up(self):
        """Returns once everything that has happened so far is in the last minute."""
        self.get("/profile?seconds=0.1")
