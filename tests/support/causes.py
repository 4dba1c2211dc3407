"""What tests on any kernel ask of the causes of waits."""
import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.folded import Folded
from support.pprof import Profile
from support.programs import run, wait_until
from support.waits import UNSEEN, seconds_by

# By the name of a thread of tests/workloads/causes.c.
SLEEPERS = {"timer": "timer", "empty poll": "timer"} | {
    name: name for name in ("pipe", "network", "poll", "lock", "child", "page fault")
}


def assert_sleepers_have_their_causes(profile, pid=None, left_out=()):
    """A child keeps its parent's name, so without a pid, the threads that fork are left out."""
    asleep = [
        sample
        for sample in profile.samples
        if sample.labels["state"] in ("sleep", "io")
        and pid in (None, sample.labels["pid"])
        and [frame.name for frame in sample.frames] != [UNSEEN]
    ]
    for name in set(SLEEPERS) - set(left_out) - (set() if pid else {"child"}):
        for thread in name, f"{name}2":
            own = [sample for sample in asleep if sample.labels["thread"] == thread]
            right = sum(s.values[-1] for s in own if s.labels["cause"] == SLEEPERS[name])
            assert right > 0.9 * sum(sample.values[-1] for sample in own), (thread, own)


def throttled_seconds(statistics):
    """From the text of cpu.stat, in either version of cgroups."""
    name, number = re.search(r"^throttled_(time|usec) (\d+)", statistics, re.M).groups()
    return int(number) / (1e9 if name == "time" else 1e6)


def assert_throttled_as_the_kernel_says(profile, statistics):
    ours, true = seconds_by(profile, "cause")["throttled"], throttled_seconds(statistics)
    print(f"figure: {ours:.3f} s throttled, of the kernel's {true:.3f} s")
    assert true > 0.2 and ours == pytest.approx(true, rel=0.1)


@contextmanager
def cpu_quota(percent):
    """Makes a cgroup that has that much of one CPU, and gives its directory."""
    old = run("findmnt", "-n", "-t", "cgroup", "-O", "cpu", "-o", "TARGET").stdout.split()
    new = run("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").stdout.split()

    if old:
        own = re.search(r"[:,]cpu(?:,\w+)*:(.*)", Path("/proc/self/cgroup").read_text()).group(1)
        parent, setting = Path(old[0] + own), "cpu.cfs_quota_us"
    elif new and "cpu" in Path(new[0], "cgroup.subtree_control").read_text().split():
        # Only the root may have both processes and children with quotas.
        parent, setting = Path(new[0]), "cpu.max"
    else:
        pytest.skip("the kernel has no cpu controller enabled")

    directory = parent / f"smolder-test-{os.urandom(4).hex()}"
    directory.mkdir()
    try:
        (directory / setting).write_text(str(percent * 1000))
        yield directory
    finally:
        wait_until(lambda: run("rmdir", directory).returncode == 0, "it empties")


def record_wakeups_and_waits(smolder, pid, seconds, directory):
    """Gives `wakeup` as folded stacks, and `offcpu` as a pprof profile."""
    outputs = "-o", directory / "x.folded", "-o", directory / "x.pb.gz"
    run(smolder, "record", "-t", "wakeup,offcpu", "-p", pid, "-d", seconds, *outputs, check=True)
    return (
        Folded.parse((directory / "x.wakeup.folded").read_text()),
        Profile((directory / "x.offcpu.pb.gz").read_bytes()),
    )


def assert_holder_is_named(folded, waiter, holder):
    """Of the time for which a function waited for an interpreter's lock."""
    held = folded.matching(rf"{waiter}.*;\[held by\];")
    share = held.share(held.matching(rf"\[held by\];\[thread [^;]+\];.*{holder}"))
    print(f"figure: {share:.1%} of {held.seconds:.2f} s of waiting is held by {holder}")
    assert share > 0.9, held
    return held.seconds


def cause_under(profile, function):
    """The seconds that threads slept under a function, by cause."""
    totals = dict.fromkeys(["gil", "lock", "timer", "channel", "gc", "all"], 0.0)
    for sample in profile.samples:
        if sample.labels["state"] == "sleep" and function in [f.name for f in sample.frames]:
            for key in sample.labels["cause"], "all":
                totals[key] = totals.get(key, 0) + sample.values[-1] / 1e9
    return totals


def assert_gil_is_found(wakeups, waits, waiter, holder):
    """For a GIL that only BPF can find. The waits from before the first sample count as `lock`."""
    own = cause_under(waits, waiter)
    assert own["gil"] > own["lock"] and own["gil"] > 0.15, own
    assert assert_holder_is_named(wakeups.without(r"unknown waker\]$"), waiter, holder) > 0.05

    ordinary = cause_under(waits, "wait_for_an_ordinary_lock")
    assert ordinary["gil"] == 0 and ordinary["lock"] > 0.5, ordinary
