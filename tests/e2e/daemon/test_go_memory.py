"""/debug/pprof/heap and /debug/pprof/allocs, for a process with the heap shim."""
import ctypes
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.pprof import Profile
from support.programs import run, wait_until
from support.workloads import BUILD, SOURCES

# So large that every block is sampled, and counts as one.
BLOCK = 64 << 20


@pytest.fixture
def holder(start):
    environment = {**os.environ, "LD_PRELOAD": str(BUILD / "lib" / "libsmolder-heap.so")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = start(sys.executable, SOURCES / "python" / "hold.py", env=environment, **pipes)

    def change(count):
        print(count, file=process.stdin, flush=True)
        assert process.stdout.readline()

    change.pid = process.pid
    change(1)
    return change


@pytest.fixture
def daemon(start_daemon, holder):
    started = start_daemon("--pid", holder.pid, "--window", "60s")
    wait_until(lambda: blocks(started.get("/debug/pprof/heap"), "hold")[1] == 1, "it has the heap")
    return started


def blocks(body, function):
    """How many blocks the function allocated, and holds, by their bytes."""
    samples = Profile(body).samples
    own = [each.values for each in samples if function in [frame.name for frame in each.frames]]
    sums = [ctypes.c_int64(sum(values[column] for values in own)).value for column in (1, 3)]
    return [round(size / BLOCK) for size in sums]


def test_go_tool_pprof_subtracts_one_snapshot_from_the_next(daemon, holder, scratch):
    def go_pprof(*arguments):
        """The MiB under `hold` and under `churn`."""
        environment = {"HOME": str(scratch), "PATH": "/usr/bin"}
        command = "/usr/bin/go", "tool", "pprof", "-top", "-unit=MB", *arguments
        table = run(*command, env=environment, check=True).stdout
        rows = re.findall(r"(-?[\d.]+)MB +[\d.]+% +(hold|churn)$", table, re.M)
        return {name: round(float(size)) for size, name in rows}

    holder(2)
    (scratch / "base").write_bytes(daemon.get("/debug/pprof/heap?gc=1"))
    holder(3)
    holder(-1)
    heap, allocs = (f"http://{daemon.address}/debug/pprof/{name}" for name in ("heap", "allocs"))

    assert go_pprof(heap) == go_pprof("-sample_index=inuse_space", allocs) == {"hold": 5 * 64}
    for option in "-base", "-diff_base":
        assert go_pprof(option, scratch / "base", heap) == {"hold": 2 * 64}
    difference = go_pprof("-sample_index=alloc_space", "-base", scratch / "base", allocs)
    assert difference == {"hold": 3 * 64, "churn": 2 * 64}


def test_each_stack_has_its_own_addresses_in_every_scrape(daemon, holder):
    scrapes = []
    for _ in range(2):
        holder(1)
        scrapes.append(Profile(daemon.get("/debug/pprof/allocs")))

    by_addresses = {}
    for sample in scrapes[0].samples + scrapes[1].samples:
        addresses = tuple(frame.address for frame in sample.frames)
        earlier = by_addresses.setdefault(addresses, sample)
        assert earlier.frames == sample.frames and earlier.values[1] <= sample.values[1]
    assert len(by_addresses) <= len(scrapes[0].samples) + len(scrapes[1].samples) - 2
    assert scrapes[0].time < scrapes[1].time and scrapes[1].duration == 0


def test_seconds_gives_the_change_which_may_be_negative(daemon, holder):
    """On a busy machine the change may come too late, so it tries again with longer."""
    for seconds in 1, 4, 16:
        holder(3)
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(daemon.get, f"/debug/pprof/heap?seconds={seconds}")
            wait_until(lambda: daemon.status()["waiting_requests"] or reply.done(), "it waits")
            daemon.catch_up()
            holder(-2)
            daemon.catch_up()
            if not reply.done():
                break

    assert blocks(reply.result(), "hold") == [0, -2]
    assert blocks(reply.result(), "churn") == [1, 0]


def test_a_query_reads_the_heap_afresh_and_blocks_are_not_samples(daemon, holder):
    for count, query in enumerate(["", "from=-1m"], 2):
        holder(1)
        held = daemon.folded(f"type=heap&{query}").under("hold").stacks
        assert round(sum(size for _, size in held) / BLOCK) == count

    status = daemon.status()
    assert status["memory"]["heap"]["bytes"] >= 3 * BLOCK
    assert status["memory"]["alloc"]["bytes"] >= 4 * BLOCK
    counted = [daemon.pprof(f"type={name}").samples for name in ("cpu", "offcpu")]
    assert status["samples"] <= sum(each.values[0] for samples in counted for each in samples)
