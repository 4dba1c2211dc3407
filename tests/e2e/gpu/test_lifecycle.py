"""Profilers and other tools that come and go around a shim. Its time-outs make these slow."""
import os
import signal

from support.gpu import FIRST, SECOND, finish, recent_times, resume, times, wait_for_state
from support.programs import wait_until


def test_a_shim_serves_a_late_daemon_sleeps_at_its_death_and_wakes_again(start_cases, start_daemon):
    awake = "start pause_here first_caller tell"
    process = start_cases(*f"{awake} until_unsubscribed tell until_recording second_caller".split())

    first = start_daemon("--type", "cpu,gpu")
    wait_for_state(first, process.pid, "recorded")
    resume(process, b"subscribed 1 recording 1\n")
    wait_until(lambda: recent_times(first) == {FIRST: 10000}, "the work has come")

    os.kill(first.status()["pids"]["collector"], signal.SIGKILL)
    assert process.stdout.readline() == b"subscribed 0 recording 0\n"
    second = start_daemon("--type", "cpu,gpu")
    finish(process)
    assert recent_times(second) == {SECOND: 70}


def test_the_daemon_and_a_recording_both_get_everything(start_daemon, start_cases, start_recorder):
    daemon = start_daemon()
    process = start_cases(
        "second_caller", "pause_here", "second_caller", "first_caller", "pause_here"
    )
    wait_for_state(daemon, process.pid, "recorded")
    recorder = start_recorder("-t", "gpu", "-p", process.pid)
    resume(process)
    daemon.catch_up()
    finish(process)

    assert times(recorder.finish().pprof) == {FIRST: 10000, SECOND: 70}
    assert recent_times(daemon) == {FIRST: 10000, SECOND: 140}
    assert daemon.get("/flamegraph?type=cpu,gpu").startswith(b"<!")
    assert daemon.pprof("type=gpu_idle").seconds > 0


def test_it_stands_down_for_a_tool_that_takes_the_buffers(daemon, start_cases):
    process = start_cases("first_caller", "pause_here", "take_over", "tell")
    wait_for_state(daemon, process.pid, "recorded")

    assert finish(process) == "the other tool got all\nsubscribed 0 recording 1\n"
    assert (
        "torch.profiler" in wait_for_state(daemon, process.pid, "another tool took over")["problem"]
    )
    assert recent_times(daemon) == {FIRST: 10000}
