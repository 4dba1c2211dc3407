"""Each type of profile, and a timeline, on each kernel. Emulation leaves only stacks to judge."""

import json
import re
import shutil

import pytest

from machine import SERIES, boot
from support.folded import Folded
from support.timelines import having, kernel_switches, read_trace, traced_switches
from support.waits import OWN_FRAMES, reported
from support.workloads import BUILD, SOURCES


@pytest.fixture(scope="module", params=SERIES)
def guest(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("types")
    shutil.copytree(BUILD / "tests" / "gpu", directory / "root" / "double")
    interpreters = directory / "root" / "interpreters"
    interpreters.mkdir()
    for path in (
        "/usr/bin/ruby",
        "/usr/bin/php",
        SOURCES / "ruby/known.rb",
        *SOURCES.glob("php/known*"),
    ):
        shutil.copy(path, interpreters)
    return boot(request.param, directory, "types.sh", [["waits.c"], ["faults.c"], ["trips.c"]])


def folded(guest, name):
    path = guest / f"{name}.folded"
    assert path.exists(), (guest / f"{name.split('.')[0]}.log").read_text()[-3000:]
    return Folded.parse(path.read_text())


def events_of(guest, name):
    assert "wrote" in (guest / f"{name}.log").read_text()
    return read_trace(BUILD / "bin" / "smolder", guest / f"{name}.trace")[1]


def test_cpu_has_python_among_native_frames(guest):
    assert folded(guest, "cpu").matching(r";Py_BytesMain;.*;<module>;spin").stacks


def test_cpu_has_ruby_and_php_among_native_frames(guest):
    profile = folded(guest, "interpreters")
    assert profile.matching(
        r";<main>;Object#serve;.*;rb_yield;block in Cart#total;Pricing#tax"
    ).stacks
    assert profile.matching(r";zend_execute;{main};{include};Shop\\serve;.*;Shop\\tax").stacks


@pytest.mark.parametrize("kind", ["offcpu", "wall"])
def test_a_wait_has_its_user_and_kernel_stack(guest, kind):
    profile = folded(guest, f"waits.{kind}")
    assert profile.matching(r";wait_for_the_lock;.*;futex_wait").stacks

    # The timer may truly find a thread in a hook of ours, such as that on exec.
    waits = profile.matching("futex_wait") if kind == "wall" else profile
    assert waits.stacks and not waits.matching(OWN_FRAMES).stacks


def test_a_wakeup_has_its_waker(guest):
    woken = r";wait_for_the_lock;.*\[woken by\];.*;holder;release_the_lock;"
    assert folded(guest, "waits.wakeup").matching(woken).stacks


def test_an_event_is_sampled_and_counted(guest):
    assert folded(guest, "faults").under("main", "heavy", "touch").stacks
    counted = json.loads((guest / "stat.json").read_text())["total"]["events"]["page-faults"]
    true = reported((guest / "stat.out").read_text().split("\n", 1)[1])["faults"]
    assert counted["count"] == pytest.approx(true, rel=0.05)


@pytest.mark.parametrize("kind", ["heap", "alloc"])
def test_a_block_has_its_size_and_its_python_caller(guest, kind):
    size = max(size for _, size in folded(guest, f"memory.{kind}").under("<module>", "hold").stacks)
    assert 0 <= size - (8 << 20) < 100


def test_gpu_work_and_the_gap_before_it_have_their_callers(guest):
    launched = r";main;through_driver;cuLaunchKernel;.*\[gpu:launch\];plain_kernel"
    assert folded(guest, "device.gpu").matching(launched).stacks
    assert folded(guest, "device.gpu_idle").under("main", "launch_a_few").stacks


def test_a_timeline_has_every_switch_with_its_waker_and_stack(guest):
    events = events_of(guest, "trips")
    before, after = ((guest / name).read_text() for name in ("before", "after"))
    asker = int(re.findall(r"^Pid:\s+(\d+)", before, re.M)[0])

    counts, unseen = traced_switches(events, asker)
    assert counts.total() == (kernel_switches(after) - kernel_switches(before)).total() > 100
    assert unseen == 0 and len(having(events, "counters", tid=asker)) == counts.total()

    woken = having(events, "wakeup", tid=asker, waker="thread")
    assert len(woken) == pytest.approx(counts["voluntary"], abs=2)
    assert any("ask" in event["stack"] for event in having(events, "wait", tid=asker))


def test_a_hosts_timeline_has_interrupts_and_queued_work(guest):
    events = events_of(guest, "host")
    assert having(events, "hard_interrupt", name="local timer")
    assert having(events, "soft_interrupt", name="TIMER")
    assert any(event["name"].startswith("vmstat_") for event in having(events, "queued_work"))
    assert having(events, "wakeup", waker="interrupt") and having(events, "wakeup", waker="thread")
