"""The shim in its process, with no collector."""
import os
import re
import shutil

import pytest

from gpu.readout import run_with_readout
from support.programs import run
from support.workloads import BUILD

SHIM = BUILD / "lib" / "libsmolder-gpu.so"
DOUBLE = BUILD / "tests" / "gpu"
CASES = DOUBLE / "cases-13"


def run_shimmed(*command, **variables):
    result = run(*command, env={**os.environ, "LD_PRELOAD": str(SHIM), **variables})
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_it_exports_its_entry_points_and_needs_only_an_old_glibc():
    exported = run("nm", "-D", "--defined-only", "-j", SHIM).stdout.split()
    assert set(exported) == {
        "InitializeInjection",
        "InitializeInjectionNvtx2",
        "cuptiActivityEnable",
        "cuptiActivityRegisterCallbacks",
        "cuptiActivityRegisterTimestampCallback",
        "cuptiSubscribe",
        "cuptiSubscribe_v2",
    }

    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", SHIM).stdout)
    assert sorted(needed) == ["libc.so.6", "libdl.so.2", "libpthread.so.0"]

    imported = run("nm", "-D", "--undefined-only", "-j", SHIM).stdout
    versions = re.findall(r"@(.*)", imported)
    assert max(int(version.split(".")[1]) for version in versions) <= 28
    assert not re.search(r"abort|assert|_chk|\bf?printf|puts|\bwrite|\b_?exit", imported)


def test_it_does_nothing_where_cuda_is_not_used():
    status, maps = run_shimmed("cat", "/proc/self/status", "/proc/self/maps").split("voluntary", 1)
    assert "Threads:\t1\n" in status
    assert SHIM.name in maps and "memfd" not in maps and "cupti" not in maps


@pytest.mark.parametrize("variables", [{}, {"CUDA_INJECTION64_PATH": str(SHIM)}])
def test_switched_off_it_leaves_cupti_alone(variables):
    output = run_shimmed(CASES, "in_ranges", "tell", SMOLDER_GPU="off", **variables)
    assert output == "subscribed 0 recording 0\n"


def test_with_no_profiler_a_full_buffer_and_a_forked_child_hold_nothing_up():
    run_shimmed(CASES, "flood", "fork_and_exit", "first_caller", DOUBLE_CUPTI="forced")


@pytest.mark.parametrize("version", ["24", "130000", "130200"])
def test_at_exit_it_takes_the_last_records_and_disables_nothing(version):
    cases = "tell_at_exit", "first_caller"
    readout = run_with_readout(
        BUILD, [CASES, *cases], DOUBLE_VERSION=version, DOUBLE_CUPTI="forced"
    )

    assert (readout.state, sum(readout.times.values())) == ("exited", 10000)
    assert readout.stdout == "subscribed 0 recording 1\n"


@pytest.mark.parametrize("version", ["24", "130200"])
@pytest.mark.parametrize(
    "steps",
    [
        "tool_subscribe second_caller tool_register_buffers tool_enable",
        "tool_register_buffers tool_enable",
        "tool_enable tool_register_buffers",
    ],
)
def test_a_tool_that_asks_later_gets_cupti_and_every_kernel(version, steps):
    cases = "first_caller", "rest", *steps.split(), "second_caller", "tool_report"
    readout = run_with_readout(BUILD, [CASES, *cases], DOUBLE_VERSION=version)

    assert "gave 39" not in readout.stdout and readout.stdout.endswith("the tool got 10 kernels\n")
    assert (readout.state, sum(readout.times.values())) == ("displaced", 10000)


def test_a_tool_that_begins_before_cuda_keeps_its_records():
    cases = "tool_register_buffers", "tool_enable", "first_caller", "tool_report"
    readout = run_with_readout(BUILD, [CASES, *cases])
    assert (readout.state, readout.stdout) == ("refused", "the tool got 10 kernels\n")


def test_a_tool_that_it_cannot_see_is_told_who_has_cupti():
    injected = {"LD_PRELOAD": "", "CUDA_INJECTION64_PATH": str(SHIM)}
    output = run_shimmed(CASES, "start", "tool_subscribe_by_name", **injected)
    assert re.search(r"refused for CUPTI for smolder .*SMOLDER_GPU=off", output)


def test_a_tool_that_takes_over_unseen_may_free_our_buffer():
    variables = {"LD_PRELOAD": "", "CUDA_INJECTION64_PATH": str(SHIM), "DOUBLE_CUPTI": "forced"}
    run_shimmed(CASES, "first_caller", "tool_register_buffers", "tool_report", **variables)


def test_switched_off_it_passes_a_tools_calls_on():
    cases = "tool_subscribe tool_register_buffers tool_enable first_caller tool_report".split()
    output = run_shimmed(CASES, *cases, SMOLDER_GPU="off")
    assert output == "the tool's subscription gave 0\nthe tool got 10 kernels\n"


def test_a_limit_on_file_sizes_does_not_end_the_program():
    assert run_shimmed("prlimit", "--fsize=4096", CASES, "first_caller", "tell").endswith("0\n")


@pytest.mark.parametrize(
    "runtime, cupti",
    [
        ("nvidia/cuda_runtime/lib", "nvidia/cuda_cupti/lib"),
        ("cuda/lib64", "cuda/extras/CUPTI/lib64"),
        ("cuda/targets/x86_64-linux/lib", "cuda/extras/CUPTI/lib64"),
    ],
)
def test_it_finds_the_libcupti_that_came_with_the_runtime(scratch, runtime, cupti):
    for name, folder in ("libcudart.so.12", runtime), ("libcupti.so.12", cupti):
        (scratch / folder).mkdir(parents=True)
        shutil.copy(DOUBLE / name, scratch / folder)
    for name in "cases-12", "libcuda.so.1":
        shutil.copy(DOUBLE / name, scratch / runtime)

    readout = run_with_readout(BUILD, [scratch / runtime / "cases-12", "first_caller"])
    assert (readout.state, sum(readout.times.values())) == ("exited", 10000)
