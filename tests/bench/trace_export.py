"""What reading a trace costs, at one length and at ten times that."""
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from support.measuring import SMOLDER, spread
from support.workloads import BUILD

SECONDS, ROUNDS = (1, 10), 3
COMMANDS = {
    "export as Perfetto": ["export", "-o", "/dev/null", "--format", "perfetto"],
    "export as JSON lines": ["export", "-o", "/dev/null", "--format", "ndjson"],
    "export as pprof": ["export", "-o", "/dev/null", "--format", "pprof"],
    "spans --top 10": ["spans", "--top", "10"],
}


def generate(path: Path, seconds: int) -> None:
    with path.open("wb") as output:
        command = [str(BUILD / "tests/workloads/storm_trace"), str(seconds)]
        made = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, check=True)

    info = json.loads(subprocess.check_output([SMOLDER, "trace", "info", "--json", path]))
    print(
        f"trace: {info['events']} events take {info['bytes'] / info['events']:.2f} bytes each, "
        f"and {int(made.stderr.split()[0]) / info['events']:.0f} ns each to write"
    )


def measure(*arguments: Any) -> "tuple[float, float]":
    """Seconds of CPU, and MiB at the peak. A child of Python's would start with Python's peak."""
    command = ["/usr/bin/time", "-f", "%U %S %M", SMOLDER, "trace", *arguments]
    result = subprocess.run(command, capture_output=True, check=True)
    user, system, peak = map(float, result.stderr.split()[-3:])
    return user + system, peak / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        paths = [Path(name) / f"{seconds}.trace" for seconds in SECONDS]
        for path, seconds in zip(paths, SECONDS):
            generate(path, seconds)

        for title, arguments in COMMANDS.items():
            pairs = [[measure(*arguments, path) for path in paths] for _ in range(ROUNDS)]
            for seconds, side in zip(SECONDS, zip(*pairs)):
                print(
                    f"trace: {title}, {seconds} s of trace: {spread((t for t, _ in side), '.2f')} "
                    f"s of CPU, at most {max(peak for _, peak in side):.1f} MiB"
                )


if __name__ == "__main__":
    main()
