"""The labels `cause` and `by`, against known ways of waiting and the kernel's own counts."""
import os
import shutil
import subprocess

import pytest

from support.causes import (
    assert_sleepers_have_their_causes,
    assert_throttled_as_the_kernel_says,
    cpu_quota,
)
from support.programs import children_of, wait_until
from support.waits import seconds_by

CPU = min(os.sched_getaffinity(0))


@pytest.mark.statistical
def test_each_way_of_sleeping_has_its_cause(start, start_recorder, workload):
    target = start(workload("causes.c"), 600, stdout=subprocess.PIPE, text=True)
    left_out = [] if target.stdout.readline() == "ready\n" else ["page fault"]
    profile = start_recorder("-t", "offcpu", "-p", target.pid, "-d", 1).finish().pprof

    assert all("cause" in sample.labels for sample in profile.samples)
    assert_sleepers_have_their_causes(profile, target.pid, left_out)
    if left_out:
        pytest.skip("the kernel has no userfaultfd, so page faults were not checked")


@pytest.mark.statistical
def test_waiting_for_a_disk_is_disk(start_recorder, scratch):
    write = f"dd if=/dev/zero of={scratch}/x bs=64k count=100 oflag=dsync".split()
    causes = seconds_by(start_recorder("-t", "offcpu", "--", *write).finish().pprof, "cause")

    if subprocess.check_output(["stat", "-fc%T", scratch]) == b"tmpfs\n":
        pytest.skip("the temporary directory has no disk")
    assert causes["disk"] > 0 and not {"pipe", "network", "timer", "poll"} & set(causes)


@pytest.mark.statistical
@pytest.mark.parametrize("count", [1, 3])
def test_throttled_time_is_what_the_kernel_counts(start_recorder, chain, count):
    """The kernel counts a CPU's time once, however many processes wait for it."""
    with cpu_quota(20) as cgroup:
        spin = f"taskset -c {CPU} {chain} {0.3 / count} & " * count
        script = f"echo $$ >{cgroup}/cgroup.procs; {spin} wait"
        profile = start_recorder("-t", "offcpu", "--", "sh", "-c", script).finish().pprof
        statistics = (cgroup / "cpu.stat").read_text()

    throttled = [sample for sample in profile.samples if sample.labels["cause"] == "throttled"]
    assert all(s.labels["state"] == "runnable" and "by" not in s.labels for s in throttled)
    if count > 1:
        by_pid = seconds_by(profile, "cause", "pid")
        assert sum(cause == "throttled" and s > 0.5 for (cause, _), s in by_pid.items()) == count
    else:
        assert_throttled_as_the_kernel_says(profile, statistics)


@pytest.fixture
def rivals(start, chain, scratch):
    """Two spinners on one CPU. Their priority keeps others from taking much of it."""
    shutil.copy(chain, scratch / "neighbour")
    pinned = "nice", "-n", -20, "taskset", "-c", CPU
    return [start(*pinned, program, 600).pid for program in (chain, scratch / "neighbour")]


@pytest.mark.statistical
def test_a_preempted_thread_names_its_neighbour_only_if_that_is_a_target(start_recorder, rivals):
    both = start_recorder("-t", "offcpu", "-d", 1, *(f"--pid={pid}" for pid in rivals))
    alone = start_recorder("-t", "offcpu", "-d", 1, "-p", rivals[0])

    times = seconds_by(both.finish().pprof, "service", "cause", "by")
    assert times["chain", "preempted", "neighbour"] > 0.1, times
    assert times["neighbour", "preempted", "chain"] > 0.1, times
    assert not any(cause == "throttled" or by == service for service, cause, by in times), times

    profile = alone.finish().pprof
    assert set(seconds_by(profile, "by")) - {None} == {"[outside the target]"}


@pytest.mark.statistical
def test_a_thread_that_gets_no_turn_is_still_preempted(start, start_recorder, chain):
    script = f"chrt --idle 0 {chain} 600 & exec {chain} 600"
    parent = start("taskset", "-c", CPU, "sh", "-c", script).pid
    (starved,) = wait_until(lambda: children_of(parent), "it has forked")
    profile = start_recorder("-t", "offcpu", "-d", 1, "-p", parent).finish().pprof

    times = seconds_by(profile, "pid", "cause")
    assert times[starved, "preempted"] > 0.9, times
    assert {s.labels["by"] for s in profile.samples if s.labels["cause"] == "preempted"} <= {
        "chain",
        "[outside the target]",
    }


def test_a_users_own_label_keeps_its_key(start_recorder, rivals):
    labels = "--label", "by=team", "--label", "cause=deploy"
    profile = start_recorder("-t", "offcpu", "-d", 0.3, "-p", rivals[0], *labels).finish().pprof

    assert set(seconds_by(profile, "by", "cause")) == {("team", "deploy")}
