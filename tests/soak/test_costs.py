"""What extreme hosts cost a daemon. tests/e2e checks their stacks."""
import resource
import statistics
import subprocess
import time

import pytest

from support import footprint
from support.churn import Binaries
from support.programs import cpu_seconds, run, stopped, wait_until

CORE_BUDGET = 0.005
MEMORY_BUDGET = 80e6


def running_pids(daemon):
    return [pid for pid in daemon.status()["pids"].values() if pid]


def usual_footprint(daemon):
    """Memory rises for a moment whenever a profile is named, so one reading is not enough."""
    readings = []
    for _ in range(15):
        time.sleep(0.7)
        readings.append(footprint.measure(daemon.status()["pids"]))

    names = "memory bytes", "map bytes", "descriptors"
    return {name: statistics.median(each[name] for each in readings) for name in names}


@pytest.mark.parametrize("pages", [1, 1024])
def test_60000_mappings_stay_in_budget(start_daemon, start, workload, pages):
    target = start(workload("mappings.c"), 60000, pages, stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"
    daemon = start_daemon()
    time.sleep(20)

    pids, began = running_pids(daemon), time.monotonic()
    before = sum(map(cpu_seconds, pids))
    time.sleep(40)
    cores = (sum(map(cpu_seconds, pids)) - before) / (time.monotonic() - began)
    held = footprint.measure(daemon.status()["pids"])
    memory = held["memory bytes"] + held["map bytes"]

    print(f"figure: {cores:.2%} of a core, and {memory / 1e6:.1f} MB with BPF's maps")
    daemon.folded("comm=mappings").assert_chain("[inferred]", "[anonymous code]")
    assert cores <= CORE_BUDGET and memory <= MEMORY_BUDGET


def test_2000_deleted_binaries_under_a_limit_of_256_files(start_daemon, scratch):
    daemon = start_daemon(
        "--hz", 499, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    )
    binaries, readings = Binaries(scratch), []

    # The pause lets the last minute, which the daemon keeps, hold as much each time.
    for _ in range(4):
        began = time.monotonic()
        for number in range(500):
            binaries.run_and_delete(0.01)
            time.sleep(max(began + number * 0.07 - time.monotonic(), 0))
        wait_until(
            lambda: not footprint.held_files(running_pids(daemon), scratch / "new-"), "let go"
        )
        readings.append(usual_footprint(daemon))
        print("figure:", readings[-1])

    for name, room in ("memory bytes", 1.1), ("map bytes", 1.05), ("descriptors", 1.25):
        assert readings[-1][name] <= room * readings[1][name], name

    leaf = binaries.write(scratch / "last")
    run(scratch / "last", 1, check=True)
    daemon.catch_up()
    daemon.folded("comm=last").assert_chain("a", "b", leaf, least=0.98)

    profile = daemon.folded("from=-10m").matching("^new-")
    named = profile.share(profile.matching(r";main;a;b;spin_\w+"))
    print(f"figure: {named:.1%} of {profile.seconds:.1f} s is whole and named")
    assert named > 0.8


def test_deleted_files_are_soon_forgotten_and_one_that_still_runs_is_learned_again(
    start_daemon, start, scratch
):
    daemon = start_daemon("--hz", 499, "--type", "cpu")
    binaries = Binaries(scratch)
    leaf = binaries.write(scratch / "lasting")
    lasting = start(scratch / "lasting", 600)
    (scratch / "lasting").unlink()
    time.sleep(1)

    def entries():
        return footprint.measure(daemon.status()["pids"])["map entries"]

    # Their rules fill more than one of the pool's segments.
    with stopped(lasting.pid):
        for _ in range(1500):
            binaries.run_and_delete(0.02)
        crowded = entries()
        time.sleep(135)
        assert crowded - entries() > 1200

    before = daemon.status()
    daemon.folded("comm=lasting&seconds=5").assert_chain("a", "b", leaf, least=0.98)
    after = daemon.status()
    taken, finished = (after[key] - before[key] for key in ("captures", "finished_in_bpf"))
    assert finished > 0.8 * taken
