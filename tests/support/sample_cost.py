"""The time that one sample takes from its target."""
import json
import os
import time
from pathlib import Path
from typing import Any

from support.measuring import QUIET, SMOLDER, running
from support.programs import cpu_seconds, run
from support.waits import reported

RATE = 997

PERF = ["perf", "record", "-q", "-B", "-N", "-e", "cpu-clock", "-F", RATE]


def tools(directory: Path) -> "dict[str, list[Any]]":
    return {
        "smolder": [SMOLDER, "record", "-F", RATE, "-o", directory / "out.pb.gz"],
        "perf -g": [*PERF, "-g", "-o", directory / "perf.data"],
        "perf dwarf": [*PERF, "--call-graph", "dwarf", "-o", directory / "perf.data"],
    }


def in_gaps(tool: "list[Any]", program: Path) -> float:
    """The share of its time that gaps.c loses. The tool has one CPU, and the program another."""
    first, second, *_ = sorted(os.sched_getaffinity(0))
    target = ["taskset", "-c", second, program, 0.2]
    command = ["taskset", "-c", first, *tool, "--", *target] if tool else target
    return reported(run(*command, check=True).stdout)["taken"]


def microseconds(tool: "list[Any]", program: Path) -> float:
    """The machine's own interrupts drift, so they are measured just before and just after."""
    before, during, after = in_gaps([], program), in_gaps(tool, program), in_gaps([], program)
    return (during - (before + after) / 2) / RATE * 1e6


def in_handlers(pid: int, directory: Path) -> float:
    """The share of any program's CPU time that goes in the kernel's handler of the timer."""
    trace, lines = directory / "timer.trace", directory / "timer.jsonl"
    used, began = cpu_seconds(pid), time.monotonic()
    observer = [SMOLDER, "trace", "record", "--interrupts", "-F", 1, "-d", 1]
    run(*observer, "-p", pid, "-o", trace, check=True)
    busy = (cpu_seconds(pid) - used) / (time.monotonic() - began)

    run(SMOLDER, "trace", "export", trace, "-o", lines, check=True)
    events = [json.loads(line) for line in lines.read_text().splitlines() if "local timer" in line]
    return float(sum(event["duration_ns"] for event in events) / 1e9 / busy)


def handler_microseconds(tool: "list[Any]", pid: int, directory: Path) -> float:
    """Leaves out the way into the handler and back, which is the same for any tool and target."""
    without = in_handlers(pid, directory)
    with running(*tool, "-p", pid, **QUIET):
        time.sleep(2)
        return (in_handlers(pid, directory) - without) / RATE * 1e6
