"""All the CPU time that a sample costs up to a named profile, beside perf and py-spy.

An argument is the length of each recording, in seconds.
"""
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple

from support.measuring import (
    QUIET,
    SMOLDER,
    busy_redis,
    children_seconds,
    running,
    spread,
    training,
)
from support.pprof import Profile
from support.programs import run
from support.sample_cost import RATE, handler_microseconds, measure_gaps, tools
from support.workloads import compile_workload, conda_environment

PAIRS = 5
SECONDS = int(sys.argv[1]) if sys.argv[1:] else 15
# It cannot keep up with more.
PY_SPY_RATE = 100


class Cost(NamedTuple):
    """Of the tool's own processes, and how long the user waits once the recording has ended."""

    seconds: float
    samples: int
    delay: float = 0.0
    # In microseconds a sample.
    in_target: float = 0.0

    def microseconds(self) -> float:
        return self.seconds / self.samples * 1e6 + self.in_target


Measures = dict[str, Callable[[int, Path], Cost]]
Rounds = list[dict[str, Cost]]


def record_until_interrupted(*command: Any) -> float:
    """Returns how long it took to end."""
    with running(*command, **QUIET) as process:
        time.sleep(SECONDS)
        ended = time.monotonic()
        process.send_signal(signal.SIGINT)
        assert process.wait() in (0, -signal.SIGINT), command
    return time.monotonic() - ended


def ours(pid: int, directory: Path) -> Cost:
    profile, before = directory / "out.pb.gz", children_seconds()
    outputs = ["-o", directory / "out.html", "-o", profile]
    delay = record_until_interrupted(SMOLDER, "record", "-F", RATE, "-p", pid, *outputs)
    seconds = children_seconds() - before
    return Cost(seconds, sum(s.values[0] for s in Profile(profile.read_bytes()).samples), delay)


def perf(pid: int, directory: Path) -> Cost:
    data, before = directory / "perf.data", children_seconds()
    delay = record_until_interrupted(*tools(directory)["perf dwarf"], "-p", pid)
    subprocess.run(["perf", "script", "--no-inline", "-i", data], check=True, **QUIET)
    seconds = children_seconds() - before

    began = time.monotonic()
    subprocess.run(["perf", "report", "--stdio", "--no-inline", "-i", data], check=True, **QUIET)
    delay += time.monotonic() - began

    samples = run("perf", "script", "-G", "-F", "tid", "-i", data, check=True).stdout.split()
    data.unlink()
    return Cost(seconds, len(samples), delay)


def spy_for(pid: int, directory: Path, seconds: int) -> Cost:
    program = conda_environment("py-spy", "py-spy") / "bin" / "py-spy"
    options = ["--native", "-r", PY_SPY_RATE, "-d", seconds, "-f", "raw", "-o", directory / "raw"]
    before = children_seconds()
    output = run(program, "record", *options, "-p", pid, check=True).stdout
    samples = re.search(r"Samples: (\d+)", output)
    assert samples, output
    return Cost(children_seconds() - before, int(samples.group(1)))


def py_spy(pid: int, directory: Path) -> Cost:
    """Without its start, which its few samples would make too much of."""
    brief, full = spy_for(pid, directory, 1), spy_for(pid, directory, SECONDS)
    return Cost(full.seconds - brief.seconds, full.samples - brief.samples)


def way_in_and_out(directory: Path) -> float:
    """What an interrupt takes outside its handler, in microseconds."""
    program, tool = compile_workload("gaps.c", directory / "gaps"), tools(directory)["perf dwarf"]
    whole = statistics.median(
        measure_gaps("perf dwarf", program, directory).periodic for _ in range(9)
    )
    with running(program, 60, **QUIET) as spinner:
        inside = [handler_microseconds(tool, spinner.pid, directory) for _ in range(3)]
    return whole - statistics.median(inside)


def compare(work: str, pid: int, measures: Measures, directory: Path, outside: float) -> Rounds:
    """An interrupt's time is charged to the target, so it is measured apart and added."""

    def measure(tool: str) -> Cost:
        cost, command = measures[tool](pid, directory), tools(directory).get(tool)
        if not command:
            return cost
        return cost._replace(in_target=outside + handler_microseconds(command, pid, directory))

    rounds = [{tool: measure(tool) for tool in measures} for _ in range(PAIRS)]
    for tool in measures:
        costs = [each[tool] for each in rounds]
        print(
            f"peers: {work}, {tool}: {spread((c.microseconds() for c in costs), '.0f')} us a "
            f"sample, {spread((c.in_target for c in costs), '.0f')} of them in the target"
        )
    for peer in list(measures)[1:]:
        ratios = (each[peer].microseconds() / each["smolder"].microseconds() for each in rounds)
        print(f"peers: {work}, {peer} costs {spread(ratios, '.1f')} times as much", flush=True)
    return rounds


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        measures: Measures = {"smolder": ours, "perf dwarf": perf}
        outside = way_in_and_out(directory)
        print(f"peers: an interrupt takes {outside:.1f} us outside its handler")

        with busy_redis() as pid:
            compare("redis", pid, measures, directory, outside)
        with training() as pid:
            rounds = compare("PyTorch", pid, {**measures, "py-spy": py_spy}, directory, outside)

    for tool in "smolder", "perf dwarf":
        delays = (each[tool].delay for each in rounds)
        print(f"peers: PyTorch, {tool}: {spread(delays, '.2f')} s from the end to a report")
    ratios = (each["perf dwarf"].delay / each["smolder"].delay for each in rounds)
    print(f"peers: PyTorch, perf takes {spread(ratios, '.1f')} times as long to report")


if __name__ == "__main__":
    main()
