"""Profilers and other tools that come and go around a shim, and a slow NVML. These wait long."""
import os
import signal
from concurrent.futures import ThreadPoolExecutor

from gpu.readout import run_with_readout
from support.gpu import FIRST, SECOND, finish, gpu_metrics, recent_times, resume, times
from support.gpu import wait_for_state
from support.programs import run, wait_until
from support.workloads import BUILD

CASES = BUILD / "tests" / "gpu" / "cases-13"
SHIM = BUILD / "lib" / "libsmolder-gpu.so"

# 12.6, 13.0, 13.0 Update 1, 13.1, and the two that can stop and start again.
OLD_VERSIONS = "24", "130000", "130001", "130100"
VERSIONS = *OLD_VERSIONS, "130101", "130200"


def on_each_version(cases, versions=VERSIONS, **variables):
    """They run at once, since each does little but wait for the shim."""

    def run_one(version):
        return run_with_readout(BUILD, [CASES, *cases.split()], DOUBLE_VERSION=version, **variables)

    with ThreadPoolExecutor(len(versions)) as pool:
        return dict(zip(versions, pool.map(run_one, versions)))


def time_under(readout, caller):
    return sum(time for stack, time in readout.times.items() if caller in stack)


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
    process = start_cases(*"first_caller pause_here take_buffers launch_until_alone tell".split())
    wait_for_state(daemon, process.pid, "recorded")

    assert finish(process) == "the other tool got all\nsubscribed 0 recording 1\n"
    assert (
        "torch.profiler" in wait_for_state(daemon, process.pid, "another tool took over")["problem"]
    )
    assert recent_times(daemon) == {FIRST: 10000}


def test_after_dormancy_a_graph_stands_under_its_own_replay_on_every_version():
    cases = "start capture until_dormant tell wake second_caller replay"
    for version, readout in on_each_version(cases, READOUT_WAITS="1").items():
        is_on = int(version in OLD_VERSIONS)

        assert readout.stdout == f"subscribed {is_on} recording {is_on}\n", version
        assert time_under(readout, "replay") == 1000 * 100, version
        assert time_under(readout, "second_caller") == 70, version
        assert (readout.state, sum(readout.times.values())) == ("exited", 100070), version


def test_a_dormant_shim_passes_no_work_on():
    for version, readout in on_each_version("start until_dormant flood", READOUT_WAITS="1").items():
        assert (readout.state, readout.times) == ("exited", {}), version
        assert not any(readout.counters.values()), version


def test_a_waking_shim_leaves_the_records_to_a_tool_that_came_unseen():
    cases = "start until_dormant take_buffers enable_kernels wake launch_until_alone"
    for version, readout in on_each_version(cases, READOUT_WAITS="1").items():
        assert (readout.state, readout.stdout) == ("displaced", "the other tool got all\n"), version


def test_going_dormant_leaves_on_the_tracing_that_another_tool_has_taken():
    cases = "first_caller take_buffers launch_a_few until_unsubscribed tell"
    (readout,) = on_each_version(cases, ["130200"], READOUT_WAITS="1").values()
    assert (readout.state, readout.stdout) == ("displaced", "subscribed 0 recording 1\n")


def test_a_cupti_that_ignores_the_limit_on_records_is_not_taken_for_another_tool():
    readout = run_with_readout(BUILD, [CASES, "queue_behind_long_kernel"], DOUBLE_CUPTI="unlimited")
    assert (readout.state, sum(readout.times.values())) == ("exited", 3500000000 + 200)


def test_a_flush_that_hangs_does_not_keep_the_process_from_ending():
    variables = {**os.environ, "LD_PRELOAD": str(SHIM), "DOUBLE_CUPTI": "hung"}
    assert run(CASES, "first_caller", env=variables).returncode == 0


def test_an_nvml_that_is_always_late_still_gives_figures(start_with_nvml):
    daemon = start_with_nvml(DOUBLE_NVML="slow")

    def late_with_figures():
        metrics = gpu_metrics(daemon)
        return metrics["nvml_late"] and any(name.startswith("power_watts") for name in metrics)

    wait_until(late_with_figures, "a late scrape has the last reading")
