"""Waits for Ruby's global lock, and who held it."""
import subprocess

import pytest

from support.causes import assert_holder_is_named, cause_under
from support.folded import Folded
from support.pprof import Profile
from support.programs import run
from support.workloads import ROOT


@pytest.mark.statistical
def test_a_wait_for_the_lock_stands_under_its_holder(ruby, start, smolder, scratch):
    target = start(ruby.path, ROOT / "tests/workloads/ruby/contended.rb", stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"
    outputs = "-o", scratch / "x.folded", "-o", scratch / "x.pb.gz"
    run(smolder, "record", "-t", "wakeup,offcpu", "-p", target.pid, "-d", 2, *outputs, check=True)

    wakeups = Folded.parse((scratch / "x.wakeup.folded").read_text())
    assert 3.5 < assert_holder_is_named(wakeups, "Object#serve", "Object#compute") < 6.6

    waits = Profile((scratch / "x.offcpu.pb.gz").read_bytes())
    serving = cause_under(waits, "Object#serve")
    assert serving["gil"] > 0.9 * serving["all"], serving
    for function, cause in ("Object#nap", "timer"), ("Object#take_job", "channel"):
        assert cause_under(waits, function)[cause] == pytest.approx(2, abs=0.05)
