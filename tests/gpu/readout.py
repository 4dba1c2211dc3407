"""Runs a program with the shim and libreadout.so, which needs neither BPF nor root."""
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Dict, NamedTuple, Sequence, Tuple

STATES = "starting recording dormant exited off no_library refused displaced failed".split()
COUNTERS = "dropped_launches dropped_work dropped_time untimed dropped_by_driver".split()


class Readout(NamedTuple):
    stdout: str
    stderr: str
    state: str
    error: int
    counters: Dict[str, int]
    # Nanoseconds, by stack.
    times: "Counter[Tuple[str, ...]]"


def run_with_readout(build: Path, command: Sequence[object], **variables: str) -> Readout:
    preloaded = f"{build}/tests/gpu/libreadout.so {build}/lib/libsmolder-gpu.so"
    with tempfile.NamedTemporaryFile("r", encoding="utf-8", errors="replace") as output:
        result = subprocess.run(
            [str(part) for part in command],
            env={**os.environ, "READOUT": output.name, "LD_PRELOAD": preloaded, **variables},
            capture_output=True,
            text=True,
            timeout=300,
        )
        lines = [line.rstrip("\n").split("\t") for line in output]

    assert result.returncode == 0, f"status {result.returncode}: {result.stderr}"
    assert lines, "CUDA never called the shim"
    times: "Counter[Tuple[str, ...]]" = Counter()
    for _, time, *stack in lines[1 + len(COUNTERS) :]:
        times[tuple(stack)] += int(time)

    counters = {name: int(line[2]) for name, line in zip(COUNTERS, lines[1:])}
    state, error = STATES[int(lines[0][1])], int(lines[0][2])
    return Readout(result.stdout, result.stderr, state, error, counters, times)
