"""Thread states that one thread makes and others run, as in uWSGI."""
import subprocess
from collections import Counter

import pytest

from support.gpu import names
from support.python_frames import count, python_names
from support.workloads import BUILD, SOURCES

THREADS = "lender", "left", "right"
AMBIGUOUS = "[truncated: ambiguous Python thread]"


@pytest.fixture
def command(python, workload):
    lender = workload("python/lender.c", "-shared", "-fPIC")
    return python.path, SOURCES / "python" / "borrowed.py", lender


def of_thread(profile, thread):
    return [sample for sample in profile.samples if sample.labels.get("thread") == thread]


def is_right(sample, python, work):
    """From 3.10 it must have its thread's frames. Before, it may be marked instead."""
    expected = [sample.labels["thread"], "take_part", work]
    return python_names(sample) == expected or (python.minor < 10 and names(sample)[0] == AMBIGUOUS)


def test_a_running_thread_has_the_frames_of_the_state_that_it_runs(record, command, python):
    profile = record(*command, "compute").pprof

    for thread in THREADS:
        samples = of_thread(profile, thread)
        assert {name for sample in samples for name in python_names(sample)[:1]} <= {thread}

        working = [sample for sample in samples if "libz" in sample.frames[0].mapping]
        assert count(working) > 20
        assert [names(one) for one in working if not is_right(one, python, "compute")] == []

    native = [sample for sample in profile.samples if "outside_python" in names(sample)]
    assert count(native) > 20 and not any(map(python_names, native))


def test_python_alone_keeps_the_marker_of_an_ambiguous_thread(start_recorder, command, python):
    profile = start_recorder("--frames", "python", "--", *command, "compute").finish().pprof

    samples = [sample for thread in THREADS for sample in of_thread(profile, thread)]
    marked = [sample for sample in samples if names(sample) == [AMBIGUOUS]]
    assert count(samples) > 60
    assert count(marked) > 20 if python.minor < 10 else marked == []


def test_a_blocked_thread_has_the_frames_of_the_state_that_it_runs(
    start, start_recorder, command, python
):
    process = start(*command, "block", stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    profile = start_recorder("-t", "offcpu", "-p", process.pid, "-d", 0.3).finish().pprof

    for thread in THREADS:
        longest = max(of_thread(profile, thread), key=lambda sample: sample.values[-1])
        assert is_right(longest, python, "block"), names(longest)


def test_a_launch_has_the_frames_of_the_state_that_its_thread_runs(start_recorder, command, python):
    framework = BUILD / "tests" / "gpu" / "libframework.so"
    profile = start_recorder("-t", "gpu", "--", *command, "launch", framework).finish().pprof

    totals = Counter()
    for sample in profile.samples:
        assert is_right(sample, python, "launch"), names(sample)
        totals[sample.labels["thread"]] += sample.values[-1]
    assert totals == {"lender": 20, "left": 2000, "right": 200000}
