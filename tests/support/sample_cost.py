"""The time that one sample takes from its target."""
import json
import os
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from support.measuring import QUIET, SMOLDER, running
from support.programs import cpu_seconds, run
from support.waits import reported

RATE = 997
# Far from any kernel's tick rate and its multiples, so that its gaps can be told apart.
ODD_RATE = 719
SPIN_SECONDS = 0.25
# In nanoseconds, as in gaps.c. Anything longer is a virtual CPU that its host kept waiting.
LONGEST_INTERRUPT = 200000


class Gaps(NamedTuple):
    """Microseconds a sample, found in two ways."""

    # The mean of the gaps that come at the tool's rate.
    periodic: float
    # All gaps, less those without the tool. It would see other costs too, but is far noisier.
    added: float


def tools(directory: Path, rate: int = RATE) -> "dict[str, list[Any]]":
    perf = ["perf", "record", "-q", "-B", "-N", "-e", "cpu-clock", "-F", rate]
    return {
        "smolder": [SMOLDER, "record", "-F", rate, "-o", directory / "out.pb.gz"],
        "perf -g": [*perf, "-g", "-o", directory / "perf.data"],
        "perf dwarf": [*perf, "--call-graph", "dwarf", "-o", directory / "perf.data"],
    }


def spin(tool: "list[Any]", program: Path) -> "dict[str, float]":
    """The tool has one CPU, and gaps.c another."""
    first, second, *_ = sorted(os.sched_getaffinity(0))
    target = ["taskset", "-c", second, program, SPIN_SECONDS, ODD_RATE]
    command = ["taskset", "-c", first, *tool, "--", *target] if tool else target
    result = run(*command, check=True)

    # A walk that stopped early would look quick.
    assert SMOLDER not in tool or re.search(r" (100|99)\.\d% whole", result.stderr), result.stderr
    return dict(reported(result.stdout))


def measure_gaps(tool: str, program: Path, directory: Path) -> Gaps:
    without, under = spin([], program), spin(tools(directory, ODD_RATE)[tool], program)
    assert under["periodic_count"] >= 20, f"the machine is too unsteady to tell: {under}"
    return Gaps(under["periodic_length"], (under["taken"] - without["taken"]) / ODD_RATE * 1e6)


def in_handlers(pid: int, directory: Path) -> float:
    """The share of any program's CPU time that goes in the kernel's handler of the timer."""
    trace, lines = directory / "timer.trace", directory / "timer.jsonl"
    used, began = cpu_seconds(pid), time.monotonic()
    observer = [SMOLDER, "trace", "record", "--interrupts", "-F", 1, "-d", 1]
    run(*observer, "-p", pid, "-o", trace, check=True)
    busy = (cpu_seconds(pid) - used) / (time.monotonic() - began)

    run(SMOLDER, "trace", "export", trace, "-o", lines, check=True)
    events = [json.loads(line) for line in lines.read_text().splitlines() if "local timer" in line]
    lengths = [event["duration_ns"] for event in events]
    return float(sum(length for length in lengths if length <= LONGEST_INTERRUPT) / 1e9 / busy)


def handler_microseconds(tool: "list[Any]", pid: int, directory: Path) -> float:
    """Leaves out the way into the handler and back, which is the same for any tool and target."""
    without = in_handlers(pid, directory)
    with running(*tool, "-p", pid, **QUIET):
        time.sleep(2)
        return (in_handlers(pid, directory) - without) / RATE * 1e6
