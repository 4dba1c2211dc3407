"""Programs that make stacks of their own."""
from pathlib import Path

import pytest

from support.programs import wait_until
from support.workloads import SOURCES


@pytest.fixture
def fibers(workload):
    return workload("fibers.c", SOURCES / "stacks.S")


@pytest.mark.statistical
@pytest.mark.parametrize(
    "way, root", [("start_with_trap", "start_with_trap;"), ("start_with_zero", "")]
)
def test_a_fiber_is_whole_from_its_own_start(record, fibers, way, root):
    profile = record(fibers, 0.4, way).folded.under("spin")
    assert profile.share(profile.matching(f"^fibers;{root}entry;spin")) >= 0.99, profile


@pytest.mark.statistical
@pytest.mark.parametrize("way", ["switch_and_link", "switch_and_describe"])
def test_a_stack_is_whole_across_a_switch_of_stacks(start, start_daemon, fibers, way):
    daemon = start_daemon("--hz", 997, "--pid", start(fibers, 60, way).pid)
    wait_until(lambda: daemon.folded("seconds=0.1").under("main").stacks, "BPF has the rules")
    daemon.folded("seconds=0.3").assert_chain("a", way, "entry", "spin", least=0.98)


def test_a_damaged_stack_does_not_pass_for_a_fibers(record, fibers):
    profile = record(fibers, 0.2, "damaged").folded.under("entry", "spin")
    assert profile.stacks and profile.unfinished.stacks == profile.stacks, profile


@pytest.mark.parametrize("way", ["switch_and_link", "switch_and_describe"])
def test_a_blocked_thread_is_whole_across_a_switch_of_stacks(start, start_recorder, fibers, way):
    target = start(fibers, 60, way, "sleep")
    wait_until(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text(), "it sleeps")
    profile = start_recorder("-p", target.pid, "-t", "offcpu", "-d", "200ms").finish().folded
    profile.assert_chain("a", way, "entry", "nap")


@pytest.mark.statistical
def test_a_new_thread_does_not_take_its_parents_rule(record, fibers):
    newborn = record(fibers, 0.5, "threads").folded.under("ret_from_fork")
    newborn.assert_whole(0.8)
