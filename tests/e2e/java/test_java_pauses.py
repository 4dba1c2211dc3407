"""Pauses for the garbage collector, against the JVM's own account of them."""
import subprocess

import pytest

from support.waits import seconds_by


@pytest.mark.statistical
@pytest.mark.parametrize("collector", ["G1", "Serial"])
def test_threads_that_a_collection_stops_wait_for_gc(
    jdk, classes, start, start_recorder, collector
):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    java = start(jdk.java, f"-XX:+Use{collector}GC", "-cp", classes, "Collected", **pipes)
    assert java.stdout.readline() == "ready\n"

    recorder = start_recorder("-t", "offcpu", "-F", 199, "-p", java.pid)
    true = int(java.communicate("\n")[0]) / 1000
    times = seconds_by(recorder.finish().pprof, "thread", "cause")

    # A pause also includes the time that it takes to stop every thread.
    for thread in "compute", "allocate", "java":
        print(f"figure: {thread} waits {times[thread, 'gc']:.2f} s for {true:.2f} s of pauses")
        assert 0.8 * true < times[thread, "gc"] < times["nap", "timer"], times
    assert times["nap", "timer"] > 1.9 and times["contend", "lock"] > 1.9
    assert times["nap", "gc"] == times["contend", "gc"] == 0
