"""Every use of memory at once: full slices, large files, rollups, a push and clients."""
import os
import re
import shutil
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from support.programs import Daemon
from support.pyroscope import Listener
from support.tenants.clients import crowd
from support.workloads import BUILD

# In MiB.
BOUND = 1536
OTHER_PROCESSES = 502 + 560

SECONDS = 45
PATHS = [
    "/flamegraph",
    "/flamegraph?from=-1d",
    "/profile?from=-1d&pid=1000000",
    "/profile?from=-2m&base_from=-1d&base_to=-10m",
    "/profile?seconds=5",
    "/profile?seconds=20",
    "/timeline?from=-1d",
] * 8
SLOW_PATHS = ["/profile?format=folded"] * 8


@pytest.fixture
def start_full_daemon(prefix, start, scratch):
    program = shutil.copy(BUILD / "tests/workloads/smolderd-with-full-slices", prefix / "bin")

    @contextmanager
    def start_one(shape, ballast, *options):
        options += "--no-auth", "--data-dir", scratch / "data", "--window", "30s"
        environment = {**os.environ, "FULL_SLICES": shape, "BALLAST": str(ballast)}
        command = program, "--listen", "127.0.0.1:0", *options
        daemon = Daemon(start, command, scratch / "log", env=environment)
        yield daemon
        daemon.process.terminate()
        daemon.process.wait()

    return start_one


def add_past(data, count):
    """Repeats the largest window as a past whose rollups are all still to be made."""
    window = max(data.glob("v1/*.0s.pb.zst"), key=lambda path: path.stat().st_size)
    first = int(time.time()) - 3000
    for index in range(count):
        begin, number = (first + 10 * index) * 10**9, 1000 + index
        os.link(window, window.with_name(f"{begin}-{begin + 10**10}.{number}-{number}.0s.pb.zst"))


def peak_of(pid):
    report = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", report)[1]) >> 10


@pytest.mark.parametrize("shape", ["stacks", "totals", "names"])
def test_the_daemon_stays_within_its_bound(start_full_daemon, scratch, shape):
    with start_full_daemon(shape, 0):
        time.sleep(SECONDS)
    add_past(scratch / "data", 12)

    for ballast in 0, OTHER_PROCESSES:
        with closing(Listener()) as receiver:
            receiver.otherwise = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
            with start_full_daemon(shape, ballast, "--push-url", receiver.url) as daemon:
                with crowd(daemon.address, PATHS, SLOW_PATHS) as outcomes:
                    time.sleep(SECONDS)
                status, peak = daemon.status(), peak_of(daemon.process.pid)

        print(f"\nfigure: {shape}: the server took {peak - ballast} MiB beside {ballast}")
        print(f"figure: clients {dict(outcomes)}; {status['history']['windows']} windows")
        assert peak <= BOUND
        assert ("smolder's processes use" in daemon.log) == (ballast > 0)
        assert status["over_share"] and status["history"]["dropped_windows"] == 0
        assert outcomes[200] and outcomes.keys() <= {200, 429}
