"""Records a trace as a user does, and reads its events back as JSON."""
import json
import re
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

from support.programs import await_status, read_until, run

Timeline = namedtuple("Timeline", "header events stdout stderr")


def parse_lines(text):
    header, *events = map(json.loads, text.splitlines())
    return header, events


def read_trace(smolder, path):
    exported = Path(f"{path}.ndjson")
    run(smolder, "trace", "export", path, "-o", exported, check=True)
    return parse_lines(exported.read_text())


def having(events, kind, **fields):
    return [
        event
        for event in events
        if event["kind"] == kind and all(event.get(key) == fields[key] for key in fields)
    ]


def kernel_switches(status):
    """From the text of /proc/TID/status."""
    counts = dict(re.findall(r"^(\w+)_ctxt_switches:\s+(\d+)", status, re.M))
    return Counter({kind: int(count) for kind, count in counts.items()})


def traced_switches(events, tid):
    """As the kernel tells them apart, and those that the trace says it did not see."""
    counts = Counter(
        "nonvoluntary" if event["reason"] == "preempted" else "voluntary"
        for event in having(events, "switch_out", tid=tid)
    )
    return counts, sum(event["count"] for event in having(events, "lost", tid=tid))


class Tracer:
    """A `smolder trace record` that has begun."""

    def __init__(self, start, smolder, path, *arguments, **options):
        self.smolder, self.path = smolder, path
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = start(smolder, "trace", "record", "-o", path, *arguments, **pipes, **options)
        self.stderr = read_until(self.process, "tracing;")

    def finish(self, status=0):
        stdout, stderr = await_status(self.process, status)
        return Timeline(*read_trace(self.smolder, self.path), stdout, self.stderr + stderr)

    def stop(self):
        self.process.terminate()
        return self.finish()
