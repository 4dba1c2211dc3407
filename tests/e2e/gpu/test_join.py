"""smolder record over the double, whose work has lengths that are known to the nanosecond."""
import os
import re
import sys

import pytest

from support.gpu import names, resume, times
from support.pprof import Profile
from support.programs import PATIENCE, run
from support.workloads import ROOT

SHARED = "GPU shared with an unrecorded process"
UUIDS = [f"GPU-{a * 4}-{a * 2}-{a * 2}-{a * 2}-{a * 6}" for a in ("a0", "a1")]


@pytest.fixture
def record_cases(start_recorder, double):
    def record(*cases, version=13, kind="gpu", status=0, **variables):
        command = [double / f"cases-{version}", *cases]
        recorder = start_recorder("-t", kind, "--", *command, env={**os.environ, **variables})
        return recorder.finish(status)

    return record


@pytest.mark.parametrize("version, variables", [(13, {}), (12, {"DOUBLE_IDS": "nested"})])
def test_each_kind_of_work_stands_under_its_call(record_cases, version, variables):
    cases = "through_runtime", "through_driver", "threads"
    recording = record_cases(*cases, version=version, **variables)
    profile = recording.pprof

    in_threads = "clone3;start_thread;in_thread;cudaLaunchKernel;[gpu:launch];shared_kernel"
    assert times(profile, gpu="0", gpu_uuid=UUIDS[0]) == {
        "main;through_runtime;cudaLaunchKernel;[gpu:launch];"
        "void math::scale<float, 4>(float*, int)": 1001,
        "main;through_runtime;cudaMemcpyAsync;[gpu:launch];Memcpy HtoD": 2002,
        "main;through_runtime;cudaMemsetAsync;[gpu:launch];Memset": 3003,
        "main;through_driver;cuMemcpyPeerAsync;[gpu:launch];Memcpy PtoP": 6006,
        "main;through_driver;cuMemsetD8Async;[gpu:launch];Memset": 7007,
        in_threads: 2000 * (1 + 2),
    }
    assert times(profile, gpu="1", gpu_uuid=UUIDS[1]) == {
        "main;through_driver;cuLaunchKernel;[gpu:launch];plain_kernel": 4004,
        "main;through_driver;cuMemcpyDtoHAsync;[gpu:launch];Memcpy DtoH": 5005,
        in_threads: 2000 * (3 + 4),
    }
    for number in range(4):
        assert times(profile, thread=f"worker {number}") == {in_threads: 2000 * (number + 1)}

    assert len(profile.label_values("tid")) == 5
    assert profile.types[-1] == ("gpu", "nanoseconds")
    assert {sample.frames[0].mapping for sample in profile.samples} == {"[gpu]"}
    assert "100.0% whole stacks; nothing lost" in recording.stderr
    assert "process" not in recording.stderr


def test_a_graph_stands_under_its_replay_and_processes_do_not_mix(start_recorder, double):
    script = '"$0" capture replay replay & "$0" first_caller second_caller; wait'
    profile = (
        start_recorder("-t", "gpu", "--", "sh", "-c", script, double / "cases-13").finish().pprof
    )

    assert sorted((times(profile, pid=pid) for pid in profile.label_values("pid")), key=len) == [
        {"main;replay;cudaGraphLaunch;[gpu:launch];node": 2 * 1000 * 100},
        {
            "main;first_caller;cudaLaunchKernel;[gpu:launch];kernel": 10000,
            "main;second_caller;cudaLaunchKernel;[gpu:launch];kernel": 70,
        },
    ]


def test_ids_wrap_and_records_come_early_and_late(record_cases):
    cases = "start before_wrap first_caller second_caller record_first"
    recording = record_cases(*cases.split(), "launch_long_before", "record_long_after")

    assert times(recording.pprof) == {
        "main;first_caller;cudaLaunchKernel;[gpu:launch];kernel": 10000,
        "main;second_caller;cudaLaunchKernel;[gpu:launch];kernel": 70,
        "main;record_first;double_launch_without_record;[gpu:launch];early": 500,
        "main;launch_long_before;cuLaunchKernel;[gpu:launch];filler": 70000,
        "main;launch_long_before;double_launch_without_record;[gpu:launch];late": 600,
    }


def test_odd_records_are_counted_or_kept(record_cases):
    recording = record_cases("start", "odd_times")

    assert times(recording.pprof) == {
        "main;odd_times;double_launch_without_record;[gpu:launch];hasty": 1000,
        "[lost: GPU launch not seen];orphan": 300,
    }
    assert "lost: 1 (GPU launch not seen)" in recording.stderr
    assert "2 (GPU work without times), 3 (GPU record dropped by CUPTI)" in recording.stderr


