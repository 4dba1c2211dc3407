"""Waits for Ruby's global lock, and who held it."""
import subprocess

import pytest

from support.causes import assert_holder_is_named, cause_under, record_wakeups_and_waits
from support.programs import wait_until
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


def start_handing_out(start, ruby, mode):
    script = ROOT / "tests/workloads/ruby/handed.rb"
    target = start(ruby.path, script, mode, stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"
    return target


def assert_split_as_the_program_says(target, profile, tolerance):
    """Gives the worker's time by cause. Its own clock also counts its waits for a CPU."""
    target.terminate()
    begin, end = profile.time / 1e9, (profile.time + profile.duration) / 1e9
    spans = (map(float, line.split()) for line in target.stdout)
    true = sum(max(0, min(went, end) - max(ready, begin)) for ready, went in spans)

    worker = [one for one in profile.samples if "Object#take_job" in [f.name for f in one.frames]]
    runnable = sum(one.values[-1] for one in worker if one.labels["state"] == "runnable") / 1e9
    own = cause_under(profile, "Object#take_job")
    print(f"figure: {own['gil']:.3f} s + {runnable:.3f} s for a CPU, of the program's {true:.3f} s")
    assert own["gil"] + runnable == pytest.approx(true, abs=tolerance), own
    assert own["all"] + runnable == pytest.approx(end - begin, rel=0.15), own
    assert cause_under(profile, "Object#take_no_job")["gil"] == 0
    return own


@pytest.mark.statistical
@pytest.mark.only_with("3.4")
def test_a_worker_that_is_handed_a_job_then_waits_for_the_lock(ruby, start, smolder, scratch):
    target = start_handing_out(start, ruby, "hog")
    wakeups, waits = record_wakeups_and_waits(smolder, target.pid, 1.5, scratch)
    own = assert_split_as_the_program_says(target, waits, 0.25)

    worker = wakeups.matching(r"take_job.*;\[(held|woken) by\]").without(r"unknown waker\]$")
    held = worker.matching(r"\[held by\].*Object#compute").seconds
    assert 0.25 * own["gil"] <= held <= own["gil"] + 0.25, worker

    # The hog hands the worker the lock, but it was not the one that ended the wait for a job.
    woken = worker.matching(r"\[woken by\]")
    assert woken.matching("Object#hand_out").seconds > 0.5 * woken.seconds, woken


@pytest.mark.statistical
@pytest.mark.only_with("3.3", "3.4", "4.0")
def test_waits_shorter_than_a_period_are_split_with_no_cpu_samples(ruby, start, start_daemon):
    target = start_handing_out(start, ruby, "brief")
    daemon = start_daemon("--type", "offcpu", "--hz", 199, "--pid", target.pid)
    wait_until(lambda: daemon.folded("type=offcpu&seconds=0.1&label=cause=gil").stacks, "it splits")
    assert_split_as_the_program_says(target, daemon.pprof("type=offcpu&seconds=0.7"), 0.18)
