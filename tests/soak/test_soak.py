"""A default daemon under churn, HTTP load and a failing push, for SMOLDER_SOAK_MINUTES."""
import itertools
import json
import os
import random
import statistics
import threading
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import footprint
from support.accounts import Account
from support.churn import Churn
from support.folded import Folded
from support.programs import spans
from support.workloads import BUILD

SECONDS = float(os.environ.get("SMOLDER_SOAK_MINUTES", 30)) * 60
CORES = 0.5
LOG = BUILD / "soak.jsonl"

# Small enough to be reached in the first third.
DISK_LIMIT = int(SECONDS) * 2048
PUSH_POSITION_BYTES = 4096

# The median of the last third may exceed that of the middle third by this share, or this amount.
GROWTH = 0.05
NOISE = {
    "memory bytes": 0,
    "descriptors": 16,
    "threads": 2,
    "map bytes": 0,
    "map entries": 64,
    "disk bytes": 0,
}

REQUESTS = [
    "/metrics",
    "/status",
    "/healthz",
    "/profile",
    "/profile?type=offcpu&format=text",
    "/profile?from=-5m&format=folded",
    "/profile?from=-1m&base_from=-3m&base_to=-2m",
    "/flamegraph?type=cpu,offcpu",
    "/timeline?from=-1h",
    "/debug/pprof/profile?seconds=1",
]

Part = namedtuple("Part", "charged sampled lost truncated busy stolen")


def read_ticks():
    """How long the machine's CPUs have been busy, and how long its host has kept them waiting."""
    user, nice, system, _, _, hard, soft, stolen = map(
        int, Path("/proc/stat").read_text().split()[1:9]
    )
    return user + nice + system + hard + soft, stolen


def keep_churning(churn, account, done):
    while not done.is_set():
        began, used = time.monotonic(), account.read()
        churn.step()
        pause = (account.read() - used) / CORES - (time.monotonic() - began)
        time.sleep(max(pause, 0) * random.uniform(0.7, 1.7))


def keep_asking(daemon, done):
    for count, path in enumerate(itertools.cycle(REQUESTS)):
        if done.wait(random.uniform(0, 1)):
            return count
        daemon.get(path)


def note(reading):
    with open(LOG, "a") as log:
        print(json.dumps(reading), file=log)


def keep_measuring(daemon, data, done):
    readings, began = [], time.monotonic()
    while not done.wait(SECONDS / 360):
        held = footprint.measure(daemon.status()["pids"])
        readings.append({**held, "disk bytes": footprint.disk_bytes(data)})
        note({"second": round(time.monotonic() - began), **readings[-1]})
    return readings


def take_profile(daemon, account):
    ticks = read_ticks()
    reply = daemon.request("/profile?format=folded&seconds=20")
    busy, stolen = (after - before for before, after in zip(ticks, read_ticks()))
    assert reply.status == 200, reply.body

    ((begin, end),) = spans(reply.headers["X-Smolder-Range"])
    account.read()
    charged = account.at(end) - account.at(begin)
    profile = Folded.parse(reply.body.decode())
    lost, truncated = (profile.matching(rf"\[{kind}: ").seconds for kind in ("lost", "truncated"))
    return Part(charged, profile.seconds, lost, truncated, busy, stolen)


def take_profiles(daemon, account, others):
    """One after another, since history is too small to keep them all."""
    parts, end = [], time.monotonic() + SECONDS
    while time.monotonic() < end and not any(other.done() for other in others):
        parts.append(take_profile(daemon, account))
        note(parts[-1]._asdict())
    return parts


def find_growth(readings):
    grown, third = [], len(readings) // 3
    for name, noise in NOISE.items():
        values = [reading[name] for reading in readings]
        first, middle, last = (
            statistics.median(values[part * third : (part + 1) * third]) for part in range(3)
        )
        print(f"figure: {name}: {first:,.0f}, {middle:,.0f}, {last:,.0f}; at most {max(values):,}")
        if last - middle > max(GROWTH * middle, noise):
            grown.append(name)
    return grown


def compare_with_kernel(parts):
    charged, sampled, lost, truncated, busy, stolen = map(sum, zip(*parts))

    print(f"figure: the host stole {stolen / busy:.2%} as much time as the machine used")
    print(
        f"figure: {sampled:.1f} s in profiles, {charged:.1f} s by the kernel: "
        f"{sampled / charged - 1:+.2%}; {lost:.2f} s lost and {truncated:.2f} s truncated"
    )
    return sampled / charged - 1


def test_everything_levels_off_and_the_time_adds_up(make_cgroup, start_daemon, receiver, scratch):
    # All that runs in this PID namespace from here on, the daemon included, is in this cgroup.
    _, cgroup = make_cgroup("soak")
    Path(cgroup, "cgroup.procs").write_text(str(os.getpid()))
    account, churn, done = Account.of_cgroup(cgroup), Churn(scratch, cgroup), threading.Event()

    receiver.script = [400, 503, 429, 400, "stall", 400, b"not HTTP", 500] * int(SECONDS)
    data = scratch / "data"
    daemon = start_daemon("--data-dir", data, "--max-disk", DISK_LIMIT, "--push-url", receiver.url)

    LOG.write_text("")
    account.read()
    with ThreadPoolExecutor() as pool:
        churning = pool.submit(keep_churning, churn, account, done)
        asking = pool.submit(keep_asking, daemon, done)
        measuring = pool.submit(keep_measuring, daemon, data, done)
        try:
            parts = take_profiles(daemon, account, [churning, asking, measuring])
        finally:
            done.set()
    churning.result()
    churn.close()

    status, readings = daemon.status(), measuring.result()
    print(f"\nfigure: {churn.counts}, {asking.result()} requests, {len(receiver.requests)} pushes")
    for kind in "lost", "truncated", "incidents":
        print(f"figure: {kind}:", {why: count for why, count in status[kind].items() if count})
    grown, error = find_growth(readings), compare_with_kernel(parts)

    assert not grown and abs(error) <= 0.02
    assert max(reading["disk bytes"] for reading in readings) <= DISK_LIMIT + PUSH_POSITION_BYTES
    daemon.folded("comm=app").matching(";spin_").assert_chain("a", "b", least=0.9)
    assert receiver.requests and not status["incidents"]["inspector restarted"]
    daemon.process.terminate()
    assert daemon.process.wait() == 0
