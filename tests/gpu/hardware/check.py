"""The check for a real GPU: known work and a PyTorch step, with totals held against CUDA events.

It needs nvcc and a Python with PyTorch (SMOLDER_TORCH_PYTHON, else python3), and no network. The
shim is checked alone first, which needs no privilege, and then smolder record, which needs root.
Last, it wakes a dormant shim, and measures what a dormant one costs.
"""
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Callable, Dict, Sequence, Tuple

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[2] / "build"
sys.path.insert(0, str(HERE.parent))

from readout import run_with_readout  # noqa: E402

# Events also count the moments between one piece of work and the next.
LEAST_SHARE, MOST_SHARE = 0.95, 1.01

COST_PAIR_COUNT = 3

# What must be among the frames of most of a caller's time.
EXPECTED_FRAMES = {"forward_pass": "[nvtx: forward]", "backward_pass": "[inferred]"}

Times = Dict[Tuple[str, ...], int]
Outcome = Tuple[str, Times]
Commands = Dict[str, Sequence[object]]


def with_shim_alone(command: Sequence[object], **variables: str) -> Outcome:
    readout = run_with_readout(BUILD, command, **variables)
    assert readout.state == "exited", f"the shim ended as '{readout.state}', error {readout.error}"
    assert not any(readout.counters.values()), readout.counters
    return readout.stdout, readout.times


def with_record(command: Sequence[object]) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        output = Path(folder) / "gpu.folded"
        record = [BUILD / "bin" / "smolder", "record", "-t", "gpu", "-o", output, "--", *command]
        result = subprocess.run([str(part) for part in record], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        lines = [line.rsplit(" ", 1) for line in output.read_text().splitlines()]

    times: "Counter[Tuple[str, ...]]" = Counter()
    for stack, time in lines:
        times[tuple(stack.split(";"))] += int(time)
    assert not any(stack[-1].startswith("_Z") for stack in times), "a name is still mangled"
    return result.stdout, times


def under(times: Times, name: str) -> Times:
    def has(stack: Tuple[str, ...]) -> bool:
        return any(frame == name or frame.startswith(f"{name}:") for frame in stack)

    return {stack: time for stack, time in times.items() if has(stack)}


def judge(printed: str, times: Times) -> None:
    faults = []
    assert printed.strip(), "the program measured nothing"

    for name, expected in (line.split() for line in printed.splitlines()):
        found = under(times, name)
        total = sum(found.values())
        print(f"    {name}: {total / 1e6:.3f} ms, {total / int(expected):.2%} of what events give")
        if not LEAST_SHARE <= total / int(expected) <= MOST_SHARE:
            faults.append(f"{name} does not agree with its events")
        frame = EXPECTED_FRAMES.get(name, name)
        if sum(under(found, frame).values()) < 0.9 * total:
            faults.append(f"{name} lacks {frame}")

    if under(times, "capture_graph"):
        faults.append("launches that were only captured have time")
    for stack in times:
        if any(frame.startswith(("[lost", "[truncated", "[unknown")) for frame in stack):
            faults.append(f"unfinished: {';'.join(stack)[:400]}")
    assert not faults, "\n    ".join(faults[:20])


def compile_known(folder: str) -> Path:
    nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    flags = "-O2 -arch=all-major -Xcompiler -fno-optimize-sibling-calls -Xlinker -E -ldl -lpthread"
    program = Path(folder) / "known"
    subprocess.run([nvcc, "-o", str(program), str(HERE / "known.cu"), *flags.split()], check=True)
    return program


def why_record_cannot_run() -> str:
    command = [str(BUILD / "bin" / "smolder"), "record", "-t", "gpu", "--", "true"]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.stderr.strip() or f"status {result.returncode}" if result.returncode else ""


def measure_dormant_cost(command: Sequence[object]) -> None:
    """The command prints the nanoseconds that its work took. No bound is set on the result."""
    bare, dormant = [], []

    for _ in range(COST_PAIR_COUNT):
        bare.append(int(subprocess.check_output([str(part) for part in command])))
        printed, times = with_shim_alone(command, READOUT_WAITS="1")
        assert not under(times, "timed_work"), "the shim was not dormant"
        dormant.append(int(printed))

    before, after = statistics.median(bare), statistics.median(dormant)
    print(f"    {before} ns with no shim, {after} ns with a dormant one: {after / before - 1:+.1%}")


def check(run: Callable[[Sequence[object]], Outcome], command: Sequence[object]) -> None:
    judge(*run(command))


def run_checks(commands: Commands, late: Commands, timed: Commands) -> int:
    checks: Dict[str, Callable[[], None]] = {}
    obstacle = why_record_cannot_run()
    failed = 0

    for name, command in commands.items():
        checks[f"{name}, with the shim alone"] = partial(check, with_shim_alone, command)
    for name, command in {} if obstacle else commands.items():
        checks[f"{name}, with smolder record"] = partial(check, with_record, command)
    for name, command in late.items():
        woken = partial(with_shim_alone, READOUT_WAITS="1")
        checks[f"{name}, with a shim that was dormant"] = partial(check, woken, command)
    for name, command in timed.items():
        checks[f"{name}, and a dormant shim's cost"] = partial(measure_dormant_cost, command)

    for title, run_check in checks.items():
        print(f"{title}:", flush=True)
        try:
            run_check()
        except (AssertionError, OSError, ValueError, subprocess.SubprocessError) as error:
            print(f"    FAILED: {error}")
            failed += 1

    if obstacle:
        print(f"skipped smolder record, which cannot run on this host: {obstacle}")
    skipped = len(commands) if obstacle else 0
    print(f"{len(checks) - failed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


def main() -> int:
    if not Path("/dev/nvidiactl").exists():
        print("This host has no NVIDIA GPU (/dev/nvidiactl).\n0 passed, 0 failed, 7 skipped")
        return 0

    python = os.environ.get("SMOLDER_TORCH_PYTHON", "python3")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        known, step = compile_known(folder), HERE / "step.py"
        return run_checks(
            {"CUDA": [known], "PyTorch": [python, step]},
            late={"CUDA": [known, "late"]},
            timed={"An empty launch": [known, "cost"], "A PyTorch step": [python, step, "cost"]},
        )


if __name__ == "__main__":
    sys.exit(main())
