"""What the type await costs a daemon, for Go programs with more and more goroutines."""
import json
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

from support.measuring import daemon, running, spread
from support.pprof import Profile
from support.programs import cpu_seconds
from support.workloads import compile_go

SECONDS = 2
RUNS = 3


def fetch(url):
    with urlopen(url) as reply:
        return reply.read()


def measure(url):
    """Returns the percentage of a CPU that all of smolder's processes use."""
    pids = [pid for pid in json.loads(fetch(f"{url}/status"))["pids"].values() if pid]
    before, began = sum(map(cpu_seconds, pids)), time.monotonic()
    time.sleep(SECONDS)
    return 100 * (sum(map(cpu_seconds, pids)) - before) / (time.monotonic() - began)


def main(directory):
    program = compile_go("./parked", directory / "parked", directory, 0, "-ldflags=-s -w")

    for mode, count in ("service", 17), *(("crowd", size) for size in (10, 1000, 10_000, 100_000)):
        with running(program, mode, 600, count, stdout=subprocess.PIPE) as target:
            target.stdout.readline()
            with daemon("--type", "await", "--hz", 99, "--pid", target.pid) as url:
                profile = Profile(fetch(f"{url}/profile?type=await&seconds=1"))
                cost = spread([measure(url) for _ in range(RUNS)], ".2f")

        found = profile.seconds / profile.duration * 1e9
        samples = sum(sample.values[0] for sample in profile.samples)
        print(f"{mode} of {count}: {cost}% of a CPU; {samples} read a second; {found:.0f} found")


with tempfile.TemporaryDirectory() as name:
    main(Path(name))
