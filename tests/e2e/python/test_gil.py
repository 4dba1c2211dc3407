"""Waits for the GIL, and who held it."""
import subprocess

import pytest

from support.causes import assert_holder_is_named, cause_under
from support.programs import run
from support.workloads import ROOT


@pytest.mark.statistical
@pytest.mark.parametrize("hog", ["compute", "sleep_with_the_lock"])
def test_a_wait_for_the_gil_stands_under_its_holder(python, start, start_recorder, hog):
    script = ROOT / "tests/workloads/python/gil.py"
    is_optional = "True" in run(python.path, "-c", "import sys; print('t' in sys.abiflags)").stdout
    target = start(python.path, *["-X", "gil=1"] * is_optional, script, hog, stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"

    # The first waits have no holder, since smolder has yet to find the interpreter.
    recorder = start_recorder("-t", "wakeup", "-F", 99, "-p", target.pid, "-d", 1.5)
    recording = recorder.finish()
    named = recording.folded.without(r"unknown waker\]$")
    assert named.matching("held by").seconds > 0.8 * recording.folded.matching("held by").seconds

    # Three threads do little but wait.
    assert 2.5 < assert_holder_is_named(named, "serve", hog) < 5
    assert named.matching(r"held by\].*work_without_the_lock").seconds < 0.3
    assert cause_under(recording.pprof, "serve")["lock"] == 0
