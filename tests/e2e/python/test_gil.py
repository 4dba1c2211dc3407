"""Waits for the GIL, and who held it."""
import subprocess

import pytest

from support.causes import (
    assert_gil_is_found,
    assert_holder_is_named,
    cause_under,
    record_wakeups_and_waits,
)
from support.programs import run
from support.workloads import ROOT


@pytest.mark.statistical
@pytest.mark.parametrize("hog", ["compute", "sleep_with_the_lock"])
def test_a_wait_for_the_gil_stands_under_its_holder(python, start, smolder, scratch, hog):
    script = ROOT / "tests/workloads/python/gil.py"
    is_optional = "True" in run(python.path, "-c", "import sys; print('t' in sys.abiflags)").stdout
    target = start(python.path, *["-X", "gil=1"] * is_optional, script, hog, stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"

    wakeups, waits = record_wakeups_and_waits(smolder, target.pid, 1.5, scratch)
    serving = cause_under(waits, "serve")
    assert serving["gil"] > 0.5 and serving["lock"] == 0, serving
    assert cause_under(waits, "wait_for_an_ordinary_lock")["lock"] == pytest.approx(1.5, abs=0.05)

    # The first waits have no holder, since smolder has yet to find the interpreter.
    named = wakeups.without(r"unknown waker\]$")
    assert named.matching("held by").seconds > 0.8 * wakeups.matching("held by").seconds

    # On a busy machine, nobody holds the lock while its next holder waits for a CPU.
    assert 0.5 * serving["gil"] < assert_holder_is_named(named, "serve", hog) < 3 * 1.5 * 1.15
    assert named.matching(r"held by\].*work_without_the_lock").seconds < 0.3


@pytest.mark.statistical
@pytest.mark.only_with("3.12", "3.14")
def test_each_subinterpreter_has_its_own_gil_and_holder(python, start, smolder, scratch):
    target = start(python.path, ROOT / "tests/workloads/python/own_gils.py", stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"

    wakeups, waits = record_wakeups_and_waits(smolder, target.pid, 1, scratch)
    for side in "left", "right":
        assert_gil_is_found(wakeups, waits, f"serve_{side}", f"compute_{side}")
