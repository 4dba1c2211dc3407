"""The daemon's CPU time beside a Ruby and a PHP service, compared with a Python one.

It samples only the service's CPU time, at a rate that gives each the same samples a second. Its
processes and its BPF programs both count. Arguments pick among the other services.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, ContextManager

from resident import own_pids, program_times, status

from support.footprint import timed_programs
from support.measuring import daemon, spread
from support.programs import children_of, cpu_seconds
from support.web_services import busy_fpm, busy_gunicorn, busy_puma

SAMPLES_A_SECOND = 100
# A whole minute, since the daemon rolls its history up once a minute.
WARM_UP, SECONDS = 20, 60
ROUNDS = 3

SERVICES: "dict[str, Callable[[], ContextManager[int]]]" = {
    "Django": busy_gunicorn,
    "Rails": busy_puma,
    "Twig": lambda: busy_fpm(requests=0),
}


def cores_used(pids: "list[int]") -> float:
    before = sum(map(cpu_seconds, pids))
    time.sleep(5)
    return float(sum(map(cpu_seconds, pids)) - before) / 5


def totals(url: str) -> "tuple[float, float, int]":
    """The seconds of the daemon's processes and of its BPF programs, and its samples."""
    pids = own_pids(url)
    in_bpf = sum(seconds for seconds, _ in program_times(pids["collector"]).values())
    return sum(map(cpu_seconds, pids.values())), in_bpf, status(url)["captures"]


def measure(name: str) -> float:
    with SERVICES[name]() as parent, tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        workers = [int(pid) for pid in children_of(parent)]
        hz = round(SAMPLES_A_SECOND / cores_used(workers))
        options = "--type", "cpu", "--hz", hz, "--pid", ",".join(map(str, workers))
        with daemon("--data-dir", Path(directory) / "history", *options) as url:
            time.sleep(WARM_UP)
            with timed_programs():
                before = totals(url)
                time.sleep(SECONDS)
                after = totals(url)

    in_processes, in_bpf, samples = ((last - first) / SECONDS for first, last in zip(before, after))
    print(
        f"interpreters: {name}: {in_processes + in_bpf:.3%} of one core at {samples:.0f} samples a "
        f"second: processes {in_processes:.3%}, BPF programs {in_bpf:.3%}",
        flush=True,
    )
    return in_processes + in_bpf


def main() -> None:
    others = sys.argv[1:] or list(SERVICES)[1:]
    rounds = [{name: measure(name) for name in ["Django", *others]} for _ in range(ROUNDS)]
    for name in others:
        ratios = [costs[name] / costs["Django"] for costs in rounds]
        verdict = "met" if statistics.median(ratios) <= 1.25 else "MISSED"
        print(
            f"interpreters: {name}: {spread(ratios, '.2f')} times Django (at most 1.25: {verdict})"
        )


if __name__ == "__main__":
    main()
