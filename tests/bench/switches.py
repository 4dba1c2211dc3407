"""What the default daemon costs two threads that trade a byte over pipes on one CPU."""
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.programs import run
from support.waits import reported
from support.workloads import BUILD, compile_workload

PAIRS = 25


def measure(program: Path) -> dict[str, float]:
    return reported(run("taskset", 1, program, 0.3, check=True).stdout)


def measure_under_daemon(program: Path) -> dict[str, float]:
    command = [str(BUILD / "bin" / "smolderd"), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        assert daemon.stderr and "listening on" in daemon.stderr.readline()

        # A daemon that has been running, rather than one that is reading its first files.
        measure(program)
        time.sleep(1.2)
        figures = measure(program)
        daemon.terminate()
    return figures


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        program = compile_workload("switches.c", Path(directory) / "switches")
        pairs = [(measure(program), measure_under_daemon(program)) for _ in range(PAIRS)]

    trip = statistics.median(alone["trip"] for alone, _ in pairs)
    print(f"switches: a round trip alone takes {trip * 1e6:.2f} us")
    for key, method in ("ratio", "against the same calls with no switch"), ("trip", "as timed"):
        low, middle, high = statistics.quantiles(
            ours[key] / alone[key] - 1 for alone, ours in pairs
        )
        print(
            f"switches: {middle:.1%} slower under the default daemon, {method} "
            f"(quartiles {low:.1%} and {high:.1%} of {PAIRS} pairs)"
        )


if __name__ == "__main__":
    main()