def test_records_that_only_a_forced_flush_brings_arrive_at_exit(record_cases):
    cases = "first_caller", "fork_and_exit", "second_caller"
    assert sum(times(record_cases(*cases, DOUBLE_CUPTI="forced").pprof).values()) == 10070


def test_work_that_is_lost_with_a_killed_process_is_counted(record_cases):
    assert "5 (GPU work not reported)" in record_cases("die", status=137).stderr


def test_launches_whose_work_went_to_another_tool_are_counted(record_cases):
    recording = record_cases("first_caller", "take_buffers", "launch_a_few")

    assert sum(times(recording.pprof).values()) == 10000
    assert "5 (GPU work not reported)" in recording.stderr


def test_a_tool_that_was_refused_unseen_is_reported_and_the_recording_goes_on(record_cases):
    recording = record_cases("first_caller", "tool_subscribe", "rest", "second_caller")

    assert sum(times(recording.pprof).values()) == 10070
    assert re.search(r"process \d+ \(cases-13\) is recorded, but another tool", recording.stderr)


def test_work_that_is_unfinished_at_exit_is_counted_once(record_cases):
    stderr = record_cases("long_kernel", "leave").stderr
    assert "1 (GPU work without times)" in stderr and "not reported" not in stderr


@pytest.mark.statistical
def test_a_device_that_never_rests_is_reported_and_the_rest_counted(start_recorder, start_cases):
    process = start_cases("start", "pause_here", "keep_busy")
    recorder = start_recorder("-t", "gpu", "-p", process.pid)
    resume(process)
    recording = recorder.stop()

    reported = sum(sample.values[0] for sample in recording.pprof.samples)
    awaited = int(re.search(r"(\d+) \(GPU work not reported\)", recording.stderr)[1])
    assert reported >= 8 and 1 <= awaited <= 16 - reported
    assert "nothing lost" not in recording.stderr


def test_ranges_are_frames_between_the_call_and_the_launch(record_cases):
    call = "main;in_ranges;cudaLaunchKernel"
    assert times(record_cases("in_ranges").pprof) == {
        f"{call};[nvtx: step];[nvtx: forward];[gpu:launch];ranged": 10,
        f"{call};[nvtx: step];[nvtx: </script>\033[2J];[gpu:launch];ranged": 11,
        f"{call};[nvtx: step];[gpu:launch];ranged": 12,
        f"{call};[gpu:launch];ranged": 13,
    }


def test_stacks_of_odd_shapes_are_whole_up_to_the_limit(record_cases):
    found = times(record_cases("in_signal_handler", "through_expression", "at_depths").pprof)
    by_time = {(time, stack.count(";recurse")): stack for stack, time in found.items()}

    assert len(found) == 4
    assert re.fullmatch(
        r"main;in_signal_handler;.*raise;.*;handle_signal;cuLaunchKernel;\S+;in_handler",
        by_time[30, 0],
    )
    assert by_time[10000, 0].startswith("main;through_expression;call_oddly;first_caller;")
    assert by_time.pop((11, 901)).startswith("main;at_depths;recurse;")
    assert by_time[11, max(by_time, key=lambda key: key[1])[1]].startswith(
        "[truncated: too deep];recurse;"
    )


def test_memory_outside_the_threads_stack_is_read_but_not_relied_on(record_cases):
    found = times(record_cases("start", "beside_vanishing_data", "on_fiber").pprof)

    for caller, total in ("second_caller", 4 * 70), ("first_caller", 10000):
        end = f";{caller};cudaLaunchKernel;[gpu:launch];kernel"
        assert sum(time for stack, time in found.items() if stack.endswith(end)) == total


def test_each_of_thousands_of_paths_is_told_from_the_others(record_cases):
    found = times(record_cases("wander").pprof)

    assert len(found) > 3000 and sum(found.values()) == 100000
    for stack in found:
        digits = "".join(re.findall(r";digit_(\d)", stack))
        assert stack.startswith("main;wander;") and stack.endswith(f"];{int(digits, 4)}")


def test_libraries_that_take_turns_at_one_address_are_told_apart(record_cases):
    found = times(record_cases("start", "plugins").pprof)

    for name, total in ("plugin_a", 20), ("plugin_b", 20000):
        end = f"{name};cuLaunchKernel;[gpu:launch];plugged"
        assert (
            found.pop(f"main;plugins;{end}", 0)
            + found.pop(f"[truncated: mapping changed];{end}", 0)
            == total
        )
    assert not found


def test_a_gap_is_what_all_streams_leave_and_a_short_one_goes_to_its_launch(record_cases):
    profile = record_cases("start", "overlapping_streams", kind="gpu_idle").pprof

    assert profile.types[-1] == ("gpu_idle", "nanoseconds")
    assert sum(times(profile, gpu="0").values()) == 777


