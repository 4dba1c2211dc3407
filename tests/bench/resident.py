"""The overhead of a running daemon: its processes, its BPF programs and its BPF maps.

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

from support.footprint import maps_of, programs_of, proportional_bytes, timed_programs
from support.measuring import (
    QUIET,
    busy_express,
    busy_redis,
    busy_tomcat,
    daemon,
    running,
    spread,
    training,
)
from support.programs import cpu_seconds
from support.workloads import ROOT, compile_workload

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


@contextmanager
def building() -> Iterator[None]:
    """Compiles a copy of smolder again and again, which starts many short-lived processes."""
    with tempfile.TemporaryDirectory() as directory:
        for name in "Makefile", ".make", "bpf", "cmd", "daemon", "lib", "shim":
            subprocess.run(["cp", "-r", ROOT / name, directory], check=True)
        script = "while rm -rf build && make -j2; do :; done"
        environment = {"PATH": os.environ["PATH"], "TMPDIR": directory}
        with running("sh", "-c", script, cwd=directory, env=environment, **QUIET) as loop:
            yield
            assert loop.poll() is None, "the build failed"


def program_times(collector: int) -> "dict[int, tuple[float, int]]":
    """The seconds and the runs of each BPF program so far."""
    programs = programs_of(collector).items()
    return {number: (each["run_time_ns"] / 1e9, each["run_cnt"]) for number, each in programs}


def describe_program(number: int, seconds: float, runs: int) -> str:
    shown = subprocess.check_output(["bpftool", "--json", "prog", "show", "id", str(number)])
    cost = f"{seconds / SECONDS:.3%} ({runs / SECONDS:.0f} runs a second)"
    return f"{json.loads(shown)['name']} {cost}"


def watch_memory(pids: "dict[str, int]") -> "list[dict[str, int]]":
    """It rises for a moment whenever a profile is named. Reading it makes the host less idle."""
    readings = []
    for _ in range(MEMORY_READINGS):
        time.sleep(MEMORY_INTERVAL)
        sizes = {role: proportional_bytes(pid) for role, pid in pids.items()}
        sizes["BPF maps"] = sum(each["memlock"] for each in maps_of(pids["collector"]).values())
        readings.append(sizes)
    return readings


def measure(name: str, load: "Callable[[], ContextManager[Any]]", *flags: str) -> None:
    with load(), tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        with daemon("--data-dir", Path(directory) / "history", *flags) as url:
            time.sleep(WARM_UP + 1)
            pids, first = own_pids(url), status(url)
            before = {role: cpu_seconds(pid) for role, pid in pids.items()}
            earlier = program_times(pids["collector"])
            with timed_programs():
                time.sleep(SECONDS)
            shares = {role: (cpu_seconds(pids[role]) - before[role]) / SECONDS for role in pids}
            last = status(url)
            for role, pid in own_pids(url).items() - pids.items():
                shares[role] = cpu_seconds(pid) / SECONDS
            programs = {
                number: (seconds - earlier[number][0], runs - earlier[number][1])
                for number, (seconds, runs) in program_times(pids["collector"]).items()
            }
            readings = watch_memory(own_pids(url))
            busy = [describe_program(number, *each) for number, each in programs.items() if each[1]]

    in_processes = sum(shares.values())
    in_bpf = sum(seconds for seconds, _ in programs.values()) / SECONDS
    print(f"resident: {name}: {in_processes + in_bpf:.3%} of one core")
    parts = ", ".join(f"{role} {share:.3%}" for role, share in shares.items())
    print(f"resident: {name}: processes {in_processes:.3%}: {parts}")
    print(f"resident: {name}: BPF programs {in_bpf:.3%}: {', '.join(busy)}")
    totals = spread((sum(sizes.values()) / 1e6 for sizes in readings), ".1f")
    highest = max(readings, key=lambda sizes: sum(sizes.values()))
    parts = ", ".join(f"{role} {size / 1e6:.1f}" for role, size in highest.items())
    print(f"resident: {name}: {totals} MB (at the highest, {parts})")

    taken, finished = (last[key] - first[key] for key in ("captures", "finished_in_bpf"))
    print(f"resident: {name}: {finished} of {taken} samples were finished in BPF", flush=True)


def main() -> None:
    loads: "dict[str, tuple[Callable[[], ContextManager[Any]], list[str]]]" = {
        "idle": (nullcontext, []),
        "training": (training, []),
        "redis": (busy_redis, []),
        "redis-light": (busy_redis, ["--preset", "light"]),
        "tomcat": (busy_tomcat, []),
        "express": (busy_express, []),
        "crowd": (crowd, []),
        "build": (building, []),
    }
    for name in sys.argv[1:] or loads:
        load, flags = loads[name]
        measure(name, load, *flags)


if __name__ == "__main__":
    main()
