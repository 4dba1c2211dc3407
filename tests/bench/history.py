"""What a day of history takes, and how long it takes to ask about.

An argument is the number of seconds to record.
"""
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from pathlib import Path

from support.measuring import QUIET, busy_redis, daemon, running
from support.pprof import Profile
from support.workloads import BUILD, ROOT, SOURCES

HOUR, DAY, WINDOW = 3600, 86400, 10
ENDS = 12


def record(directory: Path, seconds: int) -> "list[Path]":
    """Returns whole windows from the default daemon, without the first, which has its start."""
    service = running("/usr/bin/python3", SOURCES / "python/service.py", **QUIET)
    with busy_redis("-n", 2000), service, daemon("--data-dir", directory):
        time.sleep(seconds + WINDOW + 1)
    return sorted(directory.glob("v1/*.0s.pb.zst"))[1:-1]


def replay(windows: "list[Path]", directory: Path, end: int, seconds: int) -> None:
    subprocess.run(
        ["make", "-s", "build/tests/workloads/replay"],
        cwd=ROOT,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    arguments = [directory, end - seconds, WINDOW, seconds // WINDOW, *windows]
    subprocess.run([BUILD / "tests/workloads/replay", *map(str, arguments)], check=True)
    subprocess.run(["chown", "-R", "65534:65534", directory], check=True)


def report_size(directory: Path) -> None:
    sizes: "Counter[int]" = Counter()
    for path in directory.glob("v1/*"):
        sizes[int(re.findall(r"\.(\d+)s\.", path.name)[0])] += path.stat().st_blocks * 512

    parts = ", ".join(
        f"{size / 1e6:.1f} in {f'{span} s rollups' if span else 'windows'}"
        for span, size in sorted(sizes.items())
    )
    print(f"history: a day takes {sum(sizes.values()) / 1e6:.1f} MB on the disk ({parts})")


def fetch(url: str) -> bytes:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return bytes(reply.read())


def time_to_fetch(url: str) -> float:
    """The best of three, since whatever else the machine does can only slow it."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        fetch(url)
        times.append(time.perf_counter() - began)
    return min(times)


def report_queries(address: str, newest: int) -> None:
    """How many files a range needs depends on where it ends, so the ends are spread out."""
    ends = [newest - index * 311 for index in range(ENDS)]
    for name, path in ("pprof", "profile?"), ("page", "flamegraph?"), ("timeline", "timeline?"):
        pairs = [
            [
                time_to_fetch(f"{address}/{path}from={end - length}&to={end}")
                for length in (HOUR, DAY)
            ]
            for end in ends
        ]
        hour, day = (statistics.median(side) for side in zip(*pairs))
        ratios = [day / hour for hour, day in pairs]
        print(
            f"history: {name} of an hour {hour * 1e3:.0f} ms, of a day {day * 1e3:.0f} ms; "
            f"{statistics.median(ratios):.1f} times, at worst {max(ratios):.1f}, in {ENDS} pairs"
        )

    day_profile = Profile(fetch(f"{address}/profile?from={newest - DAY}&to={newest}"))
    print(
        f"history: that day has {day_profile.seconds / DAY:.2f} CPUs busy, "
        f"in {len(day_profile.samples)} stacks"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        windows = record(Path(name) / "recorded", int(sys.argv[1]) if sys.argv[1:] else 120)
        directory, end = Path(name) / "day", int(time.time())

        replay(windows, directory, end, DAY)
        print(f"history: {len(windows)} real windows were replayed")
        report_size(directory)
        with daemon("--data-dir", directory) as address:
            time.sleep(1)
            report_queries(address, end)


if __name__ == "__main__":
    main()
