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
    with tempfile.TemporaryDirectory() as place:
        directory = Path(place)
        program = compile_workload("trips.c", directory / "trips")

        # A pair of threads on each of two CPUs, and a trip is two switches. The pace is a little
        # high, since the start counts in the duration.
        rate = SWITCHES_A_SECOND / 4 * 1.02
        for name, pace in ("paced", rate), ("flat out", 0):
            pair = f"{program} {rate * SECONDS} {pace}"
            measure(name, directory, "sh", "-c", f"taskset 1 {pair} & taskset 2 {pair}; wait")


if __name__ == "__main__":
    main()
