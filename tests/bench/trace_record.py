"""Whether a storm of switches is recorded whole, and in how many bytes."""
import json
import subprocess
import tempfile
from pathlib import Path

from support.measuring import SMOLDER
from support.programs import run
from support.workloads import compile_workload

SWITCHES_A_SECOND = 200000
SECONDS = 10


def measure(name: str, directory: Path, *command: object) -> None:
    path = directory / "storm.trace"
    run(
        SMOLDER, "trace", "record", "-o", path, "--", *command, stdin=subprocess.DEVNULL, check=True
    )
    info = json.loads(run(SMOLDER, "trace", "info", "--json", path, check=True).stdout)

    switches = info["kinds"]["switch_out"]
    print(
        f"trace_record: {name}: {switches / info['duration_ns'] * 1e9:,.0f} switches a second, "
        f"{info['events']:,} events, lost: {info['losses'] or 'none'}; "
        f"{info['bytes'] / info['events']:.2f} bytes an event, "
        f"{info['bytes'] / switches:.2f} a switch"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        program = compile_workload("trips.c", directory / "trips")

        # A trip is two switches. It aims a little high, since its start counts in the duration.
        rate = SWITCHES_A_SECOND // 2 * 1.02
        measure("paced", directory, "taskset", 1, program, rate * SECONDS, rate)
        flat_out = (
            f"taskset 1 {program} {rate * SECONDS} & taskset 2 {program} {rate * SECONDS}; wait"
        )
        measure("both CPUs flat out", directory, "sh", "-c", flat_out)


if __name__ == "__main__":
    main()
