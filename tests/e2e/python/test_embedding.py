"""Two CPythons in one process: the program, and a libpython that it loads."""
import shutil
import subprocess

import pytest

from support.gpu import names
from support.programs import run
from support.python_frames import count, python_names
from support.workloads import SOURCES

EMBEDDING = SOURCES / "python" / "embedding.py"
CALLED_BACK = ["call", "<module>", "guest_calls", "called"]


@pytest.fixture
def libraries(python, scratch):
    """Copies, so that each is an interpreter of its own even if the program has the original."""
    script = "import sysconfig as s; print(*s.get_config_vars('LIBDIR', 'LDVERSION'))"
    folder, version = run(python.path, "-c", script, check=True).stdout.split()
    original = f"{folder}/libpython{version}.so.1.0"
    return [shutil.copy(original, scratch / f"libpython-{name}.so") for name in "ab"]


def ending_in(profile, name):
    return [sample for sample in profile.samples if python_names(sample)[-1:] == [name]]


def is_marked(sample):
    return names(sample)[0].startswith("[truncated")


@pytest.mark.statistical
def test_each_has_its_frames_in_the_order_of_the_calls(record, python, libraries):
    recording = record(python.path, EMBEDDING, "alternate", libraries[0])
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


def test_a_blocked_thread_has_the_frames_of_both(start, start_recorder, python, libraries):
    process = start(python.path, EMBEDDING, "block", libraries[0], stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    profile = start_recorder("-t", "offcpu", "-p", process.pid, "-d", 0.3).finish().pprof

    longest = max(profile.samples, key=lambda sample: sample.values[-1])
    assert python_names(longest) == ["<module>", "block", *CALLED_BACK, "host_block"]
    assert not is_marked(longest)


@pytest.mark.statistical
def test_forked_siblings_keep_the_different_ones_that_they_load(record, python, libraries):
    profile = record(python.path, EMBEDDING, "fork", *libraries).pprof
    expected = ["<module>", "fork", "spin", "<module>", "guest_spin"]
    samples = [sample for sample in profile.samples if python_names(sample) == expected]
    children = {sample.labels["pid"] for sample in samples}

    assert len(children) == 2
    for child in children:
        assert count(sample for sample in samples if sample.labels["pid"] == child) > 340
