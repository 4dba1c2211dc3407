"""Waits and events on the oldest supported kernel."""
import json
import re

import pytest

from support.causes import assert_sleepers_have_their_causes, throttled_seconds
from support.folded import Folded
from support.pprof import Profile
from support.waits import (
    OWN_FRAMES,
    assert_no_stack_mixes_threads,
    assert_rivals_share_a_cpu,
    assert_sites_have_their_time,
    assert_sleepers_fill,
    reported,
    seconds_by,
)


def pprof(guest, name):
    return Profile((guest / f"{name}.pb.gz").read_bytes())


def folded(guest, name):
    return Folded.parse((guest / f"{name}.folded").read_text())


@pytest.mark.statistical
def test_each_sleeper_has_a_windows_length_in_each_window(guest):
    for number in 1, 2, 3, 4:
        profile = pprof(guest, f"sleepers{number}")
        assert_sleepers_fill(profile)
        names = ";".join(frame.name for sample in profile.samples for frame in sample.frames)
        assert "stuck;run" in names and not re.search(rf"{OWN_FRAMES}|\[lost|\[truncated", names)


def test_a_wait_that_began_before_the_hooks_has_its_stack_when_it_ends(guest):
    waiting = folded(guest, "earlier").under("fifo_open")
    assert waiting.matching(r";busybox\+0x\w+;entry_SYSCALL").seconds >= 2


def test_the_timer_does_not_disturb_the_stacks_of_waits(guest):
    profile = pprof(guest, "mixed.wall")
    assert_no_stack_mixes_threads(profile)
    folded(guest, "mixed.wall").assert_whole(0.95)
    assert folded(guest, "mixed.page-faults").under("run", "printf").stacks

    lived, threads = reported((guest / "mixed.out").read_text()), seconds_by(profile, "thread")
    for name in "napper", "sleeper":
        assert threads[name] == pytest.approx(lived[name], rel=0.05)


@pytest.mark.statistical
def test_spinners_on_one_cpu_are_runnable_while_the_other_runs(guest):
    assert_rivals_share_a_cpu(pprof(guest, "rivals"), 0.15)


@pytest.mark.statistical
def test_short_waits_and_a_long_one_each_have_their_true_time(guest):
    output = (guest / "sites.out").read_text()
    assert_sites_have_their_time(pprof(guest, "sites"), folded(guest, "sites"), output, 0.05)


@pytest.mark.statistical
def test_each_way_of_sleeping_has_its_cause(guest):
    assert_sleepers_have_their_causes(pprof(guest, "causes"))


@pytest.mark.statistical
def test_a_quota_holds_up_threads_that_spin_and_threads_that_are_woken(guest):
    times = seconds_by(pprof(guest, "quota"), "comm", "cause")
    true = throttled_seconds((guest / "quota.stat").read_text())

    print(f"figure: {times['chain', 'throttled']:.3f} s throttled, of the kernel's {true:.3f} s")
    assert times["chain", "throttled"] == pytest.approx(true, rel=0.1)
    assert times["sleep", "throttled"] > times["sleep", "preempted"], times


def test_wakeup_names_the_function_that_released_the_lock(guest):
    waiting = folded(guest, "lock").under("wait_for_the_lock")
    assert waiting.share(waiting.matching(r"\[woken by\];.*;holder;release_the_lock;")) > 0.85
    assert not folded(guest, "lock").matching(OWN_FRAMES).stacks


def test_kernel_threads_wait_in_a_table_only_when_asked(guest):
    assert "kernel / kthreadd" in (guest / "kernel.txt").read_text()
    table = (guest / "waiting.txt").read_text()
    assert "kernel threads left out" in table and "kthreadd" not in table


def test_stat_counts_page_faults(guest):
    counted = json.loads((guest / "stat.json").read_text())["total"]["events"]["page-faults"]
    true = reported((guest / "stat.out").read_text().split("\n", 1)[1])["faults"]
    assert counted["count"] == pytest.approx(true, rel=0.05)
