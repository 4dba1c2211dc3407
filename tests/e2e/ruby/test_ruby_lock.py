"""Waits for Ruby's global lock, and who held it."""
import subprocess

import pytest

from support.causes import assert_holder_is_named, cause_under, record_wakeups_and_waits
from support.workloads import ROOT


@pytest.mark.statistical
def test_a_wait_for_the_lock_stands_under_its_holder(ruby, start, smolder, scratch):
    target = start(ruby.path, ROOT / "tests/workloads/ruby/contended.rb", stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"

    wakeups, waits = record_wakeups_and_waits(smolder, target.pid, 2, scratch)
    assert 3.5 < assert_holder_is_named(wakeups, "Object#serve", "Object#compute") < 6.6

    serving = cause_under(waits, "Object#serve")
    assert serving["gil"] > 0.9 * serving["all"], serving
    for function, cause in ("Object#nap", "timer"), ("Object#take_job", "channel"):
        assert cause_under(waits, function)[cause] == pytest.approx(2, abs=0.05)
