"""What `await` costs for an asyncio process, by how many tasks it has."""
import subprocess
import time
from typing import Any

from support.awaits import read_report
from support.measuring import SMOLDER, running, spread
from support.programs import children_of, cpu_seconds
from support.workloads import SOURCES, conda_python

SECONDS = 3
# The first readings of 3.14 and later index the tasks.
SETTLING_SECONDS = 2
ROUNDS = 3


def own_seconds(pid: int) -> float:
    """Of a process and its descendants."""
    return cpu_seconds(pid) + sum(map(own_seconds, children_of(pid)))


def measure(pid: int) -> float:
    """The share of one CPU that the collector and its inspectors take."""
    command = [SMOLDER, "record", "-t", "await", "-p", pid]
    with running(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as recorder:
        time.sleep(SETTLING_SECONDS)
        before = own_seconds(recorder.pid)
        time.sleep(SECONDS)
        return (own_seconds(recorder.pid) - before) / SECONDS


def measure_version(version: str, python: Any) -> None:
    for count in 10_000, 100_000:
        command = [python, "-B", SOURCES / "python" / "many_tasks.py", "steady", count]
        with running(*command, stdout=subprocess.PIPE) as process:
            read_report(process)
            shares = [measure(process.pid) for _ in range(ROUNDS)]
        print(f"asyncio: {count:,} tasks in {version} take {spread(shares, '.2%')} of a CPU")


def main() -> None:
    measure_version("Debian's Python", "/usr/bin/python3")
    measure_version("3.14", conda_python("3.14", "python=3.14"))


if __name__ == "__main__":
    main()
