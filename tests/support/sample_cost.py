"""The time that one sample takes from its target, as a program that watches the clock sees it."""
import os
from pathlib import Path
from typing import Any

from support.measuring import SMOLDER
from support.programs import run
from support.waits import reported

RATE = 997
# Frames that are not the workload's own: the entry, libc's two, main, watch, libc's and the vDSO.
OTHER_FRAMES = 7

PERF = ["perf", "record", "-q", "-B", "-N", "-e", "cpu-clock", "-F", RATE]


def tools(directory: Path) -> "dict[str, list[Any]]":
    return {
        "smolder": [SMOLDER, "record", "-F", RATE, "-o", directory / "out.pb.gz"],
        "perf -g": [*PERF, "-g", "-o", directory / "perf.data"],
        "perf dwarf": [*PERF, "--call-graph", "dwarf", "-o", directory / "perf.data"],
    }


def taken(tool: "list[Any]", program: Path, frames: int) -> float:
    """The share of its time. The tool has one CPU, and the program another."""
    first, second, *_ = sorted(os.sched_getaffinity(0))
    target = ["taskset", "-c", second, program, 0.5, frames - OTHER_FRAMES]
    command = ["taskset", "-c", first, *tool, "--", *target] if tool else target
    return reported(run(*command, check=True).stdout)["taken"]


def microseconds(tool: "list[Any]", program: Path, frames: int) -> float:
    return (taken(tool, program, frames) - taken([], program, frames)) / RATE * 1e6
