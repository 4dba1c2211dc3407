"""The types offcpu, wall and wakeup."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.folded import Folded
from support.pprof import Profile
from support.programs import await_status, cpu_seconds, run, wait_until
from support.waits import (
    OWN_FRAMES,
    UNSEEN,
    assert_no_stack_mixes_threads,
    assert_rivals_share_a_cpu,
    assert_sites_have_their_time,
    assert_sleepers_fill,
    reported,
    seconds_by,
    unseen_seconds,
)
from support.workloads import BUILD


@pytest.fixture(scope="module")
def waits(workload):
    return workload("waits.c")


@pytest.fixture
def start_blocked(start, waits):
    def start_one(*arguments, threads):
        process = start(waits, *arguments, stdout=subprocess.DEVNULL)
        tasks = Path(f"/proc/{process.pid}/task")
        wait_until(lambda: len(list(tasks.iterdir())) == threads, "its threads are there")
        wait_until(
            lambda: all(") S " in (task / "stat").read_text() for task in tasks.iterdir()),
            "they sleep",
        )
        return process

    return start_one


@pytest.mark.statistical
def test_wall_is_the_time_that_passed_for_every_thread(start_recorder, waits):
    recording = start_recorder("-t", "wall", "--", waits, "mixed", 3).finish()
    lived = reported(recording.stdout)

    threads = seconds_by(recording.pprof, "thread")
    worst = max(abs(threads[name] / seconds - 1) for name, seconds in lived.items())
    print(f"figure: each of {len(lived)} threads is within {worst:.2%}")
    assert len(lived) == 6 and worst <= 0.05, (threads, lived)

    assert recording.pprof.types[-1] == ("wall", "nanoseconds")
    states = recording.pprof.label_values("state")
    assert states - {"io", "stolen"} == {"running", "runnable", "sleep"}
    recording.folded.assert_whole()
    assert_no_stack_mixes_threads(recording.pprof)
    assert not recording.folded.matching(f"({OWN_FRAMES}).*nanosleep").stacks


@pytest.mark.statistical
def test_wall_is_the_time_that_passed_for_a_thread_of_brief_turns(start_recorder, waits):
    """On a busy CPU the timer misses none, and then the error is that of sampling."""
    recording = start_recorder("-t", "wall", "--", waits, "twitch", 4).finish()
    lived = reported(recording.stdout)["twitcher"]
    counted = seconds_by(recording.pprof, "thread")["twitcher"]

    print(f"figure: a thread that sleeps 50 µs at a time has {counted:.3f} s of {lived:.3f}")
    assert counted == pytest.approx(lived, rel=0.02)
    for sample in recording.pprof.samples:
        if "[resuming]" in [frame.name for frame in sample.frames]:
            assert sample.labels["state"] == "running" and sample.frames[0].name == "[resuming]"


@pytest.mark.statistical
@pytest.mark.parametrize("mode, thread", [("twitch", "twitcher"), ("bursts", "burster")])
def test_cpu_alone_is_the_kernels_time_for_brief_turns(start_recorder, waits, mode, thread):
    script = 'TIMEFORMAT="user %U\nsystem %S"; { time "$@"; } 2>&1'
    recording = start_recorder("-F", 997, "--", "bash", "-c", script, "-", waits, mode, 2).finish()
    true = reported(recording.stdout)
    used = true["user"] + true["system"]
    counted = seconds_by(recording.pprof, "thread")[thread]

    print(f"figure: with cpu alone, {thread} has {counted:.3f} s of {used:.3f}")
    assert 0.85 * used <= counted <= 1.08 * used

    made_up = recording.folded.share(recording.folded.under("[resuming]"))
    told = re.search(r"(\d+)% is CPU time just after waits", recording.stderr)
    assert (int(told[1]) / 100 if told else 0) == pytest.approx(made_up, abs=0.03)


@pytest.mark.statistical
def test_time_outside_a_cgroup_is_not_made_up(start, start_recorder, make_cgroup, waits):
    (name, inside), (_, outside) = make_cgroup("inside"), make_cgroup("outside")
    pid = start(waits, "twitch", 60).pid
    recorder = start_recorder("-F", 997, "--cgroup", name)

    def run_in(cgroup, seconds):
        (cgroup / "cgroup.procs").write_text(str(pid))
        before = cpu_seconds(pid)
        wait_until(lambda: cpu_seconds(pid) > before + seconds, "it has run")
        (outside / "cgroup.procs").write_text(str(pid))
        return cpu_seconds(pid) - before

    first, between, last = run_in(inside, 0.05), run_in(outside, 0.15), run_in(inside, 0.05)
    assert 0 < recorder.stop().folded.seconds < first + last + between / 2


@pytest.mark.statistical
def test_time_that_the_hypervisor_takes_is_stolen_and_not_running(start_recorder, workload):
    """The host decides how much that is, and it may be none."""
    recording = start_recorder("-t", "wall", "--", workload("robbed.c"), 3).finish()
    true, times = reported(recording.stdout), seconds_by(recording.pprof, "state")

    for state in "running", "stolen":
        print(f"figure: {times[state]:.3f} s is {state}, of {true[state]:.3f}")
        assert times[state] == pytest.approx(true[state], abs=0.04 * sum(true.values()))
    assert recording.folded.share(recording.folded.under("main", "spin")) > 0.98


@pytest.mark.statistical
def test_short_waits_and_a_long_one_each_have_their_true_time(start_recorder, waits):
    recording = start_recorder("-t", "offcpu", "--", waits, "sites").finish()
    assert_sites_have_their_time(recording.pprof, recording.folded, recording.stdout, 0.01)


@pytest.mark.statistical
def test_spinners_on_one_cpu_are_runnable_while_the_other_runs(start_recorder, waits):
    recording = start_recorder("-t", "wall", "--", "taskset", 1, waits, "rivals", 2).finish()
    assert_rivals_share_a_cpu(recording.pprof, 0.05)


@pytest.mark.statistical
def test_waiting_for_a_disk_is_told_from_sleep(start_recorder, waits):
    path = BUILD / "waits.data"
    if run("dd", "if=/dev/zero", f"of={path}", "bs=64k", "count=1", "oflag=direct").returncode:
        pytest.skip("the build directory's file system has no direct I/O")

    environment = {**os.environ, "WAITS_FILE": str(path)}
    recording = start_recorder("-t", "offcpu", "--", waits, "disk", 1, env=environment).finish()
    path.unlink()

    times = seconds_by(recording.pprof, "thread", "state")
    assert times["disk_writer", "io"] > times["disk_writer", "sleep"], times
    assert times["waits", "sleep"] > 0.9 and times["waits", "io"] < 0.1


def test_a_daemon_started_afterwards_shows_a_deadlock(start_blocked, start_daemon):
    process = start_blocked("deadlock", threads=3)
    daemon = start_daemon()

    for query in "seconds=1", "":
        folded = daemon.folded(f"type=offcpu&pid={process.pid}&{query}")
        folded.assert_whole(1)
        assert not folded.matching(OWN_FRAMES).stacks
        for function in "left_then_right", "right_then_left":
            waiting = folded.matching(rf"^waits;clone3?;start_thread;run;{function};\w*mutex_lock")
            assert folded.share(waiting) == pytest.approx(1 / 3), folded

    table = daemon.get(f"/profile?type=wall&pid={process.pid}&format=text").decode()
    assert "mutex_lock < left_then_right < run  (left_then_right)\n" in table
    assert "mutex_lock < right_then_left < run  (right_then_left)\n" in table


@pytest.mark.statistical
def test_each_sleeper_has_a_windows_length_in_each_window(start_blocked, start_daemon):
    process = start_blocked("sleepers", 60, threads=4)
    daemon = start_daemon("--window", "1s", "--pid", process.pid)

    for _ in range(4):
        assert_sleepers_fill(daemon.pprof("type=offcpu&seconds=1"))
    assert_sleepers_fill(daemon.pprof("type=offcpu"))
    assert_sleepers_fill(Profile(daemon.get("/debug/pprof/wall?seconds=0.5")))


def test_a_wait_that_ends_or_is_killed_is_not_counted_on(start_blocked, start_daemon):
    process = start_blocked("deadlock", threads=3)
    daemon = start_daemon("--window", "1s", "--pid", process.pid)
    assert daemon.folded("type=offcpu&seconds=0.5").seconds == pytest.approx(1.5)

    # It stays a zombie, which is not waiting for anything.
    process.kill()
    wait_until(lambda: daemon.folded("type=offcpu&seconds=0.2").seconds == 0, "it is gone")
    assert daemon.status()["blocked_threads"] == 0


def test_a_thousand_idle_threads_all_get_their_stacks(start, start_recorder, waits):
    process = start(waits, "crowd", 1000, stdout=subprocess.PIPE)
    process.stdout.readline()

    recording = start_recorder("-t", "offcpu", "-p", process.pid, "-d", 1).finish()
    recording.folded.assert_whole(0.999)
    assert recording.folded.under("run", "stuck").seconds == pytest.approx(1000, rel=0.001)
    assert len(recording.pprof.label_values("tid")) == 1002


@pytest.mark.statistical
def test_many_waits_raise_the_threshold_and_keep_the_total(start, start_daemon, waits, scratch):
    daemon = start_daemon("--hz", "10", "--cpus", "0")
    pids = [start("taskset", 1, waits, "sleepers", 60).pid for _ in range(20)]

    wait_until(lambda: daemon.status()["wait_threshold_seconds"] > 0.2, "the threshold rises")
    profile = daemon.pprof(f"type=offcpu&seconds=2&pid={','.join(map(str, pids))}")
    threads = seconds_by(profile, "thread")
    assert threads["stuck"] == pytest.approx(40) and threads["napper"] == pytest.approx(40, rel=0.3)


@pytest.mark.statistical
def test_wakeup_names_the_function_that_released_the_lock(start_recorder, waits):
    recording = start_recorder("-t", "wakeup", "--", waits, "lock").finish()
    waiting = recording.folded.under("contender", "wait_for_the_lock")
    woken = waiting.matching(
        r";\[woken by\];\[thread holder\];clone3?;start_thread;run;holder;release_the_lock;"
        r".*;futex_wake;.*try_to_wake_up$"
    )
    print(f"figure: {woken.seconds:.3f} of {waiting.seconds:.3f} s is under release_the_lock")
    unseen = unseen_seconds(recording.pprof, "contender")
    assert waiting.seconds + unseen > 0.9 and waiting.seconds > unseen, recording.folded
    assert waiting.share(woken) > 0.99, waiting
    assert not recording.folded.matching(OWN_FRAMES).stacks

    napping = recording.folded.matching(r";holder;usleep;")
    assert napping.share(napping.under("[woken by]", "[interrupt]").under("hrtimer_wakeup")) > 0.99


def test_a_waker_that_is_no_target_is_not_shown(start, start_recorder):
    readers = [start("cat", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) for _ in range(10)]
    for reader in readers:
        wait_until(lambda: ") S " in Path(f"/proc/{reader.pid}/stat").read_text(), "it reads")

    recorder = start_recorder("-t", "wakeup", "-p", ",".join(str(each.pid) for each in readers))
    time.sleep(0.3)
    for reader in readers:
        reader.communicate(b"text")

    folded = recorder.finish().folded
    woken = folded.matching(r"read;.*\[woken by\];\[outside the target\]$").seconds
    unseen = folded.under(UNSEEN).seconds
    assert woken + unseen > 0.29 * len(readers) and woken > unseen, folded
    assert not folded.matching(r"\[thread (?!cat\])").stacks


def test_several_types_get_a_file_each_and_one_page(smolder, waits, scratch):
    outputs = [part for name in ("a.folded", "a.pb.gz", "a.html") for part in ("-o", name)]
    result = run(smolder, "record", "-t", "cpu,offcpu", *outputs, waits, "rivals", 0.3, cwd=scratch)
    assert result.returncode == 0, result.stderr

    assert {path.name for path in scratch.iterdir()} == {
        "a.html",
        *(f"a.{kind}.{end}" for kind in ("cpu", "offcpu") for end in ("folded", "pb.gz")),
    }
    assert Profile((scratch / "a.offcpu.pb.gz").read_bytes()).types[-1][0] == "offcpu"
    assert Folded.parse((scratch / "a.offcpu.folded").read_text()).under("napper").stacks

    result = run(smolder, "record", "-t", "cpu,offcpu", "--format", "folded", "true")
    assert result.returncode == 2 and "give -o FILE" in result.stderr


@pytest.mark.statistical
def test_waits_are_limited_to_a_cgroup_and_to_cpus(start_blocked, start_recorder, make_cgroup):
    name, directory = make_cgroup("outer/inner")
    inside, _ = start_blocked("deadlock", threads=3), start_blocked("deadlock", threads=3)
    (directory / "cgroup.procs").write_text(str(inside.pid))

    profile = (
        start_recorder("-t", "offcpu", "--cgroup", Path(name).parent, "-d", 0.3).finish().pprof
    )
    assert dict(seconds_by(profile, "pid")) == {inside.pid: pytest.approx(0.9)}

    pair = "taskset 1 sleep 0.3 & taskset 2 sleep 0.6; wait"
    profile = start_recorder("-t", "offcpu", "-c", 0, "--", "sh", "-c", pair).finish().pprof
    assert seconds_by(profile, "comm")["sleep"] == pytest.approx(0.3, abs=0.1)


@pytest.mark.statistical
def test_waits_that_overflow_the_ring_keep_their_time(start, start_daemon, waits):
    daemon = start_daemon("--hz", "1000")
    process = start(waits, "crowd", 0, stdout=subprocess.DEVNULL)
    nappers = [start(waits, "mixed", 60, stdout=subprocess.DEVNULL).pid for _ in range(4)]
    collector = daemon.status()["pids"]["collector"]

    os.kill(collector, signal.SIGSTOP)
    time.sleep(2.5)
    os.kill(collector, signal.SIGCONT)
    daemon.catch_up()

    profile = daemon.pprof(f"type=offcpu&pid={process.pid},{','.join(map(str, nappers))}")
    times = seconds_by(profile, "pid")
    assert daemon.status()["lost"]["ring full"] > 0
    assert times[process.pid] > 2 * 2.5
    for pid in nappers:
        assert times[pid] / 7 == pytest.approx(times[process.pid] / 2, rel=0.15), times


def test_the_daemon_says_which_types_it_lacks(start_daemon):
    daemon = start_daemon("--type", "cpu")
    reply = daemon.request("/profile?type=wall")
    assert reply.status == 400 and b"type: there is no 'wall'" in reply.body
    assert daemon.request("/debug/pprof/offcpu").status == 404
    of_services = set(re.findall(r"smolder_service_\w+", daemon.get("/metrics").decode()))
    assert of_services == {"smolder_service_resident_bytes"}


def test_a_broadcast_keeps_the_waker_of_every_waiter(start_recorder, waits):
    waiting = start_recorder("-t", "wakeup", "--", waits, "broadcast").finish().folded.under("meet")
    assert waiting.seconds > 400 and not waiting.matching("unknown waker").stacks


@pytest.mark.statistical
def test_a_wait_that_is_younger_than_the_threshold_at_the_stop_is_counted(start_recorder):
    recording = start_recorder("-F", 1, "-t", "offcpu", "-d", 0.8, "--", "sleep", 9).finish()
    assert 0.3 < recording.folded.matching("nanosleep").seconds < 0.8


def test_a_command_is_left_alone_until_it_is_executed(start_recorder):
    recorder = start_recorder("-t", "wall", "-e", "page-faults", "--", "sleep", 0.1)
    await_status(recorder.process, 0)

    for kind in "wall", "page-faults":
        folded = Folded.parse(recorder.folded_path.with_name(f"out.{kind}.folded").read_text())
        assert folded.of("sleep").stacks == folded.stacks != []
