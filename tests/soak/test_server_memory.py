"""Every use of the server's memory at once: tenants, large files, rollups, a push and clients."""
import os
import re
import time
from contextlib import closing
from pathlib import Path

from support.pyroscope import Receiver
from support.tenants.clients import crowd
from support.workloads import compile_workload

# The server's part of the daemon's memory.
BOUND = 576 << 20
SECONDS = 60
FIRST_USER = 61001
PATHS = [
    "/flamegraph?type=offcpu",
    "/flamegraph?from=-1d&type=cpu,offcpu",
    "/profile?from=-1d&type=offcpu&comm=hog0",
    "/profile?from=-2m&base_from=-1d&base_to=-10m&type=offcpu",
    "/profile?seconds=5&type=offcpu",
    "/profile?seconds=20&type=offcpu",
    "/timeline?from=-1d&type=offcpu",
] * 8
SLOW_PATHS = ["/profile?type=offcpu&format=folded"] * 8


def add_past(data, count):
    """Repeats the largest windows as a past whose rollups are all still to be made."""
    windows = sorted(data.glob("v1/*.0s.pb.zst"), key=lambda path: -path.stat().st_size)[:2]
    first = int(time.time()) - 3000
    for index in range(count):
        begin, number = (first + 10 * index) * 10**9, 1000 + index
        name = f"{begin}-{begin + 10**10}.{number}-{number}.0s.pb.zst"
        os.link(windows[index % 2], windows[0].with_name(name))


def test_the_server_stays_within_its_bound(start_daemon, start, scratch):
    options = "--data-dir", scratch / "data", "--no-auth", "--type", "cpu,offcpu"
    programs = [compile_workload("varied.c", scratch / f"hog{number}") for number in range(16)]
    hogs = []
    recorder = start_daemon(*options)
    for number, program in enumerate(programs):
        mode = "stacks" if number < 12 else "threads"
        depth = 1000 if number < 4 else 20
        command = "nice", "-n19", program, mode, 600, depth, 40
        hogs.append(start(*command, user=FIRST_USER + number))
    time.sleep(20)
    recorder.process.terminate()
    recorder.process.wait()
    add_past(scratch / "data", 60)

    with closing(Receiver()) as receiver:
        daemon = start_daemon(*options, "--push-url", receiver.url)
        with crowd(daemon.address, PATHS, SLOW_PATHS) as outcomes:
            time.sleep(SECONDS)
        status = daemon.status()
        report = Path(f"/proc/{daemon.process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s+(\d+) kB", report)[1]) << 10
        for hog in hogs:
            hog.kill()

    print(f"\nfigure: the server's peak is {peak >> 20} MiB; clients {dict(outcomes)}")
    print(f"figure: history {status['history']}; push {status['push']}")
    print(f"figure: over their share: {status['over_share']}")
    assert peak < BOUND
    assert outcomes[200] and outcomes.keys() <= {200, 429}
