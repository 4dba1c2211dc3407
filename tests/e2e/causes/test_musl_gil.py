"""The GIL on musl, whose condition variables have each waiter sleep on its own stack."""
import subprocess

import pytest

from support.causes import assert_gil_is_found, record_wakeups_and_waits


@pytest.mark.statistical
def test_a_wait_for_the_gil_stands_under_its_holder(workload, start, smolder, scratch):
    program = workload("python/gil_alone.c", "-O2", "-rdynamic", compiler="musl-gcc")
    target = start(program, stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"

    wakeups, waits = record_wakeups_and_waits(smolder, target.pid, 1, scratch)
    assert_gil_is_found(wakeups, waits, "serve", "compute")
