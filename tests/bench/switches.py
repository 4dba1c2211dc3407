"""What the default daemon costs two threads that trade a byte over pipes on one CPU."""
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.programs import run
from support.waits import reported
from support.workloads import BUILD, compile_workload

PAIRS = 15
SECONDS = 0.25


def time_for_a_trip(program: Path) -> float:
    """The best of three, since whatever else the machine does can only slow it."""
    runs = (reported(run("taskset", 1, program, "pipe", SECONDS).stdout) for _ in range(3))
    return min(figures["pinger"] / figures["trips"] for figures in runs)


def under_daemon(program: Path) -> float:
    command = [BUILD / "bin" / "smolderd", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        assert daemon.stderr and "listening on" in daemon.stderr.readline()
        run(program, "pipe", 0.1)
        time.sleep(1.2)
        result = time_for_a_trip(program)
        daemon.terminate()
    return result


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        program = compile_workload("waits.c", Path(directory) / "waits")
        pairs = [(time_for_a_trip(program), under_daemon(program)) for _ in range(PAIRS)]

    low, middle, high = statistics.quantiles(profiled / alone - 1 for alone, profiled in pairs)
    trip = statistics.median(alone for alone, _ in pairs)
    print(
        f"switches: {middle:.1%} slower under the default daemon (quartiles {low:.1%} and "
        f"{high:.1%} of {PAIRS} pairs); a round trip alone takes {trip * 1e6:.2f} us"
    )


if __name__ == "__main__":
    main()