@pytest.mark.statistical
@pytest.mark.parametrize("work, has_gaps", [("long_kernel", False), ("rest", True)])
def test_a_device_that_another_process_keeps_busy_is_not_idle(
    start_recorder, start_cases, work, has_gaps
):
    other = start_cases("start", "pause_here", "until_read", work, "tell")
    brief = start_cases("start", "pause_here", "until_read", "leave_gaps")
    recorder = start_recorder("-t", "gpu_idle", "-p", f"{other.pid},{brief.pid}")

    other.stdin.write(b"\n")
    assert other.stdout.readline().startswith(b"subscribed 1")
    brief.stdin.write(b"\n")
    assert bool(recorder.finish().pprof.samples) == has_gaps


@pytest.mark.parametrize(
    "neighbour, is_shared",
    [
        ({"LD_PRELOAD": ""}, True),
        # It has the shim, but is no target.
        ({}, True),
        ({"LD_PRELOAD": "", "DOUBLE_DEVICE": "1"}, False),
    ],
)
def test_gaps_are_marked_while_an_unrecorded_process_has_the_device(
    start_recorder, start_cases, neighbour, is_shared
):
    start_cases("start", "pause_here", **neighbour)
    target = start_cases("start", "fork_loader", "pause_here", "until_read", "leave_gaps")
    recorder = start_recorder("-t", "gpu_idle", "-p", target.pid)
    target.stdin.write(b"\n")
    assert target.wait(PATIENCE) == 0
    recording = recorder.stop()

    stacks = times(recording.pprof)
    assert sum(stacks.values()) >= 4 * 19_000_000
    assert {stack.endswith(f";[{SHARED}]") for stack in stacks} == {is_shared}
    assert (f"({SHARED})" in recording.stderr) == is_shared


def test_processes_that_are_both_recorded_do_not_mark_each_others_gaps(start_recorder, start_cases):
    cases = "start pause_here until_read leave_gaps pause_here".split()
    targets = [start_cases(*cases), start_cases(*cases)]
    recorder = start_recorder("-t", "gpu_idle", "-p", ",".join(str(each.pid) for each in targets))
    for target in targets:
        resume(target)

    stacks = times(recorder.stop().pprof)
    assert stacks and not any(SHARED in stack for stack in stacks)


@pytest.mark.statistical
def test_one_command_writes_the_fused_page_and_a_file_for_each_type(smolder, double, scratch):
    outputs = ["-o", scratch / "step.html", "-o", scratch / "step.pb.gz"]
    result = run(smolder, "record", "-t", "cpu,gpu", *outputs, "--", double / "cases-13", "flood")

    assert result.returncode == 0, result.stderr
    assert (scratch / "step.html").stat().st_size > 0
    gpu, cpu = (Profile((scratch / f"step.{kind}.pb.gz").read_bytes()) for kind in ("gpu", "cpu"))
    assert sum(times(gpu).values()) == 400000 * 10
    assert any(names(sample)[3:6] == ["main", "flood", "cuLaunchKernel"] for sample in cpu.samples)


def test_with_no_file_it_prints_a_table_for_each_type(smolder, double):
    result = run(smolder, "record", "-t", "gpu,gpu_idle", "--", double / "cases-13", "first_caller")

    assert result.returncode == 0, result.stderr
    assert re.findall(r"(?m)^# (gpu\w*): ", result.stdout) == ["gpu", "gpu_idle"], result.stderr


@pytest.mark.statistical
def test_the_table_of_idle_time_starts_with_the_stalled_loader(smolder, double):
    command = sys.executable, ROOT / "tests/gpu/workloads/cases.py", double, "training"
    result = run(smolder, "record", "-t", "gpu_idle", "--", *command, check=True)

    rows = [line for line in result.stdout.splitlines() if re.match(r" *[\d.]+%", line)]
    assert re.search(r"read_batch < \S*load_batch < \S*training$", rows[1]), result.stdout


def test_the_shims_own_thread_is_not_among_the_waits(start_recorder, start_cases):
    process = start_cases("start", "pause_here", "launch_a_few", "pause_here")
    recorder = start_recorder("-t", "offcpu", "-p", process.pid)
    resume(process)

    samples = recorder.stop().pprof.samples
    assert {sample.labels.get("thread") for sample in samples} == {"cases-13"}


def test_the_summary_says_whom_it_could_not_record(record_cases, start_recorder):
    stderr = record_cases("first_caller", DOUBLE_CUPTI="busy").stderr
    assert re.search(r"process \d+ \(cases-13\) is not recorded, .* took CUPTI first", stderr)

    stderr = start_recorder("-t", "gpu", "--", "true").finish().stderr
    assert "no process of the target was seen to use CUDA" in stderr
