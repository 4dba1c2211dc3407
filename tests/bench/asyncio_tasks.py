"""What the type await costs a daemon, for an asyncio process with 10,000 and 100,000 tasks."""
import json
import subprocess
import time
from typing import Any
from urllib.request import urlopen

from support.awaits import read_report
from support.measuring import daemon, running, spread
from support.pprof import Profile
from support.programs import cpu_seconds
from support.workloads import SOURCES, conda_python

SECONDS = 3
# From 3.14, the first reading indexes the tasks, and readings are then rarer for a while.
SETTLING_SECONDS = 10
RUNS = 3


def measure(url: str) -> tuple[float, float, float]:
    """Gives smolder's share of a CPU, its microseconds for each task read, and the tasks found."""
    with urlopen(f"{url}/status") as reply:
        pids = [pid for pid in json.load(reply)["pids"].values() if pid]

    before, began = sum(map(cpu_seconds, pids)), time.monotonic()
    with urlopen(f"{url}/profile?type=await&seconds={SECONDS}") as reply:
        profile = Profile(reply.read())
    share = (sum(map(cpu_seconds, pids)) - before) / (time.monotonic() - began)

    seconds = profile.duration / 1e9
    read = sum(sample.values[0] for sample in profile.samples)
    return share, share * seconds * 1e6 / read, profile.seconds / seconds


def measure_version(version: str, python: Any) -> None:
    for count in 10_000, 100_000:
        command = [python, "-B", SOURCES / "python" / "many_tasks.py", "steady", count]
        with running(*command, stdout=subprocess.PIPE) as target:
            read_report(target)
            with daemon("--type", "await", "--hz", 99, "--pid", target.pid) as url:
                time.sleep(SETTLING_SECONDS)
                shares, costs, found = zip(*(measure(url) for _ in range(RUNS)))

        print(
            f"asyncio_tasks: {count} in {version}: {spread(shares, '.2%')} of a CPU; "
            f"{spread(costs, '.1f')} us for each task read; {spread(found, '.0f')} found"
        )


if __name__ == "__main__":
    measure_version("Debian's Python", "/usr/bin/python3")
    measure_version("3.14", conda_python("3.14", "python=3.14"))
