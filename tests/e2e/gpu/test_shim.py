"""The shim in its process, with no collector."""
import os
import re
import shutil

import pytest

from gpu.tally import run_tallied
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
    assert exported == ["InitializeInjection", "InitializeInjectionNvtx2"]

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


@pytest.mark.parametrize("other_tool, left_on", [([], 0), (["take_buffers"], 1)])
def test_when_it_stops_it_turns_off_only_its_own_tracing(other_tool, left_on):
    output = run_shimmed(CASES, "tell_at_exit", "first_caller", *other_tool, "launch_a_few")
    assert output == f"subscribed 0 recording {left_on}\n"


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

    tally = run_tallied(BUILD, [scratch / runtime / "cases-12", "first_caller"])
    assert (tally.state, sum(tally.times.values())) == ("exited", 10000)
