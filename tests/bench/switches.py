"""What the default daemon costs two threads that trade a byte over pipes on one CPU."""
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.measuring import running
from support.waits import reported
from support.workloads import BUILD, compile_workload

ROUNDS = 60
RESAMPLES = 2000


def measure(workload: "subprocess.Popen[str]") -> dict[str, float]:
    assert workload.stdout
    return reported(workload.stdout.readline() + workload.stdout.readline())


def measure_again(workload: "subprocess.Popen[str]") -> dict[str, float]:
    print(file=workload.stdin, flush=True)
    return measure(workload)


def slowdown(workload: "subprocess.Popen[str]", smolderd: str) -> float:
    before = measure_again(workload)
    command = [smolderd, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        assert daemon.stderr and "listening on" in daemon.stderr.readline()

        # A daemon that has been running, rather than one that is reading its first files.
        measure_again(workload)
        time.sleep(0.5)
        during = measure_again(workload)
        daemon.terminate()

    after = measure_again(workload)
    return 2 * during["ratio"] / (before["ratio"] + after["ratio"]) - 1


def describe(values: list[float]) -> str:
    """The median, and its 95% confidence interval by the bootstrap."""
    chance = random.Random(0)
    medians = [statistics.median(chance.choices(values, k=len(values))) for _ in range(RESAMPLES)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return f"{statistics.median(values):.1%} (95% confidence: {low:.1%} to {high:.1%})"


def main() -> None:
    daemons = {"this build": str(BUILD / "bin" / "smolderd")}
    if baseline := os.environ.get("SMOLDER_BASELINE"):
        daemons["the baseline"] = baseline
    slowdowns: dict[str, list[float]] = {name: [] for name in daemons}

    # One process does every run, since two runs of the program differ by more than two builds do.
    with tempfile.TemporaryDirectory() as directory:
        program = compile_workload("switches.c", Path(directory) / "switches")
        pipe = subprocess.PIPE
        with running("taskset", 1, program, 0.15, stdin=pipe, stdout=pipe) as workload:
            print(f"switches: a round trip alone takes {measure(workload)['trip'] * 1e6:.2f} us")
            for number in range(ROUNDS):
                for name in sorted(daemons, reverse=number % 2 == 1):
                    slowdowns[name].append(slowdown(workload, daemons[name]))

    for name, values in slowdowns.items():
        print(f"switches: {describe(values)} slower under the default daemon of {name}")
    if baseline:
        differences = [ours - theirs for ours, theirs in zip(*slowdowns.values())]
        print(f"switches: this build minus the baseline is {describe(differences)}")


if __name__ == "__main__":
    main()
