"""What following waits costs a program that switches all the time, beside offcputime.

offcputime takes pids as the host numbers them, so this runs outside any PID namespace, and both
tools are given just the one process.
"""
import os
import subprocess
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Callable

from support.measuring import QUIET, SMOLDER, running, spread
from support.waits import reported
from support.workloads import compile_workload

PAIRS = 11
HOST_PID_NAMESPACE = 0xEFFFFFFC


def ratio(program: Path, tool: "Callable[[int], list[Any]] | None") -> float:
    pipes: "dict[str, Any]" = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    with running("sh", "-c", f"read line; exec taskset 1 {program} 0.5", **pipes) as target:
        with running("taskset", 2, *tool(target.pid), **QUIET) if tool else nullcontext() as hook:
            time.sleep(1.5)
            assert not hook or hook.poll() is None, hook.args
            return reported(target.communicate("\n")[0])["ratio"]


def main() -> None:
    assert os.stat("/proc/self/ns/pid").st_ino == HOST_PID_NAMESPACE, "run it on the host"
    tools: "dict[str, Callable[[int], list[Any]]]" = {
        "smolder": lambda pid: [SMOLDER, "record", "-t", "offcpu", "-p", pid],
        "offcputime": lambda pid: ["/usr/sbin/offcputime", "-p", pid],
    }

    with tempfile.TemporaryDirectory() as directory:
        program = compile_workload("switches.c", Path(directory) / "switches")
        rounds = [
            {name: ratio(program, tool) / ratio(program, None) - 1 for name, tool in tools.items()}
            for _ in range(PAIRS)
        ]

    for name in tools:
        print(f"offcputime: {spread((each[name] for each in rounds), '.1%')} slower under {name}")


if __name__ == "__main__":
    main()
