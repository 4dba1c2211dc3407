"""Processes, threads, binaries and containers that come and go, none of them seen before."""
import itertools
import os
import random
import subprocess
import sys
from pathlib import Path

from support.workloads import compile_workload

MARK = b"0123456789abcdef"

CONTAINER = """
    echo $$ >"$1/cgroup.procs"
    exec unshare --pid --fork --mount-proc sh -ec '
        mount -t tmpfs none "$1" && cd "$1" && mkdir upper work root
        mount -t overlay -o "lowerdir=$2,upperdir=upper,workdir=work" none root
        root/app 0.03' sh "$2" "$3"
"""

# A process that stays, while its threads and its code do not.
RESIDENT = """
import sys, threading
for line in sys.stdin:
    scope = {}
    exec(f"def task_{line.strip()}(): return sum(n * n for n in range(200000))", scope)
    thread = threading.Thread(target=scope[f"task_{line.strip()}"])
    thread.start()
    thread.join()
    print(flush=True)
"""


class Binaries:
    """Copies of the chain, each with a build id and a leaf's name of its own."""

    def __init__(self, directory: Path) -> None:
        flags = "-g", f"-DSPIN=spin_{MARK.decode()}", f"-Wl,--build-id=0x{MARK.hex()}"
        self.image = compile_workload("chain.c", directory / "template", *flags).read_bytes()
        self.directory = directory
        self.numbers = itertools.count()

    def write(self, path: Path) -> str:
        """Returns the leaf's name."""
        mark = f"{next(self.numbers):016x}"
        path.write_bytes(self.image.replace(MARK, mark.encode()))
        path.chmod(0o755)
        return f"spin_{mark}"

    def run_and_delete(self, seconds: float) -> None:
        path = self.directory / f"new-{os.urandom(4).hex()}"
        self.write(path)
        subprocess.run([str(path), str(seconds)], check=True)
        path.unlink()


class Churn:
    def __init__(self, directory: Path, cgroup: Path) -> None:
        self.directory, self.cgroup = directory, cgroup
        self.binaries = Binaries(directory)
        self.shapes = str(compile_workload("shapes.c", directory / "shapes"))
        self.resident = subprocess.Popen(
            [sys.executable, "-c", RESIDENT], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.counts = {"binaries": 0, "containers": 0, "forks": 0, "threads": 0, "scripts": 0}
        for name in "layer", "mount":
            (directory / name).mkdir()

    def close(self) -> None:
        self.resident.communicate()

    def binary(self) -> None:
        self.binaries.run_and_delete(0.02)
        self.counts["binaries"] += 1

    def container(self) -> None:
        cgroup, layer = (
            self.cgroup / f"docker-{os.urandom(32).hex()}.scope",
            self.directory / "layer",
        )
        cgroup.mkdir()
        self.binaries.write(layer / "app")
        arguments = map(str, (cgroup, self.directory / "mount", layer))
        subprocess.run(["sh", "-ec", CONTAINER, "sh", *arguments], check=True)
        (layer / "app").unlink()
        cgroup.rmdir()
        self.counts["containers"] += 1

    def forks(self) -> None:
        subprocess.run([self.shapes, "0.05", "forks"], check=True)
        self.counts["forks"] += 50

    def threads(self) -> None:
        subprocess.run([self.shapes, "0.05", "threads"], check=True)
        self.counts["threads"] += 100

    def script(self) -> None:
        subprocess.run([sys.executable, "-Sc", "sum(n * n for n in range(400000))"], check=True)
        self.counts["scripts"] += 1

    def task(self) -> None:
        assert self.resident.stdin and self.resident.stdout
        self.resident.stdin.write(f"{os.urandom(4).hex()}\n".encode())
        self.resident.stdin.flush()
        assert self.resident.stdout.readline()
        self.counts["threads"] += 1

    def step(self) -> None:
        steps = self.binary, self.container, self.forks, self.threads, self.script, self.task
        random.choices(steps, weights=(8, 2, 1, 1, 1, 2))[0]()
