"""Two CPythons in one process: the program, and a libpython that it loads."""
import shutil
import subprocess
from pathlib import Path

import pytest

from support.gpu import names
from support.programs import run
from support.python_frames import count, python_names
from support.workloads import SOURCES

EMBEDDING = SOURCES / "python" / "embedding.py"
CALLED_BACK = ["call", "<module>", "guest_calls", "called"]


def find_library(python):
    script = "import sysconfig as s; print(*s.get_config_vars('prefix', 'LIBDIR', 'LDVERSION'))"
    home, folder, version = run(python, "-c", script, check=True).stdout.split()
    return home, Path(folder) / f"libpython{version}.so.1.0"


@pytest.fixture
def guests(python, scratch):
    """A home, and two copies of its library. conda-forge's 3.15 has none, so it hosts Debian's."""
    home, original = find_library(python.path)
    if not original.exists():
        home, original = find_library("/usr/bin/python3")
    return home, *(shutil.copy(original, scratch / f"libpython-{name}.so") for name in "ab")


def ending_in(profile, name):
    return [sample for sample in profile.samples if python_names(sample)[-1:] == [name]]


def is_marked(sample):
    return names(sample)[0].startswith("[truncated")


@pytest.mark.statistical
def test_each_has_its_frames_in_the_order_of_the_calls(record, python, guests):
    recording = record(python.path, EMBEDDING, "alternate", *guests[:2])
    samples = ending_in(recording.pprof, "guest_spin") + ending_in(recording.pprof, "host_spin")
    possible = [
        ["<module>", "alternate", *calls]
        for calls in (
            ["spin", "<module>", "guest_spin"],
            ["host_spin"],
            [*CALLED_BACK, "host_spin"],
        )
    ]

    assert [names(s) for s in samples if python_names(s) not in possible and not is_marked(s)] == []
    for stack in possible:
        assert count(s for s in samples if python_names(s) == stack and not is_marked(s)) > 170
    assert "cannot read" not in recording.stderr


@pytest.mark.statistical
def test_a_host_that_is_too_deep_leaves_room_for_the_leaf(record, python, guests):
    profile = record(python.path, EMBEDDING, "descend", *guests[:2]).pprof
    deep = [one for one in ending_in(profile, "guest_spin") if "deeper" in python_names(one)]

    assert count(deep) > 250
    assert {names(sample)[0] for sample in deep} == {"[truncated: Python stack too deep]"}


def test_a_blocked_thread_has_the_frames_of_both(start, start_recorder, python, guests):
    process = start(python.path, EMBEDDING, "block", *guests[:2], stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    profile = start_recorder("-t", "offcpu", "-p", process.pid, "-d", 0.3).finish().pprof

    longest = max(profile.samples, key=lambda sample: sample.values[-1])
    assert python_names(longest) == ["<module>", "block", *CALLED_BACK, "host_block"]
    assert not is_marked(longest)


@pytest.mark.statistical
def test_forked_siblings_keep_the_different_ones_that_they_load(record, python, guests):
    profile = record(python.path, EMBEDDING, "fork", *guests).pprof
    expected = ["<module>", "fork", "spin", "<module>", "guest_spin"]
    samples = [sample for sample in profile.samples if python_names(sample) == expected]
    children = {sample.labels["pid"] for sample in samples}

    assert len(children) == 2
    for child in children:
        assert count(sample for sample in samples if sample.labels["pid"] == child) > 340
