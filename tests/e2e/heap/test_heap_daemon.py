"""How the daemon finds heaps, and what it keeps of them."""
import os
import signal
import statistics
import time

import pytest

from support.heap import MIB, USUAL_INTERVAL, assert_near, find_buffer, size, under
from support.programs import children_of, wait_until
from support.workloads import SOURCES


def resume(process):
    process.stdin.write(b"\n")
    assert process.stdout.readline() == b"ready\n"


def heap_now(daemon, query=""):
    return daemon.pprof(f"type=heap&{query}")


def await_windows(daemon, count):
    """Returns a time by which that many more have begun and ended."""
    windows = daemon.status()["history"]["windows"]
    wait_until(lambda: daemon.status()["history"]["windows"] > windows + count, "windows end")
    return time.time()


def test_a_late_or_restarted_daemon_gets_the_whole_heap(start_daemon, start_shimmed, amounts):
    process = start_shimmed(amounts, *"hold_large churn pause hold_more churn pause".split())
    first = start_daemon()
    assert size(heap_now(first), "hold_large", pid=process.pid, comm="amounts", uid=0) == 10 * MIB
    assert size(first.pprof("type=alloc")) == 0

    resume(process)
    assert size(heap_now(first), "hold_more") == 30 * MIB
    alloc = first.pprof("type=alloc")
    assert (size(alloc, "hold_large"), size(alloc, "churn")) == (0, 100 * MIB)

    first.process.kill()
    heap = heap_now(start_daemon())
    assert [size(heap, name) // MIB for name in ("hold_large", "hold_more", "churn")] == [10, 30, 0]


@pytest.mark.parametrize("way", ["pause", "leave_to_thread"])
def test_record_reads_a_running_process(start_recorder, start_shimmed, amounts, way):
    process = start_shimmed(amounts, "hold_large", way)
    heap = start_recorder("-t", "heap", "-d", "1ms", "-p", process.pid).finish().pprof

    assert size(heap, "hold_large") == 10 * MIB


def test_a_heap_adds_across_processes_but_not_across_time(start_daemon, start_shimmed, amounts):
    daemon = start_daemon("--window", "1s")
    began = time.time()
    processes = [start_shimmed(amounts, "hold_large", "pause", "run_cat") for _ in range(3)]
    ended = await_windows(daemon, 2)

    assert size(heap_now(daemon, f"from={began}&to={ended}"), "hold_large") == 30 * MIB
    assert size(daemon.pprof(f"type=alloc&from={began - 1}"), "hold_large") == 30 * MIB

    resume(processes[0])
    assert size(heap_now(daemon, f"from={began}"), "hold_large") == 20 * MIB
    assert not daemon.pprof(f"type=last_heap&from={began}").samples


def test_a_difference_of_two_times_shows_what_grew(start_daemon, start_shimmed, amounts):
    daemon = start_daemon("--window", "1s")
    process = start_shimmed(amounts, "hold_large", "pause", "hold_more", "pause")
    before = await_windows(daemon, 0)
    await_windows(daemon, 1)
    resume(process)
    growth = heap_now(daemon, f"base_from={before - 0.01}&base_to={before}")

    assert (size(growth, "hold_large"), size(growth, "hold_more")) == (0, 30 * MIB)
    assert under(growth, "hold_large")


@pytest.mark.parametrize("way", ["fork_child", "clone_child"])
def test_a_child_has_what_it_inherited_and_its_own(start_daemon, start_shimmed, amounts, way):
    daemon = start_daemon()
    parent = start_shimmed(amounts, "hold_large", "mappings", way, "hold_more", "pause").pid
    (child,) = children_of(parent)
    heap, alloc = heap_now(daemon), daemon.pprof("type=alloc")

    def held(pid):
        names = "hold_large", "hold_more", "hold_shared"
        return [size(heap, name, pid=pid) // MIB for name in names]

    assert (held(parent), held(child)) == ([10, 0, 4], [10, 30, 0])
    assert size(alloc, "hold_large") == 10 * MIB

    own = heap_now(daemon, "label=inherited=")
    assert (size(own, "hold_large"), size(own, "hold_more")) == (10 * MIB, 30 * MIB)


def test_a_process_that_daemonizes_keeps_its_heap(start_daemon, start_shimmed, amounts):
    daemon = start_daemon()
    parent = start_shimmed(amounts, "hold_large", "daemonize", "pause")
    parent.wait()

    (sample,) = under(heap_now(daemon), "hold_large")
    assert sample.values[-1] == 10 * MIB and sample.labels["pid"] != parent.pid


@pytest.mark.parametrize("ending", ["kill", "crash", "fail"])
def test_the_last_heap_stays_in_history(start_daemon, start_shimmed, amounts, scratch, ending):
    options = "--window", "1s", "--data-dir", scratch / "history"
    daemon = start_daemon(*options)
    began = time.time()
    process = start_shimmed(amounts, "hold_large", "pause", "hold_more", ending, "pause")
    assert size(heap_now(daemon), "hold_large") == 10 * MIB

    if ending == "kill":
        resume(process)
        os.kill(process.pid, signal.SIGKILL)
    process.communicate(b"\n")
    later = await_windows(daemon, 1)
    assert "is of processes that had ended" in heap_now(daemon).comments[0]
    start_shimmed(amounts, "hold_large", "pause")
    await_windows(daemon, 1)
    assert not heap_now(daemon, f"base_from={began}&base_to={later}&pid={process.pid}").samples
    daemon.process.terminate()
    daemon.process.wait()

    daemon = start_daemon(*options)
    for query in f"type=last_heap&from={began}", f"type=heap&from={began}&pid={process.pid}":
        last = daemon.pprof(query)
        assert (size(last, "hold_large"), size(last, "hold_more")) == (10 * MIB, 30 * MIB)
        assert len(last.label_values("ended_at")) == 1
    assert size(heap_now(daemon, f"from={began}&to={later - 0.5}"), "hold_more") == 30 * MIB

    # The program runs again, so its heap at the end is the new one.
    assert size(heap_now(daemon, f"from={began}"), "hold_more") == 0


@pytest.mark.parametrize("way", ["return", "exit_quickly"])
def test_a_process_that_exits_normally_leaves_nothing(start_daemon, start_shimmed, amounts, way):
    daemon = start_daemon()
    process = start_shimmed(amounts, "hold_large", "pause", "churn", way)
    assert size(heap_now(daemon), "hold_large") == 10 * MIB

    process.communicate(b"\n")
    assert not heap_now(daemon).samples
    assert size(daemon.pprof("type=alloc"), "churn") == 100 * MIB


def test_a_process_in_another_namespace_is_found(start_daemon, start_shimmed, amounts):
    command = "unshare", "-pfmn", "--kill-child", amounts, "hold_large", "pause"
    start_shimmed(*command)
    daemon = start_daemon()
    start_shimmed(*command)

    assert size(heap_now(daemon), "hold_large") == 20 * MIB


def test_the_function_that_leaks_has_the_growth(start_daemon, start_shimmed):
    daemon = start_daemon()
    service = SOURCES / "heap/service.py"
    process = start_shimmed("/usr/bin/python3", service, interval=USUAL_INTERVAL)
    snapshots = [heap_now(daemon)]
    for _ in range(5):
        resume(process)
        snapshots.append(heap_now(daemon))

    shares = [
        (size(after, "note_visit") - size(before, "note_visit")) / (size(after) - size(before))
        for before, after in zip(snapshots, snapshots[1:])
    ]
    assert statistics.median(shares) >= 0.9
    assert_near(size(daemon.pprof("type=alloc"), "draw_page"), 5 * 2500 * 50000, USUAL_INTERVAL)


@pytest.mark.parametrize("offset", [0, 4096, MIB], ids=["header", "sites", "paths"])
def test_a_damaged_buffer_costs_no_other_process_anything(
    start_daemon, start_shimmed, amounts, offset
):
    daemon = start_daemon()
    victim, other = (start_shimmed(amounts, "family", "hold_large", "pause") for _ in range(2))
    assert size(heap_now(daemon), "hold_large") == 20 * MIB

    with find_buffer(victim.pid).open("r+b") as buffer:
        buffer.seek(offset)
        buffer.write(b"\xff" * (8 * MIB - offset))

    heap = heap_now(daemon)
    assert size(heap, "hold_large", pid=other.pid) == 10 * MIB
    assert size(heap, pid=victim.pid) == size(heap, "[lost: heap buffer unreadable]")
    assert size(heap, pid=victim.pid) if offset == MIB else "heap not read" in heap.comments[0]
