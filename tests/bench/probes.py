"""What a probe's hit costs its thread, and how long the probes take to place and to remove."""
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.probes import options_for
from support.programs import run
from support.workloads import BUILD, SOURCES, compile_workload

CALLS = 100_000
RUNS = 3
TIMER = (
    "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
    "print(sum(os.wait4(child, 0)[2][:2]))"
)


def measure(directory, program, command, definition):
    """Returns the target's microseconds of CPU time for each call, and what smolder said."""
    output = directory / ("out.trace" if command[0] == "trace" else "out.pb.gz")
    options = "-F", 1, "-o", output, *options_for(definition.format(f"path:{program}"))
    timed = sys.executable, "-S", "-c", TIMER, program, CALLS
    result = run(BUILD / "bin" / "smolder", *command, *options, "--", *timed, check=True)
    return float(result.stdout) / CALLS * 1e6, re.search("(traced|recorded) .*", result.stderr)[0]


def main(directory):
    program = compile_workload("probed.c", directory / "probed", SOURCES / "probed.S")

    for command, definition in (
        (["trace", "record"], "u:serve ({})"),
        (["trace", "record"], "u:tiny (arg:0, {})"),
        (["trace", "record"], "uspan:tiny (arg:0, arg:ret, {})"),
        (["record"], "u:tiny (arg:0/weight, {})"),
    ):
        runs = [measure(directory, program, command, definition) for _ in range(RUNS)]
        cost = statistics.median(cost for cost, _ in runs)
        print(f"{' '.join(command)} {definition.format('…')}: {cost:.2f} µs a call; {runs[-1][1]}")

    for count in 0, 1, 16:
        began = time.monotonic()
        options = options_for(*["u:tiny"] * count)
        output = directory / "out.trace"
        run(
            BUILD / "bin" / "smolder",
            "trace",
            "record",
            "-o",
            output,
            *options,
            program,
            1,
            check=True,
        )
        print(f"{count} breakpoints: {time.monotonic() - began:.2f} s from start to end")


with tempfile.TemporaryDirectory() as name:
    main(Path(name))
