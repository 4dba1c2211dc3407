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


@pytest.mark.statistical
@pytest.mark.since_java(17)
def test_a_thread_that_shenandoah_slows_down_waits_for_gc(jdk, classes, start, start_recorder):
    flags = [*jdk.collector_flags("UseShenandoahGC"), "-Xmx200m"]
    java = start(jdk.java, *flags, "-cp", classes, "Stalled", stdout=subprocess.PIPE)
    assert java.stdout.readline() == b"ready\n"

    recorder = start_recorder("-t", "offcpu", "-d", "1s", "-p", java.pid)
    times = seconds_by(recorder.finish().pprof, "thread", "cause")
    assert times["allocate", "gc"] > 4 * times["allocate", "lock"], times
