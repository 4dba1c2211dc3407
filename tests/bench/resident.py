"""What the default daemon costs while it is left on: CPU time, and memory with its BPF maps.

Arguments pick among the loads.
"""
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator

from support.footprint import maps_of, proportional_bytes
from support.measuring import busy_redis, daemon, running, spread, training
from support.programs import cpu_seconds
from support.workloads import compile_workload

# Each is a whole number of the daemon's minutes, since it rolls its history up once a minute.
WARM_UP, SECONDS = 60, 60
MEMORY_READINGS, MEMORY_INTERVAL = 80, 0.25
PROCESSES, THREADS = 2000, 5


def status(url: str) -> "dict[str, Any]":
    with urllib.request.urlopen(f"{url}/status") as reply:
        return json.load(reply)


def own_pids(url: str) -> "dict[str, int]":
    return {role: pid for role, pid in status(url)["pids"].items() if pid}


@contextmanager
def crowd() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as directory:
        program = compile_workload("idlers.c", Path(directory) / "idlers")
        with running(program, PROCESSES, THREADS, stdout=subprocess.PIPE) as idlers:
            assert idlers.stdout and all(idlers.stdout.readline() for _ in range(PROCESSES))
            yield


def watch_memory(pids: "dict[str, int]") -> "list[dict[str, int]]":
    """It rises for a moment whenever a profile is named. Reading it makes the host less idle."""
    readings = []
    for _ in range(MEMORY_READINGS):
        time.sleep(MEMORY_INTERVAL)
        sizes = {role: proportional_bytes(pid) for role, pid in pids.items()}
        sizes["BPF maps"] = sum(each["memlock"] for each in maps_of(pids["collector"]).values())
        readings.append(sizes)
    return readings


def measure(name: str, load: "Callable[[], ContextManager[Any]]") -> None:
    with load(), tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        with daemon("--data-dir", Path(directory) / "history") as url:
            time.sleep(WARM_UP + 1)
            pids, first = own_pids(url), status(url)
            before = {role: cpu_seconds(pid) for role, pid in pids.items()}
            time.sleep(SECONDS)
            shares = {role: (cpu_seconds(pids[role]) - before[role]) / SECONDS for role in pids}
            last = status(url)
            for role, pid in own_pids(url).items() - pids.items():
                shares[role] = cpu_seconds(pid) / SECONDS
            readings = watch_memory(own_pids(url))

    parts = ", ".join(f"{role} {share:.3%}" for role, share in shares.items())
    print(f"resident: {name}: {sum(shares.values()):.3%} of one core ({parts})")
    totals = spread((sum(sizes.values()) / 1e6 for sizes in readings), ".1f")
    highest = max(readings, key=lambda sizes: sum(sizes.values()))
    parts = ", ".join(f"{role} {size / 1e6:.1f}" for role, size in highest.items())
    print(f"resident: {name}: {totals} MB (at the highest, {parts})")

    taken, finished = (last[key] - first[key] for key in ("captures", "finished_in_bpf"))
    print(f"resident: {name}: {finished} of {taken} samples were finished in BPF", flush=True)


def main() -> None:
    loads: "dict[str, Callable[[], ContextManager[Any]]]" = {
        "idle": nullcontext,
        "training": training,
        "redis": busy_redis,
        "crowd": crowd,
    }
    for name in sys.argv[1:] or loads:
        measure(name, loads[name])


if __name__ == "__main__":
    main()
